package kubernetes

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"waypost/resolver"
)

// service is all that is kept of a Service and its slices.
type service struct {
	// spec is nil while only slices exist. Like kube-proxy, we do not serve those.
	spec   *spec
	slices []slice
}

type spec struct {
	labels       resolver.Metadata
	ports        []resolver.Port
	externalName string
}

type slice struct {
	name      string
	ports     []resolver.Port
	endpoints []endpoint
}

type endpoint struct {
	host      string
	zone      unique.Handle[string]
	condition condition
}

// condition is ordered from best to worst.
type condition uint8

const (
	ready    condition = iota
	draining           // terminating, but still passing its probe
	stopping
	unready
)

func newSpec(object *corev1.Service) *spec {
	s := &spec{labels: resolver.NewMetadata(object.Labels)}
	if object.Spec.Type == corev1.ServiceTypeExternalName {
		s.externalName = strings.TrimSuffix(object.Spec.ExternalName, ".")
	}
	for _, port := range object.Spec.Ports {
		s.ports = append(s.ports, newPort(port.Name, port.Port, port.Protocol, port.AppProtocol))
	}
	return s
}

func newSlice(object *discoveryv1.EndpointSlice) slice {
	s := slice{name: object.Name, endpoints: make([]endpoint, 0, len(object.Endpoints))}
	for _, port := range object.Ports {
		if port.Port != nil { // nil stands for any port
			s.ports = append(s.ports, newPort(ptr.Deref(port.Name, ""), *port.Port, ptr.Deref(port.Protocol, ""), port.AppProtocol))
		}
	}
	for i := range object.Endpoints {
		// The API gives a meaning only to the first address.
		if e := &object.Endpoints[i]; len(e.Addresses) > 0 {
			s.endpoints = append(s.endpoints, endpoint{e.Addresses[0], unique.Make(ptr.Deref(e.Zone, "")), conditionOf(e.Conditions)})
		}
	}
	return s
}

func conditionOf(c discoveryv1.EndpointConditions) condition {
	switch {
	case ptr.Deref(c.Ready, true):
		return ready
	case !ptr.Deref(c.Terminating, false):
		return unready
	case ptr.Deref(c.Serving, true):
		return draining
	default:
		return stopping
	}
}

// status lets draining pods serve only when no pod is ready, as kube-proxy does.
func (c condition) status(anyReady bool) resolver.Status {
	switch {
	case c == ready, c == draining && !anyReady:
		return resolver.Up
	case c == unready:
		return resolver.Down
	default:
		return resolver.Drained
	}
}

func (s *service) instances() []resolver.Instance {
	if s.spec == nil {
		return nil
	}
	if s.spec.externalName != "" {
		return []resolver.Instance{{Host: s.spec.externalName, Ports: s.spec.arrange(s.spec.ports), Meta: s.spec.labels, Weight: 1}}
	}
	count, anyReady := 0, false
	for _, part := range s.slices {
		count += len(part.endpoints)
		anyReady = anyReady || slices.ContainsFunc(part.endpoints, func(e endpoint) bool { return e.condition == ready })
	}
	instances := make([]resolver.Instance, 0, count)
	byZone := map[unique.Handle[string]]resolver.Metadata{}
	for _, part := range s.slices {
		ports := s.spec.arrange(part.ports)
		for _, e := range part.endpoints {
			meta, known := byZone[e.zone]
			if !known {
				meta = s.spec.metadata(e.zone.Value())
				byZone[e.zone] = meta
			}
			instances = append(instances, resolver.Instance{Host: e.host, Ports: ports, Meta: meta, Weight: 1, Status: e.condition.status(anyReady)})
		}
	}
	return deduplicate(instances)
}

// deduplicate keeps the best copy of an endpoint that is in several slices, as
// it is while it moves between them. The result does not depend on their order.
func deduplicate(instances []resolver.Instance) []resolver.Instance {
	identity := func(a, b *resolver.Instance) int {
		if order := cmp.Compare(a.Host, b.Host); order != 0 {
			return order
		}
		return slices.CompareFunc(a.Ports, b.Ports, comparePorts)
	}
	slices.SortFunc(instances, func(a, b resolver.Instance) int {
		if order := identity(&a, &b); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Status, b.Status), a.Meta.Compare(b.Meta))
	})
	return slices.CompactFunc(instances, func(a, b resolver.Instance) bool { return identity(&a, &b) == 0 })
}

// metadata is the Service's labels. An endpoint's own zone replaces a label of that name.
func (s *spec) metadata(zone string) resolver.Metadata {
	if zone == "" {
		return s.labels
	}
	pairs := slices.DeleteFunc(s.labels.Pairs(), func(p resolver.Pair) bool { return p.Key == resolver.KeyZone })
	return resolver.NewMetadata(nil, append(pairs, resolver.Pair{Key: resolver.KeyZone, Value: zone})...)
}

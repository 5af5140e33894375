package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"waypost/resolver"
)

const (
	passing            = "passing"
	warning            = "warning"
	sidecarKind        = "connect-proxy"
	nodeMaintenance    = "_node_maintenance"
	serviceMaintenance = "_service_maintenance:"
	maxNameBytes       = 2048
)

var errUnreadableName = errors.New("its name cannot be put in a URL of Consul's API")

// summary is all that is kept of a service once it has been read: enough to
// tell from the watches whether to read it again.
type summary struct {
	registrations digest
	failing       digest   // the checks that were not passing, its nodes' included
	nodes         []digest // the node of each registration, left out or not
}

// reading is one service as Consul gave it.
type reading struct {
	summary
	instances []resolver.Instance
	filtered  bool // ACLs hid some of it, or all
}

func (c *client) readService(ctx context.Context, name string) (reading, error) {
	if !fitsPath(name) {
		return reading{}, errUnreadableName
	}
	var read reading
	got, err := c.getPatiently(ctx, query{path: "/health/service/" + url.PathEscape(name)}, func(body io.Reader) error {
		return read.decode(body, c.settings.Sidecars)
	})
	if read.filtered = got.filtered; err == nil && len(read.nodes) == 0 && !read.filtered {
		read.filtered, err = c.denied(ctx, name)
	}
	if err != nil {
		return reading{}, fmt.Errorf("read service %q: %w", name, err)
	}
	return read, nil
}

// fitsPath reports whether a name can be asked for. Consul registers any name,
// but refuses one that does not print and redirects "a/../b" to the service b.
func fitsPath(name string) bool {
	rooted := "/" + strings.TrimSuffix(name, "/")
	return rooted != "/" && path.Clean(rooted) == rooted && len(name) <= maxNameBytes &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

func (r *reading) decode(body io.Reader, sidecars bool) error {
	return decodeEach(body, func(entry *wireEntry) bool {
		r.summarise(entry)
		if sidecars || entry.Service.Kind != sidecarKind {
			r.instances = append(r.instances, entry.instance())
		}
		return entry.Service.Service != ""
	})
}

func (s *summary) summarise(entry *wireEntry) {
	s.registrations += entry.Service.digest(entry.Node.Node, entry.Node.Address)
	s.nodes = append(s.nodes, nodeKey(entry.Node.Node))
	for _, check := range entry.Checks {
		if check.Status != passing {
			s.failing += check.digest()
		}
	}
}

// keyOf identifies a service. Consul lists "Orders" and "orders" apart but serves them as one.
func keyOf(name string) string { return strings.ToLower(name) }

func nodeKey(name string) digest { return digestOf(strings.ToLower(name)) }

func (e *wireEntry) instance() resolver.Instance {
	status, weight := e.health()
	return resolver.Instance{
		Host:   cmp.Or(e.Service.Address, e.Node.Address),
		Ports:  e.Service.ports(),
		Meta:   e.metadata(),
		Status: status,
		Weight: float32(max(weight, 1)), // Consul's DNS serves a warning instance even at weight 0
	}
}

// health gives the verdict of the worst check, and the weight that goes with it.
func (e *wireEntry) health() (status resolver.Status, weight int) {
	status, weight = resolver.Up, e.Service.Weights.Passing
	for _, check := range e.Checks {
		switch {
		case check.Status == passing:
		case check.CheckID == nodeMaintenance || strings.HasPrefix(check.CheckID, serviceMaintenance):
			return resolver.Drained, e.Service.Weights.Passing
		case check.Status == warning:
			weight = e.Service.Weights.Warning
		default:
			status = resolver.Down
		}
	}
	return status, weight
}

// ports lists the default port first.
func (s *wireService) ports() []resolver.Port {
	if len(s.Ports) == 0 && s.Port != 0 {
		return []resolver.Port{{Number: s.Port}}
	}
	var ports []resolver.Port
	for _, port := range s.Ports {
		position := len(ports)
		if port.Default {
			position = 0
		}
		ports = slices.Insert(ports, position, resolver.Port{Name: port.Name, Number: port.Port})
	}
	return ports
}

func (e *wireEntry) metadata() resolver.Metadata {
	pairs := make([]resolver.Pair, 0, len(e.Service.Meta)+len(e.Service.Tags)+1)
	zone := cmp.Or(e.Service.Locality.Zone, e.Node.Locality.Zone)
	for key, value := range e.Service.Meta {
		switch resolver.SafeLabel(key) {
		case resolver.KeyTag:
			key = "meta-" + key // or it would pass for a tag
		case resolver.KeyZone:
			zone = ""
		}
		pairs = append(pairs, resolver.Pair{Key: key, Value: value})
	}
	for _, tag := range e.Service.Tags {
		pairs = append(pairs, resolver.Pair{Key: resolver.KeyTag, Value: tag})
	}
	if zone != "" {
		pairs = append(pairs, resolver.Pair{Key: resolver.KeyZone, Value: zone})
	}
	return resolver.NewMetadata(nil, pairs...)
}

// datacenter is where the mirrored services live.
type datacenter struct {
	name string
	// local is true for the agent's own, which a name with no datacenter means.
	local bool
}

// service names a service as Higress does, then as Consul's own DNS does.
func (d datacenter) service(name string, instances []resolver.Instance) resolver.Service {
	names := append(make([]string, 0, 4), strings.ReplaceAll(name+"."+d.name, "_", "-"))
	if d.local {
		names = append(names, name+".service")
	}
	names = append(names, name+".service."+d.name, name+".service."+d.name+".dc")
	return resolver.Service{Key: keyOf(name), Name: name, Names: names, Instances: instances}
}

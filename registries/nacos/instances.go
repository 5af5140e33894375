package nacos

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"waypost/registries"
	"waypost/registries/dubbo"
	"waypost/resolver"
)

const defaultCluster = "DEFAULT"

// serviceInfo is the whole instance list of a service, as every API gives it.
type serviceInfo struct {
	Name      string   `json:"name"`
	Group     string   `json:"groupName"`
	Hosts     hostList `json:"hosts"`
	Protected bool     `json:"reachProtectionThreshold"`
}

// id reads the name, which the HTTP API prefixes with the group.
func (s *serviceInfo) id() serviceID {
	if group, name, ok := strings.Cut(s.Name, groupSeparator); ok && (s.Group == "" || s.Group == group) {
		return serviceID{group, name}
	}
	return serviceID{s.Group, s.Name}
}

// check tells a reply that says nothing from one that says "no instances".
func (s *serviceInfo) check() error {
	if s.Hosts.Kind() != '[' {
		return fmt.Errorf("%w: no list of hosts", registries.ErrShape)
	}
	return nil
}

// host is one registered instance.
type host struct {
	IP       string            `json:"ip"`
	Port     int               `json:"port"`
	Weight   float64           `json:"weight"`
	Healthy  bool              `json:"healthy"`
	Enabled  bool              `json:"enabled"`
	Cluster  string            `json:"clusterName"`
	Metadata map[string]string `json:"metadata"`

	malformed bool
}

// hostList is left as it came, since most lists repeat the last and need no decoding.
type hostList struct{ jsontext.Value }

var digestSeed = maphash.MakeSeed()

func (l hostList) digest() uint64 { return maphash.Bytes(digestSeed, l.Value) }

func (l hostList) empty() bool { return len(bytes.Trim(l.Value, "[] \t\r\n")) == 0 }

// decode reads each host alone, so that a bad one does not hide the others.
func (l hostList) decode() ([]host, error) {
	hosts := make([]host, 0, 16)
	// The decoder reads a Buffer in place.
	err := registries.EachItem(jsontext.NewDecoder(bytes.NewBuffer(l.Value), registries.LenientJSON), func(decoder *jsontext.Decoder) error {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if len(hosts) == registries.MaxInstances {
			return fmt.Errorf("%w: more than the limit of %d instances", registries.ErrShape, registries.MaxInstances)
		}
		hosts = append(hosts, host{Weight: 1, Healthy: true, Enabled: true}) // the server's defaults
		h := &hosts[len(hosts)-1]
		h.malformed = registries.DecodeJSON(item, h) != nil
		return nil
	})
	return hosts, err
}

func (h *host) status() resolver.Status {
	switch {
	case h.malformed:
		return resolver.Malformed
	case !h.Enabled:
		return resolver.Drained
	case !h.Healthy:
		return resolver.Down
	default:
		return resolver.Up
	}
}

// metadata adds the cluster as the zone, unless the instance names one itself.
func (h *host) metadata() map[string]string {
	if h.Cluster == "" || h.Cluster == defaultCluster || h.Metadata[resolver.KeyZone] != "" {
		return h.Metadata
	}
	metadata := make(map[string]string, len(h.Metadata)+1)
	maps.Copy(metadata, h.Metadata)
	metadata[resolver.KeyZone] = h.Cluster
	return metadata
}

func (h *host) instance() resolver.Instance {
	port := resolver.Port{Number: h.Port}
	// This is how Spring Cloud Alibaba registers a TLS port.
	if h.Metadata["secure"] == "true" && h.Metadata[resolver.KeyProtocol] == "" {
		port.Protocol = resolver.HTTPS
	}
	return resolver.Instance{
		Host: h.IP, Ports: []resolver.Port{port}, Meta: resolver.NewMetadata(h.metadata()),
		Weight: float32(h.Weight), Status: h.status(),
	}
}

func (h *host) provider() dubbo.Provider {
	provider := dubbo.Provider{
		Protocol: h.Metadata[resolver.KeyProtocol], Host: h.IP, Port: h.Port, Params: h.metadata(),
		Status: h.status(), Scale: float32(h.Weight),
	}
	if provider.Scale <= 0 && provider.Status == resolver.Up {
		provider.Status = resolver.ZeroWeight // a Scale of 0 would mean 1
	}
	return provider
}

func instances(hosts []host, dubboInterface bool) []resolver.Instance {
	result := make([]resolver.Instance, 0, len(hosts))
	var providers []dubbo.Provider
	for i := range hosts {
		if h := &hosts[i]; dubboInterface || h.Metadata[dubbo.EndpointsKey] != "" {
			providers = append(providers, h.provider())
		} else {
			result = append(result, h.instance())
		}
	}
	return append(result, dubbo.Instances(providers)...)
}

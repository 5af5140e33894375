package resolver

import (
	"net/netip"
	"strings"
)

func newTestCatalog() *Catalog { return NewCatalog("nacos", "consul", "eureka", "zookeeper", "static") }

func (c *Catalog) live(origin Origin) *Source {
	if origin.ID == "" {
		origin.ID = origin.Zone
	}
	source := c.AddSource(origin)
	source.SetFreshness(Live)
	return source
}

// at makes an instance from "ip:port" and any "key=value".
func at(endpoint string, meta ...string) Instance {
	parsed := netip.MustParseAddrPort(endpoint)
	var pairs []Pair
	for _, item := range meta {
		key, value, _ := strings.Cut(item, "=")
		pairs = append(pairs, Pair{key, value})
	}
	return Instance{
		Addr: parsed.Addr(), Ports: []Port{{Number: int(parsed.Port()), Protocol: HTTP}}, Weight: 1,
		Meta: NewMetadata(nil, pairs...),
	}
}

func (i Instance) with(status Status) Instance {
	i.Status = status
	return i
}

func service(name, scope string, instances ...Instance) Service {
	return Service{Key: join(name, scope), Name: name, Names: []string{join(name, scope)}, Instances: instances}
}

// ask gives the endpoints of a name, or else its outcome.
func (c *Catalog) ask(name string) string {
	result := c.Lookup(Fold(name))
	switch result.Outcome {
	case Found:
		var endpoints []string
		for _, instance := range result.Instances {
			endpoints = append(endpoints, instance.Endpoint().String())
		}
		return strings.Join(endpoints, " ")
	case Address:
		return result.Addr.String()
	default:
		return map[Outcome]string{
			Missing: "missing", Branch: "branch", NotReady: "not ready", Foreign: "foreign", Unserved: "unserved",
		}[result.Outcome]
	}
}

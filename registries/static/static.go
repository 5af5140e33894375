// Package static serves the entries that list their instances themselves: type
// static for addresses and type dns for host names. The reconciler looks the
// names up, as it does for every source.
package static

import (
	"context"

	"waypost/internal/field"
	"waypost/internal/secret"
	"waypost/registries"
	"waypost/resolver"
)

// The two types differ only in their zone.
var (
	Type    = registries.Type{Name: "static", Zone: "static", Settings: newSettings}
	DNSType = registries.Type{Name: "dns", Zone: "dns", Settings: newSettings}
)

// Settings is empty: these entries use only the common fields.
type Settings struct{}

func newSettings() registries.Settings { return &Settings{} }

// Plan checks the list of addresses.
func (*Settings) Plan(common *registries.Common) (registries.Plan, error) {
	if common.Name == "" {
		return registries.Plan{}, field.Errorf("name", "is needed, since it names the service")
	}
	// The reach is given even with an error, so that a bad entry casts doubt on its own name only.
	plan := registries.Plan{Reach: resolver.Reach{Sources: []string{common.Name}, Namespaces: defaultNamespace, Name: common.Name}}
	servers, err := common.Servers(0)
	if err != nil {
		return plan, err
	}
	for _, server := range servers.All() {
		if server.Path != "" || server.Username != "" {
			return plan, field.Errorf("domain", "%s has a path or credentials; give only host or host:port", server.Address())
		}
	}
	plan.Target = servers.String()
	plan.Source = &source{domain: common.Domain, port: common.Port, names: plan.Reach.Sources}
	return plan, nil
}

var defaultNamespace = []string{"default"}

// source keeps the list as text: a parsed copy of each of many entries would rival the catalog in size.
type source struct {
	domain secret.URLs
	port   uint16
	names  []string
}

func (s *source) Watch(_ context.Context, sink registries.Sink) error {
	servers, err := (&registries.Common{Domain: s.domain, Port: s.port}).Servers(0)
	if err != nil {
		return err
	}
	instances := make([]resolver.Instance, len(servers.All()))
	for i, server := range servers.All() {
		instances[i] = resolver.Instance{Host: server.Host, Weight: 1}
		if server.Port != 0 {
			instances[i].Ports = []resolver.Port{{Number: int(server.Port)}}
		}
		if server.Port != 0 && server.Scheme == "https" {
			instances[i].Ports[0].Protocol = resolver.HTTPS
		}
	}
	sink.Replace([]resolver.Service{{Key: s.names[0], Name: s.names[0], Names: s.names, Instances: instances}})
	return nil
}

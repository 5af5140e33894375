//go:build interop

package nacos_test

import (
	"testing"
	"time"

	"waypost/internal/secret"
	"waypost/registries"
	"waypost/registries/conformance"
	source "waypost/registries/nacos"
	"waypost/test/peers"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, kind := range []registries.Type{source.Type1, source.Type2} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, conformance.Subject{
				Type:  kind,
				Start: func(t *testing.T) *conformance.Registry { return startRegistry(t, kind) },
			})
		})
	}
}

func startRegistry(t *testing.T, kind registries.Type) *conformance.Registry {
	nacos := peers.StartNacos(t, peers.NacosOptions{})
	entry := func(_ *testing.T, servers string) (registries.Common, registries.Settings) {
		return registries.Common{Domain: secret.URLs(servers), RefreshInterval: 200 * time.Millisecond}, kind.Settings()
	}
	// This has a server of its own, since hashing passwords stalls r-nacos for the other cases.
	refused := func(t *testing.T, _ string) (registries.Common, registries.Settings) {
		common, settings := entry(t, peers.StartNacos(t, peers.NacosOptions{Auth: true}).Addr)
		common.Secret = map[string]secret.Value{"nacosUsername": peers.NacosUser, "nacosPassword": "wrong"}
		return common, settings
	}
	instance := func(service string, i conformance.Instance) peers.NacosInstance {
		return peers.NacosInstance{Service: service, IP: i.IP, Port: i.Port, Disabled: i.Down, Metadata: map[string]string{"version": i.Version}}
	}
	return &conformance.Registry{
		Proxy: nacos.StartProxy, Entry: entry, RefusedEntry: refused,
		Register:   func(t *testing.T, service string, i conformance.Instance) { nacos.Register(t, instance(service, i)) },
		Deregister: func(t *testing.T, service string, i conformance.Instance) { nacos.Deregister(t, instance(service, i)) },
		RegisterBad: func(t *testing.T, service string) {
			nacos.Register(t, peers.NacosInstance{Service: service, IP: "192.0.2.9", Port: 70000})
		},
		RestartEmpty: func(t *testing.T) { nacos.RestartEmpty(t) },
	}
}

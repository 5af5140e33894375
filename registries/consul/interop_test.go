//go:build interop

package consul

import (
	"testing"

	"waypost/internal/secret"
	"waypost/registries"
	"waypost/registries/conformance"
	"waypost/test/peers"
)

func TestConformanceWithConsul(t *testing.T) {
	t.Parallel()
	instance := func(service string, i conformance.Instance) peers.ConsulInstance {
		return peers.ConsulInstance{
			Service: service, Address: i.IP, Port: i.Port, Status: checkStatus(i), Meta: map[string]string{"version": i.Version},
		}
	}
	conformance.Run(t, conformance.Subject{Type: Type, Start: func(t *testing.T) *conformance.Registry {
		consul := peers.StartConsul(t, peers.ConsulOptions{ACL: true})
		register := func(t *testing.T, service string, i conformance.Instance) { consul.Register(t, instance(service, i)) }
		return &conformance.Registry{
			Addr: consul.Addr, Name: sourceName,
			Entry: entryWith(peers.ConsulRootToken),
			// Consul answers a caller with no token with 200 and nothing.
			RefusedEntry: func(_ *testing.T, servers string) (registries.Common, registries.Settings) {
				return registries.Common{Domain: secret.URLs(servers)}, &Settings{}
			},
			Register:   register,
			Deregister: func(t *testing.T, service string, i conformance.Instance) { consul.Deregister(t, instance(service, i)) },
			RegisterBad: func(t *testing.T, service string) {
				register(t, service, conformance.Instance{IP: "192.0.2.9", Port: 70000})
			},
			RestartEmpty: func(t *testing.T) { consul.RestartEmpty(t) },
		}
	}})
}

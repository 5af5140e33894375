//go:build interop

package eureka

import (
	"testing"

	"waypost/registries/conformance"
	"waypost/test/peers"
)

func TestConformanceWithEureka(t *testing.T) {
	t.Parallel()
	instance := func(app string, i conformance.Instance) peers.EurekaInstance {
		return peers.EurekaInstance{App: app, IP: i.IP, Port: i.Port, Status: statusOf(i), Metadata: map[string]string{"version": i.Version}}
	}
	conformance.Run(t, conformance.Subject{
		Type:   Type,
		Cannot: map[conformance.Case]string{conformance.CredentialsRefused: "Eureka has no authentication of its own"},
		Start: func(t *testing.T) *conformance.Registry {
			eureka := peers.StartEureka(t, peers.EurekaOptions{})
			register := func(t *testing.T, app string, i conformance.Instance) { eureka.Register(t, instance(app, i)) }
			return &conformance.Registry{
				Addr: eureka.Addr, Name: sourceName, Entry: entryWith("unused"),
				Register:     register,
				Deregister:   func(t *testing.T, app string, i conformance.Instance) { eureka.Deregister(t, instance(app, i)) },
				RegisterBad:  func(t *testing.T, app string) { register(t, app, conformance.Instance{IP: "192.0.2.9", Port: 70000}) },
				RestartEmpty: func(t *testing.T) { eureka.RestartEmpty(t) },
			}
		},
	})
}

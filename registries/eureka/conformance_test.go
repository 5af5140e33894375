package eureka

import (
	"net/http"
	"testing"
	"time"

	"waypost/internal/secret"
	"waypost/registries"
	"waypost/registries/conformance"
)

func entryWith(password secret.Value) func(*testing.T, string) (registries.Common, registries.Settings) {
	return func(_ *testing.T, servers string) (registries.Common, registries.Settings) {
		return registries.Common{
			Domain:          secret.URLs(servers),
			RefreshInterval: 100 * time.Millisecond,
			Secret:          map[string]secret.Value{usernameKey: "app", passwordKey: password},
		}, new(Settings)
	}
}

func sourceName(service string) string { return service + ".eureka" }

func statusOf(instance conformance.Instance) string {
	if instance.Down {
		return "DOWN"
	}
	return "UP"
}

func TestConformanceWithFake(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Subject{
		Type:   Type,
		Cannot: map[conformance.Case]string{conformance.Silent: "it takes 10 s, so it is left to the real server"},
		Start: func(t *testing.T) *conformance.Registry {
			f := newFake()
			f.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
				_, password, _ := r.BasicAuth()
				return conformance.RefuseIf(password != "sesame", w, http.StatusUnauthorized)
			})
			return &conformance.Registry{
				Addr: conformance.Serve(t, f), Name: sourceName, Entry: entryWith("sesame"), RefusedEntry: entryWith("wrong"),
				Register: func(_ *testing.T, service string, i conformance.Instance) {
					f.put(record{app: service, id: service + i.ID, address: i.IP, port: i.Port, status: statusOf(i), version: i.Version})
				},
				Deregister:   func(_ *testing.T, service string, i conformance.Instance) { f.deregister(service + i.ID) },
				RegisterBad:  func(_ *testing.T, service string) { f.register(service, "bad", "192.0.2.9", 70000, "UP") },
				RestartEmpty: func(*testing.T) { f.wipe() },
			}
		},
	})
}

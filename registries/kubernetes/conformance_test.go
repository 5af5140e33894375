package kubernetes

import (
	"testing"
	"time"

	"waypost/internal/kubeapi/kubetest"
	"waypost/internal/secret"
	"waypost/internal/tlsconfig"
	"waypost/registries"
	"waypost/registries/conformance"
)

// apiServer is the real server or the fake.
type apiServer struct {
	addr, caFile, token string
	put, remove         func(*testing.T, kubetest.Object)
	restartEmpty        func(*testing.T)
}

// registry gives each instance a slice of its own, since their ports differ.
func (a apiServer) registry() *conformance.Registry {
	entry := func(token string) func(*testing.T, string) (registries.Common, registries.Settings) {
		return func(_ *testing.T, servers string) (registries.Common, registries.Settings) {
			return registries.Common{
				Domain: secret.URLs(servers), TLS: &tlsconfig.Client{CAFile: a.caFile},
				Secret: map[string]secret.Value{tokenKey: secret.Value(token)}, RefreshInterval: 2 * time.Second,
			}, &Settings{}
		}
	}
	return &conformance.Registry{
		Addr: a.addr, Entry: entry(a.token), RefusedEntry: entry("wrong"), RestartEmpty: a.restartEmpty,
		Name: func(service string) string { return service + ".default.kubernetes" },
		Register: func(t *testing.T, service string, i conformance.Instance) {
			slice := kubetest.Slice("default", service, service+"-"+i.ID, int32(i.Port), i.IP)
			slice.Endpoints[0].Conditions.Ready = new(!i.Down)
			a.put(t, slice)
			a.put(t, kubetest.Service("default", service, map[string]string{"version": i.Version}, "http"))
		},
		Deregister: func(t *testing.T, service string, i conformance.Instance) {
			a.remove(t, kubetest.Slice("default", service, service+"-"+i.ID, int32(i.Port), i.IP))
		},
		RegisterBad: func(t *testing.T, service string) {
			a.put(t, kubetest.Slice("default", service, service+"-bad", 70000, "192.0.2.9"))
		},
	}
}

func TestConformanceOnFake(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Subject{
		Type:   Type,
		Cannot: map[conformance.Case]string{conformance.Silent: "it is slow, so it runs against the real server only"},
		Start: func(t *testing.T) *conformance.Registry {
			server := kubetest.Start(t)
			return apiServer{
				addr: server.Listener.Addr().String(), caFile: server.CAFile, token: kubetest.Token,
				put:          func(_ *testing.T, object kubetest.Object) { server.Put(object) },
				remove:       func(_ *testing.T, object kubetest.Object) { server.Delete(object) },
				restartEmpty: func(*testing.T) { server.Wipe() },
			}.registry()
		},
	})
}

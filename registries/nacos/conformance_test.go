package nacos

import (
	"fmt"
	"slices"
	"testing"

	"waypost/internal/secret"
	"waypost/registries"
	"waypost/registries/conformance"
	"waypost/test/peers"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, version := range []string{java1, java3} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, conformance.Subject{
				Type:   protocols[version],
				Start:  func(t *testing.T) *conformance.Registry { return conformingFake(t, version) },
				Cannot: map[conformance.Case]string{conformance.Silent: "TestSilenceIsNoticed waits it out once"},
			})
		})
	}
}

func conformingFake(t *testing.T, version string) *conformance.Registry {
	f := startFake(t, version, func(f *fake) { f.password = "hunter2" })
	entry := func(password secret.Value) func(*testing.T, string) (registries.Common, registries.Settings) {
		return func(_ *testing.T, servers string) (registries.Common, registries.Settings) {
			e := newEntry(protocols[version], servers).login(password)
			e.Common.RefreshInterval = e.poll
			return e.Common, e.Settings
		}
	}
	replace := func(service, ip string, with ...object) {
		var hosts []object
		f.edit(func() { hosts = slices.Clone(f.services[public(service)]) })
		f.set(public(service), append(slices.DeleteFunc(hosts, func(host object) bool { return host["ip"] == ip }), with...)...)
	}
	return &conformance.Registry{
		Proxy: (&peers.Nacos{Addr: f.addr(), GRPCAddr: fmt.Sprint("127.0.0.1:", f.port+grpcPortOffset)}).StartProxy,
		Entry: entry("hunter2"), RefusedEntry: entry("wrong"),
		Register: func(_ *testing.T, service string, i conformance.Instance) {
			replace(service, i.IP, at(i.IP, i.Port, object{"healthy": !i.Down, "metadata": object{"version": i.Version}}))
		},
		Deregister:   func(_ *testing.T, service string, i conformance.Instance) { replace(service, i.IP) },
		RegisterBad:  func(_ *testing.T, service string) { replace(service, "", at("192.0.2.9", 70000)) },
		RestartEmpty: func(*testing.T) { f.wipe() },
		Name:         func(service string) string { return service + ".DEFAULT-GROUP.public.nacos" },
	}
}

//go:build interop

package kubernetes_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/internal/kubeapi/kubetest"
	"waypost/test/harness"
	"waypost/test/peers"
)

// testMigration follows docs/migrating-to-kubernetes.md.
func testMigration(t *testing.T, k cluster) {
	const name, size = "orders.shop.waypost", 3
	eureka := peers.StartEureka(t, peers.EurekaOptions{})
	port := peers.FreePort(t)
	start := func(host int) *harness.Backend {
		return harness.StartBackendAt(t, fmt.Sprint(host), fmt.Sprint(podNetwork, host), port)
	}
	registration := func(b *harness.Backend) peers.EurekaInstance {
		return peers.EurekaInstance{App: "ORDERS", IP: b.IP, Port: b.Port}
	}
	var machines []*harness.Backend
	var serving []string
	for i := range size {
		machine := start(10 + i)
		eureka.Register(t, registration(machine))
		machines, serving = append(machines, machine), append(serving, machine.IP)
	}
	k.createNamespace(t, "shop")
	slice := kubetest.Slice("shop", "orders", "orders-1", int32(port))
	k.create(t, kubetest.Service("shop", "orders", nil, "http"), slice)

	const routes = `---
apiVersion: waypost/v1
kind: Waypost
spec: {picker: {routes: [{match: {host: shop.example.com}, backends: [{service: ` + name + `}]}]}}
`
	old := fmt.Sprintf("{name: old, type: eureka, domain: %q, mergeNamespace: shop, refreshInterval: 1s}", eureka.Addr)
	w := harness.Start(t, bridge(old+", "+k.entry("shop"))+routes, harness.Options{})
	w.WaitReady(t)
	w.WaitAddresses(t, name, serving...)
	gateway := w.StartGateway(t)
	traffic := startLoad(t, func(t peers.TB) {
		if status, body := gateway.Get(t, "shop.example.com", "/"); status != http.StatusOK {
			t.Fatalf("%d: %s", status, body)
		}
	})
	// Envoy's retries would hide a pick of a stopped instance, so check that none is made.
	stop := func(b *harness.Backend) {
		traffic.pass(t, 100)
		before := b.Requests()
		traffic.pass(t, 100)
		require.Equal(t, before, b.Requests(), "a drained instance still gets requests")
		b.Kill()
	}

	var pods []*harness.Backend
	for i, machine := range machines {
		pod := start(20 + i)
		pods, serving = append(pods, pod), append(serving, pod.IP)
		slice.Endpoints = append(slice.Endpoints, kubetest.Slice("", "", "", 0, pod.IP).Endpoints...)
		k.update(t, slice)
		w.WaitAddresses(t, name, serving...)
		traffic.pass(t, 200)
		require.Positive(t, pod.Requests())
		require.Positive(t, machine.Requests())

		eureka.Drain(t, registration(machine))
		serving = serving[1:]
		w.WaitAddresses(t, name, serving...)
		stop(machine)
		eureka.Deregister(t, registration(machine))
	}

	w.SetConfig(t, bridge(k.entry("shop"))+routes)
	harness.Eventually(t, func() error {
		if statuses := w.Status(t); len(statuses) != 1 {
			return fmt.Errorf("the Eureka entry is still there: %+v", statuses)
		}
		return nil
	})
	slice.Endpoints[0].Conditions = kubetest.Conditions(false, true, true)
	k.update(t, slice)
	w.WaitAddresses(t, name, serving[1:]...)
	stop(pods[0])
	traffic.pass(t, 200)
	traffic.finish(t)
	require.NotRegexp(t, `upstream_rq_retry: [1-9]`, gateway.Admin(t, "/stats"))
}

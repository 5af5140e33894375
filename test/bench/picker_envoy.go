package main

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"waypost/test/harness"
	"waypost/test/peers"
)

// plainEnvoy takes the port, the route's action and the clusters.
const plainEnvoy = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %[1]d}}
      additional_addresses:
        - address: {socket_address: {address: 127.0.0.2, port_value: %[1]d}}
        - address: {socket_address: {address: 127.0.0.3, port_value: %[1]d}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: plain
                use_remote_address: true
                route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, %s}]}]}
                http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]
  clusters: [%s]
`

// strictDNSCluster takes the DNS server's port and the backends' port.
const strictDNSCluster = `{name: service, type: STRICT_DNS, dns_lookup_family: V4_ONLY,
    typed_dns_resolver_config: {name: envoy.network.dns_resolver.cares, typed_config: {
      "@type": type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig,
      resolvers: [{socket_address: {address: 127.0.0.1, port_value: %s}}], dns_resolver_options: {no_default_search_domain: true}}},
    load_assignment: {cluster_name: service, endpoints: [{lb_endpoints: [
      {endpoint: {address: {socket_address: {address: s0.default.waypost, port_value: %d}}}}]}]}}`

func startPlainEnvoy(b *B, port int, action, clusters string) (url string) {
	peers.StartEnvoy(b, fmt.Sprintf(plainEnvoy, port, action, clusters))
	return fmt.Sprint("http://127.0.0.1:", port)
}

// startRoundRobin is a gateway with no picker, which finds the first service by DNS.
func startRoundRobin(b *B, w *harness.Waypost, backendPort int) (url string) {
	_, dnsPort, err := net.SplitHostPort(w.DNSAddr)
	b.Must(err)
	return startPlainEnvoy(b, peers.FreePort(b), "route: {cluster: service}", fmt.Sprintf(strictDNSCluster, dnsPort, backendPort))
}

func threeBackends(port int) func(int) []string {
	return func(int) []string {
		return []string{fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.2:", port), fmt.Sprint("127.0.0.3:", port)}
	}
}

// benchPicksBehindEnvoy gives the picker one core, and Envoy, wrk and the backend the other.
func benchPicksBehindEnvoy(b *B) {
	const connections, noFeedback = 64, "--feedback=false"
	port := peers.FreePort(b)
	stock, stockAddr := startStockPicker(b, threeBackends(port)(0)[0])
	b.PinLoad()
	startPlainEnvoy(b, port, "direct_response: {status: 200, body: {inline_string: ok}}", "")
	stockURL := (&harness.Waypost{ExtprocAddr: stockAddr}).StartGateway(b, noFeedback).URL
	rate := func(b *B, server *peers.Process, url string, routes int) func() float64 {
		return func() float64 {
			return b.PerCPUSecond(server, func() int { return loadGateway(b, url, routes, connections).requests })
		}
	}
	for _, shape := range pickShapes() {
		b.Scope(func(b *B) {
			w := startPicker(b, pickerConfig(b, shape, threeBackends(port)))
			url := w.StartGateway(b, noFeedback).URL
			loadPicker(b, w.ExtprocAddr, pickMessages(b, shape.routes), 500*time.Millisecond)
			rates := b.Medians(rate(b, w.Process, url, shape.routes), rate(b, stock, stockURL, shape.routes))
			b.Report(Row{Name: shape.String(), Unit: picksUnit, Value: rates[0], Peer: stockName, PeerValue: rates[1], Target: AtLeast(1.8)})
			if shape != manyRoutes {
				return
			}
			for _, way := range [][2]string{{"no picker", startRoundRobin(b, w, port)}, {"feedback off", url}, {"feedback on", w.StartGateway(b).URL}} {
				busy, single := loadGateway(b, way[1], pickRoutes, connections), loadGateway(b, way[1], pickRoutes, 1)
				b.Report(Row{Name: way[0] + ", 64 connections", Unit: "requests/s", Value: busy.perSecond})
				b.Report(Row{Name: way[0] + ", 64 connections, p99", Unit: "ms", Value: busy.p99})
				b.Report(Row{Name: way[0] + ", 1 connection, median", Unit: "ms", Value: single.p50})
			}
		})
	}
}

// benchSlowInstance makes one of three instances take 50 ms.
func benchSlowInstance(b *B) {
	const connections = 16
	port := peers.FreePort(b)
	harness.StartBackendAt(b, "quick", "127.0.0.1", port)
	harness.StartBackendAt(b, "quick", "127.0.0.2", port)
	harness.StartBackendAt(b, "slow", "127.0.0.3", port).Handle(func(http.ResponseWriter, *http.Request) { time.Sleep(50 * time.Millisecond) })
	w := startPicker(b, pickerConfig(b, oneRoute, threeBackends(port)))
	p99 := func(url string) func() float64 {
		timeRequests(b, url, connections, time.Second)
		return func() float64 { return quantile(timeRequests(b, url, connections, b.Duration()), 0.99) }
	}
	figures := b.Medians(p99(w.StartGateway(b).URL), p99(startRoundRobin(b, w, port)))
	b.Report(Row{Name: "p99", Unit: "ms", Value: figures[0], Peer: "STRICT_DNS round robin", PeerValue: figures[1], Target: AtMost(0.5)})
}

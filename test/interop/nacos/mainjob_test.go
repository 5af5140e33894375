//go:build interop

// Package nacos_test runs the Nacos source against r-nacos.
package nacos_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

const (
	sourceName = "orders.DEFAULT-GROUP.public.nacos"
	mergedName = "orders.default.waypost"
)

// bridge is a config of one entry, with further fields in YAML's flow style.
func bridge(kind, domain string, fields ...string) string {
	return fmt.Sprintf(`apiVersion: networking.higress.io/v1
kind: McpBridge
metadata: {name: default}
spec:
  registries:
    - {name: east, type: %s, domain: %q, %s}
`, kind, domain, strings.Join(fields, ", "))
}

const shopRoute = `---
apiVersion: waypost/v1
kind: Waypost
spec:
  picker:
    routes:
      - match: {host: shop.example.com}
        backends: [{service: ` + mergedName + `}]
`

// An instance registered in Nacos is reached in all four ways, and is gone from all once deregistered.
func TestMainJob(t *testing.T) {
	t.Parallel()
	nacos := peers.StartNacos(t, peers.NacosOptions{})
	waypost := harness.Start(t, bridge("nacos2", nacos.Addr)+shopRoute, harness.Options{})
	waypost.WaitReady(t)

	// STRICT_DNS reads only A records, so the backends share a port.
	port := peers.FreePort(t)
	a, b := harness.StartBackendAt(t, "a", "127.0.0.2", port), harness.StartBackendAt(t, "b", "127.0.0.3", port)
	forwarder, strictDNS, gateway := startForwarder(t, waypost), startStrictDNS(t, waypost, port), waypost.StartGateway(t)

	expect := func(backends ...*harness.Backend) {
		t.Helper()
		var names, addrs []string
		for _, backend := range backends {
			names, addrs = append(names, backend.Name), append(addrs, backend.Addr)
		}
		waitFor(t, "dig SRV", addrs, func() []string { return digSRV(t, waypost.DNSAddr, sourceName) })
		forwarder.WaitEndpoints(t, mergedName, addrs...)
		if len(backends) == 0 {
			names = []string{"status 503"}
			require.Equal(t, dns.RcodeNameError, forwarder.Ask(t, sourceName, dns.TypeSRV).Rcode)
		}
		waitFor(t, "STRICT_DNS", names, func() []string { return answerers(t, strictDNS) })
		waitFor(t, "ext_proc", names, func() []string { return answerers(t, gateway.URL) })
	}
	instance := func(backend *harness.Backend) peers.NacosInstance {
		return peers.NacosInstance{Service: "orders", IP: backend.IP, Port: backend.Port}
	}

	expect()
	nacos.Register(t, instance(a))
	expect(a)
	nacos.Register(t, instance(b))
	expect(a, b)
	// The backends keep running, so only discovery can take them out.
	nacos.Deregister(t, instance(a))
	expect(b)
	nacos.Deregister(t, instance(b))
	expect()
	require.Zero(t, waypost.Status(t)[0].Held)
}

func waitFor(t *testing.T, way string, want []string, get func() []string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := slices.Compact(slices.Sorted(slices.Values(get()))); !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %v, want %v", way, got, want)
		}
		return nil
	})
}

var srvRecord = regexp.MustCompile(`(?m)^\d+ \d+ (\d+) (\S+)$`)

// digSRV follows each target with a query of its own.
func digSRV(t *testing.T, server, name string) (endpoints []string) {
	host, port, _ := net.SplitHostPort(server)
	dig := func(name, qtype string) string {
		output, err := exec.CommandContext(t.Context(), peers.Binary(t, "dig"), "@"+host, "-p", port, "+short", name, qtype).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	for _, record := range srvRecord.FindAllStringSubmatch(dig(name, "SRV"), -1) {
		endpoints = append(endpoints, net.JoinHostPort(dig(record[2], "A"), record[1]))
	}
	return endpoints
}

// answerers says who answers a run of requests.
func answerers(t *testing.T, url string) (names []string) {
	client := &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	for range 30 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(t, err)
		request.Host = "shop.example.com"
		response, err := client.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			body = fmt.Append(nil, "status ", response.StatusCode)
		}
		names = append(names, string(body))
	}
	return names
}

func startForwarder(t *testing.T, waypost *harness.Waypost) harness.DNS {
	port := peers.FreePort(t)
	peers.StartCoreDNS(t, fmt.Sprintf("nacos:%[1]d waypost:%[1]d {\n\tbind 127.0.0.1\n\tforward . %s\n}\n", port, waypost.DNSAddr))
	return harness.DNS(fmt.Sprint("127.0.0.1:", port))
}

const strictDNSBootstrap = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                route_config:
                  virtual_hosts:
                    - {name: shop, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: orders}}]}
                http_filters:
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: orders
      type: STRICT_DNS
      dns_lookup_family: V4_ONLY
      dns_refresh_rate: 0.1s
      typed_dns_resolver_config:
        name: envoy.network.dns_resolver.cares
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig
          resolvers: [{socket_address: {address: 127.0.0.1, port_value: %s}}]
          dns_resolver_options: {no_default_search_domain: true}
      load_assignment:
        cluster_name: orders
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: %s, port_value: %d}}}
`

// startStrictDNS returns the URL of an Envoy that finds the backends by DNS alone.
func startStrictDNS(t *testing.T, waypost *harness.Waypost, backendPort int) string {
	port := peers.FreePort(t)
	_, dnsPort, _ := net.SplitHostPort(waypost.DNSAddr)
	peers.StartEnvoy(t, fmt.Sprintf(strictDNSBootstrap, port, dnsPort, sourceName, backendPort))
	return fmt.Sprint("http://127.0.0.1:", port)
}

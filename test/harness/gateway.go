package harness

import (
	"net/http"

	"waypost/test/peers"
)

// Gateway is an Envoy that runs the output of "waypost envoy-config" unchanged.
type Gateway struct {
	*peers.Envoy
	Addr string
	URL  string
}

// StartGateway puts an Envoy in front of this server's picker. Args are further
// arguments of envoy-config.
func (w *Waypost) StartGateway(t peers.TB, args ...string) *Gateway {
	t.Helper()
	addr := peers.FreeAddr(t)
	bootstrap := Run(t, append([]string{
		"envoy-config", "--listen", addr, "--extproc", w.ExtprocAddr, "--admin", peers.FreeAddr(t),
	}, args...)...)
	if bootstrap.ExitCode != 0 {
		t.Fatalf("envoy-config: %s", bootstrap.Stderr)
	}
	return &Gateway{Envoy: peers.StartEnvoy(t, bootstrap.Stdout), Addr: addr, URL: "http://" + addr}
}

// Get sends a request through the gateway. Headers are names and values in turn.
func (g *Gateway) Get(t peers.TB, host, path string, headers ...string) (status int, body string) {
	t.Helper()
	header := http.Header{"Host": {host}}
	for i := 0; i < len(headers); i += 2 {
		header.Add(headers[i], headers[i+1])
	}
	return get(t, g.URL+path, header)
}

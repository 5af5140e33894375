//go:build interop

package registries_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

// TestBadReplies shows that each bad reply keeps the last good view, and that status gives the cause.
func TestBadReplies(t *testing.T) {
	t.Parallel()
	consul := peers.StartConsul(t, peers.ConsulOptions{})
	consul.Register(t, peers.ConsulInstance{Service: "orders", Address: "192.0.2.1", Port: 80})
	toConsul := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Addr})
	toConsul.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}

	const apps = `{"applications":{"apps__hashcode":"UP_1_","application":[{"name":"ORDERS","instance":[{"ipAddr":"192.0.2.1","status":"UP"}]}]}}`
	const targets = `[{"targets":["192.0.2.1:80"],"labels":{"service":"orders"}}]`
	servers := map[string]http.Handler{"consul": toConsul, "eureka": replying(apps), "http": replying(targets)}
	faults := map[string]struct {
		handler http.HandlerFunc
		cause   string
	}{
		"wrong shape": {replying(`{"error":"try later"}`), `shape|unmarshal|not a list|expected`},
		"cut off": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(1000))
			replying(" ")(w, r)
		}, `EOF|cut`},
		"hang": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, `silent|timeout|timed out`},
	}

	// One Waypost has an entry for each pair, so that all the hangs take the time of one.
	var broken atomic.Bool
	var entries []string
	causes := map[string]string{}
	for kind, good := range servers {
		for name, fault := range faults {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if broken.Load() {
					fault.handler(w, r)
				} else {
					good.ServeHTTP(w, r)
				}
			}))
			t.Cleanup(server.Close)
			id := kind + "-" + name[:3]
			address := "domain: 127.0.0.1, port: " + strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)
			if kind == "http" {
				address = "url: '" + server.URL + "'"
			}
			entries = append(entries, "name: "+id+", cluster: "+id+", type: "+kind+", refreshInterval: 500ms, "+address)
			causes[id] = fault.cause
		}
	}
	w := harness.Start(t, bridge(entries...), harness.Options{})
	for id := range causes {
		w.WaitStatus(t, id, healthy)
	}

	broken.Store(true)
	for id, cause := range causes {
		status := w.WaitStatus(t, id, failedWith(""))
		require.Regexp(t, cause, status.LastError, id)
		require.True(t, status.Stale, id)
		require.Equal(t, []string{"192.0.2.1"}, w.Addresses(t, "orders.default."+id+".waypost"), id)
	}
}

func replying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Consul-Index", "1000000")
		_, _ = io.WriteString(w, body)
	}
}

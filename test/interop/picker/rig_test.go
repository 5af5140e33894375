//go:build interop

// Package picker tests the endpoint picker through real Envoy.
package picker

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
)

// instance is a row of the test's own registry.
type instance struct {
	Service  string            `json:"service"`
	Address  string            `json:"address"`
	Protocol string            `json:"protocol,omitempty"`
	Weight   float64           `json:"weight,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// rig is a registry, a Waypost that mirrors it, and an Envoy in front.
type rig struct {
	*harness.Gateway
	waypost   *harness.Waypost
	bridge    string
	instances atomic.Pointer[[]instance]
}

// fromHost routes <service>.default.waypost.
const fromHost = `routes: [{match: {host: "*.default.waypost"}, serviceFromHost: true}]`

// start takes spec.picker as the inside of a YAML flow mapping.
func start(t *testing.T, picker string, instances []instance, gatewayArgs ...string) *rig {
	t.Helper()
	r := startPicker(t, picker, instances)
	r.Gateway = r.waypost.StartGateway(t, gatewayArgs...)
	return r
}

func startPicker(t *testing.T, picker string, instances []instance, args ...string) *rig {
	t.Helper()
	r := new(rig)
	r.instances.Store(&instances)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"all": *r.instances.Load()})
	}))
	t.Cleanup(registry.Close)
	r.bridge = bridge(fmt.Sprintf(`{type: http, name: test, url: %q, refreshInterval: 100ms, mapping:
      {instances: all, service: service, address: address, protocol: protocol, weight: weight, metadata: metadata}}`, registry.URL))
	r.waypost = harness.Start(t, r.bridge+settings(picker), harness.Options{Args: args})
	r.waypost.WaitReady(t)
	return r
}

func bridge(entries ...string) string {
	text := "apiVersion: networking.higress.io/v1\nkind: McpBridge\nmetadata: {name: default}\nspec:\n  registries:\n"
	for _, entry := range entries {
		text += "    - " + entry + "\n"
	}
	return text
}

func settings(picker string) string {
	return "---\napiVersion: waypost/v1\nkind: Waypost\nspec:\n  picker: {" + picker + "}\n"
}

// backends starts one backend for each name, as instances of a service.
func backends(t *testing.T, service string, names ...string) ([]*harness.Backend, []instance) {
	t.Helper()
	var started []*harness.Backend
	var instances []instance
	for _, name := range names {
		b := harness.StartBackend(t, name)
		started, instances = append(started, b), append(instances, instance{Service: service, Address: b.Addr})
	}
	return started, instances
}

// answers waits until a host's answer is as wanted.
func answers(t *testing.T, g *harness.Gateway, host string, wantStatus int, wantBody string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status, body := g.Get(t, host, "/"); status != wantStatus || wantBody != "" && body != wantBody {
			return fmt.Errorf("%s gave %d %q", host, status, body)
		}
		return nil
	})
}

func newClient(t *testing.T) *http.Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: harness.Patience}
}

// ask returns the body of a 200, and otherwise a text that starts with "failed".
func ask(client *http.Client, url, host string) string {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "failed: " + err.Error()
	}
	request.Host = host
	response, err := client.Do(request)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Sprintf("failed: %d %s %v", response.StatusCode, body, err)
	}
	return string(body)
}

// tally sends requests from several workers and counts each answer.
func tally(t *testing.T, g *harness.Gateway, host string, requests, workers int) map[string]int {
	client, counts := newClient(t), map[string]int{}
	var sent atomic.Int64
	var mu sync.Mutex
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for sent.Add(1) <= int64(requests) {
				answer := ask(client, g.URL, host)
				mu.Lock()
				counts[answer]++
				mu.Unlock()
			}
		})
	}
	group.Wait()
	return counts
}

// requireShare allows five standard deviations.
func requireShare(t *testing.T, share float64, count, total int) {
	t.Helper()
	require.InDelta(t, share*float64(total), count, 5*math.Sqrt(float64(total)*share*(1-share)))
}

// load is steady traffic whose failures are counted by the phase in which they were sent.
type load struct {
	phase, done atomic.Int64
	stopped     atomic.Bool
	group       sync.WaitGroup

	mu       sync.Mutex
	failures map[int64][]string
}

func startLoad(t *testing.T, g *harness.Gateway, host string) *load {
	l, client := &load{failures: map[int64][]string{}}, newClient(t)
	for range 8 {
		l.group.Go(func() {
			for !l.stopped.Load() {
				phase := l.phase.Load()
				if answer := ask(client, g.URL, host); strings.HasPrefix(answer, "failed") {
					l.mu.Lock()
					l.failures[phase] = append(l.failures[phase], answer)
					l.mu.Unlock()
				}
				l.done.Add(1)
			}
		})
	}
	t.Cleanup(func() { l.stop() })
	return l
}

// await waits for that many more requests.
func (l *load) await(t *testing.T, requests int64) {
	t.Helper()
	want := l.done.Load() + requests
	harness.Eventually(t, func() error {
		if done := l.done.Load(); done < want {
			return fmt.Errorf("%d of %d requests are done", done, want)
		}
		return nil
	})
}

func (l *load) stop() map[int64][]string {
	l.stopped.Store(true)
	l.group.Wait()
	return l.failures
}

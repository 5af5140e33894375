//go:build interop

package picker

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

const orders = "orders.default.waypost"

// TestMain lets the test program stand in for a backend that can be killed for real.
func TestMain(m *testing.M) {
	if addr := os.Getenv("PICKER_TEST_BACKEND"); addr != "" {
		panic(http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "victim") })))
	}
	m.Run()
}

func TestNoRequestSentAfterAKillFails(t *testing.T) {
	t.Parallel()
	for _, feedback := range []string{"--feedback=true", "--feedback=false"} {
		t.Run(feedback, func(t *testing.T) {
			t.Parallel()
			addr := peers.FreeAddr(t)
			victim := peers.Start(t, peers.Command{Args: os.Args[:1], Env: []string{"PICKER_TEST_BACKEND=" + addr}, Ready: peers.Listens(addr)})
			_, instances := backends(t, "orders", "a", "b")
			r := start(t, fromHost, append(instances, instance{Service: "orders", Address: addr}), feedback)
			answers(t, r.Gateway, orders, http.StatusOK, "victim")
			traffic := startLoad(t, r.Gateway, orders)
			traffic.await(t, 500)
			victim.Kill()
			traffic.phase.Store(1)
			traffic.await(t, 1500)
			failures := traffic.stop()
			t.Logf("%d requests were in flight on it", len(failures[0]))
			require.Empty(t, failures[1])
		})
	}
}

func TestABodySurvivesTwoDeadInstances(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "dead", "dead", "alive")
	started[0].Kill()
	started[1].Kill()
	started[2].Handle(echo)
	r := start(t, `ejection: {disabled: true}, `+fromHost, instances)
	for i := range 20 {
		body := strings.Repeat(fmt.Sprint(i), 20_000)
		require.Equal(t, body, post(t, r.Gateway, orders, "/", body))
	}
}

func TestARequestThatArrivedIsNeverRepeated(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "a", "b")
	for _, b := range started {
		b.Handle(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/crash" {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
	}
	r := start(t, fromHost, instances)
	for _, path := range []string{"/crash", "/busy"} {
		status, _ := r.Get(t, orders, path, "x-envoy-retry-on", "5xx,reset", "x-envoy-max-retries", "5")
		require.Equal(t, http.StatusServiceUnavailable, status)
	}
	require.Equal(t, 2, started[0].Requests()+started[1].Requests())
}

func TestAFailingInstanceIsEjected(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "good", "bad")
	started[1].Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	r := start(t, `ejection: {time: 1h}, `+fromHost, instances)
	counts := tally(t, r.Gateway, orders, 300, 4)
	require.LessOrEqual(t, started[1].Requests(), 10)
	require.Equal(t, 300-started[1].Requests(), counts["good"])

	// Never all: when the other fails in its turn, the first is let back.
	started[1].Handle(nil)
	started[0].Kill()
	require.Equal(t, map[string]int{"bad": 100}, tally(t, r.Gateway, orders, 100, 4))
}

func TestAnEjectedInstanceComesBack(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "good", "flaky")
	started[1].Kill()
	r := start(t, `ejection: {time: 500ms}, `+fromHost, instances)
	require.Equal(t, map[string]int{"good": 100}, tally(t, r.Gateway, orders, 100, 1))
	harness.Eventually(t, func() error { return peers.Logged("address=" + started[1].Addr)(r.waypost.Process) })
	started[1].Restart(t)
	answers(t, r.Gateway, orders, http.StatusOK, "flaky")
}

// hold makes a backend keep each request to /hold open until the result is called.
func hold(t *testing.T, b *harness.Backend, arrived *atomic.Int64) (release func()) {
	gate := make(chan struct{})
	b.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			arrived.Add(1)
			select {
			case <-gate:
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		}
		_, _ = io.WriteString(w, b.Name)
	})
	return func() { close(gate) }
}

// holdRequests returns once the backend has them all.
func holdRequests(t *testing.T, g *harness.Gateway, count int, arrived *atomic.Int64) <-chan string {
	t.Helper()
	client, results := newClient(t), make(chan string, count)
	for range count {
		go func() { results <- ask(client, g.URL+"/hold", orders) }()
	}
	awaitCount(t, arrived, count)
	return results
}

func awaitCount(t *testing.T, arrived *atomic.Int64, count int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if n := arrived.Load(); n < int64(count) {
			return fmt.Errorf("%d of %d requests have arrived", n, count)
		}
		return nil
	})
}

func TestTwoThousandRequestsAtOnce(t *testing.T) { // alone: its connections would slow the others' backends
	started, instances := backends(t, "orders", "a")
	var arrived atomic.Int64
	release := hold(t, started[0], &arrived)
	results := holdRequests(t, start(t, fromHost, instances).Gateway, 2000, &arrived)
	release()
	for range 2000 {
		require.Equal(t, "a", <-results)
	}
}

func TestAbortsLeaveNothingInFlight(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "a", "b")
	var arrived atomic.Int64
	hold(t, started[0], &arrived)
	r := start(t, fromHost, instances[:1])
	var connections []net.Conn
	for range 20 {
		conn, err := net.Dial("tcp", r.Addr)
		require.NoError(t, err)
		_, err = io.WriteString(conn, "GET /hold HTTP/1.1\r\nHost: "+orders+"\r\n\r\n")
		require.NoError(t, err)
		connections = append(connections, conn)
	}
	awaitCount(t, &arrived, 20)
	r.instances.Store(new(instances[1:]))
	answers(t, r.Gateway, orders, http.StatusOK, "b")
	r.instances.Store(&instances)
	for _, conn := range connections {
		require.NoError(t, conn.Close())
	}
	// With a count left over, least request would never choose it again.
	answers(t, r.Gateway, orders, http.StatusOK, "a")
	require.NotContains(t, r.waypost.Log(), "Ejected")
}

func TestRestartingAReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "a")
	var arrived atomic.Int64
	release := hold(t, started[0], &arrived)
	second := startPicker(t, fromHost, instances)
	first := start(t, fromHost, instances, "--extproc", second.waypost.ExtprocAddr)
	held := holdRequests(t, first.Gateway, 10, &arrived)
	traffic := startLoad(t, first.Gateway, orders)
	for _, w := range []*harness.Waypost{first.waypost, second.waypost} {
		traffic.await(t, 200)
		require.Zero(t, w.Stop())
		traffic.await(t, 200)
		w.Restart(t)
		w.WaitReady(t)
		harness.Eventually(t, func() error {
			if !strings.Contains(first.Admin(t, "/clusters"), w.ExtprocAddr+"::health_flags::healthy") {
				return fmt.Errorf("the gateway has not seen %s return", w.ExtprocAddr)
			}
			return nil
		})
	}
	traffic.await(t, 200)
	require.Empty(t, traffic.stop())

	// A replica that crashes gives no notice, so Envoy asks the other.
	first.waypost.Signal(syscall.SIGKILL)
	first.waypost.Wait(harness.Patience)
	require.Equal(t, map[string]int{"a": 200}, tally(t, first.Gateway, orders, 200, 4))
	release()
	for range 10 {
		require.Equal(t, "a", <-held)
	}
}

func TestADrainHandsRequestsBackToAGatewayThatFailsClosed(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "a")
	var arrived atomic.Int64
	release := hold(t, started[0], &arrived)
	r := startPicker(t, fromHost, instances)
	held := holdRequests(t, editedGateway(t, r.waypost, "failure_mode_allow: true", "failure_mode_allow: false"), 10, &arrived)
	require.Zero(t, r.waypost.Stop())
	release()
	for range 10 {
		require.Equal(t, "a", <-held)
	}
}

package peers_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/test/peers"
)

func TestMissingPeerNamesItsInstallCommand(t *testing.T) {
	t.Setenv("WAYPOST_PEERS", t.TempDir())
	err := peers.Try(t, func(t peers.TB) { peers.Binary(t, "envoy") })
	require.ErrorContains(t, err, "test/peers/install.sh envoy")
}

func TestFreePortsDiffer(t *testing.T) {
	seen := map[int]bool{}
	for range 400 { // enough for random ones to collide
		port := peers.FreePort(t)
		require.False(t, seen[port], "port %d came twice", port)
		seen[port] = true
	}
}

func TestProcessRestartsAndReportsItsEnd(t *testing.T) {
	p := peers.Start(t, peers.Command{
		Args:  []string{"sh", "-c", "trap 'exit 3' TERM; echo up; while :; do sleep 0.1; done"},
		Ready: peers.Logged("up"),
	})
	p.Restart(t)
	require.Equal(t, "up\nup\n", p.Log())
	p.Pause()
	require.Equal(t, 3, p.Stop())

	err := peers.Try(t, func(t peers.TB) {
		peers.Start(t, peers.Command{Args: []string{"false"}, Ready: peers.Logged("up")})
	})
	require.ErrorContains(t, err, "false ended during start-up: exit status 1")
}

func TestProxyFaults(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "hello")
	}))
	defer server.Close()
	proxy := peers.StartProxy(t, server.Listener.Addr().String())
	send := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		return conn
	}
	receive := func(conn net.Conn, limit time.Duration) (string, error) {
		require.NoError(t, conn.SetDeadline(time.Now().Add(limit)))
		reply, err := io.ReadAll(conn)
		return string(reply), err
	}

	proxy.Cut(8)
	reply, _ := receive(send(), time.Minute)
	require.Equal(t, "HTTP/1.0", reply)

	proxy.Down()
	_, err := net.Dial("tcp", proxy.Addr)
	require.ErrorContains(t, err, "refused")
	proxy.Restore(t)

	proxy.Hang()
	held := send()
	_, err = receive(held, 100*time.Millisecond)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	began := time.Now()
	proxy.Slow(50 * time.Millisecond)
	reply, err = receive(held, time.Minute)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(reply, "hello"), reply)
	require.GreaterOrEqual(t, time.Since(began), 50*time.Millisecond)
}

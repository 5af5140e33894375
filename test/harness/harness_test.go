package harness_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
)

func TestBackendCountsAcrossRestarts(t *testing.T) {
	backend := harness.StartBackend(t, "blue")
	gateway := harness.Gateway{URL: "http://" + backend.Addr}
	_, body := gateway.Get(t, "shop.example.com", "/")
	require.Equal(t, "blue", body)

	backend.Kill()
	_, err := net.Dial("tcp", backend.Addr)
	require.ErrorContains(t, err, "refused")

	backend.Restart(t)
	backend.Handle(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Host+" "+r.Header.Get("X-Canary"), http.StatusServiceUnavailable)
	})
	status, body := gateway.Get(t, "shop.example.com", "/", "x-canary", "1")
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Equal(t, "shop.example.com 1\n", body)
	require.Equal(t, 2, backend.Requests())
}

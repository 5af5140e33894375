package conformance

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// Serve runs a fake HTTP registry until the test ends, and returns its host:port.
func Serve(t *testing.T, fake http.Handler) (addr string) {
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// RefuseIf answers with a bare status if told to, and reports whether it did.
func RefuseIf(refuse bool, w http.ResponseWriter, code int) bool {
	if refuse {
		w.WriteHeader(code)
	}
	return refuse
}

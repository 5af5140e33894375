package harness

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	"waypost/test/peers"
)

// Backend is an instance of a service: an HTTP/1.1 and plain HTTP/2 server that
// answers with its name, in the body and in X-Backend, and counts requests.
type Backend struct {
	Name string
	IP   string
	Port int
	Addr string

	server   *http.Server
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

// StartBackend starts a backend on 127.0.0.1.
func StartBackend(t peers.TB, name string) *Backend {
	t.Helper()
	return StartBackendAt(t, name, "127.0.0.1", peers.FreePort(t))
}

// StartBackendAt starts a backend on a chosen address, such as 127.0.0.2, for
// clients that tell instances apart by A records.
func StartBackendAt(t peers.TB, name, ip string, port int) *Backend {
	t.Helper()
	b := &Backend{Name: name, IP: ip, Port: port, Addr: net.JoinHostPort(ip, strconv.Itoa(port))}
	b.Handle(nil)
	b.Restart(t)
	t.Cleanup(b.Kill)
	return b
}

// Handle changes how the backend answers; nil restores the default.
func (b *Backend) Handle(handler http.HandlerFunc) {
	if handler == nil {
		handler = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, b.Name) }
	}
	b.handler.Store(&handler)
}

// Requests returns how many requests have arrived.
func (b *Backend) Requests() int { return int(b.requests.Load()) }

// Kill closes the port and every connection, as a crash would.
func (b *Backend) Kill() {
	if b.server != nil {
		_ = b.server.Close()
	}
}

// Restart serves again on the same address.
func (b *Backend) Restart(t peers.TB) {
	t.Helper()
	b.Kill()
	var listener net.Listener
	Eventually(t, func() (err error) { // the old listener closes in the background
		listener, err = net.Listen("tcp", b.Addr)
		return err
	})
	server := &http.Server{Handler: http.HandlerFunc(b.serve), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	b.server = server
	go func() { _ = server.Serve(listener) }() // ends with Kill
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	b.requests.Add(1)
	w.Header().Set("X-Backend", b.Name)
	(*b.handler.Load())(w, r)
}

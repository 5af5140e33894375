// Package admin is the read-only HTTP interface of a running server.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"waypost/registries"
)

// Options say where to listen and what to show.
type Options struct {
	Addr     string
	Ready    func() bool
	Statuses func() []registries.Status
}

// Server is the admin API.
type Server struct {
	listener net.Listener
	http     http.Server
}

// Listen binds the address.
func Listen(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", options.Addr)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !options.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	status := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(options.Statuses())
	}
	mux.HandleFunc("GET /registry/status", status)
	mux.HandleFunc("GET /registry/watcherStatus", status)
	return &Server{listener: listener, http: http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}}, nil
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

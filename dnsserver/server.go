// Package dnsserver is an authoritative DNS server for the catalog.
//
// A query takes one way: a responder parses it, finds a template for its name
// and type, and renders that for the client. Templates come from the cache, or
// else from answer, which holds all the logic of what a name has.
package dnsserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"waypost/resolver"
)

// Server answers on one address, over UDP and TCP.
type Server struct {
	catalog     *resolver.Catalog
	cache       atomic.Pointer[cache]
	cacheFull   chan struct{}
	udp         []*udpSocket
	tcp         *net.TCPListener
	connections connectionSet
	counters    counters
	picks       func() uint64
}

// socketBufferBytes rides out a pause of some milliseconds at full rate. The
// system's own limit applies if it is lower.
const socketBufferBytes = 4 << 20

// Listen binds the address, with the default config. Port 0 picks a free one.
// The caller must call Serve, which releases the sockets.
func Listen(addr string, catalog *resolver.Catalog) (*Server, error) {
	s := &Server{catalog: catalog, cacheFull: make(chan struct{}, 1), picks: func() uint64 { return 0 }}
	if err := s.Configure(Config{}); err != nil {
		return nil, err
	}
	local, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("listen for DNS: %w", err)
	}
	err = s.bind(local)
	// A port that was free for TCP may be taken for UDP.
	for tries := 0; local.Port == 0 && errors.Is(err, syscall.EADDRINUSE) && tries < 20; tries++ {
		err = s.bind(local)
	}
	if err != nil {
		return nil, fmt.Errorf("listen for DNS: %w", err)
	}
	return s, nil
}

func (s *Server) bind(local *net.TCPAddr) (err error) {
	if s.tcp, err = net.ListenTCP("tcp", local); err != nil {
		return err
	}
	if s.udp, err = listenUDP(s.Addr()); err != nil {
		return errors.Join(err, s.tcp.Close())
	}
	return nil
}

// ShareWith names the count of picks, which UDP queries must not hold up. Call it before Serve.
func (s *Server) ShareWith(picks func() uint64) { s.picks = picks }

// Addr is the address that was bound.
func (s *Server) Addr() netip.AddrPort { return s.tcp.Addr().(*net.TCPAddr).AddrPort() }

// Configure applies a config to all later queries. An invalid one changes nothing.
func (s *Server) Configure(config Config) error {
	next, err := config.settings()
	if err != nil {
		return err
	}
	if current := s.cache.Load(); current != nil && reflect.DeepEqual(current.settings, next) {
		return nil
	}
	if old := s.cache.Swap(newCache(s.catalog, next, s.cacheFull)); old != nil {
		old.answers.Clear() // idle responders still point to it
	}
	return nil
}

// Serve answers until ctx ends, and returns once all its goroutines have.
func (s *Server) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, socket := range s.udp {
		group.Go(func() error { return socket.serve(ctx, s.newResponder(false)) })
	}
	group.Go(func() error { return s.serveTCP(ctx) })
	group.Go(func() error { s.tendCache(ctx); return nil })
	return group.Wait()
}

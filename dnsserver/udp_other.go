//go:build !linux

package dnsserver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// udpSocket takes one query at a time, where the system has no batched calls.
type udpSocket struct{ conn *net.UDPConn }

func listenUDP(local netip.AddrPort) ([]*udpSocket, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(local))
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(socketBufferBytes) // the default size works too
	return []*udpSocket{{conn}}, nil
}

func (s *udpSocket) serve(ctx context.Context, r *responder) error {
	context.AfterFunc(ctx, func() { _ = s.conn.Close() })
	in, out := make([]byte, maxUDPSize), make([]byte, 0, maxUDPSize)
	for {
		n, client, err := s.conn.ReadFromUDPAddrPort(in)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a DNS query: %w", err)
		}
		r.read(0, in[:n], client.Addr())
		r.fetch(1)
		reply := r.write(out, 0)
		r.report()
		if len(reply) == 0 {
			continue
		}
		if _, err := s.conn.WriteToUDPAddrPort(reply, client); err != nil {
			r.server.counters[countDropped].Add(1)
		}
	}
}

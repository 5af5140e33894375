package dnsserver

import (
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"unsafe"

	"github.com/miekg/dns"
)

// responder turns queries into replies for one socket or connection.
type responder struct {
	server *Server
	stream bool
	tally  tally
	random rand.PCG
	query  query
	key    [maxNameSize + 1]byte
}

func (s *Server) newResponder(stream bool) *responder {
	r := &responder{server: s, stream: stream}
	r.random.Seed(rand.Uint64(), rand.Uint64())
	return r
}

// respond appends the reply to a message, or nothing if it deserves none.
func (r *responder) respond(out, message []byte, client netip.Addr) []byte {
	received, shortened := countUDP, countTruncated
	if r.stream {
		received, shortened = countTCP, countOversize
	}
	r.tally[received]++
	if len(message) < headerSize || be.Uint16(message[2:])&flagResponse != 0 {
		r.tally[countDropped]++
		return out
	}
	c, q := r.server.cache.Load(), &r.query
	q.parse(message)
	e := envelope{limit: dns.MaxMsgSize, udpSize: uint16(c.maxUDPSize), stream: r.stream}
	if !r.stream {
		e.limit = min(max(int(q.udpSize), minUDPSize), c.maxUDPSize)
	}

	t := screen(q)
	if !c.allow.Contains(client) {
		r.tally[countProhibited]++
		t = &prohibited
	} else if t == nil {
		found := r.lookup(c, e.limit)
		t = &found
	}
	start := len(out)
	out, cut := t.render(out, q, e, uint32(r.random.Uint64()))
	r.tally[t.rcode]++
	if cut {
		r.tally[shortened]++
	}
	if c.queryLog {
		r.log(client, t.rcode, out[start:])
	}
	return out
}

func (r *responder) lookup(c *cache, limit int) template {
	size := r.query.foldName(&r.key)
	qtype := servedType(r.query.qtype)
	r.key[size] = byte(qtype)
	// The next query overwrites these bytes, so whatever keeps them copies them.
	key := unsafe.String(&r.key[0], size+1)
	if t, ok := c.answers.Load(key); ok && t.suits(limit) {
		return t
	}
	t := c.answer(key[:size], qtype, max(limit, c.maxUDPSize))
	if t.view != nil {
		r.tally[countCacheMisses]++
		c.keep(key, t)
	}
	return t
}

// report adds to the server's counters. It goes before the replies are sent,
// so that a client never sees a reply that is not counted yet.
func (r *responder) report() { r.tally.report(&r.server.counters) }

func (r *responder) log(client netip.Addr, rcode uint8, reply []byte) {
	// This spelling escapes every byte that is not printable.
	name, _, _ := dns.UnpackDomainName(r.query.question, 0)
	transport := "udp"
	if r.stream {
		transport = "tcp"
	}
	slog.Info("DNS query", "client", client.Unmap(), "transport", transport, "name", name,
		"type", dns.Type(r.query.qtype).String(), "rcode", rcodeNames[rcode],
		"answers", be.Uint16(reply[6:]), "bytes", len(reply), "truncated", be.Uint16(reply[2:])&flagTruncated != 0)
}

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/sync/errgroup"
)

// dnsLoad is a closed loop: each client sends a burst and waits for its replies.
type dnsLoad struct {
	network        string
	clients, burst int
}

var (
	udpLoad     = dnsLoad{"udp", 6, 32}
	tcpLoad     = dnsLoad{"tcp", 8, 16}
	oneInFlight = dnsLoad{"udp", 1, 1}
)

// dnsQuery is a packed query and what its reply must be.
type dnsQuery struct {
	name       string
	qtype      uint16
	wire       []byte
	rcode      byte
	hasAnswers bool
}

func (q *dnsQuery) check(reply []byte) error {
	answered := binary.BigEndian.Uint16(reply[6:]) > 0 || reply[2]&0x02 != 0 // Knot's truncated replies are empty
	if reply[3]&0xf != q.rcode || answered != q.hasAnswers {
		return fmt.Errorf("wrong reply to %s %s: header %x", q.name, dns.Type(q.qtype), reply[:12])
	}
	return nil
}

// run goes round the queries for a duration, or once if that is 0. It returns
// the number of replies, all of which it has checked.
func (l dnsLoad) run(b *B, addr string, queries []dnsQuery, duration time.Duration) int {
	var sent, answered atomic.Int64
	end := time.Now().Add(duration)
	group, ctx := errgroup.WithContext(b.Context())
	for range l.clients {
		group.Go(func() error {
			client := &dnsClient{load: l, addr: addr}
			defer client.close()
			for ctx.Err() == nil {
				first := int(sent.Add(int64(l.burst))) - l.burst
				if (duration == 0 && first >= len(queries)) || (duration > 0 && time.Now().After(end)) {
					return nil
				}
				first %= len(queries)
				count, err := client.exchange(queries[first:min(first+l.burst, len(queries))])
				if answered.Add(int64(count)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	b.Must(group.Wait())
	return int(answered.Load())
}

// dnsLatencies times one query after another, in microseconds.
func dnsLatencies(b *B, addr string, queries []dnsQuery, duration time.Duration) (samples []float64) {
	client := &dnsClient{load: oneInFlight, addr: addr}
	defer client.close()
	for i, end := 0, time.Now().Add(duration); time.Now().Before(end); i = (i + 1) % len(queries) {
		began := time.Now()
		_, err := client.exchange(queries[i : i+1])
		b.Must(err)
		samples = append(samples, time.Since(began).Seconds()*1e6)
	}
	return samples
}

// dnsClient is one socket. A query's ID is its place in the burst.
type dnsClient struct {
	load    dnsLoad
	addr    string
	conn    net.Conn
	packets *ipv4.PacketConn
	out, in []ipv4.Message
	stream  *bufio.ReadWriter
}

func (c *dnsClient) dial() (err error) {
	if c.conn, err = net.Dial(c.load.network, c.addr); err != nil {
		return err
	}
	if udp, ok := c.conn.(*net.UDPConn); ok {
		c.packets, c.out, c.in = ipv4.NewPacketConn(udp), nil, nil
		for range c.load.burst {
			c.out = append(c.out, ipv4.Message{Buffers: [][]byte{nil}})
			c.in = append(c.in, ipv4.Message{Buffers: [][]byte{make([]byte, 1232)}})
		}
		return nil
	}
	c.stream = bufio.NewReadWriter(bufio.NewReaderSize(c.conn, 2+dns.MaxMsgSize), bufio.NewWriter(c.conn))
	return nil
}

func (c *dnsClient) close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// exchange gives up on replies that are lost, and on a connection that the server ends.
func (c *dnsClient) exchange(burst []dnsQuery) (answered int, err error) {
	if c.conn == nil {
		if err := c.dial(); err != nil {
			return 0, err
		}
	}
	if err := c.conn.SetDeadline(time.Now().Add(2 * time.Second)); err != nil {
		return 0, err
	}
	if c.packets != nil {
		answered, err = c.exchangePackets(burst)
	} else {
		answered, err = c.exchangeStream(burst)
	}
	if _, broken := errors.AsType[*net.OpError](err); errors.Is(err, os.ErrDeadlineExceeded) ||
		c.stream != nil && (broken || errors.Is(err, io.EOF)) {
		c.close()
		return answered, nil
	}
	return answered, err
}

func (c *dnsClient) exchangePackets(burst []dnsQuery) (answered int, err error) {
	for id := range burst {
		c.out[id].Buffers[0] = append(append(c.out[id].Buffers[0][:0], 0, byte(id)), burst[id].wire[2:]...)
	}
	sent, err := c.packets.WriteBatch(c.out[:len(burst)], 0)
	for err == nil && answered < sent {
		var count int
		count, err = c.packets.ReadBatch(c.in, 0)
		for i := 0; i < count && err == nil; i++ {
			reply := c.in[i].Buffers[0]
			err = burst[reply[1]].check(reply)
			answered++
		}
	}
	return answered, err
}

func (c *dnsClient) exchangeStream(burst []dnsQuery) (answered int, err error) {
	for id := range burst {
		framed := binary.BigEndian.AppendUint16(c.stream.AvailableBuffer(), uint16(len(burst[id].wire)))
		_, _ = c.stream.Write(append(append(framed, 0, byte(id)), burst[id].wire[2:]...)) // Flush reports a failure
	}
	for err = c.stream.Flush(); err == nil && answered < len(burst); answered++ {
		framed, failed := c.stream.Peek(2)
		if failed == nil {
			framed, failed = c.stream.Peek(2 + int(binary.BigEndian.Uint16(framed)))
		}
		if failed != nil {
			return answered, failed
		}
		err = burst[framed[3]].check(framed[2:])
		_, _ = c.stream.Discard(len(framed)) // they are in the buffer
	}
	return answered, err
}

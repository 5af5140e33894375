package dnsserver

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// The tests of RFC 8906 run with dig, in test/interop/dns. These are the messages that dig cannot send.
func TestUnusualQueries(t *testing.T) {
	f := shop(t, Config{})
	edited := func(edit func(*dns.Msg)) []byte {
		m := question("orders.eureka. A", 1232)
		edit(m)
		return pack(t, m)
	}
	plain, withOPT := pack(t, question("orders.eureka. A", 0)), edited(func(*dns.Msg) {})
	withOptions := func(options ...byte) []byte {
		return slices.Concat(withOPT[:len(withOPT)-1], []byte{byte(len(options))}, options)
	}
	extra := &dns.TXT{Hdr: header("x.", dns.TypeTXT, 0), Txt: []string{"x"}}
	for name, c := range map[string]struct {
		message []byte
		rcode   int
		edns    bool
	}{
		"header only":       {plain[:headerSize], dns.RcodeFormatError, false},
		"no class":          {plain[:len(plain)-2], dns.RcodeFormatError, false},
		"OPT promised":      {withOPT[:len(plain)], dns.RcodeFormatError, false},
		"pointer loop":      {slices.Concat(plain[:headerSize], []byte{0xc0, 12, 0, 1, 0, 1}), dns.RcodeFormatError, false},
		"option cut short":  {withOptions(0, 10, 0, 8, 1), dns.RcodeFormatError, true},
		"bad client subnet": {withOptions(0, 8, 0, 1, 9), dns.RcodeSuccess, true},
		"trailing bytes":    {append(slices.Clone(plain), 1, 2), dns.RcodeSuccess, false},
		"no question":       {edited(func(m *dns.Msg) { m.Question = nil }), dns.RcodeFormatError, true},
		"two questions":     {edited(func(m *dns.Msg) { m.Question = slices.Repeat(m.Question, 2) }), dns.RcodeFormatError, true},
		"two OPTs":          {edited(func(m *dns.Msg) { m.SetEdns0(512, false) }), dns.RcodeFormatError, true},
		"OPT with a name":   {edited(func(m *dns.Msg) { m.IsEdns0().Hdr.Name = "x." }), dns.RcodeFormatError, true},
		"record after OPT":  {edited(func(m *dns.Msg) { m.Extra = append(m.Extra, extra) }), dns.RcodeSuccess, true},
		"NOTIFY":            {edited(func(m *dns.Msg) { m.Opcode = dns.OpcodeNotify }), dns.RcodeNotImplemented, true},
		"UPDATE":            {edited(func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate }), dns.RcodeNotImplemented, true},
		"class CH":          {edited(func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }), dns.RcodeRefused, true},
	} {
		t.Run(name, func(t *testing.T) {
			reply := unpack(t, f.exchange(c.message, overUDP))
			require.Equal(t, be.Uint16(c.message), reply.Id)
			require.Equal(t, c.rcode, reply.Rcode)
			require.Equal(t, c.edns, reply.IsEdns0() != nil)
			require.Equal(t, c.rcode == dns.RcodeSuccess, len(reply.Answer) == 1)
		})
	}
}

func TestNoReplyToRepliesOrRunts(t *testing.T) {
	f := shop(t, Config{})
	reply := f.exchange(pack(t, question("orders.eureka. A", 0)), overUDP)
	require.Empty(t, f.exchange(reply, overUDP))
	require.Empty(t, f.exchange(make([]byte, headerSize-1), overTCP))
	require.EqualValues(t, 2, f.Stats().Dropped)
}

func TestOnlyAllowedClientsGetAnswers(t *testing.T) {
	f := shop(t, Config{})
	from := func(client string) *dns.Msg {
		return unpack(t, f.newResponder(overUDP).respond(nil, pack(t, question("orders.eureka. A", 1232)), netip.MustParseAddr(client)))
	}
	for _, client := range []string{"::1", "10.1.2.3", "::ffff:192.168.1.1", "fd00::5"} {
		require.Len(t, from(client).Answer, 1, client)
	}
	for _, client := range []string{"192.0.2.9", "2001:db8::1"} {
		reply := from(client)
		require.Equal(t, dns.RcodeRefused, reply.Rcode)
		require.Equal(t, dns.ExtendedErrorCodeProhibited, reason(reply))
		require.Empty(t, reply.Answer)
	}
	require.NoError(t, f.Configure(Config{Allow: []string{"192.0.2.0/24"}}))
	require.Len(t, from("192.0.2.9").Answer, 1)
	require.Equal(t, dns.RcodeRefused, from("10.1.2.3").Rcode)
}

// FuzzQuery holds our parser to miekg/dns, and checks that any message gets a sound reply.
func FuzzQuery(f *testing.F) {
	for _, ask := range []string{"orders.eureka. SRV", "v2._version.orders.eureka.x. A", "7.0.0.10.in-addr.arpa. PTR", "_a._tcp.consul. A", ". NS"} {
		m := question(ask, 1232)
		m.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0123456789abcdef"}}
		f.Add(pack(f, m))
		f.Add(pack(f, question(ask, 0)))
	}
	server := shop(f, Config{Domain: "x"})
	f.Fuzz(func(t *testing.T, message []byte) {
		packed := server.exchange(message, overUDP)
		if len(message) < headerSize || message[2]&0x80 != 0 {
			require.Empty(t, packed)
			return
		}
		reply := unpack(t, packed)
		require.LessOrEqual(t, len(packed), 1232)

		var reference dns.Msg
		if reference.Unpack(message) == nil && len(reply.Question) == 1 {
			require.Equal(t, reference.Question, reply.Question)
		}
		var ours, theirs query
		if !ours.parseCommon(message) {
			return
		}
		if theirs.parseAny(message); theirs.malformed && !ours.malformed {
			// Only miekg/dns looks inside options, so it must agree once they are gone.
			require.True(t, ours.edns)
			theirs.parseAny(slices.Concat(message[:headerSize+len(ours.question)+optSize-2], []byte{0, 0}))
		}
		require.Equal(t, theirs.malformed, ours.malformed)
		if !ours.malformed {
			require.Equal(t, theirs, ours)
		}
	})
}

package dnsserver

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"waypost/resolver"
)

func shop(t require.TestingT, config Config) *fixture {
	f := newFixture(t, config)
	down := instance("10.0.0.9:80", 1)
	down.Status = resolver.Down
	f.put("orders", instance("10.0.0.7:80", 1, "version", "1.0.0"), instance("10.0.0.7:81", 3, "version", "v2"), down)
	f.put("dual", instance("10.0.1.1:80", 1), instance("[fd00::1]:80", 1))
	f.put("portless", instance("192.0.2.1:0", 1))
	f.put("gone", down)
	f.put("a b:c", instance("10.0.2.1:80", 1))
	f.put("deep.name", instance("10.0.3.1:80", 1))
	cart := instance("10.0.4.1:50051", 1)
	cart.Ports = []resolver.Port{{Protocol: resolver.Triple, Number: 50051}, {Protocol: resolver.Dubbo, Number: 20880}}
	f.put("cart", cart)
	return f
}

func TestAnswers(t *testing.T) {
	f := shop(t, Config{Domain: "SD.example.com."})
	for ask, want := range map[string][]string{
		"orders.eureka. A":                  {"A 10.0.0.7"},
		"OrDeRs.Default.WAYPOST. A":         {"A 10.0.0.7"},
		"dual.eureka. AAAA":                 {"AAAA fd00::1"},
		"portless.eureka. A":                {"A 192.0.2.1"},
		`a\032b:c.eureka. A`:                {"A 10.0.2.1"},
		"a-b-c.eureka. A":                   {"A 10.0.2.1"},
		"10-9-8-7.addr.waypost. A":          {"A 10.9.8.7"},
		"fd00--1.addr.eureka. AAAA":         {"AAAA fd00::1"},
		"orders.eureka. ANY":                {`HINFO "RFC8482" ""`},
		"eureka. NS":                        {"NS localhost."},
		"eureka. SOA":                       {"SOA localhost. hostmaster.eureka. 1 3600 600 86400 1"},
		"sd.example.com. SOA":               {"SOA localhost. hostmaster.sd.example.com. 1 3600 600 86400 1"},
		"7.0.0.10.in-addr.arpa. PTR":        {"PTR orders.eureka.sd.example.com."},
		"1.2.0.192.in-addr.arpa. PTR":       {"PTR portless.eureka.sd.example.com."},
		"orders.eureka. SRV":                {"SRV 1 256 80 10-0-0-7.addr.eureka.", "SRV 1 768 81 10-0-0-7.addr.eureka."},
		"cart.eureka. SRV":                  {"SRV 1 256 50051 10-0-4-1.addr.eureka."},
		"_dubbo._tcp.cart.eureka. SRV":      {"SRV 1 256 20880 10-0-4-1.addr.eureka."},
		"1-0-0._version.orders.eureka. SRV": {"SRV 1 256 80 10-0-0-7.addr.eureka."},

		"cart.default.waypost.sd.example.com. SRV":            {"SRV 1 256 50051 10-0-4-1.addr.waypost.sd.example.com."},
		"10-0-4-1.addr.waypost.sd.example.com. A":             {"A 10.0.4.1"},
		"1." + strings.Repeat("0.", 29) + "d.f.ip6.arpa. PTR": {"PTR dual.eureka.sd.example.com."},
	} {
		t.Run(ask, func(t *testing.T) {
			reply := f.ask(t, ask)
			require.Equal(t, dns.RcodeSuccess, reply.Rcode)
			require.True(t, reply.Authoritative)
			require.False(t, reply.RecursionAvailable)
			for i := range want {
				want[i] = reply.Question[0].Name + " 5 IN " + want[i]
			}
			require.Equal(t, want, lines(reply.Answer))
			require.Empty(t, reply.Ns)
		})
	}
}

func TestEachTargetHasItsAddressOnce(t *testing.T) {
	f := shop(t, Config{})
	require.Equal(t, []string{"10-0-0-7.addr.eureka. 5 IN A 10.0.0.7"}, lines(f.ask(t, "orders.eureka. SRV").Extra))
	require.Equal(t, []string{"10-0-1-1.addr.waypost. 5 IN A 10.0.1.1", "fd00--1.addr.waypost. 5 IN AAAA fd00::1"},
		lines(f.ask(t, "dual.default.waypost. SRV").Extra))
}

func TestDenials(t *testing.T) {
	f := shop(t, Config{Domain: "sd.example.com"})
	const noData, noName = dns.RcodeSuccess, dns.RcodeNameError
	for _, c := range []struct {
		ask, zone string
		rcode     int
	}{
		{"nothing.eureka. A", "eureka.", noName},
		{"gone.eureka. A", "eureka.", noName},
		{"v9._version.orders.eureka. A", "eureka.", noName},
		{`deep\.name.eureka. A`, "eureka.", noName},
		{"*.eureka. A", "eureka.", noName},
		{"orders.eureka. AAAA", "eureka.", noData},
		{"orders.eureka. TXT", "eureka.", noData},
		{"orders.eureka. SOA", "eureka.", noData},
		{"orders.eureka. PTR", "eureka.", noData},
		{"portless.eureka. SRV", "eureka.", noData},
		{"eureka. A", "eureka.", noData},
		{"name.eureka. ANY", "eureka.", noData},
		{"default.waypost. NS", "waypost.", noData},
		{"_tcp.orders.eureka. A", "eureka.", noData},
		{"_version.orders.eureka. A", "eureka.", noData},
		{"addr.waypost. A", "waypost.", noData},
		{"10-0-0-7.addr.waypost. AAAA", "waypost.", noData},
		{"waypost.sd.example.com. SOA", "sd.example.com.", noData},
		{"sd.example.com. A", "sd.example.com.", noData},
		{"other.sd.example.com. A", "sd.example.com.", noName},
		{"7.0.0.10.in-addr.arpa. A", "in-addr.arpa.", noData},
		{"0.10.in-addr.arpa. PTR", "in-addr.arpa.", noData},
		{"9.0.0.10.in-addr.arpa. PTR", "in-addr.arpa.", noName},
		{"07.0.0.10.in-addr.arpa. PTR", "in-addr.arpa.", noName},
		{"256.10.in-addr.arpa. PTR", "in-addr.arpa.", noName},
		{"1.7.0.0.10.in-addr.arpa. PTR", "in-addr.arpa.", noName},
	} {
		t.Run(c.ask, func(t *testing.T) {
			reply := f.ask(t, c.ask)
			want := []string{c.zone + " 1 IN SOA localhost. hostmaster." + c.zone + " 1 3600 600 86400 1"}
			if c.rcode == noData {
				want = append([]string{c.zone + " 1 IN NS localhost."}, want...)
			}
			require.Equal(t, c.rcode, reply.Rcode)
			require.True(t, reply.Authoritative)
			require.Empty(t, reply.Answer)
			require.Equal(t, want, lines(reply.Ns))
		})
	}
}

func TestRefusals(t *testing.T) {
	f := shop(t, Config{Domain: "sd.example.com"})
	for ask, why := range map[string]uint16{
		". NS":                        dns.ExtendedErrorCodeNotAuthoritative,
		"example.com. A":              dns.ExtendedErrorCodeNotAuthoritative,
		"xsd.example.com. A":          dns.ExtendedErrorCodeNotAuthoritative,
		"9.2.0.192.in-addr.arpa. PTR": dns.ExtendedErrorCodeNotAuthoritative,
		"eureka. AXFR":                dns.ExtendedErrorCodeNotSupported,
		"eureka. IXFR":                dns.ExtendedErrorCodeNotSupported,
		"web-1.node.consul. A":        dns.ExtendedErrorCodeNotSupported,
		"web.query.dc1.consul. SRV":   dns.ExtendedErrorCodeNotSupported,
		"web.connect.consul. A":       dns.ExtendedErrorCodeNotSupported,
	} {
		reply := f.ask(t, ask)
		require.Equal(t, dns.RcodeRefused, reply.Rcode, ask)
		require.Equal(t, why, reason(reply), ask)
		require.False(t, reply.Authoritative, ask)
	}
}

func TestDomainThatOverlapsAZone(t *testing.T) {
	f := shop(t, Config{Domain: "waypost"})
	require.Len(t, f.ask(t, "orders.default.waypost. A").Answer, 1)
	require.Len(t, f.ask(t, "orders.eureka.waypost. A").Answer, 1)
}

func TestMissesWaitForLoadingSources(t *testing.T) {
	f := shop(t, Config{})
	require.Equal(t, dns.RcodeNameError, f.ask(t, "late.default.waypost. A").Rcode)
	loading := f.catalog.AddSource(resolver.Origin{ID: "nacos", Zone: "nacos"})
	for _, ask := range []string{"late.default.waypost. A", "late.default.waypost. AAAA", "9.9.9.10.in-addr.arpa. PTR"} {
		reply := f.ask(t, ask)
		require.Equal(t, dns.RcodeServerFailure, reply.Rcode, ask)
		require.Equal(t, dns.ExtendedErrorCodeNotReady, reason(reply), ask)
	}
	require.Equal(t, dns.RcodeSuccess, f.ask(t, "orders.default.waypost. AAAA").Rcode)
	loading.SetFreshness(resolver.Live)
	require.Equal(t, dns.RcodeNameError, f.ask(t, "late.default.waypost. A").Rcode)
}

func TestStaleAnswersSaySo(t *testing.T) {
	f := shop(t, Config{})
	require.Zero(t, reason(f.ask(t, "orders.eureka. A")))
	f.source.SetFreshness(resolver.Stale)
	reply := f.ask(t, "orders.eureka. A")
	require.Len(t, reply.Answer, 1)
	require.Equal(t, dns.ExtendedErrorCodeStaleAnswer, reason(reply))
	f.source.SetFreshness(resolver.Live)
	require.Zero(t, reason(f.ask(t, "orders.eureka. A")))
}

func TestConfigureAppliesToCachedNames(t *testing.T) {
	f := shop(t, Config{})
	f.ask(t, "orders.eureka. A")
	f.ask(t, "nothing.eureka. A")
	require.NoError(t, f.Configure(Config{TTL: new(time.Duration(0)), NegativeTTL: new(time.Minute), SOA: SOA{
		NameServer: "ns.example.com", Mailbox: "dns.ops@example.com", Serial: 7, Refresh: time.Minute, Retry: time.Second, Expire: time.Hour,
	}}))
	require.Error(t, f.Configure(Config{Domain: "not a name"}))
	require.Equal(t, []string{"orders.eureka. 0 IN A 10.0.0.7"}, lines(f.ask(t, "orders.eureka. A").Answer))
	require.Equal(t, []string{`eureka. 60 IN SOA ns.example.com. dns\.ops.example.com. 7 60 1 3600 60`},
		lines(f.ask(t, "nothing.eureka. A").Ns))
}

func TestQueryLogEscapesNames(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	shop(t, Config{}).ask(t, "orders.eureka. A")
	require.Empty(t, log.String())
	shop(t, Config{QueryLog: true}).ask(t, `a\010\027b.eureka. SRV`)
	require.Contains(t, log.String(), `client=127.0.0.1 transport=udp name=a\010\027b.eureka. type=SRV rcode=NXDOMAIN answers=0`)
}

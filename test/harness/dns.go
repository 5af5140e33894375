package harness

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/miekg/dns"

	"waypost/test/peers"
)

// DNS questions the server at a host:port: Waypost, or a peer to compare it with.
type DNS string

// Ask sends a query over UDP with EDNS, and again over TCP if the reply is cut.
func (d DNS) Ask(t peers.TB, name string, qtype uint16) *dns.Msg {
	t.Helper()
	query := new(dns.Msg).SetQuestion(dns.Fqdn(name), qtype).SetEdns0(1232, false)
	resolver := dns.Client{Timeout: 10 * time.Second}
	reply, _, err := resolver.Exchange(query, string(d))
	if err == nil && reply.Truncated {
		resolver.Net = "tcp"
		reply, _, err = resolver.Exchange(query, string(d))
	}
	if err != nil {
		t.Fatalf("ask %s for %s %s: %v", d, name, dns.TypeToString[qtype], err)
	}
	return reply
}

// Addresses returns a name's A and AAAA records, sorted as text. It is nil for
// any reply without them; Ask tells a denial from a failure.
func (d DNS) Addresses(t peers.TB, name string) []string {
	t.Helper()
	records := slices.Concat(d.Ask(t, name, dns.TypeA).Answer, d.Ask(t, name, dns.TypeAAAA).Answer)
	var addresses []string
	for _, record := range records {
		if address := addressIn(record); address != "" {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Endpoints returns a name's SRV records as ip:port, sorted as text.
func (d DNS) Endpoints(t peers.TB, name string) []string {
	t.Helper()
	reply := d.Ask(t, name, dns.TypeSRV)
	glue := map[string]string{}
	for _, record := range reply.Extra {
		target := dns.CanonicalName(record.Header().Name)
		glue[target] = cmp.Or(glue[target], addressIn(record))
	}
	var endpoints []string
	for _, record := range reply.Answer {
		srv, ok := record.(*dns.SRV)
		if !ok {
			continue
		}
		address := glue[dns.CanonicalName(srv.Target)]
		if address == "" {
			address = cmp.Or(d.Addresses(t, srv.Target)...)
		}
		if address == "" {
			t.Fatalf("SRV target %s of %s has no address", srv.Target, name)
		}
		endpoints = append(endpoints, net.JoinHostPort(address, strconv.Itoa(int(srv.Port))))
	}
	slices.Sort(endpoints)
	return endpoints
}

// WaitAddresses waits until a name has exactly these addresses, in any order.
func (d DNS) WaitAddresses(t peers.TB, name string, want ...string) {
	t.Helper()
	waitFor(t, d.Addresses, name, want)
}

// WaitEndpoints waits until a name has exactly these endpoints, in any order.
func (d DNS) WaitEndpoints(t peers.TB, name string, want ...string) {
	t.Helper()
	waitFor(t, d.Endpoints, name, want)
}

func waitFor(t peers.TB, lookUp func(peers.TB, string) []string, name string, want []string) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	Eventually(t, func() error {
		var got []string
		if err := peers.Try(t, func(t peers.TB) { got = lookUp(t, name) }); err != nil {
			return err
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %v, want %v", name, got, want)
		}
		return nil
	})
}

func addressIn(record dns.RR) string {
	switch record := record.(type) {
	case *dns.A:
		return record.A.String()
	case *dns.AAAA:
		return record.AAAA.String()
	default:
		return ""
	}
}

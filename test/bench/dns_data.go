package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"waypost/resolver"
)

const (
	mergedSuffix = ".default.waypost."
	bridgeHeader = "apiVersion: networking.higress.io/v1\nkind: McpBridge\nmetadata: {name: default}\nspec:\n  registries:\n"
)

// dnsService is a service that every server under test is given.
type dnsService struct {
	name      string
	instances []netip.AddrPort
	labels    map[string]string
}

// dnsServices makes services that share no address with each other. None is ever dialled.
func dnsServices(nameFormat string, count, size int, next *netip.Addr) []dnsService {
	services := make([]dnsService, count)
	for i := range services {
		services[i].name = fmt.Sprintf(nameFormat, i)
		for range size {
			*next = next.Next()
			services[i].instances = append(services[i].instances, netip.AddrPortFrom(*next, 8080))
		}
	}
	return services
}

func ordinaryServices(count int) []dnsService {
	return dnsServices("svc-%d", count, instancesPerService, new(netip.MustParseAddr("10.0.0.0")))
}

func addressName(instance netip.AddrPort) string {
	return resolver.AddressLabel(instance.Addr()) + ".addr.waypost."
}

func (s dnsService) addressTypes() (has, lacks uint16) {
	if s.instances[0].Addr().Is6() {
		return dns.TypeAAAA, dns.TypeA
	}
	return dns.TypeA, dns.TypeAAAA
}

// zoneFile is the zone "waypost", as Waypost would serve it.
func zoneFile(services []dnsService) string {
	var zone strings.Builder
	zone.WriteString("$TTL 5\n@ SOA ns.waypost. hostmaster.waypost. 1 3600 600 86400 5\n@ NS ns.waypost.\nns A 127.0.0.1\n")
	named := map[netip.AddrPort]bool{}
	for _, s := range services {
		qtype, _ := s.addressTypes()
		for _, i := range s.instances {
			fmt.Fprintf(&zone, "%[1]s %s %s\n%[1]s SRV 1 256 %[4]d %s\n", s.name+mergedSuffix, dns.Type(qtype), i.Addr(), i.Port(), addressName(i))
			if !named[i] {
				fmt.Fprintln(&zone, addressName(i), dns.Type(qtype), i.Addr())
			}
			named[i] = true
		}
	}
	return zone.String()
}

// staticEntries gives each service an entry of its own.
func staticEntries(services []dnsService) string {
	var entries strings.Builder
	for _, s := range services {
		domain := strings.ReplaceAll(strings.Trim(fmt.Sprint(s.instances), "[]"), " ", ",")
		fmt.Fprintf(&entries, "    - {name: %s, type: static, domain: %q, port: 8080}\n", s.name, domain)
	}
	return entries.String()
}

// httpEntry serves the services as Prometheus HTTP discovery, to be read once.
func httpEntry(b *B, name string, services []dnsService) string {
	var groups []map[string]any
	for _, s := range services {
		labels := map[string]string{"service": s.name}
		maps.Copy(labels, s.labels)
		groups = append(groups, map[string]any{"targets": s.instances, "labels": labels})
	}
	return listingEntry(b, name, groups)
}

// listingEntry serves target groups, and returns the entry that reads them.
func listingEntry(b *B, name string, groups []map[string]any) string {
	var body bytes.Buffer
	b.Must(json.NewEncoder(&body).Encode(groups))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body.Bytes())
	}))
	b.Cleanup(server.Close)
	return fmt.Sprintf("    - {name: %s, type: http, url: %q, refreshInterval: 1h}\n", name, server.URL)
}

// newDNSQuery expects records; the edits may change the message.
func newDNSQuery(b *B, name string, qtype uint16, edits ...func(*dns.Msg)) dnsQuery {
	m := new(dns.Msg).SetQuestion(name, qtype).SetEdns0(1232, false)
	for _, edit := range edits {
		edit(m)
	}
	wire, err := m.Pack()
	b.Must(err)
	return dnsQuery{name: name, qtype: qtype, wire: wire, hasAnswers: true}
}

func unknownName(b *B, random *rand.Rand, suffix string, edits ...func(*dns.Msg)) dnsQuery {
	q := newDNSQuery(b, fmt.Sprintf("x%x%s", random.Uint64(), suffix), dns.TypeA, edits...)
	q.rcode, q.hasAnswers = dns.RcodeNameError, false
	return q
}

// queryMix is 60% addresses, 20% SRV, 10% the family that a service lacks and
// 10% unknown names, over services picked at random.
func queryMix(b *B, services []dnsService, suffix string, edits ...func(*dns.Msg)) []dnsQuery {
	random := rand.New(rand.NewPCG(1, 2))
	queries := make([]dnsQuery, max(1<<12, 8*len(services)))
	for i := range queries {
		s := services[random.IntN(len(services))]
		has, lacks := s.addressTypes()
		switch tenth := random.IntN(10); {
		case tenth < 6:
			queries[i] = newDNSQuery(b, s.name+suffix, has, edits...)
		case tenth < 8:
			queries[i] = newDNSQuery(b, s.name+suffix, dns.TypeSRV, edits...)
		case tenth < 9:
			queries[i] = newDNSQuery(b, s.name+suffix, lacks, edits...)
			queries[i].hasAnswers = false
		default:
			queries[i] = unknownName(b, random, suffix, edits...)
		}
	}
	return queries
}

// everyName asks A, AAAA and SRV of each service under each suffix, and A of each SRV target.
func everyName(b *B, services []dnsService, suffixes ...string) (queries []dnsQuery) {
	for _, s := range services {
		for _, suffix := range suffixes {
			for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeSRV} {
				q := newDNSQuery(b, s.name+suffix, qtype)
				q.hasAnswers = qtype != dns.TypeAAAA
				queries = append(queries, q)
			}
		}
		for _, instance := range s.instances {
			queries = append(queries, newDNSQuery(b, addressName(instance), dns.TypeA))
		}
	}
	return queries
}

package dnsserver

import (
	"cmp"
	"net/netip"

	"github.com/miekg/dns"

	"waypost/resolver"
)

// Replies that hold no records.
var (
	formatError    = template{rcode: dns.RcodeFormatError}
	badVersion     = template{rcode: dns.RcodeBadVers}
	notImplemented = template{rcode: dns.RcodeNotImplemented, reason: dns.ExtendedErrorCodeNotSupported}
	notReady       = template{rcode: dns.RcodeServerFailure, reason: dns.ExtendedErrorCodeNotReady}
	notOurs        = template{rcode: dns.RcodeRefused, reason: dns.ExtendedErrorCodeNotAuthoritative}
	notOffered     = template{rcode: dns.RcodeRefused, reason: dns.ExtendedErrorCodeNotSupported}
	prohibited     = template{rcode: dns.RcodeRefused, reason: dns.ExtendedErrorCodeProhibited}
)

// screen returns the reply to a query that is not worth a look-up, or nil.
func screen(q *query) *template {
	switch {
	case q.edns && q.ednsVersion != 0:
		return &badVersion
	case q.flags&opcodeMask != 0:
		return &notImplemented
	case q.malformed || q.qtype == dns.TypeOPT || q.qtype == dns.TypeTSIG:
		return &formatError
	case q.class != dns.ClassINET && q.class != dns.ClassANY, q.question[0] == 0: // the root
		return &notOurs
	case q.qtype == dns.TypeAXFR || q.qtype == dns.TypeIXFR:
		return &notOffered
	case q.qtype == dns.TypeTKEY || q.qtype == dns.TypeMAILA || q.qtype == dns.TypeMAILB:
		return &notImplemented
	default:
		return nil
	}
}

// servedType maps all the types that no name has to one, so that they share a cache entry.
func servedType(qtype uint16) uint8 {
	switch qtype {
	case dns.TypeA, dns.TypeAAAA, dns.TypeSRV, dns.TypePTR, dns.TypeSOA, dns.TypeNS, dns.TypeANY:
		return uint8(qtype)
	default:
		return 0
	}
}

// answer decides the reply for a name and type, as far as it fits in room bytes.
func (c *cache) answer(name string, qtype uint16, room int) template {
	at := locate(c.catalog, c.settings, name)
	var t template
	switch at.Outcome {
	case resolver.Foreign:
		return notOurs
	case resolver.Unserved:
		return notOffered
	case resolver.NotReady:
		return notReady
	case resolver.Missing:
		t = c.denial(name, at.apex, dns.RcodeNameError)
	case resolver.Found, resolver.Branch, resolver.Address:
		p := newPacker(name, at.apex, room)
		c.addAnswers(p, &at, qtype, name == at.apex)
		if t = p.finish(); t.answers == 0 {
			t = c.denial(name, at.apex, dns.RcodeSuccess)
		}
	}
	if at.View != nil && at.View.Stale {
		t.reason = dns.ExtendedErrorCodeStaleAnswer
	}
	// Only these are cached: there is no end to the names that are denied.
	if at.Outcome == resolver.Found && at.View != nil {
		if t.view, t.qtype = at.View, uint8(qtype); t.answers == 0 {
			t.hold(name, t.records)
		}
	}
	return t
}

func (s *settings) addAnswers(p *packer, at *place, qtype uint16, isApex bool) {
	switch {
	case qtype == dns.TypeANY && (isApex || at.Outcome != resolver.Branch):
		p.answer(&dns.HINFO{Hdr: header(theQuestion, dns.TypeHINFO, s.ttl), Cpu: "RFC8482"})
	case qtype == dns.TypeSOA && isApex:
		p.answer(s.soa(at.apex, s.ttl))
	case qtype == dns.TypeNS && isApex:
		p.answer(s.ns(at.apex, s.ttl))
	case qtype == dns.TypePTR && at.owner != "":
		p.answer(&dns.PTR{Hdr: header(theQuestion, qtype, s.ttl), Ptr: s.qualify(at.owner)})
	case at.Outcome == resolver.Address && qtype == addressType(at.Addr):
		p.answer(p.address(theQuestion, at.Addr, s.ttl))
	case qtype == dns.TypeA || qtype == dns.TypeAAAA:
		all := members(at.Instances, qtype)
		for _, m := range all {
			if !p.answer(p.address(theQuestion, m.addr(), s.ttl)) {
				break
			}
		}
		p.weights = runningWeights(all[:p.answers])
	case qtype == dns.TypeSRV:
		s.addServices(p, at)
	}
}

func (s *settings) addServices(p *packer, at *place) {
	all := members(at.Instances, dns.TypeSRV)
	if len(all) == 0 {
		return
	}
	suffix := ".addr." + at.Zone + "."
	if at.underDomain {
		suffix += s.domain
	}
	weigh := srvWeigher(all)
	var targets []string
	record := &dns.SRV{Hdr: header(theQuestion, dns.TypeSRV, s.ttl), Priority: 1}
	for _, m := range all {
		record.Weight, record.Port, record.Target = weigh(m.weight), m.port, resolver.AddressLabel(m.addr())+suffix
		if !p.answer(record) {
			break
		}
		targets = append(targets, record.Target)
	}
	p.weights = runningWeights(all[:p.answers])
	if p.cut {
		return
	}
	// Any answer may be rotated to the end, and pointers must still reach it there.
	if p.end > maxPointer {
		p.forgetNames()
	}
	given := make(map[netip.Addr]bool, len(all))
	for i, m := range all {
		if !given[m.addr()] && !p.add(p.address(targets[i], m.addr(), s.ttl), &p.additional) {
			break
		}
		given[m.addr()] = true
	}
}

// packDenial packs NXDOMAIN or NODATA. NODATA has an NS record beside the SOA,
// because without one c-ares caches it for an hour whatever the SOA says.
func (s *settings) packDenial(name, apex string, rcode uint8) template {
	p := newPacker(name, apex, minUDPSize)
	p.rcode = rcode
	p.add(s.soa(apex, s.negativeTTL), &p.authority)
	if rcode == dns.RcodeSuccess {
		p.add(s.ns(apex, s.negativeTTL), &p.authority)
	}
	return p.finish()
}

func (s *settings) soa(apex string, ttl uint32) dns.RR {
	return &dns.SOA{
		Hdr: header(apex+".", dns.TypeSOA, ttl), Ns: s.nameServer, Mbox: cmp.Or(s.mailbox, "hostmaster."+apex+"."),
		Serial: s.serial, Refresh: s.refresh, Retry: s.retry, Expire: s.expire, Minttl: s.negativeTTL,
	}
}

func (s *settings) ns(apex string, ttl uint32) dns.RR {
	return &dns.NS{Hdr: header(apex+".", dns.TypeNS, ttl), Ns: s.nameServer}
}

// qualify puts a service's name under the domain, where every client can resolve it.
func (s *settings) qualify(name string) string {
	if len(name)+1+len(s.domain) >= maxNameSize {
		return name + "."
	}
	return name + "." + s.domain
}

func header(owner string, rrtype uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: owner, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
}

// address returns an A or AAAA record that holds until the next call.
func (p *packer) address(owner string, addr netip.Addr, ttl uint32) dns.RR {
	p.ip = addr.As16()
	if addr.Is4() {
		p.a = dns.A{Hdr: header(owner, dns.TypeA, ttl), A: p.ip[12:]}
		return &p.a
	}
	p.aaaa = dns.AAAA{Hdr: header(owner, dns.TypeAAAA, ttl), AAAA: p.ip[:]}
	return &p.aaaa
}

package dnsserver

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/miekg/dns"

	"waypost/resolver"
)

// member is one record of an A, AAAA or SRV answer.
type member struct {
	instance *resolver.Instance
	rank     uint64
	weight   float64
	port     uint16 // 0 in an address record
}

func (m member) addr() netip.Addr { return m.instance.Addr }

// members returns the distinct records that the instances have of a type.
//
// A reply that is too small takes the first few, so they are ranked by a hash:
// the cut is then the same on every replica, favours no subnet, and changes by
// one record when one instance comes or goes.
func members(instances []resolver.Instance, qtype uint16) []member {
	var all []member
	for i := range instances {
		m := member{instance: &instances[i], weight: float64(instances[i].Weight)}
		if qtype == dns.TypeSRV {
			if m.port = m.instance.Endpoint().Port(); m.port == 0 {
				continue
			}
		} else if qtype != addressType(m.addr()) {
			continue
		}
		if all == nil {
			all = make([]member, 0, len(instances)-i)
		}
		var identity [18]byte
		*(*[16]byte)(identity[:]) = m.addr().As16()
		be.PutUint16(identity[16:], m.port)
		m.rank = xxhash.Sum64(identity[:])
		all = append(all, m)
	}
	slices.SortFunc(all, compareMembers)
	distinct := all[:0]
	for _, m := range all {
		if last := len(distinct) - 1; last >= 0 && compareMembers(distinct[last], m) == 0 {
			distinct[last].weight += m.weight
		} else {
			distinct = append(distinct, m)
		}
	}
	return distinct
}

func compareMembers(a, b member) int {
	if a.rank != b.rank {
		return cmp.Compare(a.rank, b.rank)
	}
	return cmp.Or(a.addr().Compare(b.addr()), cmp.Compare(a.port, b.port))
}

func addressType(addr netip.Addr) uint16 {
	if addr.Is4() {
		return dns.TypeA
	}
	return dns.TypeAAAA
}

// runningWeights returns the sum of the weights up to each member, or nil if all are equal.
func runningWeights(all []member) []float64 {
	if !slices.ContainsFunc(all, func(m member) bool { return m.weight != all[0].weight }) {
		return nil
	}
	sums, sum := make([]float64, len(all)), 0.0
	for i, m := range all {
		sum += m.weight
		sums[i] = sum
	}
	return sums
}

// srvWeigher returns the function from a member's weight to its SRV weight.
//
// HAProxy divides SRV weights by 256 and rounds up. So the weights become the
// smallest whole multiples of 256 that have their ratio, and where there are
// none they use the field's full range.
func srvWeigher(all []member) func(weight float64) uint16 {
	const step = 256
	heaviest := slices.MaxFunc(all, func(a, b member) int { return cmp.Compare(a.weight, b.weight) }).weight
	for steps := 1.0; steps < step; steps++ {
		scale := steps / heaviest
		inexact := func(m member) bool { return math.Abs(math.Round(m.weight*scale)/(m.weight*scale)-1) > 1e-4 }
		if !slices.ContainsFunc(all, inexact) {
			return func(weight float64) uint16 { return uint16(math.Round(weight*scale)) * step }
		}
	}
	return func(weight float64) uint16 { return uint16(math.Ceil(weight / heaviest * math.MaxUint16)) }
}

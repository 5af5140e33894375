package resolver

import (
	"cmp"
	"net/netip"
	"slices"
)

// socket is what makes an instance unique.
type socket struct {
	netip.AddrPort
	transport Transport
}

func (i *Instance) sockets(yield func(socket) bool) {
	if len(i.Ports) == 0 {
		yield(socket{AddrPort: i.Endpoint()})
	}
	for _, port := range i.Ports {
		if !yield(socket{netip.AddrPortFrom(i.Addr, port.Uint16()), port.Transport}) {
			return
		}
	}
}

// merge makes the view of a name from the records behind it. It may reorder records.
func merge(records []*Record, mergedName bool) (instances []Instance, stale bool) {
	var drained map[socket]bool
	if mergedName {
		drained = drainedSockets(records)
		if slices.ContainsFunc(records, func(r *Record) bool { return !r.Source.stale() && r.fills(drained) }) {
			records = slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return r.Source.Freshness() == Expired })
		}
	}
	stale = slices.ContainsFunc(records, func(r *Record) bool { return r.usable > 0 && r.Source.stale() })
	if len(records) == 1 && len(drained) == 0 && plainlyDistinct(records[0].Usable()) {
		return records[0].Usable(), stale
	}
	return combine(records, drained), stale
}

func drainedSockets(records []*Record) map[socket]bool {
	var drained map[socket]bool
	for _, r := range records {
		for i := int(r.usable); i < len(r.Instances) && !r.Source.stale(); i++ {
			if r.Instances[i].Status != Drained {
				continue
			}
			if drained == nil {
				drained = map[socket]bool{}
			}
			for s := range r.Instances[i].sockets {
				drained[s] = true
			}
		}
	}
	return drained
}

func (r *Record) fills(drained map[socket]bool) bool {
	return slices.ContainsFunc(r.Usable(), func(i Instance) bool { return !i.among(drained) })
}

func (i *Instance) among(sockets map[socket]bool) bool {
	for s := range i.sockets {
		if sockets[s] {
			return true
		}
	}
	return false
}

// plainlyDistinct reports whether sorted instances can be shared as they are,
// which spares most services a second copy.
func plainlyDistinct(instances []Instance) bool {
	for i := 1; i < len(instances); i++ {
		a, b := &instances[i-1], &instances[i]
		if a.Addr == b.Addr && (len(a.Ports) != 1 || len(b.Ports) != 1 || a.Ports[0].Number == b.Ports[0].Number) {
			return false
		}
	}
	return true
}

// combine folds registrations that share an address and a port into one instance.
func combine(records []*Record, drained map[socket]bool) []Instance {
	slices.SortStableFunc(records, func(a, b *Record) int { return cmp.Compare(a.Source.precedence(), b.Source.precedence()) })
	var combined []Instance
	position := map[socket]int{}
	for _, r := range records {
		for _, instance := range r.Usable() {
			at := len(combined)
			var twins []int
			for s := range instance.sockets {
				if twin, ok := position[s]; ok && !slices.Contains(twins, twin) {
					twins = append(twins, twin)
					at = min(at, twin)
				}
			}
			if len(twins) == 0 {
				combined = append(combined, instance)
			} else {
				combined[at].absorb(&instance)
			}
			// An instance with several ports can join two that had one each.
			for _, twin := range twins {
				if twin != at {
					combined[at].absorb(&combined[twin])
					combined[twin].Status = Down
				}
			}
			for s := range combined[at].sockets {
				position[s] = at
			}
		}
	}
	combined = slices.DeleteFunc(combined, func(i Instance) bool { return !i.Usable() || i.among(drained) })
	slices.SortFunc(combined, compareInstances)
	return slices.Clone(combined)
}

// precedence says whose word counts for an instance that several sources give.
// An egress proxy comes first, so that no second registration gets around it.
func (s *Source) precedence() int {
	switch {
	case s.Proxy != "":
		return 0
	case s.ServerName != "":
		return 1
	case !s.stale():
		return 2
	default:
		return 3
	}
}

func (i *Instance) absorb(twin *Instance) {
	i.Host = cmp.Or(i.Host, twin.Host)
	i.Held = i.Held && twin.Held
	i.Warmup = cmp.Or(i.Warmup, twin.Warmup)
	i.Meta = i.Meta.Union(twin.Meta)
	// A weight that someone set says more than a default.
	if i.Weight == 1 {
		i.Weight = twin.Weight
	}
	if slices.Equal(i.Ports, twin.Ports) {
		return
	}
	i.Ports = slices.Clone(i.Ports)
	for _, port := range twin.Ports {
		at := slices.IndexFunc(i.Ports, func(p Port) bool { return p.Number == port.Number && p.Transport == port.Transport })
		if at < 0 {
			i.Ports = append(i.Ports, port)
			continue
		}
		known := &i.Ports[at]
		known.Name = cmp.Or(known.Name, port.Name)
		if known.Protocol == HTTP {
			known.Protocol = port.Protocol
		}
	}
	OrderPorts(i.Ports)
}

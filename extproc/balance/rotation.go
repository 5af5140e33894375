package balance

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"waypost/resolver"
)

const (
	// minWarmth is the share of its weight that a new instance starts with.
	minWarmth = 0.1
	// warmupSteps is how often a rising weight is worked out again.
	warmupSteps = 50
	// zoneHeadroom lets a zone keep all its requests until 2 in 7 of it are ejected.
	zoneHeadroom = 1.4
)

// rotation is a pool's shares at one time, after ejection, warm-up and zones.
type rotation struct {
	slots []slot
	// even is set if all slots have the same weight.
	even bool
	// remote and ejected members get no share, but serve as fallbacks.
	remote, ejected []slot

	epoch atomic.Uint64
	// ejections sums the ends of the members' ejections, to tell when they change.
	ejections Moment
	expires   Moment // 0 if time alone changes nothing

	ranks atomic.Pointer[rankTable]
}

type slot struct {
	*Member

	// weight includes warm-up. The hash policy leaves that out and goes by
	// steady, so that replicas agree.
	weight, steady float32
	// upTo is the sum of the weights so far.
	upTo float64
}

func (p *Pool) current(now Moment) *rotation {
	r, epoch := p.rotation.Load(), p.fleet.epoch.Load()
	if r != nil && (r.expires == 0 || now < r.expires) {
		if r.epoch.Load() == epoch {
			return r
		}
		if r.ejections == p.sumEjections() { // the news is about other pools
			r.epoch.Store(epoch)
			return r
		}
	}
	r = &rotation{ejections: p.sumEjections(), slots: make([]slot, 0, len(p.members))}
	r.epoch.Store(epoch)
	out := r.chooseEjected(p.members, now)
	for i := range p.members {
		m := &p.members[i]
		s := slot{Member: m, steady: m.instance.Weight, weight: m.instance.Weight * r.warmth(m, p.slowStart, now)}
		if out[m] {
			r.ejected = append(r.ejected, s)
		} else {
			r.slots = append(r.slots, s)
		}
	}
	if p.zone != "" {
		r.prefer(p.zone)
	}
	r.even = true
	total := 0.0
	for i := range r.slots {
		total += float64(r.slots[i].weight)
		r.slots[i].upTo = total
		r.even = r.even && r.slots[i].weight == r.slots[0].weight
	}
	p.rotation.Store(r)
	return r
}

func (p *Pool) sumEjections() (sum Moment) {
	for i := range p.members {
		if last := p.members[i].ejection.Load(); last != nil {
			sum += last.until
		}
	}
	return sum
}

// chooseEjected leaves out at most half of the members, rounded up, and never
// all. Of too many, those that failed most recently stay out.
func (r *rotation) chooseEjected(members []Member, now Moment) map[*Member]bool {
	type candidate struct {
		member *Member
		from   Moment
	}
	var candidates []candidate
	for i := range members {
		if last := members[i].ejectedAt(now); last != nil {
			candidates = append(candidates, candidate{&members[i], last.from})
			r.expireBy(last.until)
		}
	}
	if candidates == nil {
		return nil
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.from, a.from) })
	out := map[*Member]bool{}
	for _, c := range candidates[:min(len(candidates), (len(members)+1)/2, len(members)-1)] {
		out[c.member] = true
	}
	return out
}

// warmth follows the instance's own warm-up if it has one, else the route's slow start.
func (r *rotation) warmth(m *Member, slowStart time.Duration, now Moment) float32 {
	age, period := now-m.joined, slowStart
	if own := m.instance.Warmup; own.Period > 0 {
		age, period = time.Since(time.UnixMilli(own.StartUnixMilli)), own.Period
	} else if m.joined == 0 {
		return 1
	}
	if age >= period {
		return 1
	}
	r.expireBy(now + max(period/warmupSteps, 10*time.Millisecond))
	return max(minWarmth, float32(age)/float32(period))
}

func (r *rotation) expireBy(when Moment) {
	if r.expires == 0 || when < r.expires {
		r.expires = when
	}
}

// prefer gives the zone all requests while enough of it is in rotation, and
// the other zones a share that grows as it is ejected.
func (r *rotation) prefer(zone string) {
	isLocal := func(s slot) bool { return s.instance.Meta.Matches(resolver.KeyZone, zone) }
	var local, remote []slot
	var localWeight, remoteWeight, lostWeight float32
	for _, s := range r.slots {
		if isLocal(s) {
			local, localWeight = append(local, s), localWeight+s.steady
		} else {
			remote, remoteWeight = append(remote, s), remoteWeight+s.steady
		}
	}
	if local == nil || remote == nil {
		return
	}
	for _, s := range r.ejected {
		if isLocal(s) {
			lostWeight += s.steady
		}
	}
	share := zoneHeadroom * localWeight / (localWeight + lostWeight)
	r.slots, r.remote = local, remote
	if share >= 1 {
		return
	}
	scale := (1 - share) / share * localWeight / remoteWeight
	for _, s := range remote {
		s.weight, s.steady = s.weight*scale, s.steady*scale
		r.slots = append(r.slots, s)
	}
}

// at returns the index of the slot whose share covers a point in [0, 1).
func (r *rotation) at(point float64) int {
	if r.even {
		return int(point * float64(len(r.slots)))
	}
	return r.search(point * r.total())
}

func (r *rotation) total() float64 { return r.slots[len(r.slots)-1].upTo }

func (r *rotation) search(weight float64) int {
	i, _ := slices.BinarySearchFunc(r.slots, weight, func(s slot, weight float64) int { return cmp.Compare(s.upTo, weight) })
	return min(i, len(r.slots)-1)
}

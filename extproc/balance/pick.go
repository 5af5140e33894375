package balance

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Attempts is the number of addresses in a Choice.
const Attempts = 3

// Choice is a pick and its fallbacks. Members repeat if there are too few.
type Choice [Attempts]*Member

// Policy is a way to choose.
type Policy uint8

// The policies.
const (
	LeastRequest Policy = iota
	RoundRobin
	Hash
)

// Request is what a pick depends on.
type Request struct {
	Policy Policy
	// Key is the hashed key of the Hash policy.
	Key uint64
	// SpillAt is the number of requests in flight at which a member of the
	// preferred zone yields to a less busy one elsewhere.
	SpillAt int
	Now     Moment
}

const (
	// An endpoint is slow beside another at slowFactor times its latency plus slowMargin.
	slowFactor, slowMargin = 3, 5 * time.Millisecond
	// A slow endpoint is tried again after probeFactor times its latency, or maxProbeWait.
	probeFactor, maxProbeWait = 20, 10 * time.Second
	// maxScan bounds the search for fallbacks in a large pool.
	maxScan = 64
)

// Pick chooses from a pool that is not empty.
func (p *Pool) Pick(request Request) Choice {
	r := p.current(request.Now)
	var choice Choice
	switch {
	case len(r.slots) == 1:
		choice[0] = r.slots[0].Member
	case request.Policy == Hash:
		choice = r.byHash(request.Key)
	case request.Policy == LeastRequest:
		choice[0] = r.leastRequest(request.Now)
	case r.even:
		choice[0] = r.slots[p.turn.Add(1)%uint64(len(r.slots))].Member
	default:
		choice[0] = r.slots[r.at(Spread(p.turn.Add(1)))].Member
	}
	if r.remote != nil && request.Policy != Hash {
		other := r.remote[randomIndex(len(r.remote))]
		if load := choice[0].inFlight.Load(); int(load) >= request.SpillAt && other.inFlight.Load() < load {
			choice[0] = other.Member
		}
	}
	r.addFallbacks(&choice)
	return choice
}

// Spread maps a counter to points in [0, 1) that cover it evenly at every
// length (steps of the golden ratio), which makes a weighted rotation of one atomic add.
func Spread(turn uint64) float64 { return unit(turn * 0x9e3779b97f4a7c15) }

func unit(bits uint64) float64 { return float64(bits>>11) / (1 << 53) }

func randomIndex(n int) int { return rand.IntN(n) } //nolint:gosec // spreads load, guards nothing

func randomPoint() float64 { return rand.Float64() } //nolint:gosec // spreads load, guards nothing

// leastRequest draws two members by weight and keeps the first unless the second is better.
func (r *rotation) leastRequest(now Moment) *Member {
	i := r.at(randomPoint())
	first := &r.slots[i]
	if first.inFlight.Load() == 0 && first.latency.Load() < int64(slowMargin) {
		return first.Member
	}
	var second *slot
	if r.even {
		second = &r.slots[(i+1+randomIndex(len(r.slots)-1))%len(r.slots)]
	} else { // a point on the ring of weights, outside the first's share
		second = &r.slots[r.search(math.Mod(first.upTo+randomPoint()*(r.total()-float64(first.weight)), r.total()))]
	}
	if first.yieldsTo(second, now) {
		return second.Member
	}
	return first.Member
}

func (s *slot) yieldsTo(other *slot, now Moment) bool {
	load, otherLoad := float64(s.inFlight.Load()), float64(other.inFlight.Load())
	weight, otherWeight := float64(s.weight), float64(other.weight)
	latency, otherLatency := time.Duration(s.latency.Load()), time.Duration(other.latency.Load())
	if latency > slowFactor*otherLatency+slowMargin || otherLatency > slowFactor*latency+slowMargin {
		if load == 0 && now-Moment(s.sampledAt.Load()) > min(probeFactor*latency, maxProbeWait) {
			return false
		}
		// One that has never answered counts as quick, but not as infinitely so.
		return float64(latency+time.Millisecond/10)*(load+1)/weight > float64(otherLatency+time.Millisecond/10)*(otherLoad+1)/otherWeight
	}
	if weight == otherWeight {
		return load > otherLoad
	}
	// Small counts favour the lighter member, which would bend the weights. So
	// only an excess of three standard deviations counts.
	share, both := weight/(weight+otherWeight), load+otherLoad
	return load-both*share > 0.5+3*math.Sqrt(both*share*(1-share))
}

// addFallbacks fills the rest of a choice, with the members most likely to answer first.
func (r *rotation) addFallbacks(choice *Choice) {
	if r.remote != nil { // the last attempt leaves the zone, in case all of it is down
		choice[Attempts-1] = nil
		choice.fill(r.slots, Attempts-1, true)
		choice.fill(r.remote, Attempts, true)
	}
	choice.fill(r.slots, Attempts, true)
	if choice[Attempts-1] != nil {
		return
	}
	choice.fill(r.slots, Attempts, false)
	choice.fill(r.remote, Attempts, false)
	choice.fill(r.ejected, Attempts, false)
	for i, repeat := 1, 0; i < Attempts; i++ {
		if choice[i] == nil {
			choice[i] = choice[repeat]
			repeat++
		}
	}
}

// fill adds members until the choice has want, starting anywhere so that a dead
// member's requests spread out.
func (c *Choice) fill(slots []slot, want int, unblemished bool) {
	have := slices.Index(c[:], nil)
	if have < 0 || len(slots) == 0 {
		return
	}
	at := randomIndex(len(slots))
	for left := min(len(slots), maxScan); left > 0 && have < want; left-- {
		if at++; at == len(slots) {
			at = 0
		}
		m := slots[at].Member
		if m.access == c[0].access && !slices.Contains(c[:have], m) && (!unblemished || m.failures.Load() == 0) {
			c[have] = m
			have++
		}
	}
}

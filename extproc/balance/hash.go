package balance

import (
	"math"
	"slices"
	"sync/atomic"
)

const (
	// Keys fall into this many buckets, whatever the pool's size, so that a
	// large pool can remember each bucket's ranking.
	hashBuckets = 1 << 17
	// rankAbove is the size from which remembering beats working it out.
	rankAbove = 256
	rankBits  = 64 / Attempts
)

// rankTable is what a large pool remembers.
type rankTable struct {
	// hashes are the active members', side by side.
	hashes []uint64
	// cells holds each bucket's ranking, packed; 0 is one not worked out yet.
	cells [hashBuckets]atomic.Uint64
}

// byHash is weighted rendezvous hashing: it needs no state that replicas would
// have to share, and when a member comes or goes only its own keys move. The
// fallbacks are where the key would move to.
func (r *rotation) byHash(key uint64) (choice Choice) {
	have := 0
	for _, index := range r.recall(key % hashBuckets) {
		if index > 0 && (have == 0 || r.active[index-1].access == choice[0].access) {
			choice[have] = &r.active[index-1]
			have++
		}
	}
	return choice
}

func (r *rotation) recall(bucket uint64) (ranking [Attempts]uint64) {
	if len(r.active) <= rankAbove || len(r.active) >= 1<<rankBits || r.once {
		return r.rank(bucket, r.appendHashes(make([]uint64, 0, rankAbove)))
	}
	if r.ranks.Load() == nil {
		r.ranks.CompareAndSwap(nil, &rankTable{hashes: r.appendHashes(nil)})
	}
	table := r.ranks.Load()
	cell := &table.cells[bucket]
	packed := cell.Load()
	if packed == 0 {
		for i, index := range r.rank(bucket, table.hashes) {
			packed |= index << (i * rankBits)
		}
		cell.Store(packed)
	}
	for i := range ranking {
		ranking[i] = packed >> (i * rankBits) & (1<<rankBits - 1)
	}
	return ranking
}

func (r *rotation) appendHashes(hashes []uint64) []uint64 {
	hashes = slices.Grow(hashes, len(r.active))
	for i := range r.active {
		hashes = append(hashes, r.active[i].Hash())
	}
	return hashes
}

// rank returns the best members' indexes plus one, or 0 where there are too few.
func (r *rotation) rank(bucket uint64, hashes []uint64) (ranking [Attempts]uint64) {
	var scores [Attempts]float64
	for i := range scores {
		scores[i] = math.Inf(1)
	}
	seed := mix(bucket + 1)
	for i, hash := range hashes {
		m := &r.active[i]
		draw := unit(mix(seed ^ hash))
		// The score is -ln(1-draw)/weight, which is at least draw/weight.
		if draw >= scores[Attempts-1]*float64(m.steady) {
			continue
		}
		score, index := -math.Log(1-draw)/float64(m.steady), uint64(i)+1
		for place := range scores {
			if score < scores[place] {
				scores[place], score = score, scores[place]
				ranking[place], index = index, ranking[place]
			}
		}
	}
	return ranking
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

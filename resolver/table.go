package resolver

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// table maps keys to numbers, for one writer and any number of readers, who take
// no lock. Unlike a concurrent map it is one array with no pointer in it, which
// the garbage collector never reads. A key that is absent has the number 0.
type table[K comparable] struct {
	slots atomic.Pointer[[]slot[K]]
	// taken counts the slots that have a key, and live those of them with a number.
	taken, live int
}

// slot keeps its key for good, so a reader never sees half of one.
type slot[K comparable] struct {
	key K
	// state is 0 until there is a key, and then its number plus 1.
	state atomic.Uint32
}

const leastSlots = 64

var hashSeed = maphash.MakeSeed()

// probe returns the key's slot and its state, or else the free slot where it belongs.
func probe[K comparable](slots []slot[K], key K) (*slot[K], uint32) {
	// Scaling the hash keeps keys in the same order at any size, so a resize runs through memory once.
	size := uint64(len(slots))
	for i, _ := bits.Mul64(maphash.Comparable(hashSeed, key), size); ; i++ {
		if i == size {
			i = 0
		}
		if state := slots[i].state.Load(); state == 0 || slots[i].key == key {
			return &slots[i], state
		}
	}
}

func (t *table[K]) current() []slot[K] {
	if slots := t.slots.Load(); slots != nil {
		return *slots
	}
	return nil
}

func (t *table[K]) get(key K) uint32 {
	slots := t.current()
	if slots == nil {
		return 0
	}
	_, state := probe(slots, key)
	return max(state, 1) - 1
}

// update replaces a key's number by what change makes of it.
func (t *table[K]) update(key K, change func(uint32) uint32) {
	if size := len(t.current()); t.taken >= size/4*3 || t.live < size/16 && size > leastSlots {
		t.resize()
	}
	s, state := probe(t.current(), key)
	before := max(state, 1) - 1
	after := change(before)
	switch {
	case after == before:
		return
	case before == 0:
		t.live++
	case after == 0:
		t.live--
	}
	if state == 0 {
		s.key = key
		t.taken++
	}
	s.state.Store(after + 1)
}

// resize moves the live keys to an array that they fill by three eighths.
func (t *table[K]) resize() {
	old, slots := t.current(), make([]slot[K], max(leastSlots, t.live*8/3))
	for i := range old {
		if state := old[i].state.Load(); state > 1 {
			s, _ := probe(slots, old[i].key)
			s.key = old[i].key
			s.state.Store(state)
		}
	}
	t.taken = t.live
	t.slots.Store(&slots)
}

// nameCounts counts something for each name. It keeps only a 64-bit hash of the
// name, under a random seed: a collision is too rare to meet and cannot be aimed at.
type nameCounts struct{ table table[uint64] }

func (c *nameCounts) has(name string) bool { return c.table.get(maphash.String(hashSeed, name)) > 0 }

func (c *nameCounts) add(name string, delta int) {
	c.table.update(maphash.String(hashSeed, name), func(count uint32) uint32 { return uint32(int(count) + delta) })
}

// Package heap fits the garbage collector to a server whose heap is mostly one
// long-lived catalog: tight at rest, and roomy while work makes much garbage.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// At rest the garbage allowed between collections is headroom, within these
	// percentages of the live heap. Go's default would let a large catalog double.
	headroom                  = 12 << 20
	leastPercent, mostPercent = 25, 400
	// loadPercent spares a growing catalog from being marked again and again.
	loadPercent = 100
	// thriftyLoadPercent applies while the load keeps more than it throws away, so that a collection would find little.
	thriftyLoadPercent = 250

	// Each pick or change in one check earns more room. Without it, marking a
	// large catalog would cost more than they do.
	pickRoom, changeRoom, mostEarned = 64 << 10, 256 << 10, 128 << 20

	checkEvery = 250 * time.Millisecond
	// quietBytes is the most that a server allocates in one check while it is only answering DNS.
	quietBytes = 512 << 10
	// slackBytes, with a tenth of the catalog, is what is not worth handing back.
	slackBytes = 8 << 20
)

// Work is what the server has done since it started.
type Work struct {
	Picks, Changes uint64
	// Loading is true until every source has been read.
	Loading bool
}

// Tend sizes the headroom, unless GOGC is set, and hands memory back to the
// system when a burst such as a load has passed. It returns when ctx ends.
func Tend(ctx context.Context, work func() Work) {
	// Room is a luxury: a container's limit comes first. Without a cgroup there is none to keep.
	_, _ = memlimit.Set(memlimit.WithRefreshInterval(ctx, time.Minute))

	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/frees:bytes"}}
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	t := tender{work: Work{Loading: true}}
	for percentBefore := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		percent, free := t.check(work(), samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64())
		// Setting the percentage stops the world, so it is done only on a change.
		if percent != percentBefore && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(percent)
		}
		if percentBefore = percent; free {
			debug.FreeOSMemory()
		}
	}
}

// tender remembers the last check.
type tender struct {
	work                          Work
	changes, earned               uint64
	allocated, allocatedWhenFreed uint64
}

func (t *tender) check(work Work, live, allocated, freed uint64) (percent int, free bool) {
	changes := work.Changes - t.work.Changes
	growing := work.Loading && (changes > 0 || work.Changes == 0)
	if work.Loading || t.work.Loading {
		changes = 0
	}
	// One burst of changes earns nothing, and what was earned outlasts a short lull.
	wanted := (work.Picks-t.work.Picks)*pickRoom + min(changes, t.changes)*changeRoom
	t.earned = max(min(wanted, mostEarned), t.earned*19/20)

	resting := min(max(100*headroom/max(live, 1), leastPercent), mostPercent)
	percent = int(resting+100*t.earned/max(live, headroom/2)) / 5 * 5
	if growing && freed < live {
		percent = max(percent, thriftyLoadPercent)
	} else if growing {
		percent = max(percent, loadPercent)
	}
	passed := t.work.Loading && !work.Loading || allocated-t.allocated < quietBytes
	if free = passed && t.earned < 2*headroom && allocated-t.allocatedWhenFreed > live/10+slackBytes; free {
		t.allocatedWhenFreed = allocated
	}
	t.work, t.changes, t.allocated = work, changes, allocated
	return percent, free
}

// Package heap fits the garbage collector to a server whose heap is mostly one
// long-lived catalog.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroom is the garbage allowed between collections. With Go's default a
	// small catalog collects hundreds of times a second under a load of picks.
	headroom = 24 << 20
	// leastPercent is the same for a large catalog, which the default lets double.
	leastPercent = 40
	mostPercent  = 400

	// pickHeadroom is added for each pick in one check. gRPC leaves about 2.5 KB of
	// garbage for each, and without more room marking a large catalog would cost
	// more than the picks do.
	pickHeadroom, mostEarned = 16 << 10, 128 << 20

	checkEvery = 500 * time.Millisecond
	// quietBytes is the most that a server allocates in one check while it is only answering DNS.
	quietBytes = 1 << 20
	// slackBytes, with a tenth of the catalog, is what is not worth handing back.
	slackBytes = 8 << 20
)

// Tend sizes the headroom, unless GOGC is set, and hands memory back to the
// system when a burst such as a load has passed. It returns when ctx ends.
// Picks counts from the start.
func Tend(ctx context.Context, picks func() uint64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
	}
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var allocatedBefore, allocatedWhenFreed, percentBefore, picksBefore, earned uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		picked := picks()
		earned = max(min((picked-picksBefore)*pickHeadroom, mostEarned), earned*9/10) // outlasts a short lull
		picksBefore = picked
		// Setting the percentage stops the world, so it is done only on a change.
		percent := min(max(100*headroom/max(live, 1), leastPercent), mostPercent)
		percent = (percent + 100*earned/max(live, headroom/4)) / 10 * 10
		if percent != percentBefore && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(int(percent))
		}
		if earned < headroom && allocated-allocatedBefore < quietBytes && allocated-allocatedWhenFreed > live/10+slackBytes {
			debug.FreeOSMemory()
			allocatedWhenFreed = allocated
		}
		allocatedBefore, percentBefore = allocated, percent
	}
}

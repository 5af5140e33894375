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

	checkEvery = 500 * time.Millisecond
	// quietBytes is the most that a server allocates in one check while it is only answering DNS.
	quietBytes = 1 << 20
	// slackBytes, with a tenth of the catalog, is what is not worth handing back.
	slackBytes = 8 << 20
)

// Tend sizes the headroom, unless GOGC is set, and hands memory back to the
// system when a burst such as a load has passed. It returns when ctx ends.
func Tend(ctx context.Context) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
	}
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var allocatedBefore, allocatedWhenFreed, percentBefore uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		// Setting the percentage stops the world, so it is done only on a change.
		percent := min(max(100*headroom/max(live, 1), leastPercent), mostPercent) / 10 * 10
		if percent != percentBefore && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(int(percent))
		}
		if allocated-allocatedBefore < quietBytes && allocated-allocatedWhenFreed > live/10+slackBytes {
			debug.FreeOSMemory()
			allocatedWhenFreed = allocated
		}
		allocatedBefore, percentBefore = allocated, percent
	}
}

package dnsserver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPace(t *testing.T) {
	for _, c := range []struct {
		name     string
		gap      time.Duration
		received int
		turn     time.Duration // the longest, once the pace has settled
		blocks   bool
	}{
		{"few queries", time.Millisecond, 1, time.Millisecond, false},
		{"many queries", 50 * time.Microsecond, 1, shortTurn, true},
		{"a backlog", 100 * time.Microsecond, batchSize, longTurn, true},
		{"full batches that are slow to answer", time.Millisecond, batchSize, longTurn, false},
		{"a wait that brings nothing", 50 * time.Microsecond, 0, 50 * time.Microsecond, true},
	} {
		var p pace
		var longest time.Duration
		for now := time.Hour; now < time.Hour+time.Second; now += c.gap {
			if p.turnIsOver(now, c.received) {
				if p.turnBegan != 0 {
					longest = max(longest, now-p.turnBegan)
				}
				p.turnBegan = now
			}
		}
		require.InDelta(t, c.turn, longest, float64(c.gap), c.name)
		require.Equal(t, c.blocks, p.busy(), c.name)
	}
}

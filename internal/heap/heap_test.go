package heap

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRoomFollowsTheWork(t *testing.T) {
	const live = 64 << 20
	tender, allocated := tender{work: Work{Loading: true}}, uint64(0)
	for _, step := range []struct {
		name    string
		work    Work
		garbage uint64
		percent int
		free    bool
	}{
		{"loading", Work{Changes: 5000, Loading: true}, 100 << 20, 100, false},
		{"just loaded", Work{Changes: 10_000}, 100 << 20, 25, true},
		{"at rest", Work{Changes: 10_000}, 0, 25, false},
		{"one burst of changes", Work{Changes: 10_256}, 20 << 20, 25, false},
		{"quiet again", Work{Changes: 10_256}, 0, 25, true},
		{"changes begin", Work{Changes: 10_512}, 20 << 20, 25, false},
		{"and go on", Work{Changes: 10_768}, 20 << 20, 125, false},
		{"heavy picking", Work{Changes: 10_768, Picks: 50_000}, 100 << 20, 225, false},
		{"a lull", Work{Changes: 10_768, Picks: 50_000}, 0, 210, false},
	} {
		allocated += step.garbage
		percent, free := tender.check(step.work, live, allocated, allocated)
		require.Equal(t, []any{step.percent, step.free}, []any{percent, free}, step.name)
	}
}

func TestALoadThatMakesLittleGarbageIsCollectedLessOften(t *testing.T) {
	var tender tender
	percent, _ := tender.check(Work{Changes: 5000, Loading: true}, 64<<20, 80<<20, 16<<20)
	require.Equal(t, thriftyLoadPercent, percent)
}

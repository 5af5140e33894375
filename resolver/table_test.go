package resolver

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got table[int]
	want := map[int]uint32{}
	set := func(key int, number uint32) {
		got.update(key, func(before uint32) uint32 {
			require.Equal(t, want[key], before)
			return number
		})
		want[key] = number
	}
	for range 20_000 {
		set(random.IntN(5000), random.Uint32N(3))
	}
	for key, number := range want {
		require.Equal(t, number, got.get(key))
		set(key, 0)
	}
	require.Len(t, got.current(), leastSlots, "an emptied table gives its memory back")
}

func TestTableReadersKeepAKeyThroughResizes(t *testing.T) {
	var numbers table[int]
	numbers.update(0, func(uint32) uint32 { return 7 })
	whileRunning(func() {
		for key := 1; key < 20_000; key++ {
			numbers.update(key, func(uint32) uint32 { return 1 })
			numbers.update(key, func(uint32) uint32 { return uint32(key % 2) })
		}
	}, func() { require.EqualValues(t, 7, numbers.get(0)) })
}

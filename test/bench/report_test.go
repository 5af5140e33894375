package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReportJudgesAndMerges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bench.json")
	record := func(benchmark string, row Row) string {
		b := &B{ctx: t.Context(), report: &report{benchmark: benchmark}}
		b.Report(row)
		var table strings.Builder
		require.NoError(t, b.report.print(&table))
		require.NoError(t, b.report.save(path))
		return strings.Join(strings.Fields(table.String()), " ")
	}
	require.Contains(t, record("a", Row{Name: "old", Unit: "/s", Value: 1149, Peer: "Knot", PeerValue: 1000, Target: AtLeast(1.15)}),
		"old 1149 /s Knot 1000 1.15x >= 1.15x MISSED")
	require.Contains(t, record("b", Row{Name: "delay", Unit: "ms", Value: 2.5, Target: AtMost(10)}), "delay 2.5 ms <= 10 ms met")
	record("a", Row{Name: "new", Value: 1})

	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(saved), `"delay"`)
	require.Contains(t, string(saved), `"new"`)
	require.NotContains(t, string(saved), `"old"`)
}

func TestInterruptCleansUpInsideOut(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var cleaned []string
	ok := (&B{ctx: ctx}).run(func(b *B) {
		b.Cleanup(func() { cleaned = append(cleaned, "outer") })
		b.Scope(func(b *B) {
			b.Cleanup(func() { cleaned = append(cleaned, "inner") })
			interrupt()
			<-t.Context().Done()
		})
	})
	require.False(t, ok)
	require.Equal(t, []string{"inner", "outer"}, cleaned)
}

func TestQuantile(t *testing.T) {
	require.InDelta(t, 2.0, quantile([]float64{9, 1, 2}, 0.5), 0)
	require.InDelta(t, 2.5, quantile([]float64{4, 1, 3, 2}, 0.5), 0)
	require.InDelta(t, 7.0, quantile([]float64{7}, 0.99), 0)
}

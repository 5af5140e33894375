package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func BenchmarkReload(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var text strings.Builder
			text.WriteString(bridgeOf())
			for i := range count {
				fmt.Fprintf(&text, "  - name: s%d\n    type: static\n    port: 80\n    domain: ", i)
				for n := i * 10; n < i*10+10; n++ {
					fmt.Fprintf(&text, "10.%d.%d.%d:8080,", n>>16, n>>8&255, n&255)
				}
				text.WriteByte('\n')
			}
			documents, loader := files(text.String()), NewLoader(testTypes)
			before := liveHeap()
			loader.Load(documents)
			kept := liveHeap() - before
			b.ReportAllocs()
			for b.Loop() {
				if config := loader.Load(documents); len(config.Entries) != count || !config.Valid() {
					b.Fatal(report(config))
				}
			}
			b.ReportMetric(kept/1e6, "MB-kept")
			runtime.KeepAlive(&text)
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

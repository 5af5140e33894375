package main

import (
	"time"

	"waypost/test/harness"
)

const emptyConfig = "apiVersion: waypost/v1\nkind: Waypost\nspec: {}\n"

// benchStart measures the floor under every other figure.
func benchStart(b *B) {
	w := harness.Start(b, emptyConfig, harness.Options{CPUs: b.ServerCPU()})
	b.Report(Row{Name: "start to healthy", Unit: "ms", Value: b.Median(func() float64 {
		w.Kill()
		began := time.Now()
		w.Restart(b)
		return milliseconds(time.Since(began))
	})})
	b.Report(Row{Name: "idle memory", Unit: "MB", Value: megabytes(w.RSS(b))})
}

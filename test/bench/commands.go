package main

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"waypost/test/harness"
)

// commandTarget is in ms.
const commandTarget = 500

// benchCommands times each command from start to exit, and what the status page
// asks for, with the same instances in few, many or all their own services.
func benchCommands(b *B) {
	const instances = 100_000
	for _, services := range []int{10_000, instances, 2} {
		b.Scope(func(b *B) {
			// Two entries with half each, and nothing in common, are the worst case of diff.
			var entries []string
			for side, name := range []string{"old", "new"} {
				subject, each := startHTTPSubject(b), instances/services
				for number := side; number < services; number += 2 {
					service := registryService{Name: fmt.Sprintf("svc-%d", number)}
					for i := number * each; i < (number+1)*each; i++ {
						addr := netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
						service.Instances = append(service.Instances, netip.AddrPortFrom(addr, 8080))
					}
					subject.Fill(b, service)
				}
				entries = append(entries, strings.Replace(subject.Entry(nil), "bench", name, 1))
			}
			w := mirrorRegistry(b, strings.Join(entries, "\n    - "), 0)
			w.WaitReady(b)
			timeCommands(b, w, fmt.Sprintf("%d services: ", services))
		})
	}
}

func timeCommands(b *B, w *harness.Waypost, shape string) {
	timed := func(f func()) func() float64 {
		return func() float64 {
			began := time.Now()
			f()
			return milliseconds(time.Since(began))
		}
	}
	get := func(path string) func() float64 {
		return timed(func() {
			if status, body := w.Get(b, path); status != http.StatusOK {
				b.Fatalf("%s gave %d: %s", path, status, body)
			}
		})
	}
	report := func(name string, ms float64) {
		b.Report(Row{Name: shape + name, Unit: "ms", Value: ms, Target: AtMost(commandTarget)})
	}
	// Only the first request sorts the catalog, as one does after any change.
	report("first page, unsorted", get("/v1/services?limit=50")())
	for _, path := range []string{
		"/v1/services?limit=50&q=svc-1", "/v1/services/svc-1.default.waypost?limit=100", "/v1/targets", "/metrics",
	} {
		report(path, b.Median(get(path)))
	}
	for _, command := range []struct {
		line string
		exit int
	}{
		{"status", 0}, {"services", 0}, {"services --json", 0}, {"explain svc-1.default.waypost", 0},
		{"explain scv-1234.default.waypost", 1}, {"explain 10.0.0.7", 0}, {"diff old new", 1},
	} {
		report(command.line, b.Median(timed(func() {
			if result := w.Run(b, strings.Fields(command.line)...); result.ExitCode != command.exit || result.Stdout == "" {
				b.Fatalf("%s exited with %d: %s", command.line, result.ExitCode, result.Stderr)
			}
		})))
	}
}

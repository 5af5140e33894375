package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"waypost/test/peers"
)

// allowedCores lists the cores that we could use at the start, as in "0-3,8".
var allowedCores = sync.OnceValue(func() string {
	status, _ := os.ReadFile("/proc/self/status") // cores reports its absence
	if match := regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status); match != nil {
		return string(match[1])
	}
	return ""
})

func (b *B) cores() (server, load string) {
	numbers := regexp.MustCompile(`\d+`).FindAllString(allowedCores(), -1)
	if len(numbers) < 2 {
		b.Fatalf("pinning needs Linux and two cores, but the allowed ones are %q", allowedCores())
	}
	return numbers[0], numbers[len(numbers)-1]
}

// ServerCPU is the core for the server being measured, for a CPUs field.
func (b *B) ServerCPU() string {
	server, _ := b.cores()
	return server
}

// LoadCPU is the core for everything else.
func (b *B) LoadCPU() string {
	_, load := b.cores()
	return load
}

// OnServerCPU pins a peer to [B.ServerCPU].
func (b *B) OnServerCPU() peers.Option {
	return func(c *peers.Command) { c.CPUs = b.ServerCPU() }
}

// PinLoad moves this process to [B.LoadCPU] until the benchmark or scope ends.
// Programs started meanwhile run there too, unless pinned elsewhere.
func (b *B) PinLoad() {
	pin := func(cores string) {
		cmd := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(os.Getpid()))
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("taskset: %v: %s", err, output)
		}
	}
	pin(b.LoadCPU())
	before := runtime.GOMAXPROCS(1)
	b.Cleanup(func() {
		runtime.GOMAXPROCS(before)
		pin(allowedCores())
	})
}

// Duration is how long one round of load should last.
func (b *B) Duration() time.Duration { return *duration }

// Median takes a figure once for each round and returns the median.
func (b *B) Median(measure func() float64) float64 {
	return b.Medians(measure)[0]
}

// Medians is Median for figures to be compared. They take turns within each
// round, so that a slow spell of the machine falls on all alike.
func (b *B) Medians(measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for range *rounds {
		for i, measure := range measures {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]float64, len(measures))
	for i := range samples {
		medians[i] = quantile(samples[i], 0.5)
	}
	return medians
}

// PerCPUSecond runs a load that returns how much was done, and divides that by
// the CPU time that the server spent meanwhile.
func (b *B) PerCPUSecond(server *peers.Process, load func() int) float64 {
	before := server.CPUTime(b)
	done := load()
	spent := server.CPUTime(b) - before
	if done == 0 || spent == 0 {
		b.Fatalf("nothing to measure: %d done in %v of CPU time", done, spent)
	}
	return float64(done) / spent.Seconds()
}

// quantile interpolates between the two nearest samples; q is from 0 to 1.
func quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(position-float64(below))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

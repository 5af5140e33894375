//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/test/harness"
)

// usage is a series of samples of each resource of the replica that is never killed.
type usage map[string][]float64

var goroutinesMetric = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func (r *run) sampleUsage(ctx context.Context, replica *harness.Waypost, samples usage) {
	for ctx.Err() == nil {
		_, metrics := replica.Get(r.t, "/metrics")
		match := goroutinesMetric.FindStringSubmatch(metrics)
		require.NotNil(r.t, match)
		goroutines, _ := strconv.ParseFloat(match[1], 64)
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", replica.PID()))
		require.NoError(r.t, err)
		samples["goroutines"] = append(samples["goroutines"], goroutines)
		samples["sockets and files"] = append(samples["sockets and files"], float64(len(files)))
		samples["resident MB"] = append(samples["resident MB"], float64(replica.RSS(r.t))/1e6)
		time.Sleep(time.Second)
	}
}

// requireFlat compares the medians of the second and last quarters; the first is warm-up.
func (r *run) requireFlat(samples usage) {
	for name, series := range samples {
		quarter := len(series) / 4
		early, late := quantile(series[quarter:2*quarter], 0.5), quantile(series[3*quarter:], 0.5)
		r.t.Logf("%s: %.0f in the second quarter, %.0f in the last", name, early, late)
		assert.LessOrEqual(r.t, late, early*1.25+20, "%s grow", name)
	}
}

func quantile[T float64 | time.Duration](series []T, q float64) T {
	return slices.Sorted(slices.Values(series))[int(q*float64(len(series)-1))]
}

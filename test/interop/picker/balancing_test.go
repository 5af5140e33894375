//go:build interop

package picker

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
)

func TestSplitsAndWeights(t *testing.T) {
	t.Parallel()
	_, old := backends(t, "old", "old")
	_, fresh := backends(t, "new", "new")
	_, weighted := backends(t, "weighted", "light", "heavy")
	weighted[0].Weight, weighted[1].Weight = 0.2, 0.8
	r := start(t, `routes: [
    {match: {host: split.test}, backends: [{service: old.test.http, weight: 90}, {service: new.default.waypost, weight: 10}]},
    {match: {host: turns.test}, backends: [{service: weighted.default.waypost}], balance: {policy: roundRobin}},
    {match: {host: least.test}, backends: [{service: weighted.default.waypost}]}]`, slices.Concat(old, fresh, weighted))
	const requests = 2000
	for _, c := range []struct {
		host, few, many string
		share           float64
		workers         int
	}{
		{"split.test", "new", "old", 0.1, 8},
		{"turns.test", "light", "heavy", 0.2, 8},
		{"least.test", "light", "heavy", 0.2, 1},
		{"least.test", "light", "heavy", 0.2, 8},
	} {
		counts := tally(t, r.Gateway, c.host, requests, c.workers)
		t.Log(c.host, c.workers, counts)
		require.Equal(t, requests, counts[c.few]+counts[c.many], counts)
		requireShare(t, c.share, counts[c.few], requests)
	}
}

func TestASlowInstanceIsAvoided(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "a", "b", "slow")
	started[2].Handle(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(500 * time.Millisecond)
		_, _ = io.WriteString(w, "slow")
	})
	counts := tally(t, start(t, fromHost, instances).Gateway, "orders.default.waypost", 4000, 8)
	require.Equal(t, 4000, counts["a"]+counts["b"]+counts["slow"], counts)
	require.Less(t, counts["slow"], 200, "round robin would give it 1333")
}

func TestReplicasHashAlike(t *testing.T) {
	t.Parallel()
	_, instances := backends(t, "orders", "a", "b", "c")
	const picker = `balance: {hashOn: {header: X-User, cookie: user, clientAddress: true}}, ` + fromHost
	first, second := start(t, picker, instances), start(t, picker, instances)
	get := func(r *rig, headers ...string) string {
		status, body := r.Get(t, "orders.default.waypost", "/", headers...)
		require.Equal(t, http.StatusOK, status)
		return body
	}
	seen, own := map[string]bool{}, get(first)
	for i := range 60 {
		user := fmt.Sprint("user", i)
		home := get(first, "x-user", user)
		seen[home] = true
		require.Equal(t, home, get(second, "x-user", user))
		require.Equal(t, home, get(second, "cookie", "theme=dark; user="+user))
		require.Equal(t, own, get(second, "x-forwarded-for", fmt.Sprint("192.0.2.", i)), "a client cannot forge its address")
	}
	require.Len(t, seen, 3)
}

func TestTheGatewaysZoneIsPreferredUntilItFails(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "near", "near", "near", "far", "far", "far")
	for i, b := range started {
		instances[i].Metadata = map[string]string{"zone": b.Name}
	}
	r := start(t, `balance: {zone: local}, `+fromHost, instances, "--zone", "near")
	require.Equal(t, map[string]int{"near": 200}, tally(t, r.Gateway, "orders.default.waypost", 200, 4))
	for _, b := range started[:3] {
		b.Kill()
	}
	require.Equal(t, map[string]int{"far": 200}, tally(t, r.Gateway, "orders.default.waypost", 200, 4))
}

func TestANewInstanceStartsSlowly(t *testing.T) {
	t.Parallel()
	started, instances := backends(t, "orders", "old", "new")
	r := start(t, `balance: {policy: roundRobin, slowStart: 1h}, `+fromHost, instances[:1])
	answers(t, r.Gateway, "orders.default.waypost", http.StatusOK, "old")
	r.instances.Store(&instances)
	harness.Eventually(t, func() error {
		if tally(t, r.Gateway, "orders.default.waypost", 20, 1); started[1].Requests() == 0 {
			return fmt.Errorf("%s has no request yet", started[1].Name)
		}
		return nil
	})
	requireShare(t, 1.0/11, tally(t, r.Gateway, "orders.default.waypost", 550, 4)["new"], 550)
}

//go:build chaos

package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

var (
	seed     = flag.Uint64("seed", 1, "decides the faults and the churn")
	duration = flag.Duration("duration", time.Minute, "how long to inject faults")
)

const (
	servicesPerLane = 4
	// Few slots make services lose their last instance often.
	slotsPerService = 3
	// killEvery leaves every lane time to converge between kills.
	killEvery = 25 * time.Second
)

// run is what the lanes share. Its first replica lives through it; the second is killed again and again.
type run struct {
	t        *testing.T
	ledger   *ledger
	lanes    []*lane
	services []string
	replicas [2]*harness.Waypost
	configMu sync.Mutex
}

func TestFaultRun(t *testing.T) {
	r := &run{t: t, ledger: &ledger{
		t: t, services: map[string][]*slot{}, tally: map[string]int{}, converge: map[string][]time.Duration{},
	}}
	for _, registry := range []*registry{
		startNacos(t, "nacos2", true), startNacos(t, "nacos", false), startConsul(t), startZooKeeper(t), startEureka(t),
	} {
		r.addLane(registry)
	}
	var gateways [2]*harness.Gateway
	for i := range r.replicas {
		r.replicas[i] = harness.Start(t, r.config(), harness.Options{})
		r.replicas[i].WaitReady(t)
		gateways[i] = r.replicas[i].StartGateway(t)
		harness.Eventually(t, func() error {
			if served, _ := throughEnvoy(gateways[i].URL)(r.services[0]); len(served) == 0 {
				return fmt.Errorf("gateway %d reaches no backend", i)
			}
			return nil
		})
	}
	for _, l := range r.lanes {
		l.converge()
	}

	faulting, stopFaults := context.WithTimeout(t.Context(), *duration)
	defer stopFaults()
	loading, stopLoad := context.WithCancel(t.Context())
	var faults, loads sync.WaitGroup
	for _, l := range r.lanes {
		faults.Go(func() { l.torture(faulting) })
	}
	faults.Go(func() { r.tortureWaypost(faulting) })
	for i, replica := range r.replicas {
		loads.Go(func() { r.load(loading, "DNS", i == 1, throughDNS(replica.DNSAddr)) })
		loads.Go(func() { r.load(loading, "Envoy", i == 1, throughEnvoy(gateways[i].URL)) })
	}
	samples := usage{}
	loads.Go(func() { r.sampleUsage(loading, r.replicas[0], samples) })
	faults.Wait()
	stopLoad()
	loads.Wait()

	r.report()
	r.requireFlat(samples)
}

func (r *run) addLane(registry *registry) {
	number := len(r.lanes) + 1
	l := &lane{registry: registry, run: r, random: rand.New(rand.NewPCG(*seed, uint64(number)))}
	port := peers.FreePort(r.t)
	for i := range servicesPerLane {
		service := fmt.Sprintf("%s-%d", registry.kind, i)
		for j := range slotsPerService {
			s := &slot{service: service, ip: fmt.Sprintf("127.%d.%d.%d", number, i, j+1), port: port}
			harness.StartBackendAt(r.t, s.ip, s.ip, port)
			r.ledger.services[service] = append(r.ledger.services[service], s)
			if j == 0 {
				l.set(s, r.ledger.change(s))
			}
		}
		l.services = append(l.services, service)
	}
	r.lanes, r.services = append(r.lanes, l), append(r.services, l.services...)
}

func (r *run) config() string {
	entries := "apiVersion: networking.higress.io/v1\nkind: McpBridge\nmetadata: {name: default}\nspec:\n  registries:\n"
	rest := "---\napiVersion: waypost/v1\nkind: Waypost\nspec:\n  picker:\n    routes:\n" +
		`      - {match: {host: "*` + suffix + `"}, serviceFromHost: true}` + "\n"
	for _, l := range r.lanes {
		entry, secret := l.entry()
		entries, rest = entries+entry, rest+secret
	}
	return entries + rest
}

func (r *run) configure(edit func()) {
	r.configMu.Lock()
	defer r.configMu.Unlock()
	edit()
	for _, replica := range r.replicas {
		replica.SetConfig(r.t, r.config())
	}
}

func (r *run) tortureWaypost(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(killEvery):
		}
		r.ledger.count("fault: broken config file")
		r.configure(func() {
			r.replicas[0].SetConfig(r.t, "spec: [broken")
			r.replicas[1].SetConfig(r.t, "")
			time.Sleep(700 * time.Millisecond)
		})
		r.ledger.count("fault: kill -9 of Waypost")
		r.replicas[1].Kill()
		r.ledger.killed()
		r.replicas[1].Restart(r.t)
	}
}

func (r *run) report() {
	tally, total := r.ledger.tally, 0
	for _, kind := range []string{falseEmpty, droppedLive, neverRegistered, pastBound} {
		tally[kind] += 0
	}
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		r.t.Logf("%-55s %8d", name, tally[name])
		if strings.HasPrefix(name, "fault: ") {
			total += tally[name]
		}
	}
	r.t.Logf("%d faults in %v, seed %d", total, *duration, *seed)
	for _, l := range r.lanes {
		times := r.ledger.converge[l.kind]
		r.t.Logf("%s converges in %.1f s (median), %.1f s (longest) over %d rounds; the bound is %v",
			l.kind, quantile(times, 0.5).Seconds(), quantile(times, 1).Seconds(), len(times), bound)
	}
	require.Positive(r.t, tally["checked: DNS"]*tally["checked: Envoy"]*total)
}

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"time"

	"waypost/test/harness"
)

const changesPerSecond = 1000

// benchDNSChurn compares Waypost with itself at rest. State is being saved throughout.
func benchDNSChurn(b *B) {
	registry := &churningEureka{services: ordinaryServices(dnsServiceCount)}
	server := httptest.NewServer(registry)
	b.Cleanup(server.Close)
	queries := queryMix(b, registry.services, mergedSuffix)
	b.PinLoad()
	mirror := mirrorRegistry(b, fmt.Sprintf("{name: bench, type: eureka, domain: %q, refreshInterval: 100ms}", server.URL), dnsServiceCount)
	w := dnsServer{mirror.Process, "Waypost", mirror.DNSAddr}
	udpLoad.run(b, w.addr, everyName(b, registry.services, mergedSuffix), 0)

	atRest := func(measure func() float64) func() float64 {
		return func() float64 { w.awaitRest(b); return measure() }
	}
	changing := func(measure func() float64) func() float64 {
		return func() float64 {
			registry.start()
			figure := measure()
			last := registry.stop()
			harness.DNS(w.addr).WaitEndpoints(b, last.name+mergedSuffix, strings.Fields(strings.Trim(fmt.Sprint(last.instances), "[]"))...)
			return figure
		}
	}
	// Long enough to take in saves of state and sweeps of the cache.
	rate := w.perCPUSecond(b, udpLoad, queries, 3*b.Duration())
	p99 := func() float64 { return quantile(dnsLatencies(b, w.addr, queries, b.Duration()), 0.99) }
	figures := b.Medians(atRest(rate), changing(rate), atRest(p99), changing(p99))
	b.Report(Row{Name: "UDP answers", Unit: "per CPU-second", Value: figures[1], Peer: "at rest", PeerValue: figures[0], Target: AtLeast(0.9)})
	b.Report(Row{Name: "p99, one query in flight", Unit: "µs", Value: figures[3], Peer: "at rest", PeerValue: figures[2], Target: AtMost(2)})
	b.Report(Row{Name: "memory", Unit: "MB", Value: megabytes(w.RSS(b))})
}

// churningEureka stands in for Eureka, because a real registry taking this
// many writes would leave the load generator no CPU. Each change moves one
// instance to a new address.
type churningEureka struct {
	mu       sync.Mutex
	services []dnsService
	since    time.Time // zero at rest
	version  int
	last     int // the service changed last
}

func (e *churningEureka) start() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.since = time.Now()
}

func (e *churningEureka) stop() (lastChanged dnsService) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.since = time.Time{}
	return e.services[e.last]
}

func (e *churningEureka) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var apps []string
	if !strings.HasSuffix(r.URL.Path, "/delta") {
		for _, s := range e.services {
			apps = append(apps, e.app(s, 0, len(s.instances)))
		}
	} else if !e.since.IsZero() {
		for ; time.Since(e.since) > 0; e.since = e.since.Add(time.Second / changesPerSecond) {
			e.last, e.version = rand.IntN(len(e.services)), e.version+1
			s, i := e.services[e.last], rand.IntN(instancesPerService)
			moved := netip.AddrFrom4([4]byte{10, 128 | byte(e.version>>16), byte(e.version >> 8), byte(e.version)})
			s.instances[i] = netip.AddrPortFrom(moved, 8080)
			apps = append(apps, e.app(s, i, i+1))
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"applications":{"versions__delta":"%d","apps__hashcode":"UP_%d_","application":[%s]}}`,
		e.version, len(e.services)*instancesPerService, strings.Join(apps, ","))
}

func (e *churningEureka) app(s dnsService, from, to int) string {
	var instances []string
	for i := from; i < to; i++ {
		instances = append(instances, fmt.Sprintf(`{"instanceId":"%s-%d","hostName":"%[3]s","ipAddr":"%[3]s","status":"UP","actionType":"MODIFIED",`+
			`"port":{"$":%d,"@enabled":"true"},"lastUpdatedTimestamp":"%d"}`, s.name, i, s.instances[i].Addr(), s.instances[i].Port(), e.version))
	}
	return fmt.Sprintf(`{"name":%q,"instance":[%s]}`, strings.ToUpper(s.name), strings.Join(instances, ","))
}

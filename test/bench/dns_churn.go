package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"

	"waypost/internal/kubeapi/kubetest"
	"waypost/test/harness"
)

// benchDNSChurn compares Waypost with itself at rest, while it saves state. The
// changes come from a fake API server: a real registry taking that many writes
// would leave the load generator no CPU.
func benchDNSChurn(b *B) {
	cluster := startChurningCluster(b)
	queries := queryMix(b, cluster.services, mergedSuffix)
	b.PinLoad()
	mirror := mirrorRegistry(b, fmt.Sprintf("{name: bench, type: kubernetes, kubeconfig: %q}", cluster.Kubeconfig), dnsServiceCount)
	w := dnsServer{mirror.Process, "Waypost", mirror.DNSAddr}

	atRest := func(measure func() float64) func() float64 {
		return func() float64 {
			udpLoad.run(b, w.addr, queries, 0)
			w.awaitRest(b)
			return measure()
		}
	}
	changing := func(measure func() float64) func() float64 {
		return func() float64 {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			lastChanged := make(chan dnsService, 1)
			go func() { lastChanged <- cluster.churn(ctx) }()
			figure := measure()
			stop()
			last := <-lastChanged
			harness.DNS(w.addr).WaitAddresses(b, last.name+mergedSuffix, last.addresses()...)
			return figure
		}
	}
	// Long enough to take in saves of state and a collection of garbage.
	rate := w.perCPUSecond(b, udpLoad, queries, 3*b.Duration())
	p99 := func() float64 { return quantile(dnsLatencies(b, w.addr, queries, b.Duration()), 0.99) }
	unasked := func() float64 {
		before := w.CPUTime(b)
		time.Sleep(b.Duration())
		return 100 * (w.CPUTime(b) - before).Seconds() / b.Duration().Seconds()
	}
	figures := b.Medians(atRest(rate), changing(rate), atRest(p99), changing(p99), changing(unasked))
	b.Report(Row{Name: "UDP answers", Unit: "per CPU-second", Value: figures[1], Peer: "at rest", PeerValue: figures[0], Target: AtLeast(0.9)})
	b.Report(Row{Name: "p99, one query in flight", Unit: "µs", Value: figures[3], Peer: "at rest", PeerValue: figures[2], Target: AtMost(2)})
	b.Report(Row{Name: "CPU for the changes alone", Unit: "% of a core", Value: figures[4]})
}

type churningCluster struct {
	*kubetest.Server
	services []dnsService
	next     netip.Addr
	changes  chan *discoveryv1.EndpointSlice
}

func startChurningCluster(b *B) *churningCluster {
	c := &churningCluster{
		Server: kubetest.Start(b), services: ordinaryServices(dnsServiceCount),
		next: netip.MustParseAddr("10.128.0.0"), changes: make(chan *discoveryv1.EndpointSlice),
	}
	for _, s := range c.services {
		c.Put(kubetest.Service("default", s.name, nil, "http"), s.slice())
	}
	c.Intercept(c.watchSlices)
	return c
}

// churn moves 1,000 instances a second to new addresses, each in an event of its own.
func (c *churningCluster) churn(ctx context.Context) (last dnsService) {
	for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Millisecond) {
		time.Sleep(time.Until(due))
		last, c.next = c.services[rand.IntN(len(c.services))], c.next.Next()
		last.instances[rand.IntN(len(last.instances))] = netip.AddrPortFrom(c.next, 8080)
		c.changes <- last.slice()
	}
	return last
}

// watchSlices sends protobuf, as a real server does. The fake's JSON would double the cost of a change.
func (c *churningCluster) watchSlices(w http.ResponseWriter, r *http.Request) bool {
	if !r.URL.Query().Has("watch") || !strings.HasSuffix(r.URL.Path, "/endpointslices") {
		return false
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	frames := streaming.NewEncoder(protobuf.LengthDelimitedFramer.NewFrameWriter(w), protobuf.NewRawSerializer(nil, nil))
	for http.NewResponseController(w).Flush() == nil {
		select {
		case <-r.Context().Done():
			return true
		case slice := <-c.changes:
			slice.ResourceVersion = fmt.Sprint(time.Now().UnixMicro())
			raw, err := runtime.Encode(protobuf.NewSerializer(nil, nil), slice)
			if err != nil || frames.Encode(&metav1.WatchEvent{Type: "MODIFIED", Object: runtime.RawExtension{Raw: raw}}) != nil {
				return true
			}
		}
	}
	return true
}

func (s dnsService) slice() *discoveryv1.EndpointSlice {
	return kubetest.Slice("default", s.name, s.name, 8080, s.addresses()...)
}

func (s dnsService) addresses() (addresses []string) {
	for _, instance := range s.instances {
		addresses = append(addresses, instance.Addr().String())
	}
	return addresses
}

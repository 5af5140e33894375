package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
	discoveryv1 "k8s.io/api/discovery/v1"

	"waypost/internal/kubeapi/kubetest"
	"waypost/test/harness"
	"waypost/test/peers"
)

const (
	kubernetesServices = 5000
	// kubernetesChanges is how many changes each server is timed on in a round.
	kubernetesChanges = 60
	// The suffixes are equally long, so that both servers handle the same bytes.
	kubernetesSuffix = ".default.kubernetes."
	coreDNSZone      = "k8s.io"
	coreDNSSuffix    = ".default.svc." + coreDNSZone + "."
)

// benchKubernetes compares Waypost with CoreDNS's kubernetes plugin on one API
// server. The Services are headless, so that both answer with the endpoints.
func benchKubernetes(b *B) {
	k := peers.StartKubernetes(b, peers.KubernetesOptions{})
	b.Logf("creating %d Services", kubernetesServices)
	eachService(b, kubernetesServices, func(t peers.TB, s registryService) {
		service := kubetest.Service("default", s.Name, map[string]string{"app.kubernetes.io/name": s.Name, "version": "v1"}, "http")
		for _, object := range []kubetest.Object{service, benchSlice(s)} {
			k.Do(t, http.MethodPost, kubetest.CollectionPath(object), object)
		}
	})
	b.PinLoad()

	began := time.Now()
	mirror := mirrorRegistry(b, fmt.Sprintf("{name: bench, type: kubernetes, kubeconfig: %q}", k.Kubeconfig), kubernetesServices)
	w, loaded := dnsServer{mirror.Process, "Waypost", mirror.DNSAddr}, time.Since(began)
	w.awaitRest(b)
	began = time.Now()
	coreDNS := startCoreDNSKubernetes(b, k, "CoreDNS", "")
	b.Report(Row{Name: "start to loaded", Unit: "ms", Value: milliseconds(loaded), Peer: coreDNS.name, PeerValue: milliseconds(time.Since(began))})

	suffix := func(s dnsServer) string {
		if s == w {
			return kubernetesSuffix
		}
		return coreDNSSuffix
	}
	services := ordinaryServices(kubernetesServices)
	b.Scope(func(b *B) {
		cached := startCoreDNSKubernetes(b, k, "CoreDNS with cache", "cache 30")
		compareDNS(b, "UDP answers", w, []dnsRival{{coreDNS, AtLeast(6)}, {cached, Target{}}}, func(s dnsServer) func() float64 {
			return s.perCPUSecond(b, udpLoad, queryMix(b, services, suffix(s)), b.Duration())
		})
	})
	b.Report(Row{
		Name: "memory after the load", Unit: "MB", Value: megabytes(w.RSS(b)),
		Peer: coreDNS.name, PeerValue: megabytes(coreDNS.RSS(b)), Target: AtMost(1),
	})

	delays, lags := map[dnsServer][]float64{}, map[dnsServer][]float64{}
	for i, number := range rand.Perm(kubernetesServices)[:min(2*kubernetesChanges**rounds, kubernetesServices)] {
		timed, other := w, coreDNS
		if i%2 == 1 {
			timed, other = other, timed
		}
		other.Pause() // they share a core, and both get every change
		answered, written := timeSliceChange(b, k, timed, suffix(timed), newRegistryService(number))
		delays[timed], lags[timed] = append(delays[timed], answered), append(lags[timed], answered-written)
		other.Resume()
		time.Sleep(20 * time.Millisecond)
	}
	b.Report(Row{
		Name: "change to answer", Unit: "ms", Value: quantile(delays[w], 0.5),
		Peer: coreDNS.name, PeerValue: quantile(delays[coreDNS], 0.5), Target: AtMost(1),
	})
	// Most of that is the API server's own write, which is the same for both.
	for _, s := range []dnsServer{w, coreDNS} {
		b.Report(Row{Name: "answer after the write's reply, " + s.name, Unit: "ms", Value: quantile(lags[s], 0.5)})
	}
}

func benchSlice(s registryService) *discoveryv1.EndpointSlice {
	var addresses []string
	for _, instance := range s.Instances {
		addresses = append(addresses, instance.Addr().String())
	}
	slice := kubetest.Slice("default", s.Name, s.Name, int32(s.Instances[0].Port()), addresses...)
	for i := range slice.Endpoints {
		slice.Endpoints[i].Conditions = kubetest.Conditions(true, true, false)
		slice.Endpoints[i].Zone, slice.Endpoints[i].NodeName = new(fmt.Sprint("zone-", i%3)), new(fmt.Sprint("node-", i))
	}
	return slice
}

func startCoreDNSKubernetes(b *B, k *peers.Kubernetes, name, plugin string) dnsServer {
	addr, port := freeDNSAddr(b)
	corefile := fmt.Sprintf("%s:%s {\n  bind 127.0.0.1\n  kubernetes {\n    kubeconfig %s\n  }\n  %s\n}\n", coreDNSZone, port, k.Kubeconfig, plugin)
	s := dnsServer{peers.StartCoreDNS(b, corefile, b.OnServerCPU()), name, addr}
	harness.Eventually(b, func() error {
		// Until it has synced, a miss is SERVFAIL.
		if reply := harness.DNS(addr).Ask(b, fmt.Sprint("x", rand.Int(), coreDNSSuffix), dns.TypeA); reply.Rcode != dns.RcodeNameError {
			return fmt.Errorf("%s has not loaded: %s", name, dns.RcodeToString[reply.Rcode])
		}
		return nil
	})
	return s
}

// timeSliceChange returns the milliseconds from sending the removal of an endpoint until DNS shows it,
// and until the API server has confirmed it.
func timeSliceChange(b *B, k *peers.Kubernetes, s dnsServer, suffix string, service registryService) (answered, written float64) {
	service.Instances = service.Instances[1:]
	slice := benchSlice(service)
	began := time.Now()
	applied := spawn(func() {
		k.Do(b, http.MethodPut, kubetest.CollectionPath(slice)+"/"+slice.Name, slice)
		written = milliseconds(time.Since(began))
	})
	for len(harness.DNS(s.addr).Ask(b, service.Name+suffix, dns.TypeA).Answer) != len(service.Instances) {
		if time.Since(began) > harness.Patience || b.Failed() {
			b.Fatalf("%s did not show the change to %s", s.name, service.Name)
		}
		pause(100 * time.Microsecond)
	}
	answered = milliseconds(time.Since(began))
	<-applied
	return answered, written
}

// pause is finer than time.Sleep, which an idle Go program rounds up to a millisecond.
func pause(d time.Duration) {
	timeout := unix.NsecToTimeval(d.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &timeout) // waking early does no harm
}

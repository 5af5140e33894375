package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/miekg/dns"

	"waypost/test/harness"
	"waypost/test/peers"
)

// dnsServer is a server under test, with one worker on the server's core.
type dnsServer struct {
	*peers.Process
	name, addr string
}

// perCPUSecond returns a measurement of the server under a load.
func (s dnsServer) perCPUSecond(b *B, load dnsLoad, queries []dnsQuery, duration time.Duration) func() float64 {
	return func() float64 {
		return b.PerCPUSecond(s.Process, func() int { return load.run(b, s.addr, queries, duration) })
	}
}

// startWaypostDNS returns once every entry has loaded, and says how long that took.
func startWaypostDNS(b *B, entries string) (dnsServer, time.Duration) {
	began := time.Now()
	w := harness.Start(b, bridgeHeader+entries, harness.Options{CPUs: b.ServerCPU()})
	w.WaitReady(b)
	loaded := time.Since(began)
	s := dnsServer{w.Process, "Waypost", w.DNSAddr}
	s.awaitRest(b)
	return s, loaded
}

// awaitRest waits for work left from the start, such as saving state.
func (s dnsServer) awaitRest(b *B) {
	peers.Eventually(b, 30*time.Second, func() error {
		before := s.CPUTime(b)
		time.Sleep(1500 * time.Millisecond)
		if spent := s.CPUTime(b) - before; spent > 30*time.Millisecond {
			return fmt.Errorf("%s still spends %v in 1.5 s", s.name, spent)
		}
		return nil
	})
}

func startDNSPeer(b *B, name, addr string, args ...string) dnsServer {
	command := peers.Command{Args: args, CPUs: b.ServerCPU(), Ready: func(*peers.Process) error {
		client := dns.Client{Timeout: 200 * time.Millisecond}
		reply, _, err := client.Exchange(new(dns.Msg).SetQuestion("waypost.", dns.TypeSOA), addr)
		if err == nil && len(reply.Answer) == 0 {
			return fmt.Errorf("the zone has not loaded: %s", dns.RcodeToString[reply.Rcode])
		}
		return err
	}}
	return dnsServer{peers.Start(b, command), name, addr}
}

func freeDNSAddr(b *B) (addr, port string) {
	addr = peers.FreeAddr(b)
	_, port, _ = net.SplitHostPort(addr)
	return addr, port
}

// writeZone puts the zone alone in a folder named zones, as gdnsd wants it.
func writeZone(b *B, services []dnsService) (path string) {
	path = filepath.Join(b.TempDir(), "zones", "waypost")
	b.Must(os.Mkdir(filepath.Dir(path), 0o700))
	b.Must(os.WriteFile(path, []byte(zoneFile(services)), 0o600))
	return path
}

func startKnot(b *B, zone string) dnsServer {
	addr, port := freeDNSAddr(b)
	config := fmt.Sprintf(`
server:
  listen: 127.0.0.1@%s
  rundir: %s
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
database:
  storage: %[2]s
zone:
  - domain: waypost
    file: %s
`, port, b.TempDir(), zone)
	return startDNSPeer(b, "Knot", addr, peers.Binary(b, "knotd"), "-c", peers.WriteFile(b, "knot.conf", config))
}

func startGdnsd(b *B, zone string) dnsServer {
	addr, dir := peers.FreeAddr(b), filepath.Dir(filepath.Dir(zone))
	config := fmt.Sprintf(`options => { listen => %q, udp_threads => 1, tcp_threads => 1, run_dir => %q, state_dir => %[2]q }`, addr, b.TempDir())
	b.Must(os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	return startDNSPeer(b, "gdnsd", addr, peers.Binary(b, "gdnsd"), "-c", dir, "start")
}

func startCoreDNSFile(b *B, zone string) dnsServer {
	addr, port := freeDNSAddr(b)
	corefile := fmt.Sprintf("waypost:%s {\n  bind 127.0.0.1\n  file %s {\n    reload 0\n  }\n}\n", port, zone)
	return startDNSPeer(b, "CoreDNS", addr, peers.Binary(b, "coredns"), "-conf", peers.WriteFile(b, "Corefile", corefile))
}

// dnsRival is a peer and the ratio to it that Waypost aims for.
type dnsRival struct {
	dnsServer
	target Target
}

// compareDNS reports Waypost beside each rival, taking turns.
func compareDNS(b *B, figure string, w dnsServer, rivals []dnsRival, measure func(dnsServer) func() float64) {
	measures := []func() float64{measure(w)}
	for _, rival := range rivals {
		measures = append(measures, measure(rival.dnsServer))
	}
	rates := b.Medians(measures...)
	for i, rival := range rivals {
		b.Report(Row{Name: figure, Unit: "per CPU-second", Value: rates[0], Peer: rival.name, PeerValue: rates[i+1], Target: rival.target})
	}
}

package main

import (
	"net/netip"
	"runtime"
	"time"

	"waypost/resolver"
)

// benchOneChange times the catalog's part of a change: one instance of ten goes down or up.
func benchOneChange(b *B) {
	const changes = 20_000
	cost := func(count int) float64 {
		source, services := resolver.NewCatalog("nacos").AddSource(resolver.Origin{Zone: "nacos"}), ordinaryServices(count)
		put := func(s dnsService, status resolver.Status) {
			source.Put(catalogService(s.name, s.instances, status))
		}
		for _, s := range services {
			put(s, resolver.Up)
		}
		return b.Median(func() float64 {
			runtime.GC()
			began := time.Now()
			for i := range changes / 2 {
				s := services[i*7919%count] // a prime stride, to spread the changes over the catalog
				put(s, resolver.Down)
				put(s, resolver.Up)
			}
			return time.Since(began).Seconds() * 1e6 / changes
		})
	}
	small := cost(100)
	b.Report(Row{Name: "one change among 1,000,000 instances", Unit: "µs", Value: cost(100_000), Peer: "among 1,000", PeerValue: small})
}

func catalogService(name string, endpoints []netip.AddrPort, firstStatus resolver.Status) resolver.Service {
	service := resolver.Service{Key: name, Name: name, Names: []string{name + ".DEFAULT-GROUP.public"}}
	for _, at := range endpoints {
		service.Instances = append(service.Instances, resolver.Instance{
			Addr: at.Addr(), Ports: []resolver.Port{{Number: int(at.Port()), Protocol: resolver.HTTP}}, Weight: 1,
		})
	}
	service.Instances[0].Status = firstStatus
	return service
}

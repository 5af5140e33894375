package main

// benchDNSScale compares Waypost with itself at a tenth of the size.
func benchDNSScale(b *B) {
	type size struct {
		dnsServer
		loadMilliseconds, loadCPU float64
		queries                   []dnsQuery
	}
	b.PinLoad()
	start := func(count int) size {
		services := ordinaryServices(count)
		w, loaded := startWaypostDNS(b, httpEntry(b, "all", services))
		cpu := w.CPUTime(b)
		udpLoad.run(b, w.addr, everyName(b, services, mergedSuffix), 0)
		return size{w, milliseconds(loaded), milliseconds(cpu), queryMix(b, services, mergedSuffix)}
	}
	small, large := start(dnsServiceCount), start(10*dnsServiceCount)
	report := func(figure, unit string, large, small float64, target Target) {
		b.Report(Row{Name: figure, Unit: unit, Value: large, Peer: "100,000", PeerValue: small, Target: target})
	}
	report("start and load", "ms", large.loadMilliseconds, small.loadMilliseconds, AtMost(10))
	report("CPU to start, load and save", "ms", large.loadCPU, small.loadCPU, AtMost(10))
	report("memory after every name is asked", "MB", megabytes(large.RSS(b)), megabytes(small.RSS(b)), AtMost(10))
	rates := b.Medians(large.perCPUSecond(b, udpLoad, large.queries, b.Duration()), small.perCPUSecond(b, udpLoad, small.queries, b.Duration()))
	report("UDP answers", "per CPU-second", rates[0], rates[1], AtLeast(0.8))
}

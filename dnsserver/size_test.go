package dnsserver

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"waypost/resolver"
)

func TestBigServices(t *testing.T) {
	for _, c := range []struct {
		instances int
		qtype     string
		udpSize   uint16
		stream    bool
		limit     int
		cut       bool
	}{
		{30, "A", 0, overUDP, 512, false},
		{31, "A", 0, overUDP, 512, true},
		{100, "A", 100, overUDP, 512, true},
		{100, "A", 4096, overUDP, 1232, true},
		{25, "SRV", 1232, overUDP, 1232, false},
		{40, "SRV", 1232, overUDP, 1232, true},
		{350, "SRV", 0, overTCP, 65535, false},
		{1000, "SRV", 1232, overTCP, 65535, false},
		{5000, "SRV", 1232, overTCP, 65535, true},
		{5000, "A", 0, overTCP, 65535, true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			ask, instances := pack(t, question("big.eureka. "+c.qtype, c.udpSize)), manyInstances(c.instances)
			f, replica := newFixture(t, Config{}), newFixture(t, Config{})
			f.put("big", instances...)
			slices.Reverse(instances)
			replica.put("big", instances...)
			replica.exchange(ask, !c.stream)

			packed := f.exchange(ask, c.stream)
			reply := unpack(t, packed)
			require.LessOrEqual(t, len(packed), c.limit)
			require.Equal(t, c.cut && !c.stream, reply.Truncated)
			require.Equal(t, c.udpSize != 0, reply.IsEdns0() != nil)
			require.Equal(t, lines(reply.Answer), lines(unpack(t, replica.exchange(ask, c.stream)).Answer))
			requireSoundAdditionals(t, reply)
			if !c.cut {
				require.Len(t, reply.Answer, c.instances)
				return
			}
			require.Empty(t, lines(reply.Extra))
			require.Less(t, c.limit-len(packed), map[string]int{"A": 16, "SRV": 44}[c.qtype], "room for another answer")
			require.Equal(t, c.stream, f.Stats().Oversize == 1)
			require.Equal(t, !c.stream, f.Stats().Truncated == 1)
		})
	}
}

// requireSoundAdditionals checks that each address is a target's own, and that OPT comes last.
func requireSoundAdditionals(t require.TestingT, reply *dns.Msg) {
	targets := map[string]bool{}
	for _, record := range reply.Answer {
		if srv, ok := record.(*dns.SRV); ok {
			targets[srv.Target] = true
		}
	}
	for i, record := range reply.Extra {
		if record.Header().Rrtype == dns.TypeOPT {
			require.Len(t, reply.Extra, i+1)
			continue
		}
		owner := strings.ToLower(record.Header().Name)
		require.True(t, targets[owner], owner)
		require.True(t, strings.HasPrefix(owner, strings.NewReplacer(".", "-", ":", "-").Replace(dns.Field(record, 1))+".addr."), record)
	}
}

func TestCutSetBarelyMovesWhenAnInstanceGoes(t *testing.T) {
	f, instances := newFixture(t, Config{}), manyInstances(500)
	f.put("big", instances...)
	before := f.ask(t, "big.eureka. A").Answer
	f.put("big", slices.DeleteFunc(instances, func(i resolver.Instance) bool { return i.Addr.String() == dns.Field(before[0], 1) })...)
	require.Subset(t, lines(f.ask(t, "big.eureka. A").Answer), lines(before[1:]))
}

func TestLongestDenialFitsIn512Bytes(t *testing.T) {
	long := func(letter string) string { return strings.Repeat(letter, 39) + "." + strings.Repeat(letter, 39) }
	f := newFixture(t, Config{SOA: SOA{NameServer: long("n"), Mailbox: long("m")}})
	name := strings.Repeat("abcd.", 49) + "e"
	f.put(name, instance("10.0.0.1:80", 1))
	f.source.SetFreshness(resolver.Stale)
	packed := f.exchange(pack(t, question(name+".eureka. TXT", 512)), overUDP)
	require.LessOrEqual(t, len(packed), 512)
	require.Len(t, unpack(t, packed).Ns, 2)
}

func TestFirstAnswerSpreadsByWeight(t *testing.T) {
	f := newFixture(t, Config{})
	f.put("even", instance("10.0.0.1:80", 2), instance("10.0.0.2:80", 2), instance("10.0.0.3:80", 2), instance("10.0.0.4:80", 2))
	f.put("uneven", instance("10.0.0.1:80", 0.5), instance("10.0.0.2:81", 1.5), instance("10.0.0.2:82", 3))
	for ask, want := range map[string]map[string]float64{
		"even.eureka. A":     {"10.0.0.1": 0.25, "10.0.0.2": 0.25, "10.0.0.3": 0.25, "10.0.0.4": 0.25},
		"uneven.eureka. A":   {"10.0.0.1": 0.1, "10.0.0.2": 0.9},
		"uneven.eureka. SRV": {"80": 0.1, "81": 0.3, "82": 0.6},
	} {
		const queries = 4000
		r, message, shares := f.newResponder(overUDP), pack(t, question(ask, 0)), map[string]float64{}
		r.random.Seed(1, 2)
		for range queries {
			first := unpack(t, r.respond(nil, message, loopback)).Answer[0]
			shares[dns.Field(first, min(3, dns.NumField(first)))] += 1.0 / queries
		}
		require.InDeltaMapValues(t, want, shares, 0.03, ask)
	}
}

func TestHAProxyKeepsTheRatioOfSRVWeights(t *testing.T) {
	for _, c := range []struct{ weights, inHAProxy []float64 }{
		{[]float64{100, 100}, []float64{1, 1}},
		{[]float64{1, 3}, []float64{1, 3}},
		{[]float64{0.1, 0.7, 1}, []float64{1, 7, 10}},
		{[]float64{1, 255}, []float64{1, 255}},
		{[]float64{0.001, 5000, 10000}, []float64{1, 128, 256}},
		{[]float64{math.SmallestNonzeroFloat32, math.MaxFloat32}, []float64{1, 256}},
	} {
		var all []member
		for _, weight := range c.weights {
			all = append(all, member{weight: float64(float32(weight))})
		}
		scale := newSRVScale(all)
		for i, m := range all {
			require.InDelta(t, c.inHAProxy[i], math.Ceil(float64(scale.of(m.weight))/256), 0, c.weights)
		}
	}
}

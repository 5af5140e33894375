package resolver

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// The names clash, nest and alias each other, and the few endpoints overlap.
var (
	awkwardNames = []string{"a", "A", "a-b", "a:b", "a b", "b.a", "é"}
	testOrigins  = []Origin{
		{ID: "n1", Zone: "nacos"}, {ID: "n2", Zone: "nacos"}, {ID: "e", Zone: "eureka"},
		{ID: "c", Zone: "eureka", Cluster: "dev"}, {ID: "p", Zone: "static", Proxy: "egress"},
	}
)

func randomService(random *rand.Rand) Service {
	s := service(awkwardNames[random.IntN(len(awkwardNames))], "")
	for range random.IntN(4) {
		instance := at(fmt.Sprintf("10.0.0.%d:%d", random.IntN(3), 80+random.IntN(3)), fmt.Sprint("v=", random.IntN(2)))
		if random.IntN(4) == 0 {
			instance.Ports = append(instance.Ports, Port{Number: 83 - random.IntN(2), Protocol: Dubbo})
		}
		instance.Weight = float32(1 + random.IntN(2))
		s.Instances = append(s.Instances, instance.with([]Status{Up, Up, Up, Down, Drained, Unresolved}[random.IntN(6)]))
	}
	return s
}

// dump is everything that a reader can see of a catalog.
func (c *Catalog) dump() map[string]string {
	dump := map[string]string{}
	for name, n := range c.nodes.All() {
		dump[name] = fmt.Sprint(c.ask(name), n.beneath.Load())
		for _, i := range c.Lookup(name).Instances {
			dump[name] += fmt.Sprint(i.Ports, i.Weight, i.Meta.Pairs(), i.Source.ID, n.view.Load().Stale)
		}
	}
	for last := range 3 {
		dump[fmt.Sprint(last)], _ = c.Owner(netip.AddrFrom4([4]byte{10, 0, 0, byte(last)}))
	}
	return dump
}

func TestAnyHistoryEqualsABuildFromScratch(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newTestCatalog()
		var sources []*Source
		for _, origin := range testOrigins {
			sources = append(sources, c.live(origin))
		}
		for range 80 {
			switch i := random.IntN(len(sources)); random.IntN(20) {
			case 0:
				sources[i].Close()
				sources[i] = c.live(testOrigins[i])
			case 1, 2:
				sources[i].SetFreshness(Live + Freshness(random.IntN(3)))
			default:
				sources[i].Put(randomService(random))
			}
		}

		scratch := newTestCatalog()
		for _, i := range random.Perm(len(sources)) {
			twin := scratch.live(testOrigins[i])
			twin.SetFreshness(sources[i].Freshness())
			for _, record := range sources[i].records {
				twin.Put(record.Service)
			}
		}
		require.Equal(t, scratch.dump(), c.dump(), "seed %d", seed)

		for _, source := range sources {
			source.Close()
		}
		require.Zero(t, c.nodes.Size()+c.owners.first.Size()+len(c.owners.others)+len(c.displaced), "seed %d leaves something behind", seed)
	}
}

func TestReadersNeverSeeAGap(t *testing.T) {
	c, nacos, eureka := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80")))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 2000 {
			nacos.Put(service("orders", "g", at(fmt.Sprintf("10.0.0.1:%d", 1+i))))
			eureka.Put(service("orders", "", at("10.0.0.2:80").with(Status(i%3))))
		}
	}()
	for {
		select {
		case <-done:
			return
		default:
			require.Equal(t, Found, c.Lookup(merged).Outcome)
		}
	}
}

func BenchmarkOneChange(b *testing.B) {
	for _, services := range []int{100, 100_000} {
		b.Run(fmt.Sprint(services*10, " instances"), func(b *testing.B) {
			source := newTestCatalog().live(Origin{Zone: "nacos"})
			version := func(i, round int) Service {
				s := service(fmt.Sprint("service-", i), "DEFAULT-GROUP.public")
				for j := range 10 {
					n := i*10 + j
					instance := Instance{Addr: netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}), Weight: 1}
					s.Instances = append(s.Instances, instance)
				}
				s.Instances[0].Status = Status(round % 2)
				return s
			}
			for i := range services {
				source.Put(version(i, 1))
			}
			for i := 0; b.Loop(); i++ {
				source.Put(version(i%services, i/services))
			}
		})
	}
}

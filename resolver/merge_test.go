package resolver

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

const merged = "orders.default.waypost"

func twoSources() (c *Catalog, nacos, eureka *Source) {
	c = newTestCatalog()
	return c, c.live(Origin{Zone: "nacos"}), c.live(Origin{Zone: "eureka"})
}

func TestAnInstanceRegisteredTwiceGetsOneShare(t *testing.T) {
	c, nacos, eureka := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80", "a=1"), at("10.0.0.2:80").with(Down)))
	eureka.Put(service("ORDERS", "", at("10.0.0.1:80", "b=2"), at("10.0.0.1:81"), at("10.0.0.2:80")))
	require.Equal(t, "10.0.0.1:80 10.0.0.1:81 10.0.0.2:80", c.ask(merged))
	require.InDelta(t, 1, c.Lookup(merged).Instances[0].Weight, 0)
	require.Equal(t, "10.0.0.1:80", c.ask("1._a.2._b."+merged))

	eureka.Close()
	require.Equal(t, "10.0.0.1:80", c.ask(merged))
}

func TestPortsOfOneProcessJoin(t *testing.T) {
	c, nacos, eureka := twoSources()
	dubbo, triple := at("10.0.0.1:20880"), at("10.0.0.1:50051")
	dubbo.Ports[0].Protocol, triple.Ports[0].Protocol = Dubbo, Triple
	both := triple
	both.Ports = []Port{triple.Ports[0], dubbo.Ports[0]}
	eureka.Put(service("orders", "", dubbo, triple))
	nacos.Put(service("orders", "g", both))
	require.Equal(t, "10.0.0.1:50051", c.ask(merged))
	require.Equal(t, "10.0.0.1:20880", c.ask("_dubbo._tcp."+merged))
}

func TestADrainInALiveSourceWinsInTheMergedName(t *testing.T) {
	c, nacos, eureka := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80"), at("10.0.0.2:80")))
	eureka.Put(service("orders", "", at("10.0.0.1:80").with(Drained)))
	require.Equal(t, "10.0.0.2:80", c.ask(merged))
	require.Equal(t, "10.0.0.1:80 10.0.0.2:80", c.ask("orders.g.nacos"))

	eureka.SetFreshness(Stale)
	require.Equal(t, "10.0.0.1:80 10.0.0.2:80", c.ask(merged))
}

func TestAnExpiredSourceYieldsOnlyToALiveOne(t *testing.T) {
	c, nacos, eureka := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80")))
	eureka.Put(service("orders", "", at("10.0.0.2:80")))
	nacos.SetFreshness(Stale)
	require.Equal(t, "10.0.0.1:80 10.0.0.2:80", c.ask(merged))
	require.True(t, c.Lookup(merged).View.Stale)

	nacos.SetFreshness(Expired)
	require.Equal(t, "10.0.0.2:80", c.ask(merged))
	require.False(t, c.Lookup(merged).View.Stale)
	require.Equal(t, "10.0.0.1:80", c.ask("orders.g.nacos"))

	eureka.Remove("orders")
	require.Equal(t, "10.0.0.1:80", c.ask(merged))
}

func TestNoSecondRegistrationGetsAroundAProxy(t *testing.T) {
	c, nacos, _ := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80")))
	c.live(Origin{Zone: "static", Proxy: "egress"}).Put(service("orders", "", at("10.0.0.1:80")))
	require.Equal(t, "egress", c.Lookup(merged).Instances[0].Source.Proxy)
}

func TestClashingServicesEachGetAName(t *testing.T) {
	c, nacos, _ := twoSources()
	records := []*Record{
		nacos.Put(service("pay:api", "g", at("10.0.0.1:80"))),
		nacos.Put(service("Pay-API", "g", at("10.0.0.2:80"))),
		nacos.Put(service("pay-api", "g", at("10.0.0.3:80"))),
	}
	require.Equal(t, "10.0.0.3:80", c.ask("pay-api.g.nacos"))
	require.NotEmpty(t, nacos.Clashes())
	for _, record := range records {
		for _, name := range record.AllNames() {
			require.Equal(t, record.Instances[0].Endpoint().String(), c.ask(name), name)
		}
		name, _ := c.Owner(record.Instances[0].Addr)
		require.Equal(t, record.Instances[0].Endpoint().String(), c.ask(name), name)
	}

	nacos.Remove("pay-api.g")
	nacos.Remove("Pay-API.g")
	require.Equal(t, "10.0.0.1:80", c.ask("pay-api.g.nacos"))
	require.Empty(t, nacos.Clashes())
}

func TestAnUnchangedServiceKeepsItsView(t *testing.T) {
	c, nacos, _ := twoSources()
	nacos.Put(service("orders", "g", at("10.0.0.1:80"), at("10.0.0.2:80")))
	view := c.Lookup(merged).View
	nacos.Put(service("orders", "g", at("10.0.0.2:80"), at("10.0.0.1:80")))
	nacos.Put(service("cart", "g", at("10.0.0.3:80")))
	require.False(t, view.Superseded())

	nacos.Put(service("orders", "g"))
	require.True(t, view.Superseded())
	require.Equal(t, "missing", c.ask(merged))
	_, owned := c.Owner(netip.MustParseAddr("10.0.0.1"))
	require.False(t, owned)
}

//go:build interop

package peers_test

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/test/peers"
)

// requireLoopbackOnly holds a peer to the promise that lets tests run without a
// network namespace.
func requireLoopbackOnly(t *testing.T, p *peers.Process) {
	t.Helper()
	sockets, err := exec.Command(peers.Binary(t, "ss"), "-Hlntup").Output()
	require.NoError(t, err)
	found := 0
	for line := range strings.Lines(string(sockets)) {
		if strings.Contains(line, fmt.Sprintf("pid=%d,", p.PID())) {
			local, _ := netip.ParseAddrPort(strings.Fields(line)[4])
			require.True(t, local.Addr().IsLoopback(), line)
			found++
		}
	}
	require.NotZero(t, found)
	require.Positive(t, p.RSS(t))
}

func TestNacos(t *testing.T) {
	n := peers.StartNacos(t, peers.NacosOptions{Auth: true})
	requireLoopbackOnly(t, n.Process)
	list := func() string {
		return string(n.Do(t, "GET", "/v1/ns/instance/list", url.Values{"serviceName": {"g@@orders"}}))
	}
	instance := peers.NacosInstance{Group: "g", Service: "orders", IP: "127.0.0.7", Port: 80, Weight: 0.5, Metadata: map[string]string{"v": "2"}}
	n.Register(t, instance)
	require.Contains(t, list(), `"weight":0.5`)
	require.Contains(t, list(), `"v":"2"`)
	n.Deregister(t, instance)
	require.NotContains(t, list(), instance.IP)
	n.Register(t, instance)
	n.RestartEmpty(t)
	require.NotContains(t, list(), instance.IP)
}

func TestConsul(t *testing.T) {
	c := peers.StartConsul(t, peers.ConsulOptions{ACL: true, KeepData: true})
	requireLoopbackOnly(t, c.Process)
	list := func() string { return string(c.Do(t, "GET", "/v1/health/service/orders?passing", nil)) }
	instance := peers.ConsulInstance{Service: "orders", Address: "127.0.0.7", Port: 80}
	c.Register(t, instance)
	c.Restart(t)
	require.Contains(t, list(), instance.Address)
	c.Deregister(t, instance)
	require.NotContains(t, list(), instance.Address)

	requireLoopbackOnly(t, peers.StartConsul(t, peers.ConsulOptions{}).Process)
}

func TestEureka(t *testing.T) {
	e := peers.StartEureka(t, peers.EurekaOptions{})
	requireLoopbackOnly(t, e.Process)
	list := func() string { return string(e.Do(t, "GET", "/apps", nil)) }
	instance := peers.EurekaInstance{App: "ORDERS", IP: "127.0.0.7", Port: 80}
	e.Register(t, instance)
	e.Drain(t, instance)
	require.Contains(t, list(), "OUT_OF_SERVICE_1_")
	e.Undrain(t, instance)
	require.Contains(t, list(), "UP_1_")
	e.Deregister(t, instance)
	require.NotContains(t, list(), instance.IP)
}

func TestZooKeeperAndItsClients(t *testing.T) {
	z := peers.StartZooKeeper(t, peers.ZooKeeperOptions{})
	requireLoopbackOnly(t, z.Process)

	d := peers.StartDubbo(t, peers.DubboOptions{ZooKeeper: z.Addr, Host: "127.0.0.2", ID: "a", Weight: 70})
	requireLoopbackOnly(t, d.Process)
	nodes := z.Ask(t, "dump")
	require.Contains(t, nodes, "/services/cart/127.0.0.2:")
	require.Contains(t, nodes, "/providers/"+url.QueryEscape("tri://"+d.TripleAddr))
	response, err := http.Post("http://"+d.TripleAddr+"/"+peers.DubboInterface+"/hello", "application/json", strings.NewReader(`["x"]`))
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Contains(t, string(reply), "hello x from a")

	s := peers.StartSpring(t, peers.SpringOptions{ZooKeeper: z.Addr})
	requireLoopbackOnly(t, s.Process)
	require.Contains(t, z.Ask(t, "dump"), "/services/billing/")
	s.SetStatus(t, "OUT_OF_SERVICE")
	require.Contains(t, string(s.Do(t, "GET", "/actuator/serviceregistry", nil)), "OUT_OF_SERVICE")
}

func TestKubernetes(t *testing.T) {
	k := peers.StartKubernetes(t, peers.KubernetesOptions{Tokens: map[string]string{"guest-token": "guest"}})
	requireLoopbackOnly(t, k.Process)
	requireLoopbackOnly(t, k.Etcd)
	k.Apply(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")
	require.Contains(t, k.Kubectl(t, "get", "namespaces"), "shop")
	err := peers.Try(t, func(t peers.TB) { k.Kubectl(t, "--token=guest-token", "get", "namespaces") })
	require.ErrorContains(t, err, `User "guest" cannot list`)
	k.RestartEmpty(t)
	require.NotContains(t, k.Kubectl(t, "get", "namespaces"), "shop")
}

func TestEnvoy(t *testing.T) {
	e := peers.StartEnvoy(t, "admin: {address: {socket_address: {address: 127.0.0.1, port_value: 0}}}")
	requireLoopbackOnly(t, e.Process)
	e.Restart(t)
	require.Equal(t, "LIVE\n", e.Admin(t, "/ready"))
}

func TestCoreDNS(t *testing.T) {
	requireLoopbackOnly(t, peers.StartCoreDNS(t, fmt.Sprintf(".:%d {\nbind 127.0.0.1\nwhoami\n}\n", peers.FreePort(t))))
}

package peers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// ConsulRootToken has every right on a Consul started with ACL.
const ConsulRootToken = "root"

// ConsulOptions are the settings of [StartConsul].
type ConsulOptions struct {
	ACL        bool   // deny whatever a token does not allow
	KeepData   bool   // save to disk, which is slower; otherwise every restart is empty
	Datacenter string // "dc1" by default
	HCL        string // further configuration
}

// Consul is a Consul agent that is its own server.
type Consul struct {
	*Process
	api
	Port    int    // HTTP
	Addr    string // HTTP, as host:port
	DNSAddr string
}

// ConsulInstance is a catalog entry with one check and no agent behind it.
type ConsulInstance struct {
	Service       string
	ID            string // by default made of service, address and port
	Node          string // "node-1" by default
	NodeAddress   string // "127.0.0.1" by default
	Address       string // empty means the node's
	Port          int
	Tags          []string
	Meta          map[string]string
	Weight        int    // 1 by default
	WarningWeight int    // 1 by default
	Status        string // "passing" (default), "warning" or "critical"
}

// StartConsul starts Consul and waits for it to elect itself.
func StartConsul(t TB, o ConsulOptions, options ...Option) *Consul {
	t.Helper()
	port, dnsPort, data := FreePort(t), FreePort(t), t.TempDir()
	c := &Consul{Port: port, Addr: loopback(port), DNSAddr: loopback(dnsPort)}
	c.api = newAPI("http://" + c.Addr)

	args := []string{
		Binary(t, "consul"), "agent", "-bind=127.0.0.1", "-client=127.0.0.1", "-node=agent", "-log-level=warn",
		"-datacenter=" + cmp.Or(o.Datacenter, "dc1"),
		"-hcl=disable_update_check=true connect{enabled=false} performance{raft_multiplier=1}",
		fmt.Sprintf("-hcl=ports{http=%d dns=%d server=%d serf_lan=%d serf_wan=%d grpc=-1}",
			port, dnsPort, FreePort(t), FreePort(t), FreePort(t)),
	}
	if o.KeepData {
		args = append(args, "-server", "-bootstrap-expect=1", "-data-dir="+data)
	} else {
		args = append(args, "-dev")
	}
	if o.ACL {
		args = append(args, fmt.Sprintf(`-hcl=acl{enabled=true default_policy="deny" tokens{master=%[1]q agent=%[1]q}}`, ConsulRootToken))
		c.header.Set("X-Consul-Token", ConsulRootToken)
	}
	if o.HCL != "" {
		args = append(args, "-hcl="+o.HCL)
	}
	c.Process = Start(t, Command{Args: args, DataDir: data, Ready: c.ready}, options...)
	return c
}

func (c *Consul) ready(*Process) error {
	reply, err := c.call(http.MethodGet, "/v1/health/service/consul", nil)
	if err == nil && !strings.Contains(string(reply), "serfHealth") {
		return errors.New("it does not list itself")
	}
	return err
}

// Register adds or replaces an instance.
func (c *Consul) Register(t TB, i ConsulInstance) {
	t.Helper()
	c.Do(t, http.MethodPut, "/v1/catalog/register", map[string]any{
		"Node":    i.node(),
		"Address": cmp.Or(i.NodeAddress, "127.0.0.1"),
		"Service": map[string]any{
			"ID": i.id(), "Service": i.Service, "Address": i.Address, "Port": i.Port, "Tags": i.Tags, "Meta": i.Meta,
			"Weights": map[string]int{"Passing": cmp.Or(i.Weight, 1), "Warning": cmp.Or(i.WarningWeight, 1)},
		},
		"Check": map[string]string{
			"CheckID": "service:" + i.id(), "Name": "test", "ServiceID": i.id(), "Status": cmp.Or(i.Status, "passing"),
		},
	})
}

// Deregister removes an instance and its check.
func (c *Consul) Deregister(t TB, i ConsulInstance) {
	t.Helper()
	c.Do(t, http.MethodPut, "/v1/catalog/deregister", map[string]string{"Node": i.node(), "ServiceID": i.id()})
}

func (i ConsulInstance) node() string { return cmp.Or(i.Node, "node-1") }

func (i ConsulInstance) id() string {
	return cmp.Or(i.ID, fmt.Sprintf("%s-%s-%d", i.Service, i.Address, i.Port))
}

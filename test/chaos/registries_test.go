//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"waypost/test/peers"
)

// registry is a real server behind a proxy.
type registry struct {
	kind    string
	process *peers.Process
	proxy   *peers.Proxy
	// fields and secret are the entry's own YAML and its Secret's data.
	fields, secret string
	// set registers or deregisters, going around the proxy.
	set func(s *slot, registered bool)
	// afterRestart redoes the set-up that an empty server has lost.
	afterRestart func()
	// rotate makes new credentials, and returns a function that revokes the old.
	rotate func() (secret string, revoke func())
}

// tokenLife makes Nacos tokens expire all through the run.
const tokenLife = 20 * time.Second

func startNacos(t *testing.T, kind string, auth bool) *registry {
	server := peers.StartNacos(t, peers.NacosOptions{Auth: auth, TokenLife: tokenLife})
	secret := ""
	if auth {
		secret = fmt.Sprintf("nacosUsername: %s, nacosPassword: %s", peers.NacosUser, peers.NacosPassword)
	}
	return &registry{
		kind: kind, process: server.Process, proxy: server.StartProxy(t),
		secret: secret,
		set: func(s *slot, registered bool) {
			if instance := (peers.NacosInstance{Service: s.service, IP: s.ip, Port: s.port}); registered {
				server.Register(t, instance)
			} else {
				server.Deregister(t, instance)
			}
		},
	}
}

func startConsul(t *testing.T) *registry {
	server := peers.StartConsul(t, peers.ConsulOptions{ACL: true})
	generation := 0
	id := func(kind, generation int) string {
		return fmt.Sprintf("00000000-0000-0000-%04d-%012d", kind, generation)
	}
	issue := func() {
		peers.Eventually(t, time.Minute, func() error {
			return peers.Try(t, func(t peers.TB) {
				server.Do(t, http.MethodPut, "/v1/acl/token", map[string]any{
					"AccessorID": id(1, generation), "SecretID": id(2, generation),
					"Policies": []map[string]string{{"Name": "global-management"}},
				})
			})
		})
	}
	issue()
	return &registry{
		kind: "consul", process: server.Process, proxy: peers.StartProxy(t, server.Addr),
		secret: "consulToken: " + id(2, generation), afterRestart: issue,
		set: func(s *slot, registered bool) {
			if instance := (peers.ConsulInstance{Service: s.service, Address: s.ip, Port: s.port}); registered {
				server.Register(t, instance)
			} else {
				server.Deregister(t, instance)
			}
		},
		rotate: func() (string, func()) {
			old := id(1, generation)
			generation++
			issue()
			return "consulToken: " + id(2, generation), func() { server.Do(t, http.MethodDelete, "/v1/acl/token/"+old, nil) }
		},
	}
}

func startEureka(t *testing.T) *registry {
	server := peers.StartEureka(t, peers.EurekaOptions{})
	return &registry{
		kind: "eureka", process: server.Process, proxy: peers.StartProxy(t, server.Addr),
		// Under the grace, as it is by default: only a full fetch mends a delta that Eureka cached too early.
		fields: ", eurekaFullRefreshInterval: 2s",
		set: func(s *slot, registered bool) {
			if instance := (peers.EurekaInstance{App: s.service, IP: s.ip, Port: s.port}); registered {
				server.Register(t, instance)
			} else {
				server.Deregister(t, instance)
			}
		},
	}
}

func startZooKeeper(t *testing.T) *registry {
	server := peers.StartZooKeeper(t, peers.ZooKeeperOptions{Tick: 500 * time.Millisecond})
	var client *zk.Conn
	connect := func() {
		if client != nil {
			client.Close()
		}
		// A starting server may accept and never answer; a short session bounds that wait.
		var err error
		client, _, err = zk.Connect([]string{server.Addr}, 2*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
		require.NoError(t, err)
	}
	connect()
	t.Cleanup(func() { client.Close() })
	write := func(s *slot, registered bool) error {
		folder := "/services/" + s.service
		if !registered {
			return ignore(client.Delete(folder+"/"+s.ip, -1), zk.ErrNoNode)
		}
		for _, node := range [][2]string{
			{"/services"}, {folder},
			{folder + "/" + s.ip, fmt.Sprintf(`{"name":%q,"id":%q,"address":%[2]q,"port":%d}`, s.service, s.ip, s.port)},
		} {
			if _, err := client.Create(node[0], []byte(node[1]), 0, zk.WorldACL(zk.PermAll)); ignore(err, zk.ErrNodeExists) != nil {
				return err
			}
		}
		return nil
	}
	return &registry{
		kind: "zookeeper", process: server.Process, proxy: peers.StartProxy(t, server.Addr),
		// Shorter than the long silences, so that those expire the session.
		fields:       ", zkSessionTimeout: 4s",
		afterRestart: connect,
		set: func(s *slot, registered bool) {
			peers.Eventually(t, time.Minute, func() error { return write(s, registered) })
		},
	}
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

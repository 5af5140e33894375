//go:build interop

package zookeeper

import (
	"testing"
	"time"

	"waypost/test/peers"
)

// startServer starts ZooKeeper. Without the tag, the same tests run against a fake.
func startServer(t *testing.T) (addr string, restartEmpty func(*testing.T)) {
	server := peers.StartZooKeeper(t, peers.ZooKeeperOptions{Tick: time.Second})
	return server.Addr, func(t *testing.T) { server.RestartEmpty(t) }
}

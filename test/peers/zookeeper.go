package peers

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// ZooKeeperOptions are the settings of [StartZooKeeper].
type ZooKeeperOptions struct {
	Tick   time.Duration // 2 s by default; sessions last 2 to 20 ticks
	Config string        // further lines of zoo.cfg
}

// ZooKeeper is a standalone ZooKeeper server.
type ZooKeeper struct {
	*Process
	Port int
	Addr string
}

// StartZooKeeper starts ZooKeeper.
func StartZooKeeper(t TB, o ZooKeeperOptions, options ...Option) *ZooKeeper {
	t.Helper()
	port, data := FreePort(t), t.TempDir()
	z := &ZooKeeper{Port: port, Addr: loopback(port)}
	config := WriteFile(t, "zoo.cfg", fmt.Sprintf(`dataDir=%s
clientPortAddress=127.0.0.1
clientPort=%d
tickTime=%d
maxClientCnxns=0
forceSync=no
admin.enableServer=false
4lw.commands.whitelist=*
%s
`, data, port, cmp.Or(o.Tick, 2*time.Second).Milliseconds(), o.Config))
	z.Process = Start(t, Command{
		Name:    "zookeeper",
		Args:    java(t, "-cp", Binary(t, "zookeeper.jar"), "org.apache.zookeeper.server.ZooKeeperServerMain", config),
		DataDir: data,
		Ready: func(*Process) error {
			reply, err := z.ask("srvr")
			if err == nil && !strings.Contains(reply, "Mode") {
				return fmt.Errorf("srvr says %q", reply)
			}
			return err
		},
	}, options...)
	return z
}

// Ask sends a four-letter command, such as "mntr", and returns the reply.
func (z *ZooKeeper) Ask(t TB, word string) string {
	t.Helper()
	reply, err := z.ask(word)
	must(t, err)
	return reply
}

func (z *ZooKeeper) ask(word string) (string, error) {
	conn, err := net.Dial("tcp", z.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

package peers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Ports come from below the ephemeral range (32768 on Linux), so that no
// outgoing connection takes one while its server is down.
const (
	firstPort = 12000
	portCount = 18000
)

// FreePort returns a loopback port that is free for TCP and UDP. Until the test
// ends it is given to nobody else, in this process or another.
func FreePort(t TB) int {
	t.Helper()
	return freePorts(t, 0)
}

// FreeAddr returns a [FreePort] as "127.0.0.1:port".
func FreeAddr(t TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

func loopback(port int) string {
	return "127.0.0.1:" + strconv.Itoa(port)
}

// freePorts reserves a port at each offset from the number it returns.
func freePorts(t TB, offsets ...int) int {
	t.Helper()
	var err error
	for range 200 {
		base := firstPort + rand.IntN(portCount)
		for _, offset := range offsets {
			if err = reserve(t, base+offset); err != nil {
				break
			}
		}
		if err == nil {
			return base
		}
	}
	t.Fatalf("no free port: %v", err)
	return 0
}

// reserve locks a file named after the port; the kernel unlocks it if we die.
func reserve(t TB, port int) error {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("waypost-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(dir, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	t.Cleanup(func() { _ = lock.Close() })
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("port %d is reserved: %w", port, err)
	}

	tcp, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	return udp.Close()
}

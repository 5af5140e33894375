package extproc

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// directConn makes its system calls, which never block, without telling the
// scheduler. Told, it would wake its monitor thread for each batch of picks that
// ends a pause, which costs a sixteenth of a picker that is not saturated.
type directConn struct {
	net.Conn

	raw syscall.RawConn
}

func direct(conn *net.TCPConn) (net.Conn, error) {
	raw, err := conn.SyscallConn()
	return &directConn{conn, raw}, err
}

func (c *directConn) Read(p []byte) (int, error) {
	n, err := transfer(c.raw.Read, unix.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *directConn) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := transfer(c.raw.Write, unix.SYS_WRITE, p[written:])
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// transfer makes one call that moves data, after waiting in Go's poller if it must.
func transfer(whenReady func(func(fd uintptr) bool) error, call uintptr, p []byte) (int, error) {
	var result struct {
		n     uintptr
		errno unix.Errno
	}
	err := whenReady(func(fd uintptr) bool {
		result.n, _, result.errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		return result.errno != unix.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case result.errno == unix.EINTR:
		return transfer(whenReady, call, p)
	case result.errno != 0:
		return 0, os.NewSyscallError("picker connection", result.errno)
	}
	return int(result.n), nil
}

//go:build !linux

package extproc

import "net"

func direct(conn *net.TCPConn) (net.Conn, error) { return conn, nil }

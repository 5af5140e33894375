package extproc

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/net/nettest"
)

func TestADirectConnectionIsLikeAnyOther(t *testing.T) {
	nettest.TestConn(t, func() (ours, theirs net.Conn, stop func(), err error) {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, nil, nil, err
		}
		defer listener.Close()
		dialled, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		if err != nil {
			return nil, nil, nil, err
		}
		accepted, err := listener.AcceptTCP()
		if err != nil {
			return nil, nil, nil, err
		}
		ours, ourErr := direct(accepted)
		theirs, theirErr := direct(dialled)
		return ours, theirs, func() { _, _ = ours.Close(), theirs.Close() }, errors.Join(ourErr, theirErr)
	})
}

package inspect

import (
	"cmp"
	"iter"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"waypost/resolver"
)

// socket identifies an instance as the catalog's merge does; host stands in where there is no address.
type socket struct {
	addr      netip.Addr
	host      string
	port      int
	transport resolver.Transport
}

// sockets yields each of an instance's sockets with its protocol.
func sockets(i *resolver.Instance) iter.Seq2[socket, resolver.Protocol] {
	return func(yield func(socket, resolver.Protocol) bool) {
		s := socket{addr: i.Addr}
		if !i.Addr.IsValid() {
			s.host = i.Host
		}
		if len(i.Ports) == 0 {
			yield(s, "")
		}
		for _, port := range i.Ports {
			if s.port, s.transport = port.Number, port.Transport; !yield(s, port.Protocol) {
				return
			}
		}
	}
}

func primarySocket(i *resolver.Instance) (primary socket) {
	for primary = range sockets(i) {
		break
	}
	return primary
}

func (s socket) String() string {
	var text string
	switch {
	case s.addr.IsValid() && s.port > 0 && s.port <= math.MaxUint16:
		text = netip.AddrPortFrom(s.addr, uint16(s.port)).String() // the usual case, in one allocation
	case s.addr.IsValid():
		text = withPort(s.addr.String(), s.port)
	default:
		text = withPort(cmp.Or(s.host, "(none)"), s.port)
	}
	if s.transport != resolver.TCP {
		text += "/" + s.transport.String()
	}
	return text
}

func withPort(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func compareSockets(a, b socket) int {
	if order := a.addr.Compare(b.addr); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.host, b.host), cmp.Compare(a.port, b.port), cmp.Compare(a.transport, b.transport))
}

package kubernetes

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"waypost/resolver"
)

func newPort(name string, number int32, transport corev1.Protocol, appProtocol *string) resolver.Port {
	port := resolver.Port{Name: name, Number: int(number)}
	switch transport {
	case corev1.ProtocolUDP:
		port.Transport, port.Protocol = resolver.UDP, "udp"
	case corev1.ProtocolSCTP:
		port.Transport, port.Protocol = resolver.SCTP, "sctp"
	default:
		port.Protocol = resolver.ParseProtocol(strings.TrimPrefix(ptr.Deref(appProtocol, ""), "kubernetes.io/"))
	}
	return port
}

// protocolInName reads the convention <protocol>[-<suffix>].
func protocolInName(name string) resolver.Protocol {
	prefix, _, _ := strings.Cut(name, "-")
	if protocol := resolver.ParseProtocol(prefix); protocol.Known() {
		return protocol
	}
	return ""
}

// arrange fills in protocols and orders a slice's ports, whose own order means
// nothing: those known to speak HTTP or gRPC first, so that "metrics" does not
// win over "http", and otherwise as the Service lists them.
func (s *spec) arrange(ports []resolver.Port) []resolver.Port {
	position := func(port resolver.Port) int {
		if i := slices.IndexFunc(s.ports, func(p resolver.Port) bool { return p.Name == port.Name }); i >= 0 {
			return i
		}
		return len(s.ports)
	}
	type ranked struct {
		resolver.Port
		rank int
	}
	order := make([]ranked, len(ports))
	for i, port := range ports {
		rank := position(port)
		if rank < len(s.ports) && port.Transport == s.ports[rank].Transport {
			port.Protocol = cmp.Or(port.Protocol, s.ports[rank].Protocol)
		}
		if port.Protocol = cmp.Or(port.Protocol, protocolInName(port.Name)); !port.Protocol.Routable() {
			rank += len(s.ports) + 1
		}
		order[i] = ranked{port, rank}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), comparePorts(a.Port, b.Port)) })
	arranged := make([]resolver.Port, len(order))
	for i, port := range order {
		arranged[i] = port.Port
	}
	return arranged
}

func comparePorts(a, b resolver.Port) int {
	return cmp.Or(
		cmp.Compare(a.Number, b.Number), cmp.Compare(a.Transport, b.Transport),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Protocol, b.Protocol),
	)
}

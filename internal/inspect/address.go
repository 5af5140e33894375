package inspect

import (
	"net/netip"
	"slices"

	"waypost/resolver"
)

// maxServicesAtAddress keeps the answer for a host that offers thousands of interfaces readable.
const maxServicesAtAddress = 200

// AddressReport is the part that one address plays in each service that lists it.
type AddressReport struct {
	Address string `json:"address"`
	// Total counts the services, of which Services may hold only the first.
	Total int `json:"total"`
	// Services list only the instances at the address.
	Services []Explanation `json:"services"`
}

// ExplainAddress describes the instances at an IP address, with or without a port.
func (in *Inspector) ExplainAddress(text string) (AddressReport, error) {
	address, ok := ParseAddress(text)
	if !ok {
		return AddressReport{}, faultf(BadQuestion, "%q is not an IP address or ip:port", text)
	}
	report := AddressReport{Address: text, Services: []Explanation{}}
	for _, name := range in.namesAt(address) {
		if report.Total++; report.Total <= maxServicesAtAddress {
			report.Services = append(report.Services, in.explain(name, func(i *Instance) bool { return isAt(i.raw, address) }))
		}
	}
	return report, nil
}

func (in *Inspector) namesAt(address netip.AddrPort) (names []string) {
	lists := hasAddress(address)
	for group := range in.sorted(true).groups() {
		if slices.ContainsFunc(group, lists) {
			names = append(names, group[0].name)
		}
	}
	return names
}

// ParseAddress reads an IP address with or without a port; none gives port 0.
func ParseAddress(text string) (netip.AddrPort, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(addr.Unmap(), 0), true
	}
	address, err := netip.ParseAddrPort(text)
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), err == nil
}

func isAt(i *resolver.Instance, address netip.AddrPort) bool {
	return i.Addr == address.Addr() && (address.Port() == 0 ||
		slices.ContainsFunc(i.Ports, func(p resolver.Port) bool { return p.Uint16() == address.Port() }))
}

func hasAddress(address netip.AddrPort) test {
	return anyInstance(func(i *resolver.Instance) bool { return isAt(i, address) })
}

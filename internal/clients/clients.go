// Package clients decides which client addresses get answers.
package clients

import (
	"fmt"
	"net/netip"
	"strings"
)

// Ranges is a list of allowed networks.
type Ranges []netip.Prefix

// Default is loopback and the private ranges, with the shared and link-local
// ones that clusters also take pod addresses from.
func Default() Ranges {
	var ranges Ranges
	for _, text := range []string{
		"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16",
		"::1/128", "fc00::/7", "fe80::/10",
	} {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// Parse reads CIDR ranges and single addresses. An empty list gives the default.
func Parse(texts []string) (Ranges, error) {
	if len(texts) == 0 {
		return Default(), nil
	}
	ranges := make(Ranges, len(texts))
	for i, text := range texts {
		text = strings.TrimSpace(text)
		if addr, err := netip.ParseAddr(text); err == nil {
			ranges[i] = netip.PrefixFrom(addr, addr.BitLen())
		} else if ranges[i], err = netip.ParsePrefix(text); err != nil {
			return nil, fmt.Errorf("%q is not an address or a range such as 10.0.0.0/8", text)
		}
		// Clients are compared as IPv4, also where a dual-stack socket shows them as ::ffff:10.0.0.7.
		if addr := ranges[i].Masked().Addr(); addr.Is4In6() {
			ranges[i] = netip.PrefixFrom(addr.Unmap(), ranges[i].Bits()-96)
		}
	}
	return ranges, nil
}

// Contains reports whether a client is allowed.
func (r Ranges) Contains(client netip.Addr) bool {
	client = client.Unmap().WithZone("")
	for _, prefix := range r {
		if prefix.Contains(client) {
			return true
		}
	}
	return false
}

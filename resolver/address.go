package resolver

import (
	"encoding/hex"
	"net/netip"
	"strings"
)

// addressParent is the label above address names, as in 10-0-0-7.addr.waypost.
const addressParent = "addr"

var addressToLabel = strings.NewReplacer(".", "-", ":", "-")

// AddressLabel spells an address as one label: 10-0-0-7, or fd00--7 for IPv6.
// A zero is added where a hyphen would start or end it.
func AddressLabel(addr netip.Addr) string {
	label := addressToLabel.Replace(addr.Unmap().WithZone("").String())
	if strings.HasPrefix(label, "-") {
		label = "0" + label
	}
	if strings.HasSuffix(label, "-") {
		label += "0"
	}
	return label
}

// parseAddressLabel reads what AddressLabel wrote, and Consul's hexadecimal form.
func parseAddressLabel(label string) (netip.Addr, bool) {
	if !strings.Contains(label, "-") {
		raw, err := hex.DecodeString(label)
		addr, ok := netip.AddrFromSlice(raw)
		return addr, ok && err == nil
	}
	separator := ":"
	if strings.Count(label, "-") == 3 && !strings.Contains(label, "--") {
		separator = "."
	}
	addr, err := netip.ParseAddr(strings.ReplaceAll(label, "-", separator))
	return addr, err == nil && addr.Zone() == ""
}

// Package dubbo reads Dubbo's registrations, whichever registry holds them.
package dubbo

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"waypost/resolver"
)

// EndpointsKey is the parameter in which an application-level registration lists its ports.
const EndpointsKey = "dubbo.endpoints"

// Provider is one registration: of an interface on one protocol, or of an application.
type Provider struct {
	// Protocol is "dubbo" if empty.
	Protocol, Host string
	Port           int
	Params         map[string]string
	// Status is the registry's own verdict, if it gives one.
	Status resolver.Status
	// Scale is the registry's own weight, which multiplies Dubbo's. 0 means 1.
	Scale float32

	// ruled lists the parameters that Apply has set.
	ruled []string
}

// ServiceName names one variant of an interface: "providers:<interface>:<version>:<group>".
func ServiceName(iface, version, group string) string {
	return NamePrefix(iface) + cmp.Or(version, noVersion) + ":" + group
}

// NamePrefix is how the names of all the variants of an interface start.
func NamePrefix(iface string) string { return "providers:" + iface + ":" }

const noVersion = "0.0.0"

// Param returns a parameter, or else the "default." form that older providers write.
func (p *Provider) Param(key string) string {
	if value := p.Params[key]; value != "" {
		return value
	}
	return p.Params["default."+key]
}

func (p *Provider) number(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(p.Param(key), 10, 64); err == nil {
		return n
	}
	return fallback
}

func (p *Provider) disabled() bool {
	return strings.EqualFold(p.Param("disabled"), "true") || strings.EqualFold(p.Param("enabled"), "false")
}

// ruledOut reports whether a rule in force, rather than its own URL, disables it.
func (p *Provider) ruledOut() bool {
	return p.disabled() && (slices.Contains(p.ruled, "disabled") || slices.Contains(p.ruled, "enabled"))
}

// port names a port. Triple over TLS keeps its name, for SRV, but must be dialled as grpcs.
func (p *Provider) port(protocol string, number int) resolver.Port {
	port := resolver.Port{Protocol: cmp.Or(resolver.ParseProtocol(protocol), resolver.Dubbo), Number: number}
	if port.Protocol == resolver.Triple && strings.EqualFold(p.Param("ssl-enabled"), "true") {
		port.Name, port.Protocol = string(resolver.Triple), resolver.GRPCS
	}
	return port
}

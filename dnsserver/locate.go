package dnsserver

import (
	"strings"

	"waypost/resolver"
)

// place is what a name stands for, and the zone that answers for it.
type place struct {
	resolver.Result
	// apex ends the name: Result.Zone, the configured domain or a reverse zone.
	apex string
	// underDomain is true if the name was asked with the configured domain.
	underDomain bool
	// owner is the service that a reverse name points to.
	owner string
}

// locate looks a folded name up. The place may share the name's bytes.
func locate(catalog *resolver.Catalog, s *settings, name string) place {
	domain := strings.TrimSuffix(s.domain, ".")
	inner, underDomain := cutZone(name, domain)
	if !underDomain {
		result := catalog.Lookup(name)
		if result.Outcome == resolver.Foreign {
			return locateReverse(catalog, name)
		}
		return place{Result: result, apex: result.Zone}
	}
	p := place{Result: catalog.Lookup(inner), apex: domain, underDomain: true}
	if p.Outcome != resolver.Foreign {
		return p
	}
	// A domain such as "consul" must not hide the zone that it overlaps.
	if result := catalog.Lookup(name); result.Outcome != resolver.Foreign && result.Outcome != resolver.Missing {
		return place{Result: result, apex: result.Zone}
	}
	p.Outcome = resolver.Missing
	if inner == "" {
		p.Outcome = resolver.Branch
	}
	return p
}

// cutZone returns the labels of a name that come before a zone.
func cutZone(name, zone string) (labels string, inZone bool) {
	labels, inZone = strings.CutSuffix(name, zone)
	if !inZone || zone == "" {
		return "", false
	}
	if labels == "" {
		return "", true
	}
	return strings.CutSuffix(labels, ".")
}

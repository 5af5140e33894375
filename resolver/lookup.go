package resolver

import (
	"net/netip"
	"strings"
)

// Result is what a name stands for.
type Result struct {
	Outcome Outcome
	// Zone is the top-level name; it is empty for Foreign.
	Zone string
	// Addr is set for Address.
	Addr netip.Addr
	// View is set for a service's name and for the names beneath it. The result
	// then holds until the view is superseded.
	View *View
	// Instances are those of View that the name selects. The first port of each
	// is the one that the name asks for.
	Instances []Instance
}

// Lookup resolves a name in lower case with no trailing dot. It takes no lock
// and does not retain the name.
func (c *Catalog) Lookup(name string) Result {
	inZone, top := cutLast(name)
	zone := c.zone(top)
	switch {
	case zone == "":
		return Result{Outcome: Foreign}
	case name == zone || inZone == addressParent:
		if found := c.search(name, zone); found.Outcome == Found {
			return found
		}
		return Result{Outcome: Branch, Zone: zone}
	}
	if label, parent, _ := strings.Cut(inZone, "."); parent == addressParent {
		if addr, ok := parseAddressLabel(label); ok {
			return Result{Outcome: Address, Zone: zone, Addr: addr}
		}
	}
	result := c.search(name, zone)
	if zone == consulZone && result.View == nil && result.Outcome != Branch {
		return c.lookupConsul(inZone, result)
	}
	return result
}

// zone returns the catalog's own copy of a zone's name, or "".
func (c *Catalog) zone(label string) string {
	for _, zone := range c.zones {
		if zone == label {
			return zone
		}
	}
	return ""
}

// search looks for a service at the name or above it.
func (c *Catalog) search(name, zone string) Result {
	loading := c.loading.Load()
	result := c.searchOnce(name, zone)
	// A source may have added the name and finished loading between two of our reads.
	if result.Outcome == Missing && c.loading.Load() != loading {
		return c.searchOnce(name, zone)
	}
	return result
}

func (c *Catalog) searchOnce(name, zone string) Result {
	result := Result{Outcome: Missing, Zone: zone}
	closest := c.closest(name)
	if closest != nil && len(closest.name) == len(name) {
		if view := closest.view.Load(); view != nil {
			return Result{Outcome: Found, Zone: zone, View: view, Instances: view.Instances}
		}
	}
	awaited := false
	for n := closest; n != nil; n = n.parent {
		awaited = awaited || n.awaited.Load() > 0
		if result.View != nil {
			continue
		}
		// Read before the view, which is set first when a look-up succeeds.
		awaited = awaited || n.unresolved.Load()
		if result.View = n.view.Load(); result.View != nil {
			prefix := strings.TrimSuffix(name[:len(name)-len(n.name)], ".")
			result.Outcome, result.Instances = selectBeneath(prefix, result.View.Instances, isConsulForm(n.name))
		}
	}
	switch {
	case result.Outcome != Missing:
	case closest != nil && len(closest.name) == len(name) && closest.beneath.Load() > 0 && !closest.unresolved.Load():
		result.Outcome = Branch
	case awaited:
		return Result{Outcome: NotReady, Zone: zone}
	}
	return result
}

// closest returns the node of a name or of its nearest ancestor that has one.
func (c *Catalog) closest(name string) *node {
	for more := true; more; _, name, more = strings.Cut(name, ".") {
		if n, ok := c.nodes.Load(name); ok {
			return n
		}
	}
	return nil
}

// cutLast splits the last label off a name.
func cutLast(name string) (rest, label string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}

package resolver

import (
	"slices"
	"strings"
	"sync/atomic"
)

// node is one name in the tree: a service's, or an ancestor of one.
type node struct {
	name   string
	parent *node

	view atomic.Pointer[View]
	// beneath counts the names under this one that answer or are awaited.
	beneath atomic.Int32
	// awaited counts the loading sources that might answer here or beneath.
	awaited atomic.Int32
	// unresolved is set while all that the name has is host names not yet looked up.
	unresolved atomic.Bool

	// The catalog's lock guards the rest.
	children int32
	claims   []claim
	removed  bool
}

// ensure returns the node of a name, making it and its ancestors if need be.
func (c *Catalog) ensure(name string) *node {
	if n, ok := c.nodes.Load(name); ok {
		return n
	}
	n := &node{name: name}
	if _, parent, ok := strings.Cut(name, "."); ok {
		n.parent = c.ensure(parent)
		n.parent.children++
	}
	c.nodes.Store(name, n)
	return n
}

// prune removes a node that nothing needs, and then likewise its ancestors.
func (c *Catalog) prune(n *node) {
	for n != nil && !n.removed && n.children == 0 && len(n.claims) == 0 && n.view.Load() == nil && n.awaited.Load() == 0 {
		c.nodes.Delete(n.name)
		n.removed = true
		if n = n.parent; n != nil {
			n.children--
		}
	}
}

func (n *node) withdraw(c claim) {
	if i := slices.Index(n.claims, c); i >= 0 {
		n.claims = slices.Delete(n.claims, i, i+1)
	}
}

// rebuild brings a node's view into line with its claims.
func (c *Catalog) rebuild(n *node) {
	records, displaced := settle(n.claims)
	if len(displaced)+len(c.displaced[n]) > 0 {
		c.displace(n, displaced)
	}
	view := merge(records, len(n.claims) > 0 && n.claims[0].merged())
	unresolved := view == nil && slices.ContainsFunc(records, (*Record).unresolved)
	// The order leaves no moment at which a reader sees a false denial.
	if unresolved {
		n.unresolved.Store(true)
	}
	before := n.view.Swap(view)
	n.unresolved.Store(unresolved)
	switch {
	case before == nil && view != nil:
		n.countAbove(1)
	case before != nil && view == nil:
		n.countAbove(-1)
	}
	if before != nil {
		before.superseded.Store(true)
	}
	c.prune(n)
}

// countAbove tells the ancestors that a name came or went. One that is itself a
// service gets a new view, since what was derived beneath it may now be shadowed.
func (n *node) countAbove(delta int32) {
	for above := n.parent; above != nil; above = above.parent {
		above.beneath.Add(delta)
		if view := above.view.Load(); view != nil {
			above.view.Store(&View{Instances: view.Instances, Stale: view.Stale})
			view.superseded.Store(true)
		}
	}
}

func (r *Record) unresolved() bool {
	return slices.ContainsFunc(r.Instances, func(i Instance) bool { return i.Status == Unresolved })
}

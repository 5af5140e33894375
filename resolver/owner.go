package resolver

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/puzpuzpuz/xsync/v4"
)

// owner stands for a service in the index of addresses. It outlives the
// service's records, so an update touches only the addresses that changed.
type owner struct{ name, key string }

func compareOwners(a, b *owner) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.key, b.key))
}

// ownerIndex maps each usable address to the first, by name, of the services that have it.
type ownerIndex struct {
	first *xsync.Map[[16]byte, *owner]
	// others holds the rest of the owners of a shared address, under the catalog's lock.
	others map[[16]byte]map[*owner]struct{}
}

func newOwnerIndex() ownerIndex {
	return ownerIndex{xsync.NewMap[[16]byte, *owner](), map[[16]byte]map[*owner]struct{}{}}
}

// Owner returns the safe source name of a service that has the address. Every
// replica names the same one.
func (c *Catalog) Owner(addr netip.Addr) (name string, ok bool) {
	o, ok := c.owners.first.Load(addr.As16())
	if !ok {
		return "", false
	}
	if own := ownName(o.name, o.key); c.Lookup(own).Outcome == Found {
		return own, true
	}
	return o.name, true
}

func (x ownerIndex) replace(before, after *Record) {
	var gone, come []Instance
	if before != nil {
		gone = before.Usable()
	}
	if after != nil {
		come = after.Usable()
		after.owner = &owner{SafeName(after.SourceName()), after.Key}
	}
	sameOwner := before != nil && after != nil && *before.owner == *after.owner
	if sameOwner {
		after.owner = before.owner
	}
	for i := range come {
		if !sameOwner || !hasAddress(gone, come[i].Addr) {
			x.add(come[i].Addr.As16(), after.owner)
		}
	}
	for i := range gone {
		if !sameOwner || !hasAddress(come, gone[i].Addr) {
			x.remove(gone[i].Addr.As16(), before.owner)
		}
	}
}

func hasAddress(sorted []Instance, addr netip.Addr) bool {
	_, ok := slices.BinarySearchFunc(sorted, addr, func(i Instance, addr netip.Addr) int { return i.Addr.Compare(addr) })
	return ok
}

func (x ownerIndex) add(addr [16]byte, o *owner) {
	first, loaded := x.first.LoadOrStore(addr, o)
	if !loaded || first == o {
		return
	}
	if compareOwners(o, first) < 0 {
		x.first.Store(addr, o)
		o = first
	}
	if x.others[addr] == nil {
		x.others[addr] = map[*owner]struct{}{}
	}
	x.others[addr][o] = struct{}{}
}

func (x ownerIndex) remove(addr [16]byte, o *owner) {
	others := x.others[addr]
	if first, _ := x.first.Load(addr); first == o {
		if len(others) == 0 {
			x.first.Delete(addr)
			return
		}
		o = slices.MinFunc(slices.Collect(maps.Keys(others)), compareOwners)
		x.first.Store(addr, o)
	}
	if delete(others, o); len(others) == 0 {
		delete(x.others, addr)
	}
}

package resolver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// claim is a record's wish to answer under a name.
type claim struct {
	record *Record
	// index is into record.Names; one past the end means the merged name.
	index int32
	// alias marks the safe form of the name, and own the name given after a clash.
	alias, own bool
}

func (c claim) merged() bool { return int(c.index) == len(c.record.Names) }

// spelling is the name as the source wrote it.
func (c claim) spelling() string {
	if c.merged() {
		return c.record.MergedName()
	}
	return c.record.Source.sourceName(c.record.Names[c.index])
}

// identity is equal for the claims of one source that mean the same service.
func (c claim) identity() string {
	if c.merged() {
		return c.spelling()
	}
	return c.record.Key
}

// distance grows with how far the name is from the service's own.
func (c claim) distance() int {
	switch {
	case c.alias:
		return 2
	case !strings.HasPrefix(c.spelling(), c.record.Name):
		return 1
	default:
		return 0
	}
}

// settle decides who answers under a name. Services of different sources merge
// if they spell it alike but for case; of one source, only the closest stays.
// The result depends on no order of arrival, so replicas agree.
func settle(claims []claim) (records []*Record, displaced []claim) {
	if len(claims) == 1 {
		return []*Record{claims[0].record}, nil
	}
	claims = slices.Clone(claims)
	slices.SortFunc(claims, func(a, b claim) int {
		// Descending identity puts lower case before upper.
		return cmp.Or(cmp.Compare(a.distance(), b.distance()), cmp.Compare(b.identity(), a.identity()),
			cmp.Compare(a.record.Source.ID, b.record.Source.ID), cmp.Compare(a.record.Key, b.record.Key))
	})
	chosen := map[*Source]string{}
	for _, c := range claims {
		identity, taken := chosen[c.record.Source]
		rival := taken && identity != c.identity() || !strings.EqualFold(c.spelling(), claims[0].spelling())
		if rival && !c.own && !slices.Contains(records, c.record) {
			displaced = append(displaced, c)
			continue
		}
		if !taken {
			chosen[c.record.Source] = c.identity()
		}
		if !slices.Contains(records, c.record) {
			records = append(records, c.record)
		}
	}
	return records, displaced
}

// displace gives each claim that lost the name n one of its own, and reports it.
func (c *Catalog) displace(n *node, displaced []claim) {
	var touched []*node
	move := func(lost claim) (*node, claim) {
		own := c.ensure(ownName(n.name, lost.identity()))
		if !slices.Contains(touched, own) {
			touched = append(touched, own)
		}
		lost.own = true
		return own, lost
	}
	for _, lost := range c.displaced[n] {
		own, moved := move(lost)
		own.withdraw(moved)
		delete(lost.record.Source.clashes, n)
	}
	for _, lost := range displaced {
		own, moved := move(lost)
		own.claims = append(own.claims, moved)
		source := lost.record.Source
		if source.clashes == nil {
			source.clashes = map[*node]string{}
		}
		source.clashes[n] = fmt.Sprintf("name clash: %q belongs to another service, so %q answers as %s",
			n.name, lost.record.Name, own.name)
	}
	if c.displaced[n] = displaced; len(displaced) == 0 {
		delete(c.displaced, n)
	}
	for _, own := range touched {
		c.rebuild(own)
	}
}

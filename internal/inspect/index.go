package inspect

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"waypost/resolver"
)

// indexLife is how long an index stays in memory. The catalog keeps no order of
// its own, so a server that nobody looks at pays for none.
const indexLife = 10 * time.Second

// listed is a record under its folded merged name.
type listed struct {
	name   string
	record *resolver.Record
}

// index is every record, sorted by name.
type index []listed

type indexCache struct {
	mu      sync.Mutex
	index   index
	version uint64
	drop    *time.Timer
}

// sorted returns an index. Unless fresh is set it may be up to indexLife old, so
// that paging through a busy catalog does not sort it again for each page.
func (in *Inspector) sorted(fresh bool) index {
	c := &in.index
	c.mu.Lock()
	defer c.mu.Unlock()
	if version := in.Catalog.Version(); c.index == nil || fresh && version != c.version {
		c.index, c.version = buildIndex(in.Catalog), version
		if c.drop != nil {
			c.drop.Stop()
		}
		c.drop = time.AfterFunc(indexLife, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.index = nil
		})
	}
	return c.index
}

func buildIndex(catalog *resolver.Catalog) index {
	x := indexBy(catalog, (*resolver.Record).MergedName, func(*resolver.Record) bool { return true })
	if x.renameDisplaced(catalog) {
		x.sort()
	}
	return x
}

// indexBy sorts the wanted records by one of their names.
func indexBy(catalog *resolver.Catalog, name func(*resolver.Record) string, wanted func(*resolver.Record) bool) index {
	records, count := catalog.Records(), 0
	for range records {
		count++
	}
	x := make(index, 0, count)
	for record := range records {
		if wanted(record) {
			x = append(x, listed{resolver.Fold(name(record)), record})
		}
	}
	x.sort()
	return x
}

func (x index) sort() {
	slices.SortFunc(x, func(a, b listed) int {
		if order := strings.Compare(a.name, b.name); order != 0 {
			return order
		}
		return strings.Compare(a.record.Source.ID, b.record.Source.ID)
	})
}

// renameDisplaced lists each service that lost its merged name in a clash under the one it was given.
func (x index) renameDisplaced(catalog *resolver.Catalog) (renamed bool) {
	for group := range x.groups() {
		spelling := group[0].record.Name
		if !slices.ContainsFunc(group[1:], func(l listed) bool { return l.record.Name != spelling }) {
			continue
		}
		owners := catalog.RecordsOf(group[0].name)
		for i, l := range group {
			if slices.Contains(owners, l.record) {
				continue
			}
			names := l.record.AllNames()
			if at := slices.IndexFunc(names, isMerged); at >= 0 {
				group[i].name, renamed = resolver.Fold(names[at]), true
			}
		}
	}
	return renamed
}

func isMerged(name string) bool { return strings.HasSuffix(name, "."+resolver.MergedZone) }

// groups yields the records of each name.
func (x index) groups() iter.Seq[index] {
	return func(yield func(index) bool) {
		for start, end := 0, 0; start < len(x); start = end {
			for end < len(x) && x[end].name == x[start].name {
				end++
			}
			if !yield(x[start:end]) {
				return
			}
		}
	}
}

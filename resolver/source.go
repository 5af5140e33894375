package resolver

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

// Source is one entry's part of the catalog. Its writing methods are for one
// goroutine at a time.
type Source struct {
	Origin

	catalog   *Catalog
	freshness atomic.Uint32
	// The catalog's lock guards the rest.
	loading bool
	records map[string]*Record
	clashes map[*node]string
}

// AddSource adds an empty source that is still loading.
func (c *Catalog) AddSource(origin Origin) *Source {
	s := &Source{Origin: origin, catalog: c, records: map[string]*Record{}}
	c.mu.Lock()
	c.sources[s] = struct{}{}
	c.mu.Unlock()
	s.SetLoading(true)
	return s
}

// Put adds or replaces a service and returns its record, which is the previous
// one if nothing changed. A service with no instances is removed, giving nil.
func (s *Source) Put(service Service) *Record {
	if len(service.Instances) == 0 {
		s.Remove(service.Key)
		return nil
	}
	before, after := s.records[service.Key], newRecord(s, service)
	if before != nil && before.equal(after) {
		return before
	}
	s.swap(service.Key, before, after)
	return after
}

// Remove deletes a service.
func (s *Source) Remove(key string) {
	if before := s.records[key]; before != nil {
		s.swap(key, before, nil)
	}
}

func (s *Source) swap(key string, before, after *Record) {
	s.catalog.mu.Lock()
	if after == nil {
		delete(s.records, key)
	} else {
		s.records[key] = after
	}
	s.catalog.replace(before, after)
	s.catalog.mu.Unlock()
	s.catalog.onChange(before, after)
}

// Close removes the source and all that it supplied.
func (s *Source) Close() {
	for key := range s.records {
		s.Remove(key)
	}
	s.SetLoading(false)
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	delete(s.catalog.sources, s)
}

// Freshness says how far the source's view can be trusted.
func (s *Source) Freshness() Freshness {
	return Freshness(s.freshness.Load())
}

func (s *Source) stale() bool { return s.Freshness() >= Stale }

// SetFreshness changes how far the view is trusted. Live also ends loading.
func (s *Source) SetFreshness(freshness Freshness) {
	before := s.Freshness()
	s.freshness.Store(uint32(freshness))
	if max(before, Live) != max(freshness, Live) {
		for _, record := range s.records {
			s.catalog.mu.Lock()
			for name := range record.claims() {
				s.catalog.rebuild(s.catalog.ensure(name))
			}
			s.catalog.version.Add(1)
			s.catalog.mu.Unlock()
		}
	}
	if freshness == Live {
		s.SetLoading(false)
	}
}

// SetLoading says whether misses within the source's reach are NotReady.
func (s *Source) SetLoading(loading bool) {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.loading == loading {
		return
	}
	s.loading = loading
	delta := int32(-1)
	if loading {
		delta = 1
	}
	c.loading.Add(int64(delta))
	for _, suffix := range s.reach() {
		n := c.ensure(suffix)
		n.awaited.Add(delta)
		n.countAbove(delta)
		c.prune(n)
	}
	c.version.Add(1)
}

// reach lists the names at or beneath which the source might answer.
func (s *Source) reach() []string {
	if s.Zone == "" {
		return nil
	}
	namespaces := s.Reach.Namespaces
	if s.MergeNamespace != "" {
		namespaces = []string{s.MergeNamespace}
	}
	var names []string
	for _, suffix := range s.Reach.Sources {
		names = append(names, s.sourceName(suffix))
	}
	if len(s.Reach.Sources) == 0 {
		names = append(names, s.sourceName(""))
	}
	for _, namespace := range namespaces {
		names = append(names, s.mergedName(s.Reach.Name, namespace))
	}
	if len(namespaces) == 0 {
		names = append(names, join(s.Cluster, MergedZone))
	}
	for i, name := range names {
		names[i] = Fold(name)
		if alias := SafeName(name); alias != names[i] {
			names = append(names, alias)
		}
	}
	return names
}

func (s *Source) sourceName(name string) string { return join(name, s.Cluster, s.Zone) }

func (s *Source) mergedName(name, namespace string) string {
	return join(name, cmp.Or(s.MergeNamespace, namespace, "default"), s.Cluster, MergedZone)
}

// Clashes describes each name that one of the source's services lost to another.
func (s *Source) Clashes() []string {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	return slices.Sorted(maps.Values(s.clashes))
}

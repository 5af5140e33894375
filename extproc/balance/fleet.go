// Package balance chooses among a service's instances and learns from the results.
package balance

import (
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"waypost/resolver"
)

// maxCached bounds the members of all cached pools, since clients can make up
// names. A pool itself counts as poolCost members.
const maxCached, poolCost = 500_000, 8

// Target names a pool.
type Target struct {
	// Service is in the form that Catalog.Lookup takes.
	Service  string
	Selector resolver.Metadata
	// Zone, if set, is preferred.
	Zone      string
	SlowStart time.Duration
}

// Fleet holds the pools that are in use and the endpoints behind them.
type Fleet struct {
	catalog *resolver.Catalog
	born    time.Time
	rules   atomic.Pointer[Rules]
	pools   *xsync.Map[Target, *Pool]
	epoch   atomic.Uint64 // grows when an ejection starts or is cut short

	mu        sync.Mutex // taken to build a pool, never to pick from one
	endpoints map[address]*Endpoint
	cached    int
	sweeps    uint16
}

// NewFleet returns a fleet that ejects nothing until SetRules.
func NewFleet(catalog *resolver.Catalog) *Fleet {
	f := &Fleet{
		catalog:   catalog,
		born:      time.Now().Add(-time.Second),
		pools:     xsync.NewMap[Target, *Pool](),
		endpoints: map[address]*Endpoint{},
	}
	f.rules.Store(&Rules{})
	return f
}

// Now reads the fleet's clock.
func (f *Fleet) Now() Moment { return time.Since(f.born) }

// SetRules applies to later failures. Turning ejection off also lets everyone back.
func (f *Fleet) SetRules(rules Rules) {
	f.rules.Store(&rules)
	if rules.Failures > 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.endpoints {
		e.ejectedUntil.Store(0)
		e.failures.Store(0)
	}
	f.epoch.Add(1)
}

// Shortcut spares a caller that always asks for one target the search for its pool.
type Shortcut struct{ pool atomic.Pointer[Pool] }

// Pool returns the pool that was last set, if it is still current.
func (s *Shortcut) Pool() *Pool {
	if p := s.pool.Load(); p.use() {
		return p
	}
	return nil
}

// Set remembers a pool.
func (s *Shortcut) Set(p *Pool) { s.pool.Store(p) }

// Trim lets go of a pool that the fleet has dropped.
func (s *Shortcut) Trim() {
	if p := s.pool.Load(); p != nil && p.state.Load() == dropped {
		s.pool.CompareAndSwap(p, nil)
	}
}

// The states of a cached pool. Each sweep moves it on by one, and a use moves it back.
const (
	used uint32 = iota
	idle
	dropped
)

// use reports whether a pool is current, and keeps it cached.
func (p *Pool) use() bool {
	return p != nil && !p.view.Superseded() && (p.state.Load() == used || p.state.CompareAndSwap(idle, used))
}

// Pool returns a target's current pool, which is nil unless the outcome is
// Found. It does not retain the target's strings.
func (f *Fleet) Pool(target Target) (*Pool, resolver.Outcome) {
	if p, _ := f.pools.Load(target); p.use() {
		return p, resolver.Found
	}
	if outcome := f.catalog.Lookup(target.Service).Outcome; outcome != resolver.Found {
		return nil, outcome
	}
	return f.rebuild(target)
}

func (f *Fleet) rebuild(target Target) (*Pool, resolver.Outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old, _ := f.pools.Load(target)
	if old.use() {
		return old, resolver.Found
	}
	result := f.catalog.Lookup(target.Service)
	if result.Outcome != resolver.Found {
		return nil, result.Outcome
	}
	target.Service, target.Zone = strings.Clone(target.Service), strings.Clone(target.Zone)
	pool := f.newPool(target, result, old)
	if old != nil {
		f.forget(old)
	}
	if f.cached+pool.cost() > maxCached {
		for _, p := range f.pools.All() {
			f.forget(p)
		}
		f.pools.Clear()
	}
	f.cached += pool.cost()
	f.pools.Store(target, pool)
	return pool, resolver.Found
}

// forget needs f.mu.
func (f *Fleet) forget(p *Pool) {
	p.state.Store(dropped)
	f.cached -= p.cost()
}

// endpoint needs f.mu.
func (f *Fleet) endpoint(at netip.AddrPort) *Endpoint {
	key := addressOf(at)
	e := f.endpoints[key]
	if e == nil {
		e = &Endpoint{address: key, sweep: f.sweeps}
		f.endpoints[key] = e
	}
	return e
}

// Sweep forgets pools that were not used since the last sweep, and endpoints
// that no pool, request or recent ejection needs.
func (f *Fleet) Sweep() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweeps++
	for target, pool := range f.pools.All() {
		if !pool.state.CompareAndSwap(used, idle) {
			f.pools.Delete(target)
			f.forget(pool)
			continue
		}
		for i := range pool.all {
			pool.all[i].sweep = f.sweeps
		}
	}
	forgiven := max(0, f.Now()-f.rules.Load().MaxTime)
	for key, e := range f.endpoints {
		if e.sweep != f.sweeps && e.inFlight.Load() == 0 && e.until() <= forgiven {
			delete(f.endpoints, key)
		}
	}
}

// Totals counts the requests in flight and the endpoints that are ejected.
func (f *Fleet) Totals() (inFlight, ejected int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.Now()
	for _, e := range f.endpoints {
		inFlight += int(e.inFlight.Load())
		if now < e.until() {
			ejected++
		}
	}
	return inFlight, ejected
}

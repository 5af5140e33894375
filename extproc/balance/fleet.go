// Package balance chooses among a service's instances and learns from the results.
package balance

import (
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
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
	endpoints map[netip.AddrPort]*Endpoint
	cached    int
	sweeps    uint64
}

// NewFleet returns a fleet that ejects nothing until SetRules.
func NewFleet(catalog *resolver.Catalog) *Fleet {
	f := &Fleet{
		catalog:   catalog,
		born:      time.Now().Add(-time.Second),
		pools:     xsync.NewMap[Target, *Pool](),
		endpoints: map[netip.AddrPort]*Endpoint{},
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
		e.ejection.Store(nil)
		e.failures.Store(0)
	}
	f.epoch.Add(1)
}

// Pool returns a target's current pool, which is nil unless the outcome is
// Found. It does not retain the target's strings.
func (f *Fleet) Pool(target Target) (*Pool, resolver.Outcome) {
	old, _ := f.pools.Load(target)
	if old != nil && !old.view.Superseded() {
		if old.idle.Load() {
			old.idle.Store(false)
		}
		return old, resolver.Found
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
	if old != nil && !old.view.Superseded() {
		return old, resolver.Found
	}
	result := f.catalog.Lookup(target.Service)
	if result.Outcome != resolver.Found {
		return nil, result.Outcome
	}
	target.Service, target.Zone = strings.Clone(target.Service), strings.Clone(target.Zone)
	pool := f.newPool(target, result, old)
	if old != nil {
		f.cached -= old.cost()
	}
	if f.cached += pool.cost(); f.cached > maxCached {
		f.pools.Clear()
		f.cached = pool.cost()
	}
	f.pools.Store(target, pool)
	return pool, resolver.Found
}

// endpoint needs f.mu.
func (f *Fleet) endpoint(address netip.AddrPort) *Endpoint {
	e := f.endpoints[address]
	if e == nil {
		text := address.String()
		e = &Endpoint{Address: text, Hash: xxhash.Sum64String(text)}
		f.endpoints[address] = e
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
		if pool.idle.Swap(true) {
			f.pools.Delete(target)
			f.cached -= pool.cost()
			continue
		}
		for i := range pool.all {
			pool.all[i].sweep = f.sweeps
		}
	}
	forgiven := f.Now() - f.rules.Load().MaxTime
	for address, e := range f.endpoints {
		if e.sweep != f.sweeps && e.inFlight.Load() == 0 && e.ejectedAt(forgiven) == nil {
			delete(f.endpoints, address)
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
		if e.ejectedAt(now) != nil {
			ejected++
		}
	}
	return inFlight, ejected
}

package dnsserver

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"waypost/resolver"
)

// The default bound has room for the A, AAAA and SRV answers of every service.
const (
	baseCacheBytes   = 8 << 20
	bytesPerService  = 512
	bytesPerInstance = 96
	// entryOverhead is a map entry and its share of the table.
	entryOverhead = 112
)

// cache keeps the templates that were packed under one config.
type cache struct {
	*settings
	catalog *resolver.Catalog
	// answers is keyed by the folded name and then a byte for the served type.
	answers      *xsync.Map[string, template]
	denials      *xsync.Map[denialKey, template]
	bytes, limit atomic.Int64
	full         chan<- struct{}
}

// denialKey is all that a denial depends on, so there are few of them.
type denialKey struct {
	apex            string
	nameSize, rcode uint8
}

func newCache(catalog *resolver.Catalog, s *settings, full chan<- struct{}) *cache {
	c := &cache{
		settings: s, catalog: catalog, full: full,
		answers: xsync.NewMap[string, template](), denials: xsync.NewMap[denialKey, template](),
	}
	c.fitLimit()
	return c
}

func (c *cache) denial(name, apex string, rcode uint8) template {
	key := denialKey{apex, uint8(len(name)), rcode}
	t, ok := c.denials.Load(key)
	if !ok {
		t = c.packDenial(name, apex, rcode)
		key.apex = strings.Clone(apex)
		c.denials.Store(key, t)
	}
	return t
}

// keep stores a template if there is room, and otherwise asks for a sweep.
func (c *cache) keep(key string, t template) {
	size := entrySize(key, &t)
	if c.bytes.Add(size) > c.limit.Load() {
		c.bytes.Add(-size)
		select {
		case c.full <- struct{}{}:
		default:
		}
		return
	}
	if t.answers == 0 {
		key = strings.Clone(key)
	} else { // side by side, the two take one trip to memory
		both := key + t.records
		key, t.records = both[:len(key)], both[len(key):]
	}
	// A plain store would hold on to the old key, and so to the old records.
	c.drop(key)
	if _, lost := c.answers.LoadOrStore(key, t); lost {
		c.bytes.Add(-size)
	}
}

func (c *cache) drop(key string) {
	if t, ok := c.answers.LoadAndDelete(key); ok {
		c.bytes.Add(-entrySize(key, &t))
	}
}

func entrySize(key string, t *template) int64 {
	size := entryOverhead + len(key) + 8*len(t.weights)
	if t.answers != 0 { // denials share their records
		size += len(t.records)
	}
	return int64(size)
}

func (c *cache) fitLimit() {
	limit := c.cacheBytes
	if limit == 0 {
		limit = baseCacheBytes
		for record := range c.catalog.Records() {
			limit += bytesPerService + bytesPerInstance*len(record.Instances)
		}
	}
	c.limit.Store(int64(limit))
}

// sweep drops superseded templates, which pin their views, and a share of the rest.
func (c *cache) sweep(share float64) {
	c.answers.RangeRelaxed(func(key string, t template) bool {
		if t.view.Superseded() || (share > 0 && rand.Float64() < share) {
			c.drop(key)
		}
		return true
	})
}

// makeRoom frees about an eighth of the bound, so that sweeps cost little for each entry stored.
func (c *cache) makeRoom() {
	c.fitLimit()
	if held, goal := c.bytes.Load(), c.limit.Load()/8*7; held > goal {
		c.sweep(1 - float64(goal)/float64(held))
	}
}

// tendCache does the cache's housework off the path of queries.
func (s *Server) tendCache(ctx context.Context) {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for swept := s.catalog.Version(); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.cacheFull:
			s.cache.Load().makeRoom()
		case <-ticker.C:
			if version := s.catalog.Version(); version != swept {
				swept = version
				s.cache.Load().sweep(0)
			}
		}
	}
}

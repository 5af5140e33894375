package extproc

import (
	"maps"
	"slices"
	"strings"

	"waypost/extproc/wire"
	"waypost/resolver"
)

// table finds the first route that matches, at a cost that does not grow with
// their number: they are indexed by host, then path, then one of their headers.
type table struct {
	// hosts is keyed by a host, by ".suffix" for a wildcard, or by "" for any.
	hosts        map[string]*hostRoutes
	hasWildcards bool
	anyHost      *hostRoutes
}

type hostRoutes struct {
	anyPath         bucket
	paths, prefixes map[string]*bucket
	longestPrefix   int
}

// bucket holds the routes of one host and path.
type bucket struct {
	// plain is the first that asks for no header. It hides all that follow.
	plain    *route
	names    []string
	byHeader map[wire.Header][]conditional
}

type conditional struct {
	headers []wire.Header
	route   *route
}

// add must be called in the order of the routes.
func (t *table) add(m Match, r *route) {
	key := strings.Trim(strings.TrimPrefix(resolver.Fold(m.Host), "*"), "[]")
	host := entry(&t.hosts, key)
	t.hasWildcards = t.hasWildcards || strings.HasPrefix(key, ".")
	t.anyHost = t.hosts[""]
	b := &host.anyPath
	if m.Path != "" {
		b = entry(&host.paths, m.Path)
	} else if prefix := strings.TrimRight(m.PathPrefix, "/"); prefix != "" {
		b = entry(&host.prefixes, prefix)
		host.longestPrefix = max(host.longestPrefix, len(prefix))
	}
	b.add(m.Headers, r)
}

func entry[V any](m *map[string]*V, key string) *V {
	if *m == nil {
		*m = map[string]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

func (b *bucket) add(wanted map[string]string, r *route) {
	if b.plain != nil {
		return
	}
	if len(wanted) == 0 {
		b.plain = r
		return
	}
	var headers []wire.Header
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		headers = append(headers, wire.Header{Name: strings.ToLower(name), Value: wanted[name]})
	}
	rarest := slices.MinFunc(headers, func(x, y wire.Header) int { return len(b.byHeader[x]) - len(b.byHeader[y]) })
	if b.byHeader == nil {
		b.byHeader = map[wire.Header][]conditional{}
	}
	b.byHeader[rarest] = append(b.byHeader[rarest], conditional{headers, r})
	if at, found := slices.BinarySearch(b.names, rarest.Name); !found {
		b.names = slices.Insert(b.names, at, rarest.Name)
	}
}

// match takes a host from hostOf and a path without its query.
func (t *table) match(host, path string, headers []wire.Header) *route {
	best := t.anyHost.match(path, headers, nil)
	if host == "" || host[0] == '.' {
		return best
	}
	best = t.hosts[host].match(path, headers, best)
	for i := 1; t.hasWildcards && i < len(host); i++ {
		if host[i] == '.' {
			best = t.hosts[host[i:]].match(path, headers, best)
		}
	}
	return best
}

func (h *hostRoutes) match(path string, headers []wire.Header, best *route) *route {
	if h == nil {
		return best
	}
	best = h.anyPath.match(headers, best)
	best = h.paths[path].match(headers, best)
	for end := min(len(path), h.longestPrefix); end > 0; end-- {
		if end == len(path) || path[end] == '/' {
			best = h.prefixes[path[:end]].match(headers, best)
		}
	}
	return best
}

func (b *bucket) match(headers []wire.Header, best *route) *route {
	if b == nil {
		return best
	}
	best = earlier(best, b.plain)
	if b.names == nil {
		return best
	}
	for _, header := range headers {
		if _, found := slices.BinarySearch(b.names, header.Name); !found {
			continue
		}
		for _, c := range b.byHeader[header] {
			if !slices.ContainsFunc(c.headers, func(h wire.Header) bool { return !slices.Contains(headers, h) }) {
				best = earlier(best, c.route)
				break
			}
		}
	}
	return best
}

func earlier(a, b *route) *route {
	if a == nil || b != nil && b.index < a.index {
		return b
	}
	return a
}

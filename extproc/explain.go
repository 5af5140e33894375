package extproc

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"waypost/extproc/wire"
)

// RouteMatch is the route that a request would take.
type RouteMatch struct {
	// Route is its place and any name, such as "routes[3] (canary)".
	Route    string         `json:"route"`
	Policy   string         `json:"policy"`
	Backends []BackendMatch `json:"backends"`
}

// BackendMatch is one of a route's backends.
type BackendMatch struct {
	// Service is ready for Catalog.Lookup.
	Service  string            `json:"service"`
	Selector map[string]string `json:"selector,omitempty"`
	// Share is its part of the route's requests, up to 1.
	Share float64 `json:"share"`
}

// Explain matches a request against the routes, without picking. It cannot know
// of a service that the gateway's own configuration names.
func (s *Server) Explain(target *url.URL, header http.Header) (RouteMatch, bool) {
	headers := []wire.Header{{Name: ":method", Value: cmp.Or(header.Get(":method"), http.MethodGet)}}
	for name, values := range header {
		for _, value := range values {
			headers = append(headers, wire.Header{Name: strings.ToLower(name), Value: value})
		}
	}
	to := address{host: hostOf(cmp.Or(header.Get("Host"), target.Host)), path: cmp.Or(target.EscapedPath(), "/")}
	r := s.match(s.settings.Load(), to, headers)
	if r == nil || climbs(to.path) {
		return RouteMatch{}, false
	}
	match := RouteMatch{Route: r.describe(), Policy: r.balancing.Policy}
	for i := range r.backends {
		b := &r.backends[i]
		match.Backends = append(match.Backends, BackendMatch{b.service, maps.Collect(b.selector.All()), b.share})
	}
	if match.Backends == nil {
		match.Backends = []BackendMatch{{Service: to.host, Share: 1}}
	}
	return match, true
}

func (r *route) describe() string {
	switch {
	case r.mcp != nil:
		return r.name
	case r.name != "":
		return fmt.Sprintf("routes[%d] (%s)", r.index, r.name)
	default:
		return fmt.Sprintf("routes[%d]", r.index)
	}
}

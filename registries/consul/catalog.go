package consul

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"waypost/registries"
)

const nodesPath = "/catalog/nodes"

// serviceList is the catalog's names. Its index moves with every registration,
// but it does not say which service changed.
type serviceList struct {
	stamp
	tags map[string][]string // by name
}

func (c *client) listServices(ctx context.Context, after uint64) (list serviceList, err error) {
	list.stamp, err = c.get(ctx, query{path: "/catalog/services", after: after}, list.decode)
	if err != nil {
		return list, fmt.Errorf("list services: %w", err)
	}
	return list, nil
}

func (l *serviceList) decode(body io.Reader) error {
	if err := json.UnmarshalRead(body, &l.tags, registries.LenientJSON); err != nil {
		return fmt.Errorf("decode the reply: %w", err)
	}
	if l.tags == nil {
		return fmt.Errorf("%w: not an object", registries.ErrShape)
	}
	return nil
}

// nodeList sums up the catalog's nodes.
type nodeList struct {
	stamp
	count      int
	revisions  digest
	datacenter string
}

func (c *client) listNodes(ctx context.Context, after uint64) (nodeList, error) {
	return c.queryNodes(ctx, query{path: nodesPath, after: after})
}

func (c *client) queryNodes(ctx context.Context, q query) (list nodeList, err error) {
	list.stamp, err = c.get(ctx, q, list.decode)
	if err != nil {
		return list, fmt.Errorf("list nodes: %w", err)
	}
	return list, nil
}

func (l *nodeList) decode(body io.Reader) error {
	return decodeEach(body, func(node *wireNode) bool {
		l.count++
		l.revisions += digestOf(*node)
		if l.datacenter == "" {
			l.datacenter = node.Datacenter
		}
		return node.Node != ""
	})
}

// failingChecks sums up the checks that are not passing. Their output is no
// part of it, so a check that only prints something new costs no further read.
type failingChecks struct {
	stamp
	ofService map[string]digest
	ofNode    map[digest]digest
}

func (c *client) listFailing(ctx context.Context, after uint64) (checks failingChecks, err error) {
	checks.stamp, err = c.get(ctx, query{path: "/health/state/any", filter: `Status != "passing"`, after: after}, checks.decode)
	if err != nil {
		return checks, fmt.Errorf("list checks: %w", err)
	}
	return checks, nil
}

func (f *failingChecks) decode(body io.Reader) error {
	f.ofService, f.ofNode = map[string]digest{}, map[digest]digest{}
	return decodeEach(body, func(check *wireCheck) bool {
		switch {
		case check.Status == passing: // Consul before 1.5 ignores the filter
		case check.ServiceID == "":
			f.ofNode[nodeKey(check.Node)] += check.digest()
		default:
			f.ofService[keyOf(check.ServiceName)] += check.digest()
		}
		return check.Node != ""
	})
}

// agree reports whether a service was read with just these checks failing.
func (f *failingChecks) agree(key string, service *summary) bool {
	failing := f.ofService[key]
	if len(f.ofNode) > 0 {
		for _, node := range service.nodes {
			failing += f.ofNode[node]
		}
	}
	return failing == service.failing
}

// survey is the digest of each service's registrations, by key.
type survey map[string]digest

// takeSurvey finds out in one request what would otherwise take one for each
// service. The endpoint is that of Consul's web UI and is not documented, so it
// only ever decides what to read: no instance comes from it.
func (c *client) takeSurvey(ctx context.Context) (survey, error) {
	found := survey{}
	_, err := c.get(ctx, query{path: "/internal/ui/nodes"}, found.decode)
	return found, err
}

func (s survey) decode(body io.Reader) error {
	type node struct {
		Node, Address string
		Services      []wireRevision
	}
	return decodeEach(body, func(n *node) bool {
		for _, service := range n.Services {
			s[keyOf(service.Service)] += service.digest(n.Node, n.Address)
		}
		return n.Node != ""
	})
}

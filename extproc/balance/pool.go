package balance

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
	"unique"

	"golang.org/x/net/http/httpguts"

	"waypost/resolver"
)

// TagKey is the metadata key, and the request header, of Dubbo's tag routing.
const TagKey = "dubbo.tag"

// Access is how a gateway must talk to an instance. It is fixed for a request,
// so only instances with equal Access can stand in for each other.
type Access struct {
	Protocol resolver.Protocol
	// ServerName is the name that the certificate must carry; empty without TLS.
	ServerName string
	// Variant is set for a provider of one Dubbo interface.
	Variant Variant
}

// Variant tells apart the services that implement one Dubbo interface.
type Variant struct {
	Known          bool
	Group, Version string
}

// Member is an instance that can be picked.
type Member struct {
	*Endpoint

	access   unique.Handle[Access]
	instance *resolver.Instance
	joined   Moment // 0 if it was there when the pool was first used
}

// Access says how to talk to the member.
func (m *Member) Access() Access { return m.access.Value() }

// Pool is the pickable part of one view of a service.
type Pool struct {
	members  []Member
	rotation atomic.Pointer[rotation]
	turn     atomic.Uint64
	parts    atomic.Uint64 // gives each part the next turn, so that round robin goes on across them
	idle     atomic.Bool
	view     *resolver.View
	fleet    *Fleet

	zone      string
	slowStart time.Duration
	// all is members plus those of the tagged pools.
	all    []Member
	tagged map[string]*Pool
	// Proxied is set if instances were left out because they need an egress proxy.
	Proxied bool
	// Unroutable is set if some were left out because they speak neither HTTP nor gRPC.
	Unroutable bool
}

// newPool needs f.mu.
func (f *Fleet) newPool(target Target, result resolver.Result, old *Pool) *Pool {
	p := &Pool{view: result.View, fleet: f, zone: target.Zone, slowStart: target.SlowStart}
	p.turn.Store(rand.Uint64() >> 1) //nolint:gosec // spreads load, guards nothing
	if target.Selector.Size() == 0 {
		p.all = make([]Member, 0, len(result.Instances))
	}
	for i := range result.Instances {
		instance := &result.Instances[i]
		if !selects(target.Selector, instance) {
			continue
		}
		access, ok := accessOf(instance)
		switch {
		case instance.Source.Proxy != "":
			p.Proxied = true
		case !ok:
			p.Unroutable = true
		default:
			p.all = append(p.all, Member{Endpoint: f.endpoint(instance.Endpoint()), access: unique.Make(access), instance: instance})
		}
	}
	if old != nil && target.SlowStart > 0 {
		p.dateNewcomers(old)
	}
	p.members = p.all
	if !namesTag(target) {
		p.splitByTag()
	}
	return p
}

func selects(selector resolver.Metadata, instance *resolver.Instance) bool {
	for key, value := range selector.All() {
		if !instance.Meta.Matches(key, value) {
			return false
		}
	}
	return true
}

// namesTag reports whether the operator has chosen the tag already.
func namesTag(target Target) bool {
	label := resolver.SafeLabel(TagKey)
	for key := range target.Selector.All() {
		if resolver.SafeLabel(key) == label {
			return true
		}
	}
	return strings.Contains(target.Service, "._"+label+".")
}

func accessOf(instance *resolver.Instance) (Access, bool) {
	if len(instance.Ports) == 0 {
		return Access{}, false
	}
	port := instance.Ports[0]
	access := Access{Protocol: port.Protocol}
	if port.Protocol == resolver.HTTPS || port.Protocol == resolver.GRPCS {
		access.ServerName = cmp.Or(instance.Source.ServerName, strings.TrimSuffix(instance.Host, "."), instance.Addr.String())
	}
	if port.Protocol == resolver.Triple && instance.Meta.Get("interface") != "" {
		access.Variant = Variant{Known: true, Group: instance.Meta.Get("group"), Version: instance.Meta.Get("version")}
	}
	// A gateway fails the request on a header with an illegal character.
	sendable := httpguts.ValidHeaderFieldValue(access.ServerName + access.Variant.Group + access.Variant.Version)
	return access, sendable && port.Protocol.Routable() && port.Transport == resolver.TCP
}

func (p *Pool) dateNewcomers(old *Pool) {
	joined := make(map[*Endpoint]Moment, len(old.all))
	for _, m := range old.all {
		joined[m.Endpoint] = m.joined
	}
	now := p.fleet.Now()
	for i := range p.all {
		when, known := joined[p.all[i].Endpoint]
		if !known {
			when = now
		}
		p.all[i].joined = when
	}
}

func (p *Pool) splitByTag() {
	for _, m := range p.all {
		tag := m.instance.Meta.Get(TagKey)
		if tag == "" {
			continue
		}
		if p.tagged == nil {
			p.tagged = map[string]*Pool{}
		}
		if p.tagged[tag] == nil {
			p.tagged[tag] = p.part(nil)
		}
		p.tagged[tag].members = append(p.tagged[tag].members, m)
	}
	if p.tagged != nil {
		p.members = p.Only(func(m *Member) bool { return m.instance.Meta.Get(TagKey) == "" }).members
	}
}

func (p *Pool) part(members []Member) *Pool {
	part := &Pool{members: members, fleet: p.fleet, zone: p.zone, slowStart: p.slowStart}
	part.turn.Store(p.parts.Add(1))
	return part
}

func (p *Pool) cost() int { return poolCost + len(p.all) }

// Empty reports whether there is nothing to pick.
func (p *Pool) Empty() bool { return len(p.members) == 0 }

// HasTags reports whether some instances take only requests with their Dubbo tag.
func (p *Pool) HasTags() bool { return p.tagged != nil }

// Tagged follows Dubbo: the providers with the tag, else, unless the tag is
// forced, those with none.
func (p *Pool) Tagged(tag string, force bool) *Pool {
	if tagged := p.tagged[tag]; tagged != nil {
		return tagged
	}
	if force && tag != "" {
		return p.part(nil)
	}
	return p
}

// Only returns a pool, for one pick, of the members that keep accepts.
func (p *Pool) Only(keep func(*Member) bool) *Pool {
	var members []Member
	for i := range p.members {
		if keep(&p.members[i]) {
			members = append(members, p.members[i])
		}
	}
	return p.part(members)
}

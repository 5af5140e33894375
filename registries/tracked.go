package registries

import (
	"fmt"
	"slices"
	"strings"

	"waypost/resolver"
)

// tracked is one service of a mirror.
type tracked struct {
	key    string
	record *resolver.Record
	// extra is nil for the usual service, whose record is just what the registry lists.
	extra *extra
	// epoch is that of the last session to report the service.
	epoch uint32
	// superseded marks a service from where the entry pointed before an edit.
	superseded bool
}

// extra is what sets a service's record apart from the registry's list.
type extra struct {
	listed []resolver.Instance
	held   []heldInstance
	hosts  []string
}

// listed returns the instances that the registry last gave.
func (t *tracked) listed() []resolver.Instance {
	switch {
	case t.extra != nil:
		return t.extra.listed
	case t.record != nil:
		return t.record.Instances
	default:
		return nil
	}
}

// counts are a mirror's running totals.
type counts struct {
	all, served, skipped int
	epoch                uint32
}

func (c *counts) add(record *resolver.Record, sign int) {
	if record == nil {
		return
	}
	c.all += sign * len(record.Instances)
	c.served += sign * len(record.Usable())
	for _, instance := range record.Instances[len(record.Usable()):] {
		if instance.Status.Bad() {
			c.skipped += sign
		}
	}
}

func (m *mirror) checkLimits(batch []resolver.Service, filter filter) error {
	services, instances := len(m.services), m.counts.all
	for i := range batch {
		if t := m.services[batch[i].Key]; t != nil {
			services--
			instances -= len(t.record.Instances)
		}
		if len(batch[i].Instances) > 0 && filter.wants(batch[i].Name) {
			services++
			instances += len(batch[i].Instances)
		}
	}
	switch {
	case services > MaxServices:
		return fmt.Errorf("%d services is past the limit of %d for one entry", services, MaxServices)
	case instances > MaxInstances:
		return fmt.Errorf("%d instances is past the limit of %d for one entry", instances, MaxInstances)
	}
	return nil
}

// update applies what a session has read.
func (m *mirror) update(s *session, batch []resolver.Service) {
	m.noticeVanishing(s, batch)
	prepare := newPreparer(m.entry.Common.Protocol)
	for _, service := range batch {
		if len(s.notes) > 0 {
			delete(s.notes, serviceTopic(service.Key))
			delete(s.kept, service.Key)
		}
		if !s.filter.wants(service.Name) {
			service.Instances = nil
		}
		if len(service.Instances) > 0 && (len(service.Name) > maxNameBytes || strings.Trim(service.Name, ". ") == "") {
			s.note("name", fmt.Sprintf("service %.80q is skipped: its name is empty or past the limit of %d bytes",
				service.Key, maxNameBytes))
			service.Instances = nil
		}
		t := m.services[service.Key]
		switch {
		case t == nil && len(service.Instances) == 0:
			continue
		case t == nil:
			t = &tracked{key: service.Key}
			m.services[t.key] = t
		case len(service.Instances) == 0:
			// A removal names only the key, and held instances need the names.
			service = t.record.Service
			service.Instances = nil
		}
		service.Instances = prepare.instances(service.Instances)
		m.reviseHolds(s, t, service.Instances)
		t.epoch, t.superseded = s.epoch, false
		m.list(t, service)
	}
	if prepare.refusal != "" {
		s.note("limit", prepare.refusal)
	}
}

// list makes the service's instances what the registry lists.
func (m *mirror) list(t *tracked, service resolver.Service) {
	if t.extra == nil {
		t.extra = &extra{}
	}
	t.extra.listed = service.Instances
	m.publish(t, service)
}

// publish puts the listed and held instances in the catalog, under the service's names.
func (m *mirror) publish(t *tracked, service resolver.Service) {
	service.Instances = slices.Clip(t.listed())
	if t.extra != nil {
		for _, held := range t.extra.held {
			service.Instances = append(service.Instances, held.Instance)
		}
		service.Instances = m.resolveHosts(t, service.Instances)
		m.holds.track(t)
		if len(t.extra.held) == 0 && len(t.extra.hosts) == 0 {
			t.extra = nil
		}
	}
	before := t.record
	if t.record = m.source.Put(service); t.record == nil {
		delete(m.services, t.key)
	}
	if t.record == before {
		return
	}
	m.counts.add(before, -1)
	m.counts.add(t.record, 1)
	switch {
	case !m.saved:
	case t.record == nil:
		m.owner.store.Save(m.entry.ID, &resolver.Service{Key: t.key})
	default:
		m.owner.store.Save(m.entry.ID, &t.record.Service)
	}
}

// drop removes a service at once, with what is held of it.
func (m *mirror) drop(t *tracked) {
	if t.extra != nil {
		t.extra.held = nil
	}
	m.list(t, resolver.Service{Key: t.key})
}

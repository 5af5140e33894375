package registries

import (
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"waypost/resolver"
)

const (
	// massMinimum is the fewest services whose vanishing counts as a mass removal.
	massMinimum = 10
	// massWindow is what "together" means for a registry that pushes one service at a time.
	massWindow = 2 * time.Second
)

// heldInstance is served although the registry no longer lists it, because the
// registry may have restarted empty.
type heldInstance struct {
	resolver.Instance
	// until is on the health clock.
	until time.Duration
}

// holds is a mirror's memory of removals that it does not yet believe.
type holds struct {
	holding map[*tracked]struct{}
	timer   *time.Timer

	// vanished holds the services that lately lost their last instance, oldest first.
	vanished []vanishing
	// recent indexes vanished by key, without those that have come back.
	recent map[string]time.Time
	// A mass removal lasts from massBegan to massEnds; returned is what it has seen since.
	massBegan, massEnds time.Time
	returned            map[string]bool
}

type vanishing struct {
	service resolver.Service
	at      time.Time
}

func (m *mirror) grace() time.Duration {
	if grace := m.entry.Common.RemovalGrace; grace != nil {
		return *grace
	}
	return m.entry.Type.Grace
}

func (m *mirror) ensureHolds() *holds {
	if m.holds == nil {
		m.holds = &holds{holding: map[*tracked]struct{}{}, recent: map[string]time.Time{}}
	}
	return m.holds
}

// noticeVanishing starts a mass hold if, with this batch, more than half of the
// services have vanished together. Those of them already removed are put back.
func (m *mirror) noticeVanishing(s *session, batch []resolver.Service) {
	if m.grace() == 0 {
		return
	}
	now, leaving := time.Now(), 0
	for i := range batch {
		t := m.services[batch[i].Key]
		if len(batch[i].Instances) > 0 {
			m.holds.reappear(batch[i].Key, t, now)
		} else if t != nil && t.epoch == s.epoch && len(t.listed()) > 0 {
			service := t.record.Service
			service.Instances = t.listed()
			m.ensureHolds().vanish(service, now)
			leaving++
		}
	}
	if leaving == 0 {
		return
	}
	h := m.holds
	if now.Before(h.massEnds) {
		if now.Sub(h.massBegan) < m.grace() {
			h.massEnds = now.Add(massWindow)
		}
		return
	}
	staying := len(m.services) - leaving
	if len(h.recent) < massMinimum || len(h.recent) <= staying {
		return
	}
	slog.Warn("holding a mass removal", "entry", m.entry.ID, "services", len(h.recent), "grace", m.grace())
	h.massBegan, h.massEnds, h.returned = now, now.Add(massWindow), map[string]bool{}
	for _, gone := range h.vanished {
		if service := gone.service; h.recent[service.Key].Equal(gone.at) && m.services[service.Key] == nil {
			t := &tracked{key: service.Key, epoch: s.epoch}
			m.services[t.key] = t
			m.hold(t, service.Instances)
			service.Instances = nil
			m.list(t, service)
		}
	}
	h.vanished = nil
	clear(h.recent)
}

func (h *holds) vanish(service resolver.Service, now time.Time) {
	for len(h.vanished) > 0 && now.Sub(h.vanished[0].at) > massWindow {
		if oldest := h.vanished[0]; h.recent[oldest.service.Key].Equal(oldest.at) {
			delete(h.recent, oldest.service.Key)
		}
		h.vanished[0] = vanishing{}
		h.vanished = h.vanished[1:]
	}
	if !now.Before(h.massEnds) {
		h.vanished = append(h.vanished, vanishing{service, now})
		h.recent[service.Key] = now
	}
}

func (h *holds) reappear(key string, t *tracked, now time.Time) {
	if h == nil {
		return
	}
	delete(h.recent, key)
	if now.Before(h.massEnds) && (t == nil || len(t.listed()) == 0) {
		h.returned[key] = true
	}
}

// reviseHolds holds what the registry has stopped listing, if it is too early to
// believe that, and ends the hold on what it lists again.
func (m *mirror) reviseHolds(s *session, t *tracked, listed []resolver.Instance) {
	inMass := len(listed) == 0 && m.holds != nil && time.Now().Before(m.holds.massEnds) && !m.holds.returned[t.key]
	doubted := (t.epoch != s.epoch || inMass) && t.record != nil && m.grace() > 0
	if !doubted && (t.extra == nil || len(t.extra.held) == 0) {
		return
	}
	if t.superseded || m.grace() == 0 {
		if t.extra != nil {
			t.extra.held = nil
		}
		return
	}
	seen := registrationsOf(listed)
	if t.extra != nil {
		t.extra.held = slices.DeleteFunc(t.extra.held, func(held heldInstance) bool { return seen.has(&held.Instance) })
	}
	if doubted {
		m.hold(t, slices.DeleteFunc(slices.Clone(t.listed()), func(i resolver.Instance) bool { return seen.has(&i) }))
	}
}

// hold keeps the usable and the drained: a forgotten drain would let another source serve the instance.
func (m *mirror) hold(t *tracked, instances []resolver.Instance) {
	for _, instance := range instances {
		if instance.Status != resolver.Up && instance.Status != resolver.Drained {
			continue
		}
		if t.extra == nil {
			t.extra = &extra{}
		}
		t.extra.held = append(t.extra.held, heldInstance{instance, m.health.clock() + m.grace()})
		if m.ensureHolds().timer == nil {
			m.after(&m.holds.timer, m.grace(), m.release)
		}
	}
}

func (h *holds) track(t *tracked) {
	switch {
	case h == nil:
	case len(t.extra.held) > 0:
		h.holding[t] = struct{}{}
	default:
		delete(h.holding, t)
	}
}

// release removes the instances whose grace has run out.
func (m *mirror) release() {
	if !m.health.healthy {
		return
	}
	now := m.health.clock()
	for t := range m.holds.holding {
		if t.extra.held[0].until <= now {
			t.extra.held = slices.DeleteFunc(t.extra.held, func(held heldInstance) bool { return held.until <= now })
			m.publish(t, t.record.Service)
		}
	}
	m.scheduleRelease()
}

// releaseStep folds the deadlines of one burst of removals into a few passes.
const releaseStep = 50 * time.Millisecond

func (m *mirror) scheduleRelease() {
	if m.holds == nil || len(m.holds.holding) == 0 {
		return
	}
	now, next := m.health.clock(), m.grace()
	for t := range m.holds.holding {
		for i := range t.extra.held {
			// An edit may have shortened the grace.
			t.extra.held[i].until = min(t.extra.held[i].until, now+m.grace())
		}
		next = min(next, t.extra.held[0].until-now)
	}
	m.after(&m.holds.timer, max(next, releaseStep), m.release)
}

func (h *holds) summary(clock time.Duration) (held int, until time.Time) {
	if h == nil || len(h.holding) == 0 {
		return 0, time.Time{}
	}
	var last time.Duration
	for t := range h.holding {
		held += len(t.extra.held)
		last = max(last, t.extra.held[len(t.extra.held)-1].until)
	}
	return held, time.Now().Add(last - clock)
}

func (h *holds) stop() {
	if h != nil {
		stopTimer(&h.timer)
	}
}

// registration identifies an instance from one read to the next.
type registration struct {
	host string
	addr netip.Addr
	port int
}

type registrations map[registration]bool

func registrationsOf(instances []resolver.Instance) registrations {
	all := make(registrations, len(instances))
	for i := range instances {
		all[registrationAt(&instances[i], 0)] = true
		for port := 1; port < len(instances[i].Ports); port++ {
			all[registrationAt(&instances[i], port)] = true
		}
	}
	return all
}

func (all registrations) has(instance *resolver.Instance) bool {
	for port := range max(1, len(instance.Ports)) {
		if all[registrationAt(instance, port)] {
			return true
		}
	}
	return false
}

func registrationAt(instance *resolver.Instance, port int) registration {
	r := registration{host: instance.Host}
	if r.host == "" {
		r.addr = instance.Addr
	}
	if port < len(instance.Ports) {
		r.port = instance.Ports[port].Number
	}
	return r
}

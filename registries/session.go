package registries

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"waypost/resolver"
)

const (
	firstRetry = 100 * time.Millisecond
	// lastRetry bounds how long a registry that is back goes unnoticed.
	lastRetry = 3 * time.Second
	// steadyAfter is how long a connection must last to reset the back-off.
	steadyAfter = 10 * time.Second
)

// start runs the entry's source until the mirror halts.
func (m *mirror) start() {
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	source, filter := m.entry.Plan.Source, m.filter
	m.owner.running.Go(func() {
		defer stop()
		retry := backoff.ExponentialBackOff{
			InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2, RandomizationFactor: 0.25,
		}
		retry.Reset()
		for {
			began := time.Now()
			if !m.connect(ctx, source, filter) {
				return
			}
			if time.Since(began) > steadyAfter {
				retry.Reset()
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(retry.NextBackOff()):
			}
		}
	})
}

// connect runs one call of Watch and reports whether to make another.
func (m *mirror) connect(ctx context.Context, source Source, filter filter) (again bool) {
	watching, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	s := &session{mirror: m, filter: filter, refuse: refuse}
	m.mu.Lock()
	if ctx.Err() == nil {
		m.session = s
		s.begin()
	}
	m.mu.Unlock()

	err := watch(watching, source, s)

	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	m.session = nil
	switch {
	case watching.Err() != nil:
		err = context.Cause(watching)
	case err == nil && !s.synced:
		err = errors.New("the source ended before it had loaded")
	case err == nil:
		m.stop = nil
		return false
	}
	m.fail(err)
	return true
}

// watch keeps a fault in one protocol's code from stopping the other entries.
func watch(ctx context.Context, source Source, sink Sink) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	return source.Watch(ctx, sink)
}

// session is the Sink of one call of Watch. The mirror's lock guards it.
type session struct {
	mirror *mirror
	filter filter
	refuse context.CancelCauseFunc

	// epoch tells what this connection has reported from what earlier ones did.
	epoch  uint32
	synced bool
	// kept holds the services that could not be read since the last Replace.
	kept  map[string]bool
	notes map[string]string
}

func (s *session) begin() {
	s.mirror.counts.epoch++
	s.epoch, s.kept, s.notes = s.mirror.counts.epoch, nil, nil
}

// locked runs f unless the session is over.
func (s *session) locked(f func(m *mirror)) {
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	if s.mirror.session == s {
		f(s.mirror)
	}
}

// restart forgets what another server has reported.
func (s *session) restart() { s.locked(func(*mirror) { s.begin() }) }

func (s *session) Wants(name string) bool { return s.filter.wants(name) }

func (s *session) Put(services ...resolver.Service) {
	s.locked(func(*mirror) { s.report(services) })
}

func (s *session) Synced() {
	s.locked(func(*mirror) {
		s.sweep(nil, func(t *tracked) bool { return t.epoch == s.epoch })
	})
}

func (s *session) Replace(services []resolver.Service) {
	present := make(map[string]bool, len(services))
	for i := range services {
		present[services[i].Key] = true
	}
	s.locked(func(*mirror) {
		s.sweep(services, func(t *tracked) bool { return present[t.key] })
		s.kept = nil
	})
}

// sweep reports services together with the removal of those that are not present.
func (s *session) sweep(services []resolver.Service, present func(*tracked) bool) {
	m := s.mirror
	services = services[:len(services):len(services)]
	for key, t := range m.services {
		if !present(t) && !s.kept[key] && !s.kept[key[:strings.LastIndexByte(key, '/')+1]] {
			services = append(services, resolver.Service{Key: key})
		}
	}
	if !s.report(services) {
		return
	}
	if m.doubts.endAllBut(s.kept); !s.synced {
		s.synced = true
		m.recover()
	}
}

func (s *session) report(services []resolver.Service) bool {
	m := s.mirror
	if err := m.checkLimits(services, s.filter); err != nil {
		s.refuse(err)
		m.session = nil
		return false
	}
	m.update(s, services)
	for i := range services {
		m.doubts.end(services[i].Key)
	}
	m.health.lastSuccess = time.Now()
	return true
}

func (s *session) Keep(key string, reach *resolver.Reach, cause error) {
	s.locked(func(m *mirror) {
		m.doubt(key, reach)
		if s.kept == nil {
			s.kept = map[string]bool{}
		}
		s.kept[key] = true
		s.note(serviceTopic(key), fmt.Sprintf("service %q cannot be read: %v", key, cause))
	})
}

func (s *session) Note(topic, text string) { s.locked(func(*mirror) { s.note(topic, text) }) }

func (s *session) note(topic, text string) {
	if text == "" {
		delete(s.notes, topic)
		return
	}
	if s.notes == nil {
		s.notes = map[string]string{}
	}
	s.notes[topic] = text
}

func serviceTopic(key string) string { return "\x00" + key }

func (s *session) Alive() { s.locked(func(m *mirror) { m.health.lastSuccess = time.Now() }) }

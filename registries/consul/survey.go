package consul

import (
	"context"
	"time"
)

const (
	// fewServices is how many are cheaper to read one by one than to survey,
	// which covers the whole datacenter whatever the entry's filters.
	fewServices = 32
	// minSurveyRest folds a burst of registrations into one survey.
	minSurveyRest = 100 * time.Millisecond
	surveyTopic   = "survey"
)

// surveyor paces the search for changes that no watch traces to a service.
// After each search it rests as long as that took, however busy the catalog is.
type surveyor struct {
	needed  bool
	running bool      // the request is under way
	started time.Time // zero once the reads that it led to have begun
	next    time.Time
}

// surveyDue returns a channel that fires when a survey should start, or nil.
func (m *mirror) surveyDue() <-chan time.Time {
	s := &m.surveyor
	if s.running || m.queue.hasRoutine() {
		return nil
	}
	if !s.started.IsZero() {
		s.next = time.Now().Add(max(time.Since(s.started), minSurveyRest))
		s.started = time.Time{}
	}
	if !s.needed || !m.synced {
		return nil
	}
	return time.After(time.Until(s.next))
}

func (m *mirror) startSurvey(ctx context.Context) {
	m.surveyor = surveyor{started: time.Now()}
	if len(m.services) <= fewServices {
		m.sweep()
		return
	}
	m.surveyor.running = true
	m.group.Go(func() error {
		found, err := m.client.takeSurvey(ctx)
		m.post(ctx, func() error { return m.onSurvey(found, err) })
		return nil
	})
}

func (m *mirror) onSurvey(found survey, err error) error {
	m.surveyor.running = false
	if err != nil {
		// If the trouble is not this endpoint's alone, the reads will fail too.
		m.sink.Note(surveyTopic, "each registration makes Waypost read every service, since the node dump failed: "+err.Error())
		m.sweep()
		return nil
	}
	m.sink.Note(surveyTopic, "")
	for key, service := range m.services {
		if service.busy || found[key] != service.registrations {
			m.queue.add(service, routine)
		}
	}
	return nil
}

func (m *mirror) sweep() {
	for _, service := range m.services {
		m.queue.add(service, routine)
	}
}

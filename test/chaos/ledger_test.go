//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"
)

// saveLag is how far saved state may be behind at a kill: a second, and slack for a busy disk.
const saveLag = 3 * time.Second

// slot is an address at which one service's instance comes and goes.
type slot struct {
	service, ip string
	port        int

	// The ledger's lock guards the rest.
	registered, ever bool
	// settled is when both replicas were seen to agree with the registry, or zero
	// since the last change. From then on every answer must agree.
	settled time.Time
}

// ledger is the truth that answers are held to, and the tally of the run.
type ledger struct {
	t *testing.T

	mu       sync.Mutex
	services map[string][]*slot
	kills    int
	lastKill time.Time
	tally    map[string]int
	converge map[string][]time.Duration
}

const (
	falseEmpty      = "wrong: false empty answer"
	droppedLive     = "wrong: live instance left out"
	neverRegistered = "wrong: instance never registered"
	pastBound       = "wrong: served past its bound"
)

func (l *ledger) count(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally[what]++
}

// wrong records a violation. The caller holds the lock.
func (l *ledger) wrong(kind, format string, args ...any) {
	if l.tally[kind]++; l.tally[kind] <= 5 {
		l.t.Errorf("%s %s: %s", time.Now().Format("15:04:05.000"), kind, fmt.Sprintf(format, args...))
	}
}

// change is called before the registry is told.
func (l *ledger) change(s *slot) (registered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.registered, s.ever, s.settled = !s.registered, true, time.Time{}
	return s.registered
}

func (l *ledger) registered(service string) (ips []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.services[service] {
		if s.registered {
			ips = append(ips, s.ip)
		}
	}
	return ips
}

// settle records that the services agreed, unless a replica was killed meanwhile.
func (l *ledger) settle(services []string, killsBefore int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, service := range services {
		for _, s := range l.services[service] {
			if l.kills == killsBefore && s.settled.IsZero() {
				s.settled = time.Now()
			}
		}
	}
	return l.kills == killsBefore
}

// excuse stops expecting instances that were not registered again in time.
func (l *ledger) excuse(services []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally["restarts after which the clients were late"]++
	for _, service := range services {
		for _, s := range l.services[service] {
			if s.registered {
				s.settled = time.Time{}
			}
		}
	}
}

// killed forgets what the replica may not have saved.
func (l *ledger) killed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kills++
	l.lastKill = time.Now()
	for slots := range maps.Values(l.services) {
		for _, s := range slots {
			if time.Since(s.settled) < saveLag {
				s.settled = time.Time{}
			}
		}
	}
}

func (l *ledger) killState() (kills int, last time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.kills, l.lastKill
}

// judge holds an answer to a question asked at a time to the truth. A DNS answer
// is the whole set; a pick is one member, or none.
func (l *ledger) judge(via, service string, asked time.Time, served []string, whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally["checked: "+via]++
	slots := l.services[service]
	for _, ip := range served {
		if !slices.ContainsFunc(slots, func(s *slot) bool { return s.ip == ip && s.ever }) {
			l.wrong(neverRegistered, "%s gave %s for %s", via, ip, service)
		}
	}
	for _, s := range slots {
		switch present := slices.Contains(served, s.ip); {
		case s.settled.IsZero() || s.settled.After(asked) || present == s.registered:
		case present:
			l.wrong(pastBound, "%s gave %s for %s again", via, s.ip, service)
		case len(served) == 0:
			l.wrong(falseEmpty, "%s gave nothing for %s", via, service)
			return
		case whole:
			l.wrong(droppedLive, "%s gave %v for %s, without %s", via, served, service, s.ip)
		}
	}
}

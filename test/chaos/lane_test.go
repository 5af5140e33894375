//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"waypost/test/peers"
)

const (
	// grace is shortened from the default so that a run sees many holds end.
	grace = 6 * time.Second
	// bound is the longest from a readable registry to right answers: Waypost's
	// back-off of up to 4 s, a source's delay of up to 2 s, the grace, and 3 s for a busy machine.
	bound = 4*time.Second + 2*time.Second + grace + 3*time.Second

	faultsPerRound = 4
)

// lane tortures one registry, in rounds of churn and faults that each end in convergence.
type lane struct {
	*registry
	*run
	random   *rand.Rand
	services []string
	// unchanged is the slots that this round may still change.
	unchanged []*slot
	// edits changes the entry's text; run.configMu guards it and the secret.
	edits int
}

type fault struct {
	name   string
	weight int
	inject func(*lane)
}

var faults = []fault{
	{"partition", 5, func(l *lane) { l.during(l.proxy.Down, 1500*time.Millisecond) }},
	{"silence", 4, func(l *lane) { l.during(l.proxy.Hang, 2*time.Second) }},
	{"slow replies", 4, func(l *lane) {
		l.during(func() { l.proxy.Slow(time.Duration(l.random.IntN(400)) * time.Millisecond) }, 1500*time.Millisecond)
	}},
	{"cut replies", 5, func(l *lane) { l.during(func() { l.proxy.Cut(l.random.IntN(1500)) }, 1500*time.Millisecond) }},
	{"config edit", 3, func(l *lane) { l.configure(func() { l.edits++ }); l.churn() }},
	{"long silence (sessions expire)", 1, func(l *lane) {
		l.during(func() { l.proxy.Hang(); time.Sleep(6 * time.Second) }, 6*time.Second)
	}},
}

func (l *lane) torture(ctx context.Context) {
	for round := 0; ctx.Err() == nil; round++ {
		l.beginRound()
		for range faultsPerRound {
			f := l.pickFault()
			l.ledger.count("fault: " + f.name)
			f.inject(l)
		}
		// These come last in a round, as a client needs the grace to register again.
		switch {
		case round%5 == 1:
			l.restartEmpty()
		case round%3 == 0 && l.rotate != nil:
			l.rotateSecret()
		}
		l.converge()
	}
}

func (l *lane) beginRound() {
	l.unchanged = nil
	for _, service := range l.services {
		l.unchanged = append(l.unchanged, l.ledger.services[service]...)
	}
	l.random.Shuffle(len(l.unchanged), func(i, j int) { l.unchanged[i], l.unchanged[j] = l.unchanged[j], l.unchanged[i] })
}

func (l *lane) pickFault() fault {
	var wheel []fault
	for _, f := range faults {
		wheel = append(wheel, slices.Repeat([]fault{f}, f.weight)...)
	}
	return wheel[l.random.IntN(len(wheel))]
}

// churn adds or removes an instance. Each changes once a round at most, so that
// an answer which agrees with the registry has seen the change.
func (l *lane) churn() {
	s := l.unchanged[0]
	l.unchanged = l.unchanged[1:]
	l.set(s, l.ledger.change(s))
	l.ledger.count("instance changes")
}

func (l *lane) during(begin func(), longest time.Duration) {
	begin()
	l.churn()
	time.Sleep(time.Duration(l.random.Int64N(int64(longest))))
	l.proxy.Restore(l.t)
	time.Sleep(time.Duration(l.random.IntN(300)) * time.Millisecond)
}

func (l *lane) restartEmpty() {
	l.ledger.count("fault: kill and restart empty")
	l.process.RestartEmpty(l.t)
	// Waypost owes nothing to a client that comes back after the grace.
	defer time.AfterFunc(grace-time.Second, func() { l.ledger.excuse(l.services) }).Stop()
	if l.afterRestart != nil {
		l.afterRestart()
	}
	// Long enough for Waypost to read the empty registry.
	time.Sleep(time.Duration(l.random.IntN(1500)) * time.Millisecond)
	for _, service := range l.services {
		for _, s := range l.ledger.services[service] {
			if s.registered {
				l.set(s, true)
			}
		}
	}
}

func (l *lane) rotateSecret() {
	l.ledger.count("fault: rotated secret")
	secret, revoke := l.rotate()
	revoke()
	l.churn()
	time.Sleep(time.Duration(l.random.IntN(1000)) * time.Millisecond)
	l.configure(func() { l.secret = secret })
}

// converge waits until both replicas agree with the registry. A kill starts the bound again.
func (l *lane) converge() {
	began := time.Now()
	for {
		kills, lastKill := l.ledger.killState()
		if lastKill.After(began) {
			began = lastKill
		}
		err := peers.Try(l.t, l.requireAgreement)
		if err == nil && l.ledger.settle(l.services, kills) {
			break
		}
		if time.Since(began) > bound && err != nil {
			l.ledger.mu.Lock()
			l.ledger.wrong(pastBound, "%s has not converged: %v", l.kind, err)
			l.ledger.mu.Unlock()
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	l.ledger.mu.Lock()
	defer l.ledger.mu.Unlock()
	l.ledger.converge[l.kind] = append(l.ledger.converge[l.kind], time.Since(began))
}

func (l *lane) requireAgreement(t peers.TB) {
	for _, replica := range l.replicas {
		for _, status := range replica.Status(t) {
			if status.Name == l.kind && (!status.Healthy || status.Held > 0) {
				t.Fatalf("status is %+v", status)
			}
		}
		for _, service := range l.services {
			got, err := askDNS(replica.DNSAddr, service)
			if want := l.ledger.registered(service); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s has %v, want %v (%v)", service, got, want, err)
			}
		}
	}
}

func (l *lane) entry() (entry, secret string) {
	entry = fmt.Sprintf("    - {name: %s, type: %[1]s, domain: %q, refreshInterval: 500ms, removalGrace: %v, exclude: [unused-%d]%s",
		l.kind, l.proxy.Addr, grace, l.edits, l.fields)
	if l.secret == "" {
		return entry + "}\n", ""
	}
	return entry + ", authSecretName: " + l.kind + "}\n",
		fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}\n", l.kind, l.secret)
}

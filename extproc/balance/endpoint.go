package balance

import (
	"net/netip"
	"sync/atomic"
	"time"
)

// Moment is a reading of the monotonic clock. Zero comes before all readings.
type Moment = time.Duration

// Endpoint is what has been learnt about one address. It outlives the pools
// that hold it, so an instance keeps its record when its service changes.
type Endpoint struct {
	// Address is ip:port.
	Address string
	// Hash stands for the address, alike on every replica.
	Hash uint64

	inFlight atomic.Int32
	failures atomic.Int32 // in a row
	// latency follows the time to response headers of the quicker requests.
	latency, sampledAt atomic.Int64
	ejection           atomic.Pointer[ejection] // the latest, which may be over
	sweep              uint64                   // when a pool last held it; guarded by Fleet.mu
}

type ejection struct {
	from, until Moment
	repeats     int
}

// Rules say when an endpoint is ejected.
type Rules struct {
	// Failures in a row eject; 0 means never.
	Failures int
	// Time doubles with each repeat, up to MaxTime.
	Time, MaxTime time.Duration
}

// Begin counts a request as in flight until End.
func (e *Endpoint) Begin() { e.inFlight.Add(1) }

// End undoes Begin.
func (e *Endpoint) End() { e.inFlight.Add(-1) }

// Sample records the time that a request took to be answered. The estimate falls
// at once but at most doubles with each round trip, so neither one heavy request
// nor a pause that delays many together makes an endpoint look slow.
func (e *Endpoint) Sample(began, now Moment) {
	took, estimate := int64(now-began), e.latency.Load()
	if took > estimate && int64(began) < e.sampledAt.Load() {
		return
	}
	e.latency.Store(min(took, 2*estimate+int64(time.Millisecond)))
	e.sampledAt.Store(int64(now))
}

func (e *Endpoint) ejectedAt(now Moment) *ejection {
	if last := e.ejection.Load(); last != nil && now < last.until {
		return last
	}
	return nil
}

// Succeeded records a good answer to a request that was picked at began.
func (f *Fleet) Succeeded(e *Endpoint, began Moment) {
	if e.failures.Load() != 0 {
		e.failures.Store(0)
	}
	// It was picked while ejected, for want of better, and has proved itself.
	if last := e.ejectedAt(began); last != nil && began > last.from {
		f.replace(e, last, &ejection{from: last.from, until: began, repeats: last.repeats})
	}
}

// Failed records a failure of one of the pool's endpoints and returns how long
// that ejects it for, if at all.
func (p *Pool) Failed(e *Endpoint) time.Duration {
	f := p.fleet
	rules, now, last := f.rules.Load(), f.Now(), e.ejection.Load()
	if rules.Failures == 0 || last != nil && now < last.until ||
		int(e.failures.Add(1)) < rules.Failures || len(p.members) < 2 {
		return 0
	}
	next := &ejection{from: now}
	if last != nil && now-last.until < rules.MaxTime {
		next.repeats = last.repeats + 1
	}
	length := rules.Time
	for i := 0; i < next.repeats && length < rules.MaxTime; i++ {
		length *= 2
	}
	length = min(length, rules.MaxTime)
	next.until = now + length
	if !f.replace(e, last, next) {
		return 0
	}
	e.failures.Store(0)
	return length
}

func (f *Fleet) replace(e *Endpoint, last, next *ejection) bool {
	if !e.ejection.CompareAndSwap(last, next) {
		return false
	}
	f.epoch.Add(1)
	return true
}

// Ejected reports how much longer an address stays ejected.
func (f *Fleet) Ejected(address netip.AddrPort) (time.Duration, bool) {
	f.mu.Lock()
	e := f.endpoints[address]
	f.mu.Unlock()
	if now := f.Now(); e != nil {
		if last := e.ejectedAt(now); last != nil {
			return last.until - now, true
		}
	}
	return 0, false
}

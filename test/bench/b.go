package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// B is to a benchmark what testing.T is to a test. It implements peers.TB.
type B struct {
	ctx    context.Context
	report *report
	failed atomic.Bool

	cleaning sync.Mutex // held while cleanups run
	mu       sync.Mutex // guards cleanups
	cleanups []func()
}

// Context ends on Ctrl-C.
func (b *B) Context() context.Context { return b.ctx }

// Helper does nothing, since messages carry no line numbers.
func (b *B) Helper() {}

// Logf prints a note on standard error.
func (b *B) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "  "+format+"\n", args...)
}

// Fatalf fails the benchmark and ends the calling goroutine.
func (b *B) Fatalf(format string, args ...any) {
	if b.ctx.Err() == nil { // after Ctrl-C everything fails
		b.failed.Store(true)
		b.Logf("FAILED: "+format, args...)
	}
	runtime.Goexit()
}

// Must fails the benchmark on an error.
func (b *B) Must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// Failed reports whether Fatalf was called.
func (b *B) Failed() bool { return b.failed.Load() }

// Cleanup registers a function for the end of the benchmark, or Ctrl-C. The
// last registered runs first.
func (b *B) Cleanup(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, f)
}

// TempDir returns a new folder that is removed at the end.
func (b *B) TempDir() string {
	dir, err := os.MkdirTemp("", "waypost-bench-")
	b.Must(err)
	b.Cleanup(func() { b.Must(os.RemoveAll(dir)) })
	return dir
}

// Scope runs f and then stops whatever it started, so that one server is gone
// before the next is measured.
func (b *B) Scope(f func(b *B)) {
	inner := &B{ctx: b.ctx, report: b.report}
	b.Cleanup(inner.cleanUp) // for Ctrl-C
	if !inner.run(f) {
		b.failed.Store(inner.Failed())
		runtime.Goexit()
	}
}

// run calls f, cleans up, and reports whether f got to its end without failing.
func (b *B) run(f func(*B)) bool {
	select {
	case <-spawn(func() { f(b) }):
	case <-b.ctx.Done():
	}
	b.cleanUp()
	return !b.Failed() && b.ctx.Err() == nil
}

func (b *B) cleanUp() {
	b.cleaning.Lock()
	defer b.cleaning.Unlock()
	for f := b.popCleanup(); f != nil; f = b.popCleanup() {
		<-spawn(f)
	}
}

func (b *B) popCleanup() (f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.cleanups) - 1; last >= 0 {
		f, b.cleanups = b.cleanups[last], b.cleanups[:last]
	}
	return f
}

// spawn gives f a goroutine for Fatalf to end, and tells when it has ended.
func spawn(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

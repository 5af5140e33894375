package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// stage is the peers.TB of a program that is not a test. Its methods are for one goroutine at a time.
type stage struct {
	ctx      context.Context
	failed   bool
	cleanups []func()
}

// play runs f, and then stops what f started.
func (s *stage) play(f func()) {
	// Each step gets a goroutine for Fatalf to end.
	step := func(f func()) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			f()
		}()
		<-done
	}
	step(f)
	for _, cleanup := range slices.Backward(s.cleanups) {
		step(cleanup)
	}
}

func (s *stage) Helper() {}

func (s *stage) Failed() bool { return s.failed }

func (s *stage) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *stage) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *stage) Fatalf(format string, args ...any) {
	if s.ctx.Err() == nil { // Ctrl-C may break a step that is under way
		s.failed = true
		s.Logf(format, args...)
	}
	runtime.Goexit()
}

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "waypost-demo-")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

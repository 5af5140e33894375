//go:build interop

package kubernetes_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/test/harness"
	"waypost/test/peers"
)

// load repeats a request from several clients, and keeps each one's first failure.
type load struct {
	done     atomic.Int64
	failures chan error
	stop     func()
}

func startLoad(t *testing.T, request func(peers.TB)) *load {
	const clients, longest = 4, 5 * time.Minute
	ctx, cancel := context.WithTimeout(t.Context(), longest)
	var running sync.WaitGroup
	l := &load{failures: make(chan error, clients), stop: func() { cancel(); running.Wait() }}
	t.Cleanup(l.stop)
	for range clients {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := peers.Try(t, request); err != nil {
					l.failures <- err
					return
				}
				l.done.Add(1)
			}
		})
	}
	return l
}

// pass waits for so many more requests, all of which must succeed.
func (l *load) pass(t *testing.T, requests int64) {
	t.Helper()
	target := l.done.Load() + requests
	harness.Eventually(t, func() error {
		l.requireNoFailure(t)
		if done := l.done.Load(); done < target {
			return fmt.Errorf("%d of %d requests", done, target)
		}
		return nil
	})
}

func (l *load) finish(t *testing.T) {
	t.Helper()
	l.stop()
	l.requireNoFailure(t)
	t.Logf("%d requests, none failed", l.done.Load())
}

func (l *load) requireNoFailure(t *testing.T) {
	t.Helper()
	select {
	case err := <-l.failures:
		require.NoError(t, err)
	default:
	}
}

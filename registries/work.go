package registries

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"waypost/resolver"
)

// InParallel calls do for each item, on so many goroutines, until a call fails
// or ctx ends. The goroutines last, since growing a new stack for each item
// would cost a good part of a request.
func InParallel[T any](ctx context.Context, workers int, items []T, do func(context.Context, T) error) error {
	var taken atomic.Int64
	group, running := errgroup.WithContext(ctx)
	for range min(workers, len(items)) {
		group.Go(func() error {
			for i := taken.Add(1); i <= int64(len(items)); i = taken.Add(1) {
				if err := context.Cause(running); err != nil {
					return err
				}
				if err := do(running, items[i-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Sleep waits, and fails if ctx ends first.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	return context.Cause(ctx)
}

// Cue wakes a loop. Those given while it is busy count as one. Make it with a capacity of 1.
type Cue chan struct{}

// Give never blocks.
func (c Cue) Give() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// RemoveMissing reports the keys that have left a listing. They go in one call,
// so that the sink can tell a mass removal.
func RemoveMissing[M ~map[string]V, V any](sink Sink, before, after M) {
	var gone []resolver.Service
	for key := range before {
		if _, stays := after[key]; !stays {
			gone = append(gone, resolver.Service{Key: key})
		}
	}
	if len(gone) > 0 {
		sink.Put(gone...)
	}
}

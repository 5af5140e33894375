package registries

import (
	"context"
	"time"
)

// minInterval keeps a typing slip from flooding a registry.
const minInterval = 10 * time.Millisecond

// Interval is how often to poll: refreshInterval, else the type's Higress field,
// else the fallback. Higress's fields are in nanoseconds, but its console writes
// seconds; no one polls more than a thousand times a second, so small means seconds.
func (c *Common) Interval(higress int64, fallback time.Duration) time.Duration {
	const largestInSeconds = 3600
	switch {
	case c.RefreshInterval > 0:
		return c.RefreshInterval
	case higress > 0 && higress <= largestInSeconds:
		return time.Duration(higress) * time.Second
	case time.Duration(higress) >= minInterval:
		return time.Duration(higress)
	default:
		return fallback
	}
}

// Poll calls read at once and then at each interval, until it fails or ctx ends.
func Poll(ctx context.Context, every time.Duration, read func(context.Context) error) error {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		if err := read(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

package logging

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// Each message may be logged linesPerWindow times in a window: enough for a
	// config with many entries, and few enough to spare a disk.
	window         = 10 * time.Second
	linesPerWindow = 100
	// maxMessages bounds the table. Further messages, such as a library's with
	// an address in the text, share one allowance.
	maxMessages   = 100
	otherMessages = "(others)"

	// queryLog is the message of the DNS query log, which the operator asked for in full.
	queryLog = "DNS query"
)

// limiter drops the lines of a message that repeats too often, and says how many.
type limiter struct {
	slog.Handler
	*allowance
}

type allowance struct {
	out slog.Handler

	mu sync.Mutex
	// lines counts each message in the present window. It is nil between windows.
	lines map[string]int
}

func limit(out slog.Handler) slog.Handler { return limiter{out, &allowance{out: out}} }

func (l limiter) Handle(ctx context.Context, record slog.Record) error {
	if record.Message != queryLog && !l.allow(record.Message) {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}

func (l limiter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limiter{l.Handler.WithAttrs(attrs), l.allowance}
}

func (l limiter) WithGroup(name string) slog.Handler {
	return limiter{l.Handler.WithGroup(name), l.allowance}
}

func (a *allowance) allow(message string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lines == nil {
		a.lines = map[string]int{}
		time.AfterFunc(window, a.endWindow)
	}
	if a.lines[message] == 0 && len(a.lines) >= maxMessages {
		message = otherMessages
	}
	a.lines[message]++
	return a.lines[message] <= linesPerWindow
}

func (a *allowance) endWindow() {
	a.mu.Lock()
	lines := a.lines
	a.lines = nil
	a.mu.Unlock()
	for message, count := range lines {
		if count > linesPerWindow {
			slog.New(a.out).Warn("Log lines were dropped", "message", message, "count", count-linesPerWindow)
		}
	}
}

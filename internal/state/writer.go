package state

import (
	"errors"
	"fmt"
	"time"
)

const (
	// writeDelay gathers changes into one write, well within a second.
	writeDelay = 300 * time.Millisecond
	retryDelay = time.Second
	// compactRetryDelay is long because a failed attempt may write the whole catalog.
	compactRetryDelay = time.Minute
)

// writer is the state of the one goroutine that changes the folder.
type writer struct {
	*Store
	// compacting gives the result of the compaction under way, if any.
	compacting   chan compaction
	compactErr   error
	compactAfter time.Time
}

func (s *Store) run(failing bool) {
	defer close(s.done)
	w := writer{Store: s}
	var due <-chan time.Time
	if failing {
		due = time.After(retryDelay)
	}
	for {
		select {
		case <-s.wake:
			if due == nil {
				due = time.After(writeDelay)
			}
		case <-due:
			if due = nil; !w.flush() {
				due = time.After(retryDelay)
			}
			w.startCompaction()
		case c := <-w.compacting:
			w.finishCompaction(c)
		case <-s.stop:
			w.awaitCompaction()
			w.flush()
			s.diskMu.Lock()
			_ = s.disk.file.Close() // synced already; a nil file only gives an error
			s.disk = &journal{}
			s.diskMu.Unlock()
			s.folder.release()
			return
		}
	}
}

// flush writes the pending changes and reports whether that worked.
func (w *writer) flush() bool {
	if !w.inPlace() {
		w.awaitCompaction()
	}
	w.diskMu.Lock()
	defer w.diskMu.Unlock()
	err := w.prepare()
	w.mu.Lock()
	changes := w.pending
	w.pending = batch{}
	w.mu.Unlock()
	if err == nil && len(changes) > 0 {
		err = w.disk.commit(changes.write)
	}
	if err != nil {
		changes.prune(w.disk)
		w.mu.Lock()
		changes.follow(w.pending)
		w.pending = changes
		w.mu.Unlock()
	}
	w.reportWrite(errors.Join(err, w.compactErr))
	return err == nil
}

func (s *Store) inPlace() bool { return s.writable && s.folder.has(journalName, s.disk.file) }

// prepare makes sure that we own the folder and its file. If the file is not
// ours, because it was deleted or another process had it, ours is written anew:
// the pending changes make sense only on top of what we read.
func (s *Store) prepare() error {
	if err := s.folder.claim(); err != nil {
		s.writable = false
		return err
	}
	if s.inPlace() {
		return nil
	}
	return s.adopt(compact(s.disk, s.folder.path(scratchName)))
}

// adopt switches to a compacted file. The caller holds diskMu.
func (s *Store) adopt(c compaction) error {
	if err := c.install(s.disk, s.folder.path(journalName)); err != nil {
		return err
	}
	_ = s.disk.file.Close() // synced already; a nil file only gives an error
	s.disk, s.writable = c.fresh, true
	for _, id := range c.damaged {
		s.mu.Lock()
		s.known[id], *s.change(id) = false, change{reset: true}
		s.mu.Unlock()
		s.reportLoss(fmt.Errorf("%q is not saved until a restart: %w", id, errCorrupt))
	}
	return nil
}

// startCompaction works aside, so that changes go on being saved meanwhile.
func (w *writer) startCompaction() {
	if w.compacting != nil || !w.writable || !w.disk.bloated() || time.Now().Before(w.compactAfter) {
		return
	}
	result, old := make(chan compaction, 1), w.disk.snapshot()
	w.compacting = result
	go func() { result <- compact(old, w.folder.path(scratchName)) }()
}

func (w *writer) awaitCompaction() {
	if w.compacting != nil {
		w.finishCompaction(<-w.compacting)
	}
}

func (w *writer) finishCompaction(c compaction) {
	w.diskMu.Lock()
	defer w.diskMu.Unlock()
	w.compacting, w.compactErr = nil, nil
	if c.err == nil {
		c.err = w.folder.claim()
	}
	if err := w.adopt(c); err != nil {
		w.compactErr, w.compactAfter = fmt.Errorf("compact: %w", err), time.Now().Add(compactRetryDelay)
		w.reportWrite(w.compactErr)
	}
}

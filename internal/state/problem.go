package state

import (
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// lossShownFor is long enough for an alert to fire, though saving has resumed.
const lossShownFor = 15 * time.Minute

type problems struct {
	// write is why changes are not being saved.
	write error
	// loss is saved state that could not be read.
	loss   error
	lossAt time.Time
}

// Problem returns why state is not being saved, or was lately lost, or nil.
func (s *Store) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.problems
	if time.Since(p.lossAt) > lossShownFor {
		p.loss = nil
	}
	if p.write != nil && p.loss != nil {
		return fmt.Errorf("%w; %w", p.write, p.loss)
	}
	return errors.Join(p.write, p.loss)
}

func (s *Store) reportLoss(err error) {
	slog.Warn("Saved state is lost", "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems.loss, s.problems.lossAt = fmt.Errorf("saved state: %w", err), time.Now()
}

// reportWrite logs only when saving stops or resumes, not at each retry.
func (s *Store) reportWrite(err error) {
	s.mu.Lock()
	wasFailing := s.problems.write != nil
	s.problems.write = nil
	if err != nil {
		s.problems.write = fmt.Errorf("cannot save state in %s: %w", s.folder.dir, err)
	}
	s.mu.Unlock()
	if err != nil && !wasFailing {
		slog.Warn("State is not being saved", "folder", s.folder.dir, "error", err)
	} else if err == nil && wasFailing {
		slog.Info("State is being saved again", "folder", s.folder.dir)
	}
}

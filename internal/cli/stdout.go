package cli

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/hbmr/hbmr/internal/wait"
)

// stoppable is an output whose writes end soon after a context, as those to a pipe
// do not while its reader has stalled.
type stoppable struct {
	ctx context.Context
	out io.Writer

	mu sync.Mutex
	// copied is what a write that is left behind goes on reading.
	copied    []byte
	abandoned error
}

func (s *stoppable) Write(b []byte) (int, error) {
	// Each write has its own, so that a stopped job's summary reaches a reader that reads.
	const grace = time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abandoned != nil {
		return 0, s.abandoned
	}
	s.copied = append(s.copied[:0], b...)
	var written int
	done := make(chan error, 1)
	go func() {
		var err error
		written, err = s.out.Write(s.copied)
		done <- err
	}()
	patient, cancel := wait.Linger(s.ctx, grace)
	defer cancel()
	select {
	case err := <-done:
		return written, err
	case <-patient.Done():
		s.abandoned = context.Cause(patient)
		return 0, s.abandoned
	}
}

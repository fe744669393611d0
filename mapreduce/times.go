package mapreduce

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/hbmr/hbmr/cell"
)

// Times says where a job's time went. It is time on the clock: a stage's is
// divided as its workers spent theirs, so the four add up to the job's.
type Times struct {
	Source, Sort, Sink time.Duration
	// Throttle was spent waiting for Settings.Rate.
	Throttle time.Duration
}

// Total returns the sum.
func (t Times) Total() time.Duration { return t.Source + t.Sort + t.Sink + t.Throttle }

func (t *Times) add(more Times, factor float64) {
	t.Source += time.Duration(float64(more.Source) * factor)
	t.Sort += time.Duration(float64(more.Sort) * factor)
	t.Sink += time.Duration(float64(more.Sink) * factor)
	t.Throttle += time.Duration(float64(more.Throttle) * factor)
}

// Times returns the time of the steps that have ended, well or not, in all runs
// that shared p.
func (p *Progress) Times() Times {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.times
}

// spend books the time since start, in the proportions of shares.
func (p *Progress) spend(start time.Time, shares Times) {
	if p == nil || shares.Total() == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.times.add(shares, float64(time.Since(start))/float64(shares.Total()))
}

// timed runs a step outside the stages, and books its time.
func (p *Progress) timed(shares Times, step func() error) error {
	defer p.spend(time.Now(), shares)
	return step()
}

// stageClock adds up the time of a stage's attempts.
type stageClock struct {
	mu    sync.Mutex
	spent Times
	// The finished splits took that long for that weight.
	elapsed time.Duration
	weight  float64
}

// timedAttempt is attempt, with its time booked.
func (s *stage) timedAttempt(ctx context.Context, task *Task) (Receipt, error) {
	start := time.Now()
	var writing time.Duration
	receipt, err := s.attempt(ctx, task, func(ctx context.Context, task *Task) (Writer, error) {
		writer := timedWriter{spent: &writing}
		defer writer.since(time.Now())
		var err error
		writer.Writer, err = s.open(ctx, task)
		return writer, err
	})
	elapsed := time.Since(start)

	spent := Times{Throttle: task.pacing.waited}
	switch reading := elapsed - writing - spent.Throttle; {
	case s.of == 1:
		spent.Source, spent.Sink = reading, writing
	case s.number == 1:
		spent.Source, spent.Sort = reading, writing
	default:
		spent.Sort, spent.Sink = reading, writing
	}
	if usual, slow := s.clock.add(spent, task.Split, err == nil); slow {
		s.log.Debug(fmt.Sprintf("a slow split took %s, where its size suggests %s", elapsed.Round(time.Second), usual.Round(time.Second)),
			"split", task.Split.String(), "server", task.Split.Server)
	}
	return receipt, err
}

// add books an attempt, and compares one that finished with those before it.
func (c *stageClock) add(spent Times, split Split, finished bool) (usual time.Duration, slow bool) {
	const slowFactor, slowFloor = 3, 10 * time.Second
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent.add(spent, 1)
	if !finished {
		return 0, false
	}
	working := spent.Total() - spent.Throttle
	if c.weight > 0 {
		usual = time.Duration(float64(c.elapsed) * split.weight() / c.weight)
		slow = working > max(slowFactor*usual, slowFloor)
	}
	c.elapsed, c.weight = c.elapsed+working, c.weight+split.weight()
	return usual, slow
}

type timedWriter struct {
	Writer
	spent *time.Duration
}

func (w timedWriter) since(start time.Time) { *w.spent += time.Since(start) }

func (w timedWriter) Write(batch cell.Batch) error {
	defer w.since(time.Now())
	return w.Writer.Write(batch)
}

func (w timedWriter) Finish() (json.RawMessage, error) {
	defer w.since(time.Now())
	return w.Writer.Finish()
}

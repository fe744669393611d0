package mapreduce

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
)

// maxAttempts bounds how often a split runs when the network fails under it.
const maxAttempts = 3

// stage is one parallel pass over a list of splits.
type stage struct {
	number, of int
	splits     []Split
	read       func(context.Context, *Task, cell.Emit) error
	open       func(context.Context, *Task) (Writer, error)
	workers    int
	inOrder    bool // start the splits in the plan's order
	repeatable bool // a failed attempt may be followed by another
	checkOrder bool
	progress   *Progress
	log        *slog.Logger

	rate        Rate
	sourcePaces bool // read applies the rate
	throttle    *Throttle
	clock       stageClock
}

// work returns one receipt per split, or the first error. With an error, the
// receipts of the splits that did not finish are empty.
func (s *stage) work(ctx context.Context) ([]Receipt, error) {
	s.progress.begin(s.number, s.of, s.splits)
	s.throttle = NewThrottle(s.rate)
	defer func(start time.Time) { s.progress.spend(start, s.clock.spent) }(time.Now())
	receipts := make([]Receipt, len(s.splits))
	queue := newQueue(s.splits, s.inOrder)
	group, ctx := errgroup.WithContext(ctx)
	for range min(s.workers, len(s.splits)) {
		group.Go(func() error {
			for {
				index, found := queue.take()
				if !found {
					return nil
				}
				var err error
				if receipts[index], err = s.complete(ctx, index); err != nil {
					return err
				}
				queue.release(index)
			}
		})
	}
	if err := group.Wait(); err != nil {
		return receipts, err
	}
	return receipts, checkDisjoint(receipts)
}

func (s *stage) complete(ctx context.Context, index int) (Receipt, error) {
	for attempt := 0; ; attempt++ {
		if err := context.Cause(ctx); err != nil {
			return Receipt{}, err
		}
		task := &Task{Index: index, Attempt: attempt, Split: s.splits[index], Counters: Counters{}, progress: s.progress}
		task.pacing = s.throttle.share(min(s.workers, len(s.splits)))
		receipt, err := s.timedAttempt(ctx, task)
		if _, isNetwork := errors.AsType[*net.OpError](err); !isNetwork || !s.repeatable || attempt+1 == maxAttempts {
			return receipt, err
		}
		s.log.Debug("repeating a split", "split", task.Split.String(), "cause", err)
		select {
		case <-time.After(time.Duration(attempt) * time.Second):
		case <-ctx.Done():
		}
	}
}

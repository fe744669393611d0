package mapreduce

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
)

// maxAttempts bounds how often a split runs when the network fails under it. The
// pauses between add up to almost a minute, in which a DataNode can restart.
const maxAttempts = 7

// stage is one parallel pass over a list of splits.
type stage struct {
	name       string // in the journal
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

	ledger        *ledger
	cadence       cadence
	shortestPiece time.Duration // 0 keeps splits whole
	share         *Share
}

// assignment is what is left to do of a split.
type assignment struct {
	index, piece int
	split        Split
}

// runSaving is run with checkpoints, of which the last follows the work.
func (s *stage) runSaving(ctx context.Context, earlier []Receipt) ([]Receipt, error) {
	if s.share != nil {
		return s.run(ctx, nil)
	}
	stop := s.ledger.keepSaving(ctx)
	receipts, err := s.run(ctx, earlier)
	if stop(); s.ledger.worthSaving(ctx) && (err != nil || s.ledger.settle == nil) {
		s.ledger.trySave(ctx)
	}
	return receipts, err
}

// run returns receipts that cover all splits, in order, or else the first error
// and the receipts so far. It does what the earlier ones have left.
func (s *stage) run(ctx context.Context, earlier []Receipt) ([]Receipt, error) {
	if s.share != nil {
		if receipts, closed, err := journal.Get[[]Receipt](ctx, s.closedName()); closed || err != nil {
			return receipts, err
		} else if journal.InWorker(ctx) {
			return s.serve(ctx)
		}
		return s.lead(ctx)
	}
	todo := s.left(earlier)
	if len(earlier) > 0 {
		s.log.Info(fmt.Sprintf("resuming with %.0f%% of %s done", 100*(1-weigh(todo)/s.weight()), s.title()))
	}
	receipts, err := s.work(ctx, todo)
	receipts = slices.Concat(earlier, receipts)
	slices.SortFunc(receipts, func(a, b Receipt) int { return cmp.Or(a.Index-b.Index, a.Piece-b.Piece) })
	return receipts, cmp.Or(err, checkDisjoint(receipts))
}

// left returns what receipts, in the order of their making, leave to do.
func (s *stage) left(earlier []Receipt) []assignment {
	todo, finished := make([]assignment, len(s.splits)), make([]bool, len(s.splits))
	for index, split := range s.splits {
		todo[index] = assignment{index: index, split: split}
	}
	for _, receipt := range earlier {
		if finished[receipt.Index] = receipt.Rest == nil; receipt.Rest != nil {
			todo[receipt.Index] = assignment{receipt.Index, receipt.Piece + 1, *receipt.Rest}
		}
	}
	return slices.DeleteFunc(todo, func(a assignment) bool { return finished[a.index] })
}

func (s *stage) title() string {
	if s.of == 1 {
		return "the work"
	}
	return fmt.Sprintf("stage %d of %d", s.number, s.of)
}

func (s *stage) weight() (total float64) {
	for _, split := range s.splits {
		total += split.weight()
	}
	return total
}

func weigh(todo []assignment) (total float64) {
	for _, a := range todo {
		total += a.split.weight()
	}
	return total
}

// work does assignments until the first error.
func (s *stage) work(ctx context.Context, todo []assignment) ([]Receipt, error) {
	total, workers := s.weight(), min(s.workers, len(todo))
	if s.share != nil {
		total = weigh(todo)
	}
	s.progress.begin(s.number, s.of, total-weigh(todo), total)
	s.throttle = NewThrottle(s.rate)
	defer func(start time.Time) { s.progress.spend(start, s.clock.spent) }(time.Now())
	model := Task{progress: s.progress}
	if journal.Resumed(ctx) {
		model.process = "-" + strings.ToLower(rand.Text()[:10])
	}

	splits, receipts := make([]Split, len(todo)), make([][]Receipt, len(todo))
	for i, a := range todo {
		splits[i] = a.split
	}
	queue := newQueue(splits, s.inOrder)
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for i, found := queue.take(); found; i, found = queue.take() {
				task := model
				task.Index, task.Piece, task.Split = todo[i].index, todo[i].piece, todo[i].split
				longest := s.pieceLimit(s.splits[task.Index].weight() * float64(workers) / total)
				for {
					receipt, err := s.complete(ctx, task, workers, longest)
					if err != nil {
						return err
					}
					s.ledger.add(receipt)
					if receipts[i] = append(receipts[i], receipt); receipt.Rest == nil {
						break
					}
					task.Piece, task.Split = task.Piece+1, *receipt.Rest
				}
				queue.release(i)
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(receipts...), err
}

// pieceLimit returns how long a piece may run, for a split that is such a part of
// one worker's load. It is nil if splits stay whole.
func (s *stage) pieceLimit(part float64) func() time.Duration {
	switch {
	case s.ledger == nil || s.shortestPiece == 0 || s.share != nil:
		return nil
	case part*pieceShare <= 1 && s.cadence.fixed == 0: // it is small enough as it is
		return func() time.Duration { return s.cadence.longest }
	}
	return func() time.Duration { return s.cadence.gap(pieceShare, s.shortestPiece) }
}

// complete makes attempts like model until one succeeds.
func (s *stage) complete(ctx context.Context, model Task, workers int, longest func() time.Duration) (Receipt, error) {
	for attempt := 0; ; attempt++ {
		if err := context.Cause(ctx); err != nil {
			return Receipt{}, err
		}
		task := new(model)
		task.Attempt, task.Counters, task.pacing = attempt, Counters{}, s.throttle.share(workers)
		if longest != nil {
			task.cutting = &cutting{owner: task, began: time.Now(), longest: longest, keys: new(task.Split.Keys)}
		}
		receipt, err := s.timedAttempt(ctx, task)
		if _, isNetwork := errors.AsType[*net.OpError](err); !isNetwork || !s.repeatable || attempt+1 == maxAttempts {
			return receipt, err
		}
		s.log.Debug("repeating a split", "split", task.Split.String(), "cause", err)
		_ = wait.Sleep(ctx, time.Duration(attempt*attempt)*time.Second) // the next round sees why it ended
	}
}

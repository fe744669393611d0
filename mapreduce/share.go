package mapreduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hbmr/hbmr/journal"
)

// Share makes a process one of several that run a job on a shared journal. Each
// runs the job's whole program. The one that leads gets as far as the next stage
// and stops with [Pending]. Workers then do that stage's splits and stop with
// [ErrWorked], and the leader runs again.
type Share struct {
	// Workers is how many worker processes run at once. The plan has splits for
	// so many, and each takes its part of Settings.Rate.
	Workers int
	// Choose returns a worker's splits, given how many the stage has.
	Choose func(splits int) ([]int, error)
	// Abort has the leader discard the output of the stage that is open.
	Abort bool
}

type shareKey struct{}

// Context returns a context in which jobs are shared. It needs a journal from
// [journal.Create], [journal.Continue] or, for a worker, [journal.Join].
func (s *Share) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, shareKey{}, s)
}

func shareOf(ctx context.Context) *Share {
	if s, found := ctx.Value(shareKey{}).(*Share); found && journal.Active(ctx) {
		return s
	}
	return nil
}

func (s *Share) workers() int {
	if s == nil {
		return 0
	}
	return s.Workers
}

// These end a worker's job, and neither is a failure.
var (
	// ErrWorked says that the worker's receipts are durable.
	ErrWorked = errors.New("the worker has done its splits")
	// ErrStageOver says that the leader has gone on without this worker.
	ErrStageOver = errors.New("the stage is over")
)

// Pending ends the leader's job at a stage that is for the workers.
type Pending struct {
	// Splits are all of the stage's. Workers know them by their place here.
	Splits []Split
	// Missing are those without a receipt, which is all of them if the stage is New.
	Missing []int
	New     bool
}

func (p *Pending) Error() string {
	return fmt.Sprintf("%d of the stage's %d splits wait for workers", len(p.Missing), len(p.Splits))
}

// ErrAborted ends the job of a leader whose Share says so.
var ErrAborted = errors.New("the job was given up")

// waits reports whether an error leaves a shared job as it should be.
func waits(err error) bool {
	_, pending := errors.AsType[*Pending](err)
	return pending || errors.Is(err, ErrWorked) || errors.Is(err, ErrStageOver)
}

func (s *stage) openedName() string { return s.name + " opened" }
func (s *stage) closedName() string { return s.name + " closed" }

// lead hands the stage to the workers or, if it has, returns one receipt per split.
func (s *stage) lead(ctx context.Context) ([]Receipt, error) {
	if s.share.Abort {
		return nil, ErrAborted
	}
	sent, err := journal.Received[checkpoint](ctx, s.name)
	if err != nil {
		return nil, err
	}
	receipts, found := make([]Receipt, len(s.splits)), make([]bool, len(s.splits))
	for _, c := range sent {
		if c.Unsorted {
			return nil, errUnsorted
		}
		for _, receipt := range c.Receipts { // of two attempts, either will do
			receipts[receipt.Index], found[receipt.Index] = receipt, true
		}
	}
	pending := &Pending{Splits: s.splits, New: !journal.Has(ctx, s.openedName())}
	for index := range found {
		if !found[index] {
			pending.Missing = append(pending.Missing, index)
		}
	}
	if pending.New || len(pending.Missing) > 0 {
		journal.Set(ctx, s.openedName(), true)
		journal.Keep(ctx)
		return receipts, pending
	}
	if err := checkDisjoint(receipts); err != nil {
		return nil, err
	}
	journal.Set(ctx, s.closedName(), receipts)
	return receipts, nil
}

// serve does a worker's splits.
func (s *stage) serve(ctx context.Context) ([]Receipt, error) {
	if !journal.Has(ctx, s.openedName()) {
		return nil, ErrStageOver
	}
	chosen, err := s.share.Choose(len(s.splits))
	if err != nil {
		return nil, err
	}
	todo := make([]assignment, len(chosen))
	for i, index := range chosen {
		todo[i] = assignment{index: index, split: s.splits[index]}
	}
	s.rate = s.rate.divided(max(s.share.Workers, 1))

	s.log.Info(fmt.Sprintf("working on %d of the stage's %d splits", len(todo), len(s.splits)))
	stop := s.ledger.keepSaving(ctx)
	receipts, err := s.work(ctx, todo)
	if stop(); errors.Is(err, errUnsorted) {
		return nil, cmp.Or(journal.Send(ctx, s.name, checkpoint{Unsorted: true}), ErrWorked)
	}
	if s.ledger.hasPending() {
		err = cmp.Or(err, s.ledger.save(ctx))
	}
	return receipts, cmp.Or(err, ErrWorked)
}

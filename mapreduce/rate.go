package mapreduce

import (
	"context"
	"time"

	"github.com/hbmr/hbmr/cell"
)

// portionsPerSecond is how often each worker moves something under a rate.
const portionsPerSecond = 4

// Rate is an amount of rows or else of bytes, usually per second. The zero
// value is no bound.
type Rate struct{ Rows, Bytes int64 }

// divided returns one of so many parts of r, rounded up so that a bound stays one.
func (r Rate) divided(parts int) Rate {
	n := int64(parts)
	return Rate{Rows: (r.Rows + n - 1) / n, Bytes: (r.Bytes + n - 1) / n}
}

// pacing is an attempt's share in its stage's rate. Copies of a Task share it.
type pacing struct {
	throttle *Throttle
	portion  Rate
	waited   time.Duration
}

func (t *Throttle) share(workers int) *pacing {
	if t == nil {
		return &pacing{}
	}
	return &pacing{throttle: t, portion: t.rate.divided(workers * portionsPerSecond)}
}

// Portion returns how much the task should fetch or send in one call, so that
// a rate does not reach a cluster as bursts and pauses. It is zero without a rate.
func (t *Task) Portion() Rate {
	if t.pacing == nil {
		return Rate{}
	}
	return t.pacing.portion
}

// Pace waits for the rate to allow so much. It is for sources whose plan is Paced.
func (t *Task) Pace(ctx context.Context, rows, bytes int64) error {
	if t.Portion() == (Rate{}) {
		return nil
	}
	start := time.Now()
	err := t.pacing.throttle.Wait(ctx, rows, bytes)
	t.pacing.waited += time.Since(start)
	return err
}

// Paced applies the job's rate to what a source yields, before any mapper drops
// or changes it. It is for sources that read from a cluster.
func Paced(source Source) Source { return pacedSource{source} }

type pacedSource struct{ source Source }

func (p pacedSource) Plan(ctx context.Context, settings Settings) (Plan, error) {
	plan, err := p.source.Plan(ctx, settings)
	plan.Paced = true
	return plan, err
}

func (p pacedSource) Read(ctx context.Context, task *Task, emit cell.Emit) error {
	return p.source.Read(ctx, task, task.paced(ctx, emit))
}

// paced returns an Emit that passes batches on in portions, each in its time.
func (t *Task) paced(ctx context.Context, emit cell.Emit) cell.Emit {
	portion := t.Portion()
	if portion == (Rate{}) {
		return emit
	}
	var tally cell.Tally // a row that spans batches costs once
	return func(batch cell.Batch) error {
		for rest := batch.Cells; len(rest) > 0; {
			var cells cell.Block
			cells, rest = portion.cut(rest)
			before := tally.Rows
			tally.Add(cells)
			if err := t.Pace(ctx, tally.Rows-before, int64(len(cells))); err != nil {
				return err
			}
			if err := emit(cell.Batch{Cells: cells, Partial: batch.Partial && len(rest) == 0}); err != nil {
				return err
			}
		}
		return nil
	}
}

// cut returns the fewest leading rows that amount to r, and the rest.
func (r Rate) cut(cells cell.Block) (first, rest cell.Block) {
	rest = cells
	for rows := int64(0); len(rest) > 0 && (rows < r.Rows || int64(len(cells)-len(rest)) < r.Bytes); rows++ {
		_, rest = rest.CutRow()
	}
	return cells[:len(cells)-len(rest)], rest
}

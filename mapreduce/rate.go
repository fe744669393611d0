package mapreduce

import (
	"cmp"
	"context"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wait"
)

// portionsPerSecond is how often each worker moves something under a rate.
const portionsPerSecond = 4

// Rate is an amount of rows or else of bytes, usually per second. The zero
// value is no bound.
type Rate struct{ Rows, Bytes int64 }

// Throttle holds concurrent workers to one rate. It starts without credit, so
// that the rate holds from the first moment, and makes up for at most a second
// that the workers lost. A nil Throttle never waits.
type Throttle struct {
	rate    Rate
	limiter *rate.Limiter
}

// NewThrottle returns a throttle that starts now, or nil for no bound.
func NewThrottle(perSecond Rate) *Throttle {
	if perSecond == (Rate{}) {
		return nil
	}
	t := &Throttle{rate: perSecond}
	amount := t.cost(perSecond.Rows, perSecond.Bytes)
	t.limiter = rate.NewLimiter(rate.Limit(amount), int(amount))
	t.limiter.ReserveN(time.Now(), int(amount))
	return t
}

func (t *Throttle) cost(rows, bytes int64) int64 {
	if t.rate.Rows > 0 {
		return rows
	}
	return bytes
}

// Wait returns once the rate allows so many rows, of so many bytes, to move.
func (t *Throttle) Wait(ctx context.Context, rows, bytes int64) error {
	if t == nil {
		return nil
	}
	for left := t.cost(rows, bytes); left > 0; {
		part := min(left, int64(t.limiter.Burst()))
		// WaitN would fail ahead of ctx's deadline, and without its cause.
		if err := wait.Sleep(ctx, t.limiter.ReserveN(time.Now(), int(part)).Delay()); err != nil {
			return err
		}
		left -= part
	}
	return nil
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
	parts := int64(workers) * portionsPerSecond
	return &pacing{throttle: t, portion: Rate{Rows: (t.rate.Rows + parts - 1) / parts, Bytes: (t.rate.Bytes + parts - 1) / parts}}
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

// Part returns a task for one of the splits that a mapper has joined into t's.
// It shares t's counters and rate.
func (t *Task) Part(index int, split Split) *Task {
	return &Task{Index: index, Attempt: t.Attempt, Split: split, Counters: t.Counters, pacing: t.pacing}
}

// Reader returns in, held to a rate in bytes.
func (t *Throttle) Reader(ctx context.Context, in io.Reader) io.Reader {
	if t == nil {
		return in
	}
	return throttledReader{ctx, t, in}
}

type throttledReader struct {
	ctx      context.Context
	throttle *Throttle
	in       io.Reader
}

func (r throttledReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	return n, cmp.Or(r.throttle.Wait(r.ctx, 0, int64(n)), err)
}

package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// Values streams the values of one key, so there may be more than memory holds.
type Values struct {
	task *Task
	// next returns the sort's next batch, and cells is what is left of the last.
	next  func() (cell.Block, bool)
	cells cell.Block
	// row is the key, after its partition.
	row   []byte
	count int64
}

// All yields the values that have not been yielded yet, in the order of the
// input, equal ones included. They are lent until the reducer returns.
func (v *Values) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			if value, found := v.take(); !found || !yield(value) {
				return
			}
		}
	}
}

func (v *Values) take() (value []byte, found bool) {
	if !v.more() {
		return nil, false
	}
	c, rest := v.cells.Cut()
	if !bytes.Equal(c.Row(), v.row) {
		return nil, false
	}
	v.cells, v.count = rest, v.count+1
	return slices.Clip(c.Value()), true
}

// more reports whether any pair is left, of whatever key.
func (v *Values) more() bool {
	for found := true; len(v.cells) == 0 && found; {
		v.cells, found = v.next()
	}
	return len(v.cells) > 0 && !v.task.stopped()
}

// reducers is the source of what a job's reducers write.
type reducers struct {
	run   *run
	pairs mapreduce.Source
}

func (r reducers) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := r.pairs.Plan(ctx, settings)
	// The rate is for reading the input and for writing the outputs, which is here only with Stream.
	plan.Paced, plan.Varies = !r.run.Stream, true
	return plan, err
}

var errAbandoned = errors.New("the reducer has stopped")

func (r reducers) Read(ctx context.Context, engine *mapreduce.Task, emit cell.Emit) error {
	if r.run.Partition.kind != evenRanges { // the user has chosen what one task reduces
		engine.KeepWhole()
	}
	t := &Task{ctx: ctx, run: r.run, engine: engine}
	// The sort pushes and a reducer pulls, so they take turns, a batch at a time.
	next, stop := iter.Pull(func(yield func(cell.Block) bool) {
		err := r.pairs.Read(ctx, engine, func(batch cell.Batch) error {
			// A reducer may hold on to values from earlier batches.
			if engine.Took(0, 0, int64(len(batch.Cells))); !yield(bytes.Clone(batch.Cells)) {
				return errAbandoned
			}
			return nil
		})
		if !errors.Is(err, errAbandoned) {
			t.failure = cmp.Or(t.failure, err)
		}
	})
	defer stop()
	return t.write(emit, func(t *Task) error { return r.reduce(&Values{task: t, next: next}) })
}

func (r reducers) reduce(values *Values) error {
	const keysPerReport = 256
	t, keys := values.task, int64(0)
	for values.more() {
		values.row = append(values.row[:0], values.cells.First().Row()...)
		key := slices.Clip(values.row[partSize:])
		if err := t.call(func() error { return r.run.Reduce(t, key, values) }); err != nil {
			return fmt.Errorf("reduce key '%s': %w", cell.Escape(key), err)
		}
		for range values.All() { // skips the values that the reducer left
		}
		if keys++; keys%keysPerReport == 0 {
			t.engine.Took(keysPerReport, 0, 0)
		}
	}
	t.engine.Counters.Add(frameworkGroup, reduceGroups, keys)
	t.engine.Counters.Add(frameworkGroup, reduceInput, values.count)
	return nil
}

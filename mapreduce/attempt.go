package mapreduce

import (
	"context"

	"github.com/hbmr/hbmr/cell"
)

// Task is one attempt at one split. Its counters count only if it succeeds.
// It belongs to the goroutine that Read and Write run on.
type Task struct {
	// Index is the split's place in the plan, and Attempt counts from 0.
	Index, Attempt int
	// Piece is above 0 if Split is the rest of one that ran long.
	Piece    int
	Split    Split
	Counters Counters
	// Note is what the source has learnt from the split, for Plan.Collect.
	Note []byte

	process  string // tells apart the attempts of different processes
	cutting  *cutting
	progress *Progress
	fraction float64
	pacing   *pacing
	input    *intake
}

// intake is how much an attempt has read. Copies of a Task share it.
type intake struct {
	rows, cells, size int64
	// reported says that the source counts it, through Took.
	reported bool
}

// Took is for a source that does not emit what it reads. From the first call on,
// which must precede any batch, progress and counters follow these figures.
func (t *Task) Took(rows, cells, size int64) {
	if t.input != nil {
		t.input.reported = true
		t.count(rows, cells, size)
	}
}

func (t *Task) count(rows, cells, size int64) {
	t.input.rows, t.input.cells, t.input.size = t.input.rows+rows, t.input.cells+cells, t.input.size+size
	t.progress.add(0, rows, size)
}

// SetProgress reports how much of the split has been read, from 0 to 1.
func (t *Task) SetProgress(fraction float64) {
	t.progress.add((fraction-t.fraction)*t.Split.weight(), 0, 0)
	t.fraction = fraction
}

// attempt moves one split from the stage's source to a writer of its own.
func (s *stage) attempt(ctx context.Context, task *Task, open func(context.Context, *Task) (Writer, error)) (_ Receipt, err error) {
	writer, err := open(ctx, task)
	if err != nil {
		return Receipt{}, err
	}
	var tally cell.Tally
	input := &intake{}
	task.input = input
	defer func() {
		if err != nil {
			writer.Abort()
			task.SetProgress(0)
			s.progress.add(0, -input.rows, -input.size)
		}
	}()

	var order orderCheck
	write := func(batch cell.Batch) error {
		if err := context.Cause(ctx); err != nil || len(batch.Cells) == 0 {
			return err
		}
		if s.checkOrder {
			if err := order.add(batch.Cells); err != nil {
				return err
			}
		}
		if !input.reported {
			tally.Add(batch.Cells)
			task.count(tally.Rows-input.rows, tally.Cells-input.cells, int64(len(batch.Cells)))
		}
		return writer.Write(batch)
	}
	if !s.sourcePaces {
		write = task.paced(ctx, write)
	}
	if err := s.read(ctx, task, write); err != nil {
		return Receipt{}, err
	}
	output, err := writer.Finish()
	if err != nil {
		return Receipt{}, err
	}
	if s.number == 1 {
		task.Counters.Add(Group, RowsRead, input.rows)
		task.Counters.Add(Group, CellsRead, input.cells)
		task.Counters.Add(Group, BytesRead, input.size)
	}
	task.SetProgress(1)
	read, rest := task.divide()
	if rest != nil {
		s.progress.add(-rest.weight(), 0, 0)
	}
	return Receipt{
		Index: task.Index, Piece: task.Piece, Split: read, Rest: rest,
		Counters: task.Counters, Output: output, Note: task.Note, Rows: order.rows(),
	}, nil
}

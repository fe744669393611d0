package mapreduce

import (
	"context"

	"github.com/hbmr/hbmr/cell"
)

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

package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// Select applies a selection to any source, on our side. Delete markers pass
// like other cells: Raw and Authorizations only concern a table.
func Select(input mapreduce.Source, selection Selection) mapreduce.Source {
	s := &selected{input: input, Selection: selection, ranges: selection.rows()}
	if !s.dropsCells() && !s.evaluates() {
		return input
	}
	return s
}

type selected struct {
	Selection
	input  mapreduce.Source
	ranges []cell.Range
	// joined holds the input's splits when a filter needs them read as one.
	joined []mapreduce.Split
}

func (s *selected) dropsCells() bool {
	return s.Ranges != nil || len(s.Columns) > 0 || s.Time != cell.TimeRange{} || s.Sample > 0
}

func (s *selected) evaluates() bool { return s.Filter != nil || s.Versions > 0 }

func (s *selected) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	if _, err := s.Filter.NewEvaluator(s.Versions, nil); err != nil {
		return mapreduce.Plan{}, err
	}
	plan, err := s.input.Plan(ctx, settings)
	if err != nil {
		return plan, err
	}
	if order := plan.Traits.Order; s.evaluates() && order == mapreduce.Unordered || s.Filter.Sequential() && order != mapreduce.Sorted {
		return plan, errors.New("this filter or version limit needs input in key order, which this input does not promise; filter it beforehand")
	}
	if s.Filter.Sequential() && len(plan.Splits) > 0 { // the filter's state is in no receipt, so nothing may cut the split
		if err := plan.CheckTiling(); err != nil {
			return plan, err
		}
		var whole mapreduce.Split
		for _, split := range plan.Splits {
			whole.Size += split.Size
		}
		plan.Fingerprint = plan.Digest()
		s.joined, plan.Splits, plan.Keys = plan.Splits, []mapreduce.Split{whole}, []cell.Range{{}}
	}
	return plan, s.narrow(&plan.Traits)
}

func (s *selected) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	if !s.evaluates() {
		return s.readInput(ctx, task, emit)
	}
	evaluator, err := s.Filter.NewEvaluator(s.Versions, emit)
	if err != nil {
		return err
	}
	write := evaluator.Write
	if !s.Filter.Sequential() {
		// An evaluator passes over the rows after the last that can match. So
		// it starts afresh where the keys do, as in a split of several files,
		// and the input is read to its end.
		var last []byte
		write = func(batch cell.Batch) error {
			for {
				var rest cell.Block
				if batch.Cells, rest = cutAscending(batch.Cells, &last); len(rest) == 0 {
					return ignoreDone(evaluator.Write(batch))
				}
				if err := cmp.Or(ignoreDone(evaluator.Write(cell.Batch{Cells: batch.Cells})), evaluator.Flush()); err != nil {
					return err
				}
				if evaluator, err = s.Filter.NewEvaluator(s.Versions, emit); err != nil {
					return err
				}
				batch.Cells, last = rest, last[:0]
			}
		}
	}
	if err := ignoreDone(s.readInput(ctx, task, write)); err != nil {
		return err
	}
	return evaluator.Flush()
}

// cutAscending returns the leading cells whose rows ascend from last, and
// moves last to the final one of them.
func cutAscending(cells cell.Block, last *[]byte) (ascending, rest cell.Block) {
	row := *last
	for rest = cells; len(rest) > 0; {
		next, after := rest.Cut()
		if bytes.Compare(next.Row(), row) < 0 {
			break
		}
		row, rest = next.Row(), after
	}
	*last = append((*last)[:0], row...)
	return cells[:len(cells)-len(rest)], rest
}

func ignoreDone(err error) error {
	if errors.Is(err, filter.ErrDone) {
		return nil
	}
	return err
}

func (s *selected) readInput(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	if s.dropsCells() {
		emit = s.dropping(emit)
	}
	if s.joined == nil {
		return s.input.Read(ctx, task, emit)
	}
	for index, split := range s.joined {
		if err := s.input.Read(ctx, task.Part(index, split), emit); err != nil {
			return err
		}
		task.SetProgress(float64(index+1) / float64(len(s.joined)))
	}
	return nil
}

// dropping returns an Emit that leaves out the cells that are not selected.
func (s *selected) dropping(emit cell.Emit) cell.Emit {
	var kept cell.Block
	return func(batch cell.Batch) error {
		kept = kept[:0]
		for row := range batch.Cells.Rows() {
			if !s.wantsRow(row.First().Row()) {
				continue
			}
			for c := range row.Cells() {
				if s.Time.Contains(c.Timestamp()) && s.wantsColumn(c) {
					kept = kept.AppendCell(c)
				}
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return emit(cell.Batch{Cells: kept, Partial: batch.Partial})
	}
}

func (s *selected) wantsRow(row []byte) bool {
	if s.Sample > 0 && float64(xxhash.Sum64(row)) > s.Sample*math.MaxUint64 {
		return false
	}
	i := sort.Search(len(s.ranges), func(i int) bool { return s.ranges[i].StopsAfter(row) })
	return i < len(s.ranges) && s.ranges[i].Contains(row)
}

func (s *selected) wantsColumn(c cell.Cell) bool {
	return len(s.Columns) == 0 || slices.ContainsFunc(s.Columns, func(column schema.Column) bool {
		return column.Family == string(c.Family()) && (column.Qualifier == nil || bytes.Equal(column.Qualifier, c.Qualifier()))
	})
}

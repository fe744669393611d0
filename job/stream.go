package job

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// anyOrder is a live table in a job with Stream. Its servers take rows in any order.
type anyOrder struct{ mapreduce.Sink }

func (a anyOrder) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	needs, err := a.Sink.Check(ctx, traits)
	needs.Sorted = false
	return needs, err
}

// rowSorter stands in for the sort in a job with Stream. It orders each run of cells
// that share a row, and keeps the last of equal ones.
type rowSorter struct {
	out   cell.Batcher
	row   cell.Block
	cells []cell.Cell
}

func (s *rowSorter) add(cells cell.Block) error {
	for row := range cells.Rows() {
		if len(s.row) > 0 && !bytes.Equal(s.row.First().Row(), row.First().Row()) {
			if err := s.endRow(); err != nil {
				return err
			}
		}
		if s.row = append(s.row, row...); len(s.row) > MaxRow {
			return fmt.Errorf("with Stream, row '%s' is held whole, and is larger than the limit of %d MiB", cell.Escape(row.First().Row()), MaxRow>>20)
		}
	}
	return nil
}

func (s *rowSorter) endRow() error {
	s.cells = s.cells[:0]
	for c := range s.row.Cells() {
		s.cells = append(s.cells, c)
	}
	slices.SortStableFunc(s.cells, func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
	for i, c := range s.cells {
		if i+1 < len(s.cells) && bytes.Equal(c.Key(), s.cells[i+1].Key()) {
			continue
		}
		s.out.Cells = s.out.Cells.AppendCell(c)
		if err := s.out.EndCell(); err != nil {
			return err
		}
	}
	s.row = s.row[:0]
	return s.out.EndRow()
}

func (s *rowSorter) finish() error {
	if err := s.endRow(); err != nil {
		return err
	}
	return s.out.Flush()
}

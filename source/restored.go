package source

import (
	"context"
	"errors"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/mapreduce"
)

// Restored is a series of exports, sorted, and read like the table that an
// import of them would give. It must be closed.
type Restored struct {
	sorted *mapreduce.Gathered
	traits mapreduce.Traits
}

// Restore sorts the rows of the exports that selection can choose.
func (e *Export) Restore(ctx context.Context, selection Selection, settings mapreduce.Settings) (*Restored, error) {
	rows := Selection{Ranges: selection.Ranges, Sample: selection.Sample}
	sorted, _, err := mapreduce.Gather(ctx, Select(e, rows), settings)
	if err != nil {
		return nil, err
	}
	r := &Restored{sorted: sorted, traits: e.traits}
	r.traits.Order, r.traits.Once = mapreduce.Sorted, false
	return r, nil
}

// Close frees the sort.
func (r *Restored) Close() error { return r.sorted.Close() }

// Cells returns a source of the selected cells, which can read any range of rows.
func (r *Restored) Cells(selection Selection) mapreduce.Source {
	visible := &restoredScan{Source: r.sorted.Part(nil, r.traits, mapreduce.Needs{}), Restored: r, selection: selection}
	selection.Time = cell.TimeRange{}
	return Select(authorize(visible, selection.Authorizations), selection)
}

type restoredScan struct {
	mapreduce.Source
	*Restored
	selection Selection
	now       time.Time
}

// Plan covers the selected rows and no others, as that of a table does.
func (s *restoredScan) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	all, err := s.Source.Plan(ctx, settings)
	if err != nil {
		return all, err
	}
	s.selection.Within(s.selection.Filter.Rows())
	plan := mapreduce.Plan{Keys: s.selection.rows(), Traits: all.Traits}
	plan.Traits.Markers = s.selection.Raw
	for _, split := range all.Splits {
		parts := rangesWithin(plan.Keys, split.Keys)
		for _, keys := range parts {
			plan.Splits = append(plan.Splits, mapreduce.Split{Keys: keys, Size: split.Size / int64(len(parts))})
		}
	}
	s.now, err = scanTime(ctx)
	return plan, errors.Join(err, s.selection.checkRaw())
}

func (s *restoredScan) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	view := store.NewView(s.traits.Schema, store.Query{Time: s.selection.Time, Raw: s.selection.Raw, Labels: true, Now: s.now.UnixMilli()})
	var kept cell.Block
	return s.Source.Read(ctx, task, func(batch cell.Batch) error {
		kept = kept[:0]
		for c := range batch.Cells.Cells() {
			if view.Admit(c) {
				kept = kept.AppendCell(c)
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return emit(cell.Batch{Cells: kept, Partial: batch.Partial})
	})
}

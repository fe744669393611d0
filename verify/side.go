package verify

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
)

// Side is one of the two things compared: Export if that is set, and else
// Table, whose own selection is not used.
type Side struct {
	Table  source.Table
	Export *source.Export
}

// live reports whether the side has region servers, and so can change.
func (s Side) live() bool { return s.Export == nil && s.Table.Client != nil }

// input is a Side that is ready to be read.
type input struct {
	Side
	restored *source.Restored // an export's, except in a dry run
}

// checkComplete refuses servers that may hide selected cells from this user, and
// reports whether they may.
func (i *input) checkComplete(ctx context.Context, options *Options) (partial bool, err error) {
	table, direct := i.Table.Live(), i.Table.Home != nil
	table.Selection = options.Selection
	switch {
	case !i.live():
		return false, nil
	case !direct || options.Repair:
		return table.CheckComplete(ctx, options.Allow, options.Settings.Logger())
	}
	// The files hide nothing, but a row could seem equal when such servers are asked again.
	if partial, err = table.CheckComplete(ctx, loss.Allowed{loss.Hidden}, options.Settings.Logger()); partial {
		i.Table.Client = nil
	}
	return false, err
}

func (i *input) open(ctx context.Context, selection source.Selection, settings mapreduce.Settings) (err error) {
	if i.Export != nil && !settings.DryRun {
		i.restored, err = i.Export.Restore(ctx, selection, settings)
	}
	return err
}

func (i *input) close() error {
	if i.restored == nil {
		return nil
	}
	return i.restored.Close()
}

func (i *input) cells(selection source.Selection) mapreduce.Source {
	if i.restored != nil {
		return i.restored.Cells(selection)
	} else if i.Export != nil {
		return i.Export
	}
	table := i.Table
	table.Selection = selection
	return table.Cells()
}

// current returns the selected cells as they are now, where the side can change.
func (i *input) current(ctx context.Context, selection source.Selection, settings mapreduce.Settings) (*ranged, error) {
	now := *i
	if now.live() {
		now.Table = now.Table.Live()
	}
	settings.SplitSize = math.MaxInt64 // nothing is run by this plan, so cutting it would be wasted
	return planRanged(ctx, now.cells(selection), settings)
}

// ranged reads any range of rows from a source whose splits are key ranges.
type ranged struct {
	source mapreduce.Source
	plan   mapreduce.Plan
}

func planRanged(ctx context.Context, cells mapreduce.Source, settings mapreduce.Settings) (*ranged, error) {
	plan, err := cells.Plan(ctx, settings)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(plan.Splits, func(a, b mapreduce.Split) int { return bytes.Compare(a.Keys.Start, b.Keys.Start) })
	return &ranged{cells, plan}, plan.CheckTiling()
}

func (r *ranged) size() (total int64) {
	for _, split := range r.plan.Splits {
		total += split.Size
	}
	return total
}

// read emits the task's rows, which may cross the source's own splits.
func (r *ranged) read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	rows, splits := task.Split.Keys, r.plan.Splits
	// The source gets a copy, which it cannot end early as it could the task itself.
	part := *task
	defer func() {
		*task = part // with its progress
		task.Split.Keys = rows
	}()
	for _, split := range splits[sort.Search(len(splits), func(i int) bool { return splits[i].Keys.StopsAfter(rows.Start) }):] {
		if part.Split.Keys = rows.Intersect(split.Keys); part.Split.Keys.Empty() {
			break
		}
		if err := r.source.Read(ctx, &part, emit); err != nil {
			return err
		}
	}
	return nil
}

// reader returns a Reader of ascending ranges that is no part of a task's
// progress, and so can run beside it.
func (r *ranged) reader(counters mapreduce.Counters, ranges ...cell.Range) Reader {
	return func(ctx context.Context, emit cell.Emit) error {
		for _, rows := range ranges {
			if err := r.read(ctx, &mapreduce.Task{Split: mapreduce.Split{Keys: rows}, Counters: counters}, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

package verify

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

// readBack is the job that compares ledgers, one to a split, with the table.
type readBack struct {
	mapreduce.NoOutput
	recorder *recorder
	to       source.Table
	onRow    func(Row) error
	table    *ranged
}

func (b *readBack) Plan(ctx context.Context, settings mapreduce.Settings) (plan mapreduce.Plan, err error) {
	// An end time would show versions that later ones hide. A start time cannot.
	selection := source.Selection{Time: cell.TimeRange{Start: cell.Latest - 1}}
	for _, family := range b.recorder.traits.Families {
		selection.Columns = append(selection.Columns, schema.Column{Family: family})
	}
	for _, l := range b.recorder.ledgers {
		selection.Time.Start = max(min(selection.Time.Start, l.Since), 0)
		plan.Splits = append(plan.Splits, mapreduce.Split{Keys: l.Rows, Size: l.Digests.Size})
		plan.Keys = append(plan.Keys, l.Rows)
	}
	if b.recorder.security.Grants { // without which the servers leave cells out, or refuse
		if granted, err := b.to.Client.May(ctx, hbase.Read, b.to.Name, selection.Columns); err != nil || !granted {
			return plan, cmp.Or(err, fmt.Errorf("this user has no READ grant on all of %s; get it, and run again with --resume", b.to.Name))
		}
	}
	to := input{Table: b.to}
	if b.table, err = to.current(ctx, selection, settings); err != nil {
		return plan, err
	}
	plan.Workers = b.table.plan.Workers
	return plan, nil
}

func (b *readBack) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	if from, to := b.recorder.traits, b.table.plan.Traits; numberedApart(from, to) {
		emit = relabel(from.Labels, nil, func(e visibility.Expression) (cell.Tags, error) { return e.Encode(to.Labels) }, emit)
	}
	return b.recorder.ledgers[task.Index].Digests.read(ctx, emit)
}

func (b *readBack) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	markers := store.NewView(nil, store.Query{Labels: true})
	how := Comparison{excused: func(kind Kind, c cell.Cell) bool {
		switch {
		case kind == Extra: // the target held it before, which is right unless we sent a marker for it
			return markers.Admit(c)
		case c.Type() != cell.Put:
			markers.Admit(c)
			return true
		}
		return kind == Missing && store.Expired(b.recorder.traits.Schema, c, time.Now().UnixMilli())
	}}
	writer := newJudge(ctx, task, how, &b.recorder.folder, func(counters mapreduce.Counters) Reader {
		return digested(b.table.reader(counters, task.Split.Keys))
	})
	writer.target.start()
	return writer, nil
}

func (b *readBack) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	return list(ctx, receipts, b.onRow)
}

// digested turns a table's cells into those that a ledger has for them.
func digested(read Reader) Reader {
	return func(ctx context.Context, emit cell.Emit) error {
		var digests cell.Block
		return read(ctx, func(batch cell.Batch) error {
			digests = digests[:0]
			for c := range batch.Cells.Cells() {
				digests = appendDigest(digests, c)
			}
			return emit(cell.Batch{Cells: digests, Partial: batch.Partial})
		})
	}
}

package sink

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

// live writes through the region servers.
type live struct {
	target
	unlogged *hbase.UnloggedWrites // nil if the WAL has each write
	// checkKept refuses a table that has been replaced since Prepare.
	checkKept func(context.Context) error
}

// Check asks for sorted input, which settles equal keys before calls overlap,
// and which servers take faster.
func (l *live) Check(ctx context.Context, input mapreduce.Traits) (mapreduce.Needs, error) {
	err := l.check(ctx, input)
	needs := mapreduce.Needs{Sorted: true, Workers: l.regions.Workers(), Paced: true, ShortestPiece: time.Second}
	if err == nil && l.Write.Durability.Unlogged(l.schema) {
		needs.Confirm = func(ctx context.Context) error { return l.unlogged.Secure(ctx) }
	}
	return needs, err
}

func (l *live) Prepare(ctx context.Context, input mapreduce.Traits) error {
	err := l.prepare(ctx, input.SplitPoints)
	if err == nil {
		l.checkKept, err = l.Client.Watch(ctx, l.Name)
	}
	if err == nil && l.Write.Durability.Unlogged(l.schema) {
		l.unlogged, err = l.Client.WatchUnlogged(ctx, l.Name)
	}
	return err
}

func (l *live) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	if l.unlogged != nil && l.unlogged.Lost() != nil { // no further work could be saved
		return nil, l.unlogged.Lost()
	}
	options := l.Write
	options.CallSize = hbase.CallSize(task.Portion())
	writer, err := l.Client.NewWriter(ctx, l.Name, options)
	if err != nil {
		return nil, err
	}
	return &liveWriter{inspector: l.newInspector(task), writer: writer}, nil
}

func (l *live) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	l.reportHidden(receipts)
	if l.unlogged != nil && !journal.InWorker(ctx) {
		if err := l.unlogged.Secure(ctx); err != nil {
			return err
		}
	}
	return l.checkKept(ctx)
}

// Discard leaves what was written: a new run writes the same cells again.
func (l *live) Discard(context.Context) error { return nil }

type liveWriter struct {
	inspector *inspector
	writer    *hbase.Writer
}

func (w *liveWriter) Write(batch cell.Batch) error {
	cells, err := w.inspector.inspect(batch.Cells)
	if err != nil {
		return err
	}
	return w.writer.Write(cells)
}

func (w *liveWriter) Finish() (json.RawMessage, error) { return nil, w.writer.Close() }

func (w *liveWriter) Abort() { w.writer.Abort() }

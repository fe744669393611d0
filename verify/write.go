package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Write runs a job that fills a table, with its families renamed. If onRow is
// set, it notes a digest of each cell on its way, and afterwards reads the table
// back. onRow then receives each row in which a cell that should show does not,
// or a cell shows that a marker should hide. [CountsOf] reads the report's counts.
func Write(ctx context.Context, cells mapreduce.Source, renames source.Renames, to sink.Table, settings mapreduce.Settings, onRow func(Row) error) (_ mapreduce.Report, err error) {
	if onRow == nil {
		return mapreduce.Run(ctx, source.RenameFamilies(cells, renames, to.Allow), to.Sink(settings), settings)
	}
	if to.HFileOutput != nil {
		return mapreduce.Report{}, errors.New("HFiles that are not loaded cannot be read back; leave out --verify, or use --bulkload")
	}
	r := &recorder{Sink: to.Sink(settings)}
	if r.security, err = to.Client.Security(ctx); err != nil {
		return mapreduce.Report{}, err
	}
	r.folder.Dir = settings.WorkDir
	defer func() { err = errors.Join(err, r.folder.Close()) }()
	report, err := mapreduce.Run(ctx, source.RenameFamilies(reordered{cells, renames}, renames, to.Allow), r, settings)
	if err != nil || settings.DryRun {
		return report, err
	}
	settings.Logger().Info(fmt.Sprintf("reading %s back", to.Name))
	back := &readBack{recorder: r, to: source.Table{Client: to.Client, Name: to.Name}, onRow: onRow}
	checked, err := mapreduce.Run(ctx, back, back, settings)
	if err != nil {
		return report, fmt.Errorf("all was written, but not checked: %w", err)
	}
	CountsOf(checked.Counters).addTo(report.Counters)
	return report, nil
}

// reordered asks for a sort where new names would put a row's families out of
// the order in which the target returns them.
type reordered struct {
	mapreduce.Source
	renames source.Renames
}

func (r reordered) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := r.Source.Plan(ctx, settings)
	names := slices.Sorted(slices.Values(plan.Traits.Families))
	for i, name := range names {
		names[i] = r.renames.Of(name)
	}
	if len(r.renames) > 0 && (names == nil || !slices.IsSorted(names)) {
		plan.Traits.Order = mapreduce.Unordered
	}
	return plan, err
}

// recorder is a table's sink that keeps a ledger of each split.
type recorder struct {
	mapreduce.Sink
	folder journal.Scratch
	traits mapreduce.Traits
	// security is the target's.
	security hbase.Security
	// ledgers are those with any cell, in key order. Commit sets them.
	ledgers []ledger
}

// ledger is the record of what one attempt wrote.
type ledger struct {
	// Output is that of the table's own sink.
	Output json.RawMessage `json:"output,omitempty"`
	// Digests has the markers and the cells that should show, with a hash for each value.
	Digests spool      `json:"digests"`
	Rows    cell.Range `json:"rows"`
	// Since is the earliest timestamp that they concern.
	Since int64 `json:"since"`
}

func (r *recorder) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	r.traits = traits
	needs, err := r.Sink.Check(ctx, traits)
	needs.Sorted = true
	return needs, err
}

func (r *recorder) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	writer, err := r.Sink.Open(ctx, task)
	if err != nil {
		return nil, err
	}
	w := &recordingWriter{Writer: writer, digests: spoolWriter{ctx: ctx, folder: &r.folder}, ledger: ledger{Since: cell.Latest}}
	w.restricted = r.security.Restricted()
	// Only their neighbours tell which of such cells the input's own table shows.
	keepsExpired := func(f schema.Family) bool { return f.MinVersions() > 0 }
	if table := r.traits.Schema; r.traits.Markers || table != nil && slices.ContainsFunc(table.Families, keepsExpired) {
		w.view = store.NewView(table, store.Query{Labels: true, Now: time.Now().UnixMilli()})
	}
	return w, nil
}

func (r *recorder) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	r.ledgers, receipts = nil, slices.Clone(receipts)
	for i, receipt := range receipts {
		l, err := mapreduce.DecodeOutput[ledger](receipt)
		if err != nil {
			return err
		}
		if receipts[i].Output = l.Output; l.Digests.Size > 0 {
			r.ledgers = append(r.ledgers, l)
		}
	}
	slices.SortFunc(r.ledgers, func(a, b ledger) int { return bytes.Compare(a.Rows.Start, b.Rows.Start) })
	return r.Sink.Commit(ctx, receipts)
}

type recordingWriter struct {
	mapreduce.Writer
	view    *store.View
	digests spoolWriter
	ledger  ledger
	lastRow []byte
	// restricted says that the target may hide labelled cells from this user.
	restricted bool
}

func (w *recordingWriter) Write(batch cell.Batch) error {
	var last cell.Cell
	for c := range batch.Cells.Cells() {
		if w.restricted && c.Tags().Has(cell.TagVisibility) {
			return errUnseen(c)
		}
		if w.view != nil && !w.view.Admit(c) && c.Type() == cell.Put {
			continue
		}
		if last = c; c.Type() == cell.Put {
			w.ledger.Since = min(w.ledger.Since, c.Timestamp())
		} else {
			w.ledger.Since = 0
		}
		if w.ledger.Rows.Start == nil {
			w.ledger.Rows.Start = bytes.Clone(c.Row())
		}
		w.digests.pending = appendDigest(w.digests.pending, c)
	}
	if last != nil {
		w.lastRow = append(w.lastRow[:0], last.Row()...)
	}
	if err := w.digests.flushFull(); err != nil {
		return err
	}
	return w.Writer.Write(batch)
}

func (w *recordingWriter) Finish() (_ json.RawMessage, err error) {
	if w.ledger.Output, err = w.Writer.Finish(); err != nil {
		return nil, err
	}
	if w.ledger.Digests, err = w.digests.finish(); err != nil {
		return nil, err
	}
	w.ledger.Rows.Stop = cell.RowRange(w.lastRow).Stop
	return json.Marshal(w.ledger)
}

func (w *recordingWriter) Abort() {
	w.Writer.Abort()
	w.digests.abort()
}

// appendDigest adds c with a hash in place of a value that is longer than one.
// A zero byte follows the hash, so that no value is taken for it.
func appendDigest(block cell.Block, c cell.Cell) cell.Block {
	var hash [9]byte
	if len(c.Value()) < len(hash) {
		return block.AppendCell(c)
	}
	fields := c.Fields()
	binary.BigEndian.PutUint64(hash[:], xxhash.Sum64(fields.Value))
	fields.Value = hash[:]
	return block.Append(&fields)
}

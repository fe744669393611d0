package importtsv

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// previewRows is how many rows a dry run shows.
const previewRows = 5

// rehearsal is the sink of a dry run. It makes the table's checks, and of all
// that it is given keeps the first rows.
type rehearsal struct {
	mapreduce.NoOutput
	table mapreduce.Sink

	mu    sync.Mutex
	first []previewRow
}

type previewRow struct {
	split int
	cells cell.Block
}

func (r *rehearsal) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	_, err := r.table.Check(ctx, traits)
	return mapreduce.Needs{}, err
}

func (r *rehearsal) Open(_ context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return &previewWriter{rehearsal: r, split: task.Index}, nil
}

func (r *rehearsal) preview() (cells cell.Block) {
	for _, row := range r.first {
		cells = append(cells, row.cells...)
	}
	return cells
}

type previewWriter struct {
	rehearsal *rehearsal
	split     int
	rows      []previewRow
}

func (w *previewWriter) Write(batch cell.Batch) error {
	for rest := batch.Cells; len(rest) > 0 && len(w.rows) < previewRows; {
		var row cell.Block
		row, rest = rest.CutRow()
		w.rows = append(w.rows, previewRow{w.split, bytes.Clone(row)})
	}
	return nil
}

func (w *previewWriter) Finish() (json.RawMessage, error) {
	r := w.rehearsal
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first = append(r.first, w.rows...)
	slices.SortStableFunc(r.first, func(a, b previewRow) int { return a.split - b.split })
	r.first = r.first[:min(len(r.first), previewRows)]
	return nil, nil
}

func (*previewWriter) Abort() {}

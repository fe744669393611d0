package sink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// shortestPart is how long a file is written before a checkpoint may end it.
const shortestPart = 10 * time.Second

// Export writes a folder with a file for each split, then a manifest, then _SUCCESS.
type Export struct {
	folder   Folder
	encoding exportEncoding
	allowed  loss.Allowed
	manifest manifest.Manifest
	labels   cell.Labels
}

// exportPart is the output of one split.
type exportPart struct {
	manifest.File
	manifest.Protection
}

// NewExport returns a sink for the folder at path. about gives the manifest its
// table, selection and window; the rest comes from the job.
func NewExport(path storage.Path, format ExportFormat, allowed loss.Allowed, about manifest.Manifest) (*Export, error) {
	encoding, err := format.parse()
	about.Format, about.Compression, about.Columns = encoding.format, encoding.compression.Codec.String(), encoding.columns.String()
	return &Export{folder: Folder{Path: path}, encoding: encoding, allowed: allowed, manifest: about}, err
}

// Check refuses a folder that is taken, and input that the files would expose.
func (e *Export) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	e.labels = traits.Labels
	if err := cmp.Or(e.encoding.check(traits, e.allowed), e.folder.Check(ctx)); err != nil {
		return mapreduce.Needs{}, err
	}
	return mapreduce.Needs{Sorted: true, ShortestPiece: shortestPart, Workers: e.folder.Path.Streams(ctx)}, nil
}

// Prepare makes the folder.
func (e *Export) Prepare(ctx context.Context, traits mapreduce.Traits) error {
	m := &e.manifest
	m.ClusterID, m.Schema, m.SplitPoints = traits.ClusterID, manifest.NewSchema(e.encoding.exported(traits.Schema)), nil
	m.Selection.Versions, m.Selection.Markers = traits.Versions, traits.Markers
	m.Sorted = traits.Schema == nil || !traits.Schema.Name.System() // hbase:meta has an order of its own
	for _, row := range traits.SplitPoints {
		m.SplitPoints = append(m.SplitPoints, manifest.Bytes(row))
	}
	return e.folder.Prepare(ctx)
}

// Open starts a split's file.
func (e *Export) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	w := &partWriter{entry: manifest.File{Name: e.encoding.fileName(task.Name())}, export: e, counters: task.Counters}
	var err error
	if w.file, err = e.folder.Create(ctx, w.entry.Name); err != nil {
		return nil, err
	}
	if w.batchWriter, err = e.encoding.newWriter(io.MultiWriter(w.file, &w.entry)); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

// Commit writes the manifest, with the files in key order, and _SUCCESS.
func (e *Export) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	if e.folder.Finished() {
		return e.folder.Commit(ctx)
	}
	receipts = slices.SortedStableFunc(slices.Values(receipts), func(a, b mapreduce.Receipt) int {
		return bytes.Compare(a.Split.Keys.Start, b.Split.Keys.Start)
	})
	e.manifest.Files = make([]manifest.File, len(receipts))
	for i, receipt := range receipts {
		part, err := mapreduce.DecodeOutput[exportPart](receipt)
		if err != nil {
			return err
		}
		e.manifest.Files[i] = part.File
		e.manifest.Add(part.Protection)
	}
	names := make([]string, len(receipts))
	for i, file := range e.manifest.Files {
		names[i] = file.Name
	}
	if err := e.folder.Keep(ctx, names); err != nil {
		return err
	}
	encoded, err := e.manifest.Encode()
	if err != nil {
		return err
	}
	file, err := e.folder.Create(ctx, manifest.Name)
	if err != nil {
		return err
	}
	_, _ = file.Write(encoded) // Commit reports a failure
	if err := file.Commit(); err != nil {
		return err
	}
	return e.folder.Commit(ctx)
}

// Discard removes what the job wrote.
func (e *Export) Discard(ctx context.Context) error { return e.folder.Discard(ctx) }

type partWriter struct {
	batchWriter
	file       *storage.Writer
	entry      manifest.File
	protection manifest.Protection
	tally      cell.Tally
	export     *Export
	counters   mapreduce.Counters
}

func (w *partWriter) Write(batch cell.Batch) error {
	if err := w.export.encoding.checkProtected(batch.Cells, w.export.allowed); err != nil {
		return err
	}
	if w.export.encoding.columns == nil {
		w.protection.Note(batch.Cells, w.export.labels)
	}
	w.tally.Add(batch.Cells)
	return w.batchWriter.Write(batch)
}

func (w *partWriter) Finish() (json.RawMessage, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	if err := w.file.Commit(); err != nil {
		return nil, err
	}
	if w.entry.Rows = w.tally.Rows; w.export.encoding.columns == nil {
		w.entry.Cells = w.tally.Cells
	}
	w.counters.Add(mapreduce.Group, "FILE_BYTES_WRITTEN", w.entry.Size)
	return json.Marshal(exportPart{w.entry, w.protection})
}

func (w *partWriter) Abort() { w.file.Abort() }

package cellcounter

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"strconv"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// ReportName is the report's file, named as by Hadoop's first reducer.
const ReportName = "part-r-00000"

// reportSink adds up a lineSource's sorted lines, and prints them.
type reportSink struct{ folder sink.Folder }

func (s *reportSink) Check(ctx context.Context, _ mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{Sorted: true, Serial: true}, s.folder.Check(ctx)
}

func (s *reportSink) Prepare(ctx context.Context, _ mapreduce.Traits) error {
	return s.folder.Prepare(ctx)
}

func (s *reportSink) Open(ctx context.Context, _ *mapreduce.Task) (mapreduce.Writer, error) {
	file, err := s.folder.Create(ctx, ReportName)
	return &reportWriter{file: file}, err
}

func (s *reportSink) Commit(ctx context.Context, _ []mapreduce.Receipt) error {
	return s.folder.Commit(ctx)
}

func (s *reportSink) Discard(ctx context.Context) error { return s.folder.Discard(ctx) }

type reportWriter struct {
	file *storage.Writer
	out  []byte
	// The last line's text has been printed, but its sum may still grow.
	last []byte
	sum  uint64
}

func (w *reportWriter) Write(batch cell.Batch) error {
	last := w.last
	for c := range batch.Cells.Cells() {
		key := c.Key()
		if !bytes.Equal(key.Column(), last) {
			w.endLine()
			w.out = append(append(w.out, key.Row()...), key.Qualifier()...)
			last = key.Column()
		}
		n, _ := binary.Uvarint(c.Value())
		w.sum += n
	}
	w.last = append(w.last[:0], last...)
	return w.flush()
}

// endLine prints the open line's sum. No line has a sum of 0.
func (w *reportWriter) endLine() {
	if w.sum > 0 {
		w.out = append(strconv.AppendUint(append(w.out, '\t'), w.sum, 10), '\n')
		w.sum = 0
	}
}

func (w *reportWriter) flush() error {
	_, err := w.file.Write(w.out)
	w.out = w.out[:0]
	return err
}

func (w *reportWriter) Finish() (json.RawMessage, error) {
	w.endLine()
	if err := w.flush(); err != nil {
		return nil, err
	}
	return nil, w.file.Commit()
}

func (w *reportWriter) Abort() { w.file.Abort() }

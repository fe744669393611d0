package sink

import (
	"context"
	"encoding/json"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// ExportStream writes all splits, in order, as one file with no manifest.
type ExportStream struct {
	out      laggingWriter
	encoding exportEncoding
	allowed  loss.Allowed
	file     batchWriter
}

// NewExportStream returns a sink that writes to out, and does not close it.
func NewExportStream(out io.Writer, format ExportFormat, allowed loss.Allowed) (*ExportStream, error) {
	encoding, err := format.parse()
	s := &ExportStream{out: laggingWriter{out: out}, encoding: encoding, allowed: allowed}
	// These formats have no footer, and are written in whole records. With the
	// last one incomplete until Commit, a reader can tell that the export died.
	if encoding.format == manifest.Seq || encoding.format == manifest.JSONL {
		s.out.lag = len("}\n")
	}
	return s, err
}

// Check asks for one split at a time.
func (s *ExportStream) Check(_ context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{Sorted: true, Serial: true}, s.encoding.check(traits, s.allowed)
}

// Prepare starts the file.
func (s *ExportStream) Prepare(context.Context, mapreduce.Traits) (err error) {
	s.file, err = s.encoding.newWriter(&s.out)
	return err
}

// Open goes on with the file.
func (s *ExportStream) Open(context.Context, *mapreduce.Task) (mapreduce.Writer, error) {
	return streamPart{s}, nil
}

// Commit ends the file.
func (s *ExportStream) Commit(context.Context, []mapreduce.Receipt) error {
	if err := s.file.Close(); err != nil {
		return err
	}
	return s.out.catchUp()
}

// Discard leaves the file without its end. What was written cannot be taken back.
func (s *ExportStream) Discard(context.Context) error { return nil }

type streamPart struct{ stream *ExportStream }

func (p streamPart) Write(batch cell.Batch) error {
	if err := p.stream.encoding.checkProtected(batch.Cells, p.stream.allowed); err != nil {
		return err
	}
	return p.stream.file.Write(batch)
}

func (streamPart) Finish() (json.RawMessage, error) { return nil, nil }
func (streamPart) Abort()                           {}

// laggingWriter keeps back the last lag bytes that it was given.
type laggingWriter struct {
	out  io.Writer
	lag  int
	held []byte
}

func (w *laggingWriter) Write(b []byte) (int, error) {
	w.held = append(w.held, b...) // two writes would pass through the end of a record
	n := max(len(w.held)-w.lag, 0)
	if _, err := w.out.Write(w.held[:n]); err != nil {
		return 0, err
	}
	w.held = w.held[:copy(w.held, w.held[n:])]
	return len(b), nil
}

// catchUp writes what was kept back.
func (w *laggingWriter) catchUp() error {
	w.lag = 0
	_, err := w.Write(nil)
	return err
}

package sink

import (
	"context"
	"encoding/json"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// ExportStream writes all splits, in order, as one file with no manifest.
type ExportStream struct {
	out      io.Writer
	encoding exportEncoding
	allowed  loss.Allowed
	file     batchWriter
}

// NewExportStream returns a sink that writes to out, and does not close it.
func NewExportStream(out io.Writer, format ExportFormat, allowed loss.Allowed) (*ExportStream, error) {
	encoding, err := format.parse()
	return &ExportStream{out: out, encoding: encoding, allowed: allowed}, err
}

// Check asks for one split at a time.
func (s *ExportStream) Check(_ context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{Sorted: true, Serial: true}, s.encoding.check(traits, s.allowed)
}

// Prepare starts the file.
func (s *ExportStream) Prepare(context.Context, mapreduce.Traits) (err error) {
	s.file, err = s.encoding.newWriter(s.out)
	return err
}

// Open goes on with the file.
func (s *ExportStream) Open(context.Context, *mapreduce.Task) (mapreduce.Writer, error) {
	return streamPart{s.file}, nil
}

// Commit ends the file.
func (s *ExportStream) Commit(context.Context, []mapreduce.Receipt) error { return s.file.Close() }

// Discard leaves the file without its end. What was written cannot be taken back.
func (s *ExportStream) Discard(context.Context) error { return nil }

type streamPart struct{ file batchWriter }

func (p streamPart) Write(batch cell.Batch) error   { return p.file.Write(batch) }
func (streamPart) Finish() (json.RawMessage, error) { return nil, nil }
func (streamPart) Abort()                           {}

package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/internal/jsonl"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/parquet"
	"github.com/hbmr/hbmr/internal/seqfile"
	"github.com/hbmr/hbmr/mapreduce"
)

// Read emits the cells of a split. Where a file has checksums, no cell is
// emitted before its bytes have passed them.
func (e *Export) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	var emitErr error // no fault of the file, so it is passed on as it is
	forward := func(batch cell.Batch) error {
		emitErr = emit(batch)
		return emitErr
	}
	var done int64
	for i, whole := range task.Split.Files {
		if whole.URL == stdinURL {
			err := nameFile(e.String(), e.readStdin(ctx, forward))
			return cmp.Or(emitErr, err)
		}
		for _, part := range e.slice(whole, task.Split.Size) {
			if task.EndAt(i, part.Start) {
				return nil
			}
			err := nameFile(part.URL, e.readPart(ctx, part, forward, func(read int64) {
				task.SetProgress(float64(done+read) / float64(max(task.Split.Size, 1)))
			}))
			if err != nil {
				return cmp.Or(emitErr, err)
			}
			done += part.End - part.Start
		}
	}
	return nil
}

// slice divides a large part, so that its split can end early. Each slice reads a
// checksum's chunk twice, and would read all of a Parquet file's.
func (e *Export) slice(part mapreduce.FileRange, splitSize int64) (parts []mapreduce.FileRange) {
	const slicesPerSplit, chunksPerSlice = 16, 8
	if f := e.files[part.URL]; f.splittable() && f.format != manifest.Parquet {
		size := max(splitSize/slicesPerSplit, chunksPerSlice*manifest.ChunkSize)
		for ; part.End-part.Start >= 2*size; part.Start += size {
			parts = append(parts, part)
			parts[len(parts)-1].End = part.Start + size
		}
	}
	return append(parts, part)
}

func (e *Export) readStdin(ctx context.Context, emit cell.Emit) error {
	stdin, release := interruptible(ctx, e.options.Stdin)
	defer release()
	return e.readStream(stdin, "", e.options.Columns, emit)
}

func (e *Export) readPart(ctx context.Context, part mapreduce.FileRange, emit cell.Emit, progress func(read int64)) error {
	f := e.files[part.URL]
	counted := f.listed != nil && f.columns == nil // a record per row holds less than was counted
	var tally cell.Tally
	err := e.withStream(ctx, f, func(s *checkedStream) error {
		return e.readRange(f, s, part, func(batch cell.Batch) error {
			if counted {
				tally.Add(batch.Cells)
			}
			progress(min(max(s.offset, part.Start), part.End) - part.Start)
			return emit(batch)
		})
	})
	if err != nil || !counted {
		return err
	}
	return f.checkCounts(part.Start, fileShare{part.End, tally.Rows, tally.Cells})
}

func (e *Export) readRange(f *exportFile, s *checkedStream, part mapreduce.FileRange, emit cell.Emit) error {
	switch {
	case f.format == manifest.Seq && !f.packed:
		return seqfile.ReadRange(s.from, part.Start, part.End, emit)
	case f.format == manifest.Parquet:
		if s.check != nil { // it is read out of sequence, so its checksums take a pass of their own
			if _, err := io.Copy(io.Discard, s.from(0)); err != nil {
				return err
			}
		}
		return parquet.ReadRange(s.file, f.Size, part.Start, part.End, parquet.Options{Columns: f.columns, Timestamp: e.options.Timestamp}, emit)
	case part.End-part.Start < f.Size:
		return jsonl.ReadRange(s.file, f.Size, part.Start, part.End, jsonl.Options{Columns: f.columns, Timestamp: e.options.Timestamp}, emit)
	}
	return e.readStream(s.from(0), f.format, f.columns, emit)
}

// readStream reads a whole file, and finds out its format if that is empty.
func (e *Export) readStream(stored io.Reader, format manifest.Format, columns column.List, emit cell.Emit) error {
	content, err := unpack(stored)
	if err != nil {
		return err
	}
	defer content.close()
	if format == "" {
		if format, err = content.format(columns); err != nil {
			return err
		}
	}
	switch format {
	case manifest.Seq:
		if columns != nil {
			return errColumnsUnused
		}
		return seqfile.Read(content, emit)
	case manifest.JSONL:
		return jsonl.Read(content, jsonl.Options{Columns: columns, Timestamp: e.options.Timestamp}, emit)
	case manifest.CSV, manifest.TSV:
		return e.readDelimited(content, exportDialect(format), columns, emit)
	}
	return errParquetStream
}

// readDelimited reads CSV or TSV exactly as an export writes it: a header, then
// a field for each column, and an end to each line.
func (e *Export) readDelimited(text io.Reader, dialect delimited.Dialect, columns column.List, emit cell.Emit) error {
	var lines delimited.Reader
	lines.Reset(text, dialect)
	locate := func(err error) error { return fmt.Errorf("line %d: %w", lines.Lines(), err) }
	loader, err := column.NewLoader(columns, e.options.Timestamp, locate, emit)
	if err != nil {
		return err
	}
	record, stored := make(column.Record, len(columns)), make([][]byte, len(columns))
	var header []byte
	for {
		line, err := lines.Next()
		switch {
		case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
			return loader.Flush()
		case err != nil:
			return err
		case line.Fault != nil || len(line.Fields) != len(columns):
			return locate(cmp.Or(line.Fault, errors.New("its fields do not fit the columns")))
		case !bytes.HasSuffix(line.Raw, []byte{'\n'}):
			return locate(errors.New("it has no end, so the export is cut short; fetch a whole copy of it"))
		case line.Line == 0:
			if !slices.EqualFunc(line.Fields, columns, func(name []byte, c column.Column) bool { return string(delimited.Unguard(name)) == c.Name() }) {
				return locate(errors.New("the header does not name the columns; give the export's own --columns"))
			}
			header = bytes.Clone(line.Raw)
			continue
		case e.options.Columns != nil && bytes.Equal(line.Raw, header):
			return locate(errors.New("it repeats the header, as where files were joined; name the files, or their folder"))
		}
		for i, field := range line.Fields {
			if record[i] = nil; field == nil {
				continue
			}
			if stored[i], err = columns[i].Type.AppendStored(slices.Grow(stored[i][:0], 1), delimited.Unguard(field)); err != nil {
				return locate(columns[i].Wrap(err))
			}
			record[i] = stored[i] // not nil, even if it is empty
		}
		if err := loader.Add(record); err != nil {
			return err
		}
	}
}

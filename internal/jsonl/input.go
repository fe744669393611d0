package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/cell"
)

const (
	byteOrderMark = "\uFEFF"
	// readSize is large, since each read may be a request to an object store.
	readSize = 1 << 20
	// maxRecount is how much of a file is read again to give an error's line.
	maxRecount = 256 << 20
)

// ReadRange emits the cells of the records that start in [start, end) of a file
// of the given size. Ranges that tile a file give each record once. They may
// divide the cells of a row.
func ReadRange(file io.ReaderAt, size, start, end int64, options Options, emit cell.Emit) error {
	end = min(end, size)
	start, err := findRecord(file, start, end)
	if err != nil || start >= end {
		return err
	}
	if end, err = findRecord(file, end, size); err != nil {
		return err
	}
	return read(section(file, start, end), options, emit, func(line, offset int64) string {
		if start <= maxRecount {
			before := newInput(section(file, 0, start))
			if _, err := io.Copy(io.Discard, before); err == nil {
				return fmt.Sprintf("line %d", before.lineEnds+line)
			}
		}
		return fmt.Sprintf("byte %d", start+offset)
	})
}

// findRecord returns the first offset in [from, limit) that starts the file, or
// a line with an opening brace, or else limit. Records are flat and JSON strings
// hold no line ends, so such a line starts a record even in indented input.
func findRecord(file io.ReaderAt, from, limit int64) (int64, error) {
	if from == 0 {
		return 0, nil
	}
	window := make([]byte, 64<<10)
	for ; from < limit; from += int64(len(window)) - 1 {
		window = window[:min(int64(len(window)), limit-from+1)]
		if _, err := io.ReadFull(section(file, from-1, limit), window); err != nil {
			return 0, fmt.Errorf("byte %d: %w", from-1, err)
		}
		if at := bytes.Index(window, []byte("\n{")); at >= 0 {
			return from + int64(at), nil
		}
	}
	return limit, nil
}

func section(file io.ReaderAt, start, end int64) io.Reader {
	return &exactReader{io.NewSectionReader(file, start, end-start), end - start}
}

// exactReader fails if its input ends early, which could pass for the last record.
type exactReader struct {
	in   io.Reader
	left int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if r.left -= int64(n); errors.Is(err, io.EOF) && r.left > 0 {
		err = errors.New("the file is shorter than when it was listed: run again once nothing changes it")
	}
	return n, err
}

// input feeds the decoder. It drops a byte order mark, counts lines, and ends a
// record that outgrows the limit before the decoder has buffered all of it.
type input struct {
	in *bufio.Reader
	// skipped counts the mark's bytes. The offsets leave them out, as the decoder's do.
	skipped, offset, recordStart int64
	lineEnds                     int64
	err                          error // the failure that the decoder was given
}

func newInput(in io.Reader) *input { return &input{in: bufio.NewReaderSize(in, readSize)} }

func (in *input) Read(p []byte) (int, error) {
	if in.err != nil {
		return 0, in.err
	}
	// Peek keeps an error back until the bytes before it have been used.
	next, err := in.in.Peek(1)
	if err == nil && in.offset+in.skipped == 0 && next[0] == byteOrderMark[0] {
		if next, err = in.in.Peek(len(byteOrderMark)); string(next) == byteOrderMark {
			n, _ := in.in.Discard(len(next)) // they are buffered
			in.skipped = int64(n)
			return in.Read(p)
		}
	}
	room := in.recordStart + maxRecord - in.offset
	switch {
	case err != nil && err != io.EOF: // a wrapped EOF is a failed read
		in.err = err
		return 0, err
	case len(next) == 0:
		return 0, io.EOF
	case room <= 0:
		in.err = fmt.Errorf("a record is longer than the limit of %d bytes: check that the input is JSON Lines, or use Parquet", maxRecord)
		return 0, in.err
	}
	n, err := in.in.Read(p[:min(int64(len(p)), room)])
	in.offset += int64(n)
	in.lineEnds += int64(bytes.Count(p[:n], []byte{'\n'}))
	return n, err
}

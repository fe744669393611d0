package seqfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/hbmr/hbmr/cell"
)

// Read emits the cells of a whole export file. Consecutive records of one row
// are joined.
func Read(src io.Reader, emit cell.Emit) error {
	in := &input{src: src}
	h, err := readExportHeader(in)
	if err != nil {
		return err
	}
	return readRows(&records{header: h, in: in}, false, math.MaxInt64, emit)
}

// ReadRange emits the share of an export file that belongs to its bytes from
// start up to end. Ranges that tile the file yield each row exactly once, and
// whole, however many records it spans. from opens the file at an offset; only
// the last reader that it returned is in use.
//
// A range runs from the first sync mark in it to the first one after it. No
// reader can tell whether the row that follows a mark began earlier, so that
// row always belongs to the range before.
func ReadRange(from func(offset int64) io.Reader, start, end int64, emit cell.Emit) error {
	in := &input{src: from(0)}
	h, err := readExportHeader(in)
	if err != nil {
		return err
	}
	if start > in.offset {
		in = &input{src: from(start), offset: start}
	}
	if start > 0 {
		if found, err := in.find(h.mark[:], end); !found {
			return err
		}
	}
	return readRows(&records{header: h, in: in}, start > 0, end, emit)
}

// readRows emits rows up to and including the one that follows the first mark
// at or after end.
func readRows(r *records, skipFirst bool, end int64, emit cell.Emit) error {
	out := cell.Batcher{Emit: emit}
	var current []byte // the last record's key
	for pastEnd := false; ; pastEnd = r.markAt >= end {
		key, value, err := r.next()
		if err == io.EOF { //nolint:errorlint // only the bare value is a clean end
			return out.Flush()
		}
		if err == nil && !isSized(key) {
			err = damaged("a key's length is wrong")
		}
		if err != nil {
			return r.locate(err)
		}
		if !bytes.Equal(key, current) {
			if pastEnd {
				return out.Flush()
			}
			if err := out.EndRow(); err != nil {
				return err
			}
			skipFirst = skipFirst && current == nil
			current = append(current[:0], key...)
		}
		if skipFirst {
			continue
		}
		if out.Cells, err = appendCells(out.Cells, key[4:], value); err != nil {
			return r.locate(damaged("row '%.200s': %w", cell.Escape(key[4:]), err))
		}
		if err := out.EndCell(); err != nil {
			return err
		}
	}
}

// isSized reports whether b is an ImmutableBytesWritable: a length and that many bytes.
func isSized(b []byte) bool {
	return len(b) >= 4 && int64(binary.BigEndian.Uint32(b)) == int64(len(b)-4)
}

func (r *records) locate(err error) error { return fmt.Errorf("at byte %d: %w", r.at, err) }

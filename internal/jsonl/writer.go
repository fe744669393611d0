// Package jsonl writes and reads cells as JSON Lines: one record per cell, which
// loses nothing, or, given a list of columns, one typed record per row.
// docs/formats.md describes both.
package jsonl

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"encoding/json/jsontext"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

const (
	// maxRecord is the length of the longest record that is written or read.
	maxRecord = 128 << 20
	// maxExact is the largest integer that programs which hold numbers as
	// doubles, such as jq 1.6, cannot confuse with another.
	maxExact = 1<<53 - 1
	// base64Suffix ends the name of a cell's field that is not text.
	base64Suffix = "_base64"
)

// Writer writes one record on each line.
type Writer struct {
	out     io.Writer
	pending []byte

	// These serve one record per row.
	columns column.List
	names   [][]byte // as they precede a value
	picker  *column.Picker
}

// NewWriter returns a Writer of one record per row, or of one per cell if there
// are no columns.
func NewWriter(out io.Writer, columns column.List) (*Writer, error) {
	w := &Writer{out: out, columns: columns}
	if len(columns) == 0 {
		return w, nil
	}
	before := byte('{')
	for _, c := range columns {
		name, err := jsontext.AppendQuote([]byte{before}, c.Name())
		if err != nil {
			return nil, err
		}
		w.names, before = append(w.names, append(name, ':')), ','
	}
	var err error
	w.picker, err = column.NewPicker(columns, w.writeRow)
	return w, err
}

// Write takes a batch.
func (w *Writer) Write(batch cell.Batch) error {
	if w.picker != nil {
		return w.picker.Write(batch)
	}
	for c := range batch.Cells.Cells() {
		if err := w.endRecord(appendCell(w.pending, c)); err != nil {
			return fmt.Errorf("cell %s: %w", c.Key(), err)
		}
	}
	return nil
}

// WriteEdit writes a cell of a write-ahead log: its record, and then its table
// and the time at which a server took it.
func (w *Writer) WriteEdit(c cell.Cell, table []byte, writeTime int64) error {
	line := appendBytes(append(appendCell(w.pending, c), `,"table`...), table)
	if err := w.endRecord(appendInteger(append(line, `,"write_time":`...), writeTime)); err != nil {
		return fmt.Errorf("cell %s: %w", c.Key(), err)
	}
	return nil
}

// Close writes what is left. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.picker != nil {
		if err := w.picker.Flush(); err != nil {
			return err
		}
	}
	return w.flush()
}

// endRecord takes w.pending with one more record, which lacks its last brace.
func (w *Writer) endRecord(grown []byte) error {
	grown = append(grown, '}', '\n')
	if size := len(grown) - len(w.pending); size > maxRecord {
		return fmt.Errorf("its JSON has %d bytes, and the limit is %d: use --format parquet or seq", size, maxRecord)
	}
	if w.pending = grown; len(w.pending) < cell.BatchSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

func appendCell(dst []byte, c cell.Cell) []byte {
	key := c.Key()
	dst = appendBytes(append(dst, `{"row`...), key.Row())
	dst = appendBytes(append(dst, `,"family`...), key.Family())
	dst = appendBytes(append(dst, `,"qualifier`...), key.Qualifier())
	dst = appendInteger(append(dst, `,"timestamp":`...), key.Timestamp())
	dst = append(append(dst, `,"type":"`...), key.Type().String()...)
	dst = appendBytes(append(dst, `","value`...), c.Value())
	if tags := c.Tags(); len(tags) > 0 {
		dst = appendBase64(append(dst, `,"tags`...), tags)
	}
	return dst
}

// appendBytes ends the field name that dst ends with, and adds b: as text if
// it is UTF-8 without control characters, apart from tabs and line ends.
func appendBytes(dst, b []byte) []byte {
	rest := b[plainPrefix(b):]
	if len(rest) == 0 {
		return append(append(append(dst, `":"`...), b...), '"')
	}
	for _, c := range rest {
		if c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			return appendBase64(dst, b)
		}
	}
	if !utf8.Valid(rest) {
		return appendBase64(dst, b)
	}
	dst, _ = jsontext.AppendQuote(append(dst, `":`...), b) // fails only for invalid UTF-8
	return dst
}

// plainPrefix returns how many leading bytes are ASCII that JSON does not escape.
func plainPrefix(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(b); n += 8 {
		// Among ASCII bytes, only a control character or a match borrows.
		w := binary.LittleEndian.Uint64(b[n:])
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&highs != 0 {
			break
		}
	}
	for n < len(b) && b[n] >= ' ' && b[n] < utf8.RuneSelf && b[n] != '"' && b[n] != '\\' {
		n++
	}
	return n
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, base64Suffix+`":"`...), b), '"')
}

func appendInteger(dst []byte, n int64) []byte {
	if n < -maxExact || n > maxExact {
		return append(strconv.AppendInt(append(dst, '"'), n, 10), '"')
	}
	return strconv.AppendInt(dst, n, 10)
}

func (w *Writer) writeRow(record column.Record) (err error) {
	line := w.pending
	for i, stored := range record {
		if line, err = appendTyped(append(line, w.names[i]...), w.columns[i].Type, stored); err != nil {
			return w.columns[i].Wrap(err)
		}
	}
	return w.endRecord(line)
}

func appendTyped(dst []byte, t column.Type, stored []byte) ([]byte, error) {
	if stored == nil {
		return append(dst, "null"...), nil
	}
	switch t {
	case column.String:
		if plainPrefix(stored) == len(stored) {
			break
		}
		if err := t.Check(stored); err != nil {
			return dst, err
		}
		return jsontext.AppendQuote(dst, stored)
	case column.Short, column.Int, column.Long:
		if err := t.Check(stored); err != nil {
			return dst, err
		}
		return appendInteger(dst, column.Integer(stored)), nil
	case column.Bool:
		return t.AppendText(dst, stored)
	case column.Float, column.Double:
		// JSON has no number for NaN and the infinities, so they are strings.
		if out, err := t.AppendText(dst, stored); err != nil || column.IsNumeral(out[len(dst):]) {
			return out, err
		}
	}
	dst, err := t.AppendText(append(dst, '"'), stored)
	return append(dst, '"'), err
}

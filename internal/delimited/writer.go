package delimited

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

// Writer writes a header line, then one record for each row.
type Writer struct {
	out       *bufio.Writer
	columns   column.List
	separator byte
	picker    *column.Picker

	line, text []byte
}

// NewWriter returns a Writer of CSV if separator is a comma, and of TSV if it is
// a tab. In CSV an absent cell is an empty field, and an empty value is "". In
// TSV quotes are data, so both are empty fields.
func NewWriter(out io.Writer, columns column.List, separator byte) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(out, cell.BatchSize), columns: columns, separator: separator}
	var err error
	if w.picker, err = column.NewPicker(columns, w.writeRecord); err != nil {
		return nil, err
	}
	for _, c := range columns {
		if err := w.appendField([]byte(c.Name())); err != nil {
			return nil, err
		}
	}
	return w, w.endLine()
}

// Write takes a batch.
func (w *Writer) Write(batch cell.Batch) error { return w.picker.Write(batch) }

// Close writes what is left. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.picker.Flush(); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *Writer) writeRecord(record column.Record) (err error) {
	for i, stored := range record {
		if stored == nil {
			w.line = append(w.line, w.separator)
			continue
		}
		if w.text, err = w.columns[i].Type.AppendText(w.text[:0], stored); err == nil {
			err = w.appendField(w.text)
		}
		if err != nil {
			return w.columns[i].Wrap(err)
		}
	}
	return w.endLine()
}

// endLine puts a line end in place of the last separator, and writes the line.
func (w *Writer) endLine() error {
	if len(w.line) > maxRecordSize {
		return fmt.Errorf("its line has %d bytes, and importtsv reads at most %d: use --format parquet or seq", len(w.line), maxRecordSize)
	}
	w.line[len(w.line)-1] = '\n'
	_, err := w.out.Write(w.line)
	w.line = w.line[:0]
	return err
}

// appendField adds text and a separator to the line.
func (w *Writer) appendField(text []byte) error {
	quoted := false
	if w.separator != '\t' {
		// Some spreadsheets split at semicolons and tabs, and some readers trim spaces.
		quoted = len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' ' || bytes.ContainsAny(text, ",\"\r\n;\t")
	} else if bytes.ContainsAny(text, "\t\r\n") {
		return fmt.Errorf("the value %s holds a tab or a line end, which TSV cannot: use --format csv, or give the column =hex or =base64", column.Quote(text))
	}
	if quoted {
		w.line = append(w.line, '"')
	}
	if needsGuard(text) {
		w.line = append(w.line, '\'')
	}
	if quoted {
		for piece := range bytes.SplitAfterSeq(text, []byte{'"'}) {
			// This doubles each quote, and after the last piece ends the field.
			w.line = append(append(w.line, piece...), '"')
		}
	} else {
		w.line = append(w.line, text...)
	}
	w.line = append(w.line, w.separator)
	return nil
}

// needsGuard reports whether a spreadsheet could take field for a formula, or
// field is such text after apostrophes, which [Unguard] would otherwise shorten.
func needsGuard(field []byte) bool {
	field = bytes.TrimLeft(field, "'")
	// A spreadsheet strips the quotes that TSV counts as data.
	start := slices.IndexFunc(field, func(b byte) bool { return b != ' ' && b != '"' && b != '\n' })
	if start < 0 {
		return false
	}
	switch field[start] {
	case '=', '+', '@', '\t', '\r':
		return true
	case '-':
		return !column.IsNumeral(field)
	}
	return false
}

// Unguard removes the apostrophe that a [Writer] puts before a field that a
// spreadsheet could take for a formula. It returns any other field as it is.
func Unguard(field []byte) []byte {
	if len(field) > 0 && field[0] == '\'' && needsGuard(field) {
		return field[1:]
	}
	return field
}

package cellcounter

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	sizeSuffix     = "_Size"
	versionsSuffix = "_Versions"
)

// lineSource turns a table into the unsorted, unsummed lines of its report. A
// line travels as a cell: the start of its text is the row, the rest is the
// qualifier, and its number is the value. Lines that are to be added up differ
// in their timestamps, since the sort keeps one cell per key.
type lineSource struct {
	cells     mapreduce.Source
	separator string
	top       int
	// layout is that of the job's first plan.
	layout lineLayout

	// rowLength is where every line is cut. Any length keeps the lines in order,
	// and the sort is fastest if those of a table's row stay together.
	rowLength    int
	setRowLength sync.Once

	profile Profile // once all splits have been read
}

type lineLayout struct {
	Splits  int64
	Borders [][]byte
}

const (
	rowLengthName = "row length"
	// workersRowLength serves where no process sees the first row.
	workersRowLength = 16
	// A piece of a split has up to 1<<pieceBits lines before its time is up.
	pieceBits = 36
)

func (s *lineSource) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := s.cells.Plan(ctx, settings)
	if err != nil {
		return plan, err
	}
	plan.Traits.Order, plan.Collect = mapreduce.Unordered, s.collect
	s.layout, err = journal.Pin(ctx, "lines", func() (lineLayout, error) {
		return lineLayout{int64(len(plan.Splits)), plan.Traits.SplitPoints}, nil
	})
	if err == nil {
		s.rowLength, _, err = journal.Get[int](ctx, rowLengthName)
	}
	if journal.InWorker(ctx) {
		s.rowLength = workersRowLength
	}
	return plan, err
}

func (s *lineSource) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	lines := &lineWriter{source: s, batcher: cell.Batcher{Emit: emit}, serial: int64(task.Piece)<<pieceBits*s.layout.Splits + int64(task.Index)}
	census := newCensus(s.top, s.layout.Borders, lines)
	err := s.cells.Read(ctx, task, func(batch cell.Batch) error {
		if len(batch.Cells) > 0 {
			s.setRowLength.Do(func() {
				s.rowLength = cmp.Or(s.rowLength, longestRow(batch.Cells))
				journal.Set(ctx, rowLengthName, s.rowLength)
			})
		}
		return census.Write(batch)
	})
	if err != nil {
		return err
	}
	part, err := census.finish()
	if err == nil {
		task.Note, err = mapreduce.EncodeNote(part)
	}
	return err
}

func (s *lineSource) collect(_ context.Context, receipts []mapreduce.Receipt) error {
	parts, err := mapreduce.DecodeNotes[Profile](receipts)
	s.profile = newProfile(s.layout.Borders)
	for i := range parts {
		s.profile.add(&parts[i], s.top)
	}
	return err
}

// longestRow returns the length of the longest escaped row, within a row's limit.
func longestRow(cells cell.Block) (length int) {
	var escaped []byte
	for row := range cells.Rows() {
		escaped = cell.AppendEscaped(escaped[:0], row.First().Row())
		length = max(length, len(escaped))
	}
	return min(length, cell.MaxRowLength)
}

// lineWriter emits one split's lines. It keeps its first error for failure,
// and a nil lineWriter does nothing.
type lineWriter struct {
	source  *lineSource
	batcher cell.Batcher
	err     error
	// serial is the next timestamp. No other split has it.
	serial int64
	// text starts with rowEnd bytes: the current row and a separator.
	text, scratch []byte
	rowEnd        int
}

func (w *lineWriter) startRow(row []byte) {
	if w != nil {
		w.text = append(cell.AppendEscaped(w.text[:0], row), w.source.separator...)
		w.rowEnd = len(w.text)
	}
}

func (w *lineWriter) label(column *columnSlot) []byte {
	if len(column.label) == 0 {
		family := append(cell.AppendEscaped(column.label, column.family), w.source.separator...)
		column.label = cell.AppendEscaped(family, column.qualifier)
	}
	return column.label
}

// addVersions counts a column's versions in the current row.
func (w *lineWriter) addVersions(column *columnSlot, versions int64) {
	if w != nil {
		w.text = append(append(w.text[:w.rowEnd], w.label(column)...), versionsSuffix...)
		w.add(w.text, versions)
	}
}

func (w *lineWriter) addColumn(column *columnSlot) {
	if w != nil {
		w.add(w.label(column), column.totals.Rows)
		w.scratch = append(append(w.scratch[:0], column.label...), sizeSuffix...)
		w.add(w.scratch, column.totals.Bytes)
	}
}

// finish adds the split's totals.
func (w *lineWriter) finish(p *Profile) error {
	if w == nil || p.Rows == 0 {
		return nil
	}
	var qualifiers int64
	for _, family := range p.Families {
		// Every split that has the family emits the same two keys, so it counts once.
		once := -1 - int64(xxhash.Sum64(family.Name)>>1)
		w.emit(family.Name, 1, once)
		w.emit([]byte("Total Families Across all Rows"), 1, once)
		w.add([]byte(family.Name.String()+sizeSuffix), family.Bytes)
		qualifiers += family.Other.Rows
		for _, column := range family.Columns {
			qualifiers += column.Rows
		}
	}
	w.add([]byte("Total Qualifiers across all Rows"), qualifiers)
	w.add([]byte("Total ROWS"), p.Rows)
	w.add([]byte("Total SIZE"), p.Bytes)
	if w.err != nil {
		return w.err
	}
	return w.batcher.Flush()
}

// add raises a line's number by n.
func (w *lineWriter) add(text []byte, n int64) {
	w.emit(text, n, w.serial)
	w.serial += w.source.layout.Splits
}

func (w *lineWriter) emit(text []byte, n, timestamp int64) {
	if w.err != nil {
		return
	}
	var number [binary.MaxVarintLen64]byte
	cut := min(len(text), w.source.rowLength)
	w.batcher.Cells = w.batcher.Cells.Append(&cell.Fields{
		Row: text[:cut], Qualifier: text[cut:], Timestamp: timestamp, Type: cell.Put,
		Value: binary.AppendUvarint(number[:0], uint64(n)),
	})
	w.err = w.batcher.EndRow()
}

func (w *lineWriter) failure() error {
	if w == nil {
		return nil
	}
	return w.err
}

package source

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
)

var (
	// errNotData marks a line that is skipped: a blank one, or a header again.
	errNotData  = errors.New("the line holds no data")
	errNoValues = errors.New("it has no value to store")
)

// fatalLineError is the fault of a line that casts doubt on other lines, so
// that setting it aside would not do.
type fatalLineError struct{ error }

// textLines makes cells of one file's records. It belongs to one goroutine.
type textLines struct {
	*textLayout
	options *TextOptions
	shape   *textShape
	// cells has the parts that never change of a cell for each of data.
	cells       []cell.Fields
	headerNames [][]byte
	maxCellSize int
	// exact says that a field of spaces is data.
	exact bool
	dates dateReader

	row, value []byte
	tags       cell.Tags
}

func newTextLines(options *TextOptions, shape *textShape) *textLines {
	l := &textLines{
		textLayout: shape.layout, options: options, shape: shape,
		maxCellSize: int(cmp.Or(options.MaxCellSize, cell.MaxSize)),
		exact:       options.Java || shape.exported, dates: dateReader{order: options.DateOrder},
	}
	for _, i := range l.data {
		l.cells = append(l.cells, cell.Fields{Family: l.list[i].Family, Qualifier: l.list[i].Qualifier, Type: cell.Put})
	}
	if !shape.exported { // there, a row that equals the header is a row
		for _, name := range l.names {
			l.headerNames = append(l.headerNames, []byte(name))
		}
	}
	return l
}

// append adds a record's cells to block, or none if it returns an error.
func (l *textLines) append(block cell.Block, record *delimited.Record) (_ cell.Block, err error) {
	fields := record.Fields
	if err := l.check(record); err != nil {
		return block, err
	}
	if l.shape.exported {
		for i, field := range fields {
			fields[i] = delimited.Unguard(field)
		}
	}
	if l.row, err = l.key.Append(l.row[:0], fields); err != nil {
		return block, err
	}
	timestamp, err := l.timestampOf(fields)
	if err != nil {
		return block, err
	}
	if err := l.setTags(fields); err != nil {
		return block, err
	}

	out := block
	for n, i := range l.data {
		if i >= len(fields) {
			continue
		}
		value, c := fields[i], &l.list[i]
		if len(value) == 0 || c.Type != column.String {
			if !l.stores(value, c.Type) {
				continue
			}
			if l.value, err = c.Type.AppendStored(l.value[:0], value); err != nil {
				return block, c.Wrap(err)
			}
			value = l.value
		}
		f, start := &l.cells[n], len(out)
		f.Row, f.Timestamp, f.Value, f.Tags = l.row, timestamp, value, l.tags
		out = out.Append(f)
		if size := len(out) - start - 4; size > l.maxCellSize {
			return block, c.Wrap(fmt.Errorf("the cell has %d bytes, and hbase.client.keyvalue.maxsize is %d", size, l.maxCellSize))
		}
		if len(out)-len(block) > cell.MaxSize {
			return block, fmt.Errorf("its cells have more than the limit of %d MiB", cell.MaxSize>>20)
		}
	}
	if len(out) > len(block) {
		return out, nil
	}
	if l.shape.exported {
		return block, errNotData // its row had none of the columns
	}
	return block, errNoValues
}

// stores reports whether a field that is empty or typed makes a cell.
func (l *textLines) stores(field []byte, kind column.Type) bool {
	if kind != column.String && kind != column.Hex && kind != column.Base64 {
		return len(bytes.TrimSpace(field)) > 0 // there is no empty number
	}
	return len(field) > 0 || !l.options.SkipEmpty && (field != nil || !l.shape.exported)
}

// check returns nil for a well-formed record of data with the right fields.
func (l *textLines) check(record *delimited.Record) error {
	fields := record.Fields
	if record.Fault != nil {
		return recordFault(record)
	}
	// No line of data pays for more than a look at its first field.
	first := delimited.TrimName(fields[0])
	if len(first) == 0 && l.isBlank(fields) {
		return errNotData
	}
	if l.isName(first) {
		if err := l.checkNotHeader(fields); err != nil {
			return err
		}
	}
	if len(fields) == l.fields {
		return nil
	}
	if len(fields) < l.minFields || len(fields) > l.maxFields || len(fields) > l.fields && !l.isBlank(fields[l.fields:]) {
		return l.widthFault(record)
	}
	return nil
}

func recordFault(record *delimited.Record) error {
	switch {
	case record.Lines == 1:
		return record.Fault
	case errors.Is(record.Fault, delimited.ErrUnclosedQuote):
		return fatalLineError{fmt.Errorf("%w, and would swallow the rest of the file: close it, or add --format tsv if quotes are data", record.Fault)}
	}
	return fmt.Errorf("quotes join it to the next %d lines, and then %w", record.Lines-1, record.Fault)
}

func (l *textLines) isBlank(fields [][]byte) bool {
	for _, field := range fields {
		if len(field) > 0 && (l.exact && len(fields) > 1 || len(delimited.TrimName(field)) > 0) {
			return false
		}
	}
	return true
}

func (l *textLines) isName(field []byte) bool {
	for _, name := range l.headerNames {
		if len(name) == len(field) && bytes.EqualFold(name, field) {
			return true
		}
	}
	return false
}

// checkNotHeader finds the headers that joining files leaves among the data.
func (l *textLines) checkNotHeader(fields [][]byte) error {
	if len(fields) < l.fields {
		return nil
	}
	inOrder := true
	for i, name := range l.headerNames {
		isThis := func(field []byte) bool { return bytes.EqualFold(delimited.TrimName(field), name) }
		if !isThis(fields[i]) {
			if inOrder = false; !slices.ContainsFunc(fields, isThis) {
				return nil
			}
		}
	}
	if inOrder {
		return errNotData
	}
	return fatalLineError{errors.New("it is a header in another order than the first: put the lines from here on in a file of their own")}
}

func (l *textLines) widthFault(record *delimited.Record) error {
	count, source := len(record.Fields), "the column list"
	if l.names != nil {
		source = "the header"
	}
	fault := fmt.Sprintf("it has %d fields and %s has %d", count, source, l.fields)
	if count > l.fields {
		return fmt.Errorf("%s: a value may hold the separator %q; a field that is not wanted is listed as -", fault, l.shape.dialect.Separator)
	}
	if count > 1 {
		return errors.New(fault)
	}
	fault = fmt.Sprintf("it has no %q between fields", l.shape.dialect.Separator)
	if bytes.IndexByte(record.Raw, 0) >= 0 {
		return fmt.Errorf("%s: it holds NUL bytes, so the file may be binary, or need --encoding", fault)
	}
	for _, other := range []byte(csvSeparators + " :\x01") {
		if bytes.Count(record.Fields[0], []byte{other}) == l.fields-1 && other != l.shape.dialect.Separator {
			return fmt.Errorf("%s: try --separator '%s'", fault, cell.Escape([]byte{other}))
		}
	}
	return errors.New(fault)
}

func (l *textLines) timestampOf(fields [][]byte) (int64, error) {
	if l.timestamp == absentField {
		return l.options.Timestamp, nil
	}
	timestamp, err := l.dates.read(bytes.TrimSpace(fields[l.timestamp]))
	if timestamp == cell.Latest { // a server would put its own clock there
		timestamp = l.options.Timestamp
	}
	return timestamp, err
}

// setTags reads HBASE_CELL_TTL: milliseconds as decimal text or, as Java wants
// them, in 8 raw bytes. Raw bytes that start like text would be 70 million years.
func (l *textLines) setTags(fields [][]byte) error {
	if l.ttl == absentField {
		return nil
	}
	var ttl int64
	switch field := fields[l.ttl]; {
	case len(field) == 8 && (field[0] == 0 || field[0] > '~'):
		ttl = column.Integer(field)
	case len(field) > 0 || l.options.Java:
		var err error
		if ttl, err = strconv.ParseInt(strings.TrimSpace(string(field)), 10, 64); err != nil {
			return fmt.Errorf("the TTL %s is not milliseconds, as digits or in 8 raw bytes", column.Quote(field))
		}
	}
	if l.tags = l.tags[:0]; ttl > 0 {
		var payload [8]byte
		binary.BigEndian.PutUint64(payload[:], uint64(ttl))
		l.tags = l.tags.Append(cell.TagTTL, payload[:])
	}
	return nil
}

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
	"github.com/hbmr/hbmr/internal/visibility"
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
	options     *TextOptions
	shape       *textShape
	cells       []textCell // for each of data
	headerNames [][]byte
	maxCellSize int
	// exact says that a field of spaces is data.
	exact       bool
	dates       dateReader
	expressions visibility.Memo[cell.Tags]

	row, value []byte
	tags       cell.Tags
}

func newTextLines(options *TextOptions, shape *textShape) *textLines {
	l := &textLines{
		textLayout: shape.layout, options: options, shape: shape,
		maxCellSize: int(cmp.Or(options.MaxCellSize, cell.MaxSize)),
		exact:       options.Java || shape.exported, dates: dateReader{order: options.DateOrder},
		expressions: visibility.Memo[cell.Tags]{Make: options.visibilityTag},
	}
	for _, i := range l.data {
		l.cells = append(l.cells, newTextCell(i, l.list[i], options.Timestamp))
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
	if l.timestamp != absentField {
		if err := l.setTimestamp(fields[l.timestamp]); err != nil {
			return block, err
		}
	}
	if l.tags = l.tags[:0]; l.ttl != absentField {
		if err := l.setTTL(fields[l.ttl]); err != nil {
			return block, err
		}
	}
	if l.visibility != absentField {
		if err := l.addVisibility(fields[l.visibility]); err != nil {
			return block, err
		}
	}

	out := block
	for i := range l.cells {
		c := &l.cells[i]
		if c.field >= len(fields) {
			continue
		}
		value := fields[c.field]
		if len(value) == 0 || c.kind != column.String {
			if !l.stores(value, c.kind) {
				continue
			}
			if l.value, err = c.kind.AppendStored(l.value[:0], value); err != nil {
				return block, l.list[c.field].Wrap(err)
			}
			value = l.value
		}
		size := cellHeadSize + len(l.row) + len(c.keyTail) + len(value)
		if size > l.maxCellSize || len(out)-len(block)+size > cell.MaxSize {
			return block, l.list[c.field].Wrap(l.sizeFault(size))
		}
		out = c.append(out, l.row, value, l.tags)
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

func (l *textLines) sizeFault(size int) error {
	if size > l.maxCellSize && l.options.MaxCellSize > 0 {
		return fmt.Errorf("the cell has %d bytes, and hbase.client.keyvalue.maxsize is %d", size, l.maxCellSize)
	}
	return fmt.Errorf("the line's cells have more than the limit of %d MiB", cell.MaxSize>>20)
}

func (l *textLines) setTimestamp(field []byte) error {
	timestamp, err := l.dates.read(bytes.TrimSpace(field))
	if timestamp == cell.Latest { // a server would put its own clock there
		timestamp = l.options.Timestamp
	}
	for _, c := range l.cells {
		c.setTimestamp(timestamp)
	}
	return err
}

// setTTL reads milliseconds as decimal text or, as Java wants them, in 8 raw
// bytes. Raw bytes that start like text would be millions of years.
func (l *textLines) setTTL(field []byte) error {
	var ttl int64
	switch {
	case len(field) == 8 && (field[0] == 0 || field[0] > '~'):
		ttl = column.Integer(field)
	case len(field) > 0 || l.options.Java:
		var err error
		if ttl, err = strconv.ParseInt(strings.TrimSpace(string(field)), 10, 64); err != nil {
			return fmt.Errorf("the TTL %s is not milliseconds, as digits or in 8 raw bytes", column.Quote(field))
		}
	}
	if ttl > 0 {
		var payload [8]byte
		binary.BigEndian.PutUint64(payload[:], uint64(ttl))
		l.tags = l.tags.Append(cell.TagTTL, payload[:])
	}
	return nil
}

// cellHeadSize is the bytes of a cell before its row: the lengths of its key,
// its value and its row.
const cellHeadSize = 4 + 4 + 2

// textCell makes the cells of one column. All of their key but the row is laid
// out once, which [cell.Block.Append] would do for each.
type textCell struct {
	field   int
	kind    column.Type
	keyTail []byte // family, qualifier, timestamp and type
}

func newTextCell(field int, c column.Column, timestamp int64) textCell {
	rowless := cell.Block{}.Append(&cell.Fields{Family: c.Family, Qualifier: c.Qualifier, Timestamp: timestamp, Type: cell.Put})
	return textCell{field, c.Type, rowless.First()[cellHeadSize:]}
}

func (c *textCell) setTimestamp(timestamp int64) {
	binary.BigEndian.PutUint64(c.keyTail[len(c.keyTail)-1-8:], uint64(timestamp))
}

func (c *textCell) append(block cell.Block, row, value []byte, tags cell.Tags) cell.Block {
	size := cellHeadSize + len(row) + len(c.keyTail) + len(value)
	if len(tags) > 0 {
		size += 2 + len(tags)
	}
	block = binary.BigEndian.AppendUint32(block, uint32(size))
	block = binary.BigEndian.AppendUint32(block, uint32(2+len(row)+len(c.keyTail)))
	block = binary.BigEndian.AppendUint32(block, uint32(len(value)))
	block = binary.BigEndian.AppendUint16(block, uint16(len(row)))
	block = append(append(append(block, row...), c.keyTail...), value...)
	if len(tags) > 0 {
		block = append(binary.BigEndian.AppendUint16(block, uint16(len(tags))), tags...)
	}
	return block
}

package column

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Record holds one row's stored bytes for each column of a list. An absent
// value is nil, and an empty one is not.
type Record [][]byte

// CheckRecord reports whether the list can describe a [Record], which holds
// only the row key and data columns.
func (l List) CheckRecord() error {
	for _, c := range l {
		if c.Role != Data && c.Role != RowKey {
			return fmt.Errorf("column %s is for importtsv alone: list only HBASE_ROW_KEY and FAMILY:QUALIFIER here", c.Name())
		}
	}
	return nil
}

// Picker makes one record of each row that it is given, from the newest value
// of each listed column. A row's cells must be adjacent, and may span batches.
type Picker struct {
	emit     func(Record) error
	keyField int
	// fields maps a column, as it is laid out in a key, to its place in the list.
	fields map[string]int

	row    []byte // empty between rows
	record Record
	newest []version
}

type version struct {
	timestamp int64
	value     []byte // never nil
}

// NewPicker returns a Picker that lends each record to emit, and names the row
// in emit's errors.
func NewPicker(list List, emit func(Record) error) (*Picker, error) {
	if err := list.CheckRecord(); err != nil {
		return nil, err
	}
	p := &Picker{
		emit: emit, keyField: list.Index(RowKey), fields: map[string]int{},
		record: make(Record, len(list)), newest: make([]version, len(list)),
	}
	for i, c := range list {
		if c.Role == Data {
			p.fields[string(slices.Concat([]byte{byte(len(c.Family))}, c.Family, c.Qualifier))] = i
			p.newest[i].value = []byte{}
		}
	}
	return p, nil
}

// Write takes a batch, and emits the rows that are known to be complete.
func (p *Picker) Write(batch cell.Batch) error {
	for c := range batch.Cells.Cells() {
		key := c.Key()
		if key.Type() != cell.Put {
			return fmt.Errorf("cell %s is a delete marker, which one record per row cannot hold: leave out --all.cells or --columns", key)
		}
		row := key.Row()
		if !bytes.Equal(row, p.row) {
			if err := p.Flush(); err != nil {
				return err
			}
			p.row = append(p.row, row...)
		}
		i, listed := p.fields[string(key.Column()[2+len(row):])]
		if listed && (p.record[i] == nil || key.Timestamp() > p.newest[i].timestamp) {
			p.newest[i] = version{key.Timestamp(), append(p.newest[i].value[:0], c.Value()...)}
			p.record[i] = p.newest[i].value
		}
	}
	return nil
}

// Flush emits the last row.
func (p *Picker) Flush() error {
	if len(p.row) == 0 {
		return nil
	}
	if p.keyField >= 0 {
		p.record[p.keyField] = p.row
	}
	err := p.emit(p.record)
	if err != nil {
		err = fmt.Errorf("row %s: %w", Quote(p.row), err)
	}
	p.row = p.row[:0]
	clear(p.record)
	return err
}

// Builder is the reverse of [Picker]: it makes a row of cells of each record.
type Builder struct {
	list      List
	keyField  int
	order     []int // the data columns, as HBase sorts them
	timestamp int64
}

// NewBuilder returns a Builder whose cells have the given timestamp.
func NewBuilder(list List, timestamp int64) (*Builder, error) {
	if err := list.CheckRecord(); err != nil {
		return nil, err
	}
	b := &Builder{list: list, keyField: list.Index(RowKey), timestamp: timestamp}
	if b.keyField < 0 || len(list) < 2 {
		return nil, fmt.Errorf("the columns %s make no cells: list HBASE_ROW_KEY and at least one FAMILY:QUALIFIER", list)
	}
	for i := range list {
		if i != b.keyField {
			b.order = append(b.order, i)
		}
	}
	slices.SortFunc(b.order, func(i, j int) int {
		return cmp.Or(bytes.Compare(list[i].Family, list[j].Family), bytes.Compare(list[i].Qualifier, list[j].Qualifier))
	})
	return b, nil
}

// Append adds a cell for each of the record's values, in HBase's order. A
// record with a key alone adds nothing, since HBase has no empty rows.
func (b *Builder) Append(block cell.Block, record Record) (cell.Block, error) {
	f := cell.Fields{Row: record[b.keyField], Timestamp: b.timestamp, Type: cell.Put}
	if len(f.Row) == 0 {
		return block, errors.New("HBASE_ROW_KEY is missing or empty: give each record a row key")
	}
	out := block
	for _, i := range b.order {
		if record[i] == nil {
			continue
		}
		f.Family, f.Qualifier, f.Value = b.list[i].Family, b.list[i].Qualifier, record[i]
		if err := f.Check(); err != nil {
			return block, b.list[i].Wrap(err)
		}
		out = out.Append(&f)
	}
	return out, nil
}

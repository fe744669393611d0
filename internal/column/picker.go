package column

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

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

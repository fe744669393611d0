package column

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Loader is the reverse of [Picker]: it makes batches of cells from records.
type Loader struct {
	list      List
	keyField  int
	order     []int // the data columns, as HBase sorts them
	timestamp int64
	locate    func(error) error

	batcher cell.Batcher
	row     []byte
}

// NewLoader returns a Loader for records with the list's [List.Fields]. Cells
// get timestamp unless they have their own. An error in a record goes through
// locate, which adds its place in the input; emit's errors stay as they are.
func NewLoader(list List, timestamp int64, locate func(error) error, emit cell.Emit) (*Loader, error) {
	l := &Loader{list: list, keyField: list.Index(RowKey), timestamp: timestamp, locate: locate, batcher: cell.Batcher{Emit: emit}}
	if len(list) == 0 {
		return l, nil
	}
	if err := list.CheckRecord(); err != nil {
		return nil, err
	}
	if l.keyField < 0 || len(list) < 2 {
		return nil, fmt.Errorf("the columns %s make no cells: list HBASE_ROW_KEY and at least one FAMILY:QUALIFIER", list)
	}
	for i := range list {
		if i != l.keyField {
			l.order = append(l.order, i)
		}
	}
	slices.SortFunc(l.order, func(i, j int) int {
		return cmp.Or(bytes.Compare(list[i].Family, list[j].Family), bytes.Compare(list[i].Qualifier, list[j].Qualifier))
	})
	return l, nil
}

// Add takes a record. A row's record with a key alone adds nothing, since HBase
// has no empty rows.
func (l *Loader) Add(record Record) error {
	if len(l.list) == 0 {
		f, err := l.cellOf(record)
		if err != nil {
			return l.locate(err)
		}
		return l.add(&f)
	}
	f := cell.Fields{Row: record[l.keyField], Timestamp: l.timestamp, Type: cell.Put}
	if len(f.Row) == 0 {
		return l.locate(errors.New("HBASE_ROW_KEY is missing or empty: give each record a row key"))
	}
	for _, i := range l.order {
		if record[i] != nil {
			f.Family, f.Qualifier, f.Value = l.list[i].Family, l.list[i].Qualifier, record[i]
			if err := l.add(&f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Loader) cellOf(record Record) (cell.Fields, error) {
	f := cell.Fields{
		Row: record[CellRow], Family: record[CellFamily], Qualifier: record[CellQualifier],
		Timestamp: l.timestamp, Type: cell.Put, Value: record[CellValue], Tags: record[CellTags],
	}
	if stored := record[CellTimestamp]; stored != nil {
		f.Timestamp = Integer(stored)
	}
	if name := record[CellType]; name != nil {
		types := [...]cell.Type{cell.Put, cell.Delete, cell.DeleteColumn, cell.DeleteFamily, cell.DeleteFamilyVersion}
		i := slices.IndexFunc(types[:], func(t cell.Type) bool { return t.String() == string(name) })
		if i < 0 {
			return f, fmt.Errorf("unknown type %s: use one of %v", Quote(name), slices.Clone(types[:]))
		}
		f.Type = types[i]
	}
	// A mistyped name in jq gives null, which must not become an empty value.
	var missing int
	switch {
	case f.Row == nil:
		missing = CellRow
	case f.Family == nil:
		missing = CellFamily
	case f.Qualifier == nil && !f.Type.CoversFamily():
		missing = CellQualifier
	case f.Value == nil && f.Type == cell.Put:
		missing = CellValue
	default:
		return f, checkFamily(f.Family)
	}
	return f, fmt.Errorf("the field %s is missing or null: a %s needs it", cellFields[missing].Name, f.Type)
}

func (l *Loader) add(f *cell.Fields) error {
	if err := f.Check(); err != nil {
		return l.locate(err)
	}
	// A row is known to go on, or to have ended, only when the next cell comes.
	var err error
	if bytes.Equal(f.Row, l.row) {
		err = l.batcher.EndCell()
	} else {
		l.row = append(l.row[:0], f.Row...)
		err = l.batcher.EndRow()
	}
	if err == nil {
		l.batcher.Cells = l.batcher.Cells.Append(f)
	}
	return err
}

// Flush emits what is left.
func (l *Loader) Flush() error { return l.batcher.Flush() }

package column

import (
	"errors"
	"fmt"
	"slices"
)

// Record holds one row's stored bytes for each column of a list. An absent
// value is nil, and an empty one is not.
type Record [][]byte

// Field is a named place in a [Record].
type Field struct {
	Name string
	Type Type
}

// The places in a record that holds one cell rather than one row.
const (
	CellRow = iota
	CellFamily
	CellQualifier
	CellTimestamp
	CellType
	CellValue
	CellTags
)

var cellFields = [...]Field{
	{"row", String}, {"family", String}, {"qualifier", String}, {"timestamp", Long},
	{"type", String}, {"value", String}, {"tags", String},
}

// Fields returns the fields of the list's records. An empty list stands for one
// record per cell, whose strings may hold any bytes.
func (l List) Fields() []Field {
	if len(l) == 0 {
		return slices.Clone(cellFields[:])
	}
	fields := make([]Field, len(l))
	for i, c := range l {
		fields[i] = Field{c.Name(), c.Type}
	}
	return fields
}

// CheckRecord reports whether the list can describe a [Record], which holds
// only the row key and data columns.
func (l List) CheckRecord() error {
	if len(l) == 0 {
		return errors.New("one record per row needs a list of columns: give --columns, such as HBASE_ROW_KEY,d:name")
	}
	for _, c := range l {
		if c.Role != Data && c.Role != RowKey {
			return fmt.Errorf("column %s is for importtsv alone: list only HBASE_ROW_KEY and FAMILY:QUALIFIER here", c.Name())
		}
	}
	return nil
}

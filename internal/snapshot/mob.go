package snapshot

import (
	"encoding/binary"
	"errors"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// A cell with TagMOBReference holds, in place of its value, that value's int32
// length and the name of a file of the table in TagMOBTable.
const (
	TagMOBReference cell.TagType = 5
	TagMOBTable     cell.TagType = 6
)

// MOBReference says where a cell's value is. Its slices are lent by the cell.
type MOBReference struct {
	Table, Family, File []byte
	Length              int
}

// ParseMOBReference reports whether c stands for a value in a MOB file.
func ParseMOBReference(c cell.Cell) (reference MOBReference, found bool, _ error) {
	for kind, payload := range c.Tags().All() {
		found = found || kind == TagMOBReference
		if kind == TagMOBTable && reference.Table == nil {
			reference.Table = payload
		}
	}
	if !found {
		return reference, false, nil
	}
	value := c.Value()
	if len(value) <= 4 || reference.Table == nil {
		return reference, false, errors.New("the reference lacks its file or table")
	}
	reference.Family, reference.File, reference.Length = c.Family(), value[4:], int(binary.BigEndian.Uint32(value))
	return reference, true, nil
}

// MOBFile returns the file that a reference names. Its Size is unknown.
func (t *Table) MOBFile(reference MOBReference) (StoreFile, error) {
	table, err := schema.ParseTableName(string(reference.Table))
	if err != nil {
		return StoreFile{}, err
	}
	return newStoreFile(t.Root, place{table, mobRegion(table), string(reference.Family)}, string(reference.File))
}

// mobRegion names the pseudo-region that holds a table's MOB files.
func mobRegion(table schema.TableName) string { return encodedName(table, []byte(".mob"), 0) }

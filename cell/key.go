package cell

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
)

const (
	keyTailSize  = 8 + 1 // timestamp and type
	keyFixedSize = 2 + 1 + keyTailSize
)

// Key is a view of the part of a cell that orders it. Keys do not sort
// bytewise; use [Compare].
type Key []byte

// Row returns the row key.
func (k Key) Row() []byte { return k[2 : 2+int(binary.BigEndian.Uint16(k))] }

// Family returns the column family's name.
func (k Key) Family() []byte {
	at := 2 + int(binary.BigEndian.Uint16(k))
	return k[at+1 : at+1+int(k[at])]
}

// Qualifier returns the column's name within its family.
func (k Key) Qualifier() []byte {
	at := 2 + int(binary.BigEndian.Uint16(k))
	return k[at+1+int(k[at]) : len(k)-keyTailSize]
}

// Column returns row, family and qualifier as they are stored. The bytes are
// equal exactly for the versions of one column in one row.
func (k Key) Column() []byte { return k[:len(k)-keyTailSize] }

// Timestamp returns the version.
func (k Key) Timestamp() int64 { return int64(binary.BigEndian.Uint64(k[len(k)-keyTailSize:])) }

// Type returns the cell's type.
func (k Key) Type() Type { return Type(k[len(k)-1]) }

// Check reports whether the key's lengths fit. It accepts any type, since
// indexes hold keys that belong to no cell.
func (k Key) Check() error {
	if len(k) < keyFixedSize {
		return errLengths
	}
	row := int(binary.BigEndian.Uint16(k))
	if row > MaxRowLength || keyFixedSize+row > len(k) {
		return errLengths
	}
	if family := int(k[2+row]); family > MaxFamilyLength || keyFixedSize+row+family > len(k) {
		return errLengths
	}
	return nil
}

// String returns row/family:qualifier/timestamp/type, escaped.
func (k Key) String() string {
	return fmt.Sprintf("%s/%s:%s/%d/%s", Escape(k.Row()), Escape(k.Family()), Escape(k.Qualifier()), k.Timestamp(), k.Type())
}

// Compare orders keys as HBase does: row, family and qualifier ascending, then
// timestamp and type descending.
func Compare(a, b Key) int {
	if c := bytes.Compare(a.Row(), b.Row()); c != 0 {
		return c
	}
	if c := bytes.Compare(a.Family(), b.Family()); c != 0 {
		return c
	}
	if c := bytes.Compare(a.Qualifier(), b.Qualifier()); c != 0 {
		return c
	}
	if c := cmp.Compare(b.Timestamp(), a.Timestamp()); c != 0 {
		return c
	}
	return cmp.Compare(b.Type(), a.Type())
}

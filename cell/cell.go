// Package cell holds the one currency of every job: cells in HBase's KeyValue
// layout, read in place and never copied into objects.
//
//	Block: (int32 length, Cell)...
//	Cell:  int32 key length, int32 value length, Key, value, [uint16 tags length, tags]
//	Key:   int16 row length, row, int8 family length, family, qualifier, int64 timestamp, type
//
// Integers are big-endian. Accessors trust their bytes, so bytes from outside
// go through [Block.Check], [Cell.Check] or [Key.Check] first.
package cell

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// MaxRowLength bounds a row key.
	MaxRowLength = math.MaxInt16
	// MaxFamilyLength bounds a family's name.
	MaxFamilyLength = math.MaxInt8
	// MaxTagsLength bounds all tags of one cell.
	MaxTagsLength = math.MaxUint16
	// MaxSize is the largest cell that a reader accepts. A default server takes
	// 10 MiB, and no call to it can exceed this.
	MaxSize = 256 << 20
	// Latest is the timestamp that a server replaces with its own clock.
	Latest = math.MaxInt64

	lengthsSize = 8 // key length and value length
)

// Type says whether a cell is a value or one of the delete markers.
type Type uint8

// The types that HBase stores.
const (
	Put                 Type = 4
	Delete              Type = 8  // one version of a column
	DeleteFamilyVersion Type = 10 // one version of every column of a family
	DeleteColumn        Type = 12 // a column, up to the timestamp
	DeleteFamily        Type = 14 // a family, up to the timestamp
)

// Valid reports whether HBase stores cells of this type.
func (t Type) Valid() bool {
	return t == Put || t == Delete || t == DeleteFamilyVersion || t == DeleteColumn || t == DeleteFamily
}

// CoversFamily reports whether the type is a marker for all columns of a family.
func (t Type) CoversFamily() bool { return t == DeleteFamily || t == DeleteFamilyVersion }

// String returns HBase's name for the type.
func (t Type) String() string {
	switch t {
	case Put:
		return "Put"
	case Delete:
		return "Delete"
	case DeleteFamilyVersion:
		return "DeleteFamilyVersion"
	case DeleteColumn:
		return "DeleteColumn"
	case DeleteFamily:
		return "DeleteFamily"
	}
	return fmt.Sprintf("Type(%d)", uint8(t))
}

// Cell is a view of one KeyValue. What its methods return shares its memory.
type Cell []byte

// Key returns everything that orders the cell.
func (c Cell) Key() Key {
	return Key(c[lengthsSize : lengthsSize+binary.BigEndian.Uint32(c)])
}

// Row returns the row key.
func (c Cell) Row() []byte { return Key(c[lengthsSize:]).Row() }

// Family returns the column family's name.
func (c Cell) Family() []byte { return Key(c[lengthsSize:]).Family() }

// Qualifier returns the column's name within its family.
func (c Cell) Qualifier() []byte { return c.Key().Qualifier() }

// Timestamp returns the cell's version.
func (c Cell) Timestamp() int64 { return c.Key().Timestamp() }

// Type returns the cell's type.
func (c Cell) Type() Type { return Type(c[lengthsSize-1+binary.BigEndian.Uint32(c)]) }

// Value returns the cell's value.
func (c Cell) Value() []byte {
	start := lengthsSize + binary.BigEndian.Uint32(c)
	return c[start : start+binary.BigEndian.Uint32(c[4:])]
}

// Tags returns the cell's tags, which are empty for most cells.
func (c Cell) Tags() Tags {
	end := lengthsSize + int(binary.BigEndian.Uint32(c)) + int(binary.BigEndian.Uint32(c[4:]))
	if end == len(c) {
		return nil
	}
	return Tags(c[end+2:])
}

// Fields takes the cell apart.
func (c Cell) Fields() Fields {
	key := c.Key()
	return Fields{
		Row: key.Row(), Family: key.Family(), Qualifier: key.Qualifier(),
		Timestamp: key.Timestamp(), Type: key.Type(), Value: c.Value(), Tags: c.Tags(),
	}
}

var errLengths = errors.New("a cell's lengths do not add up")

// Check reports whether c is exactly one well-formed cell.
func (c Cell) Check() error {
	if len(c) < lengthsSize {
		return errLengths
	}
	end := lengthsSize + int64(binary.BigEndian.Uint32(c)) + int64(binary.BigEndian.Uint32(c[4:]))
	if rest := int64(len(c)) - end; rest != 0 {
		if rest < 2 || int64(binary.BigEndian.Uint16(c[end:])) != rest-2 {
			return errLengths
		}
		if err := c.Tags().Check(); err != nil {
			return err
		}
	}
	if err := c.Key().Check(); err != nil {
		return err
	}
	if !c.Type().Valid() {
		return fmt.Errorf("a cell has the unknown type %d", uint8(c.Type()))
	}
	// What one reader let through, a writer would store and no other reader take.
	if len(c) > MaxSize && len(c.Qualifier())+len(c.Value()) > MaxSize {
		return fmt.Errorf("row '%s': %w", Escape(c.Row()), TooLarge(len(c.Qualifier())+len(c.Value())))
	}
	return nil
}

// TooLarge is the size of a cell above MaxSize.
type TooLarge int

func (size TooLarge) Error() string {
	return fmt.Sprintf("the cell has %d bytes; the limit is %d", int(size), MaxSize)
}

// Fields is a cell taken apart, for building one with [Block.Append].
type Fields struct {
	Row, Family, Qualifier []byte
	Timestamp              int64
	Type                   Type
	Value                  []byte
	Tags                   Tags
}

// Check reports whether HBase can store the fields as a cell.
func (f *Fields) Check() error {
	switch {
	case len(f.Row) == 0:
		return errors.New("the row key is empty")
	case len(f.Row) > MaxRowLength:
		return fmt.Errorf("the row key has %d bytes; the limit is %d", len(f.Row), MaxRowLength)
	case len(f.Family) > MaxFamilyLength:
		return fmt.Errorf("the family name has %d bytes; the limit is %d", len(f.Family), MaxFamilyLength)
	case len(f.Tags) > MaxTagsLength:
		return fmt.Errorf("the tags have %d bytes; the limit is %d", len(f.Tags), MaxTagsLength)
	case len(f.Qualifier)+len(f.Value) > MaxSize:
		return TooLarge(len(f.Qualifier) + len(f.Value))
	case !f.Type.Valid():
		return fmt.Errorf("the cell has the unknown type %d", uint8(f.Type))
	}
	return f.Tags.Check()
}

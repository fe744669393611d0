package cell

import (
	"encoding/binary"
	"errors"
	"iter"
)

// TagType says what a tag holds.
type TagType uint8

// The tags that change who sees a cell, or for how long.
const (
	TagACL        TagType = 1
	TagVisibility TagType = 2 // label numbers, which are local to a cluster
	// TagVisibilityFormat precedes the TagVisibility tags, and says that their numbers are sorted.
	TagVisibilityFormat TagType = 4
	TagExpression       TagType = 7 // visibility labels by name, as in (a|b)&!c
	TagTTL              TagType = 8 // int64 milliseconds from the cell's timestamp
)

// Tags is a cell's tags, each a uint16 length, a type and a payload. The
// length counts the type.
type Tags []byte

// All yields each tag's type and payload.
func (t Tags) All() iter.Seq2[TagType, []byte] {
	return func(yield func(TagType, []byte) bool) {
		for rest := t; len(rest) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(rest))
			if !yield(TagType(rest[2]), rest[3:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Has reports whether there is a tag of that type.
func (t Tags) Has(kind TagType) bool {
	for found := range t.All() {
		if found == kind {
			return true
		}
	}
	return false
}

// Append adds a tag.
func (t Tags) Append(kind TagType, payload []byte) Tags {
	t = binary.BigEndian.AppendUint16(t, uint16(1+len(payload)))
	return append(append(t, byte(kind)), payload...)
}

var errTags = errors.New("a cell's tags are malformed")

// Check reports whether the tags' lengths fit.
func (t Tags) Check() error {
	for len(t) > 0 {
		if len(t) < 3 {
			return errTags
		}
		end := 2 + int(binary.BigEndian.Uint16(t))
		if end < 3 || end > len(t) {
			return errTags
		}
		t = t[end:]
	}
	return nil
}

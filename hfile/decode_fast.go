package hfile

import (
	"encoding/binary"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// takeUsual is a short cut through FAST_DIFF, the encoding of most large tables.
// It decodes a cell that has short lengths, no tags, and a row as long as the one
// before. With skip, it first passes the cells of the current row without
// building them. It returns false at any other cell, and at any fault, which
// [decoder.next] then deals with.
func (d *decoder) takeUsual(skip bool) bool {
	if d.encoding != fastDiffID || d.keyLength == 0 {
		return false
	}
	rowEnd := 2 + int(binary.BigEndian.Uint16(d.built[lengthsSize:]))
	familyEnd := rowEnd + len(d.family)
	if 1+int(d.built[lengthsSize+rowEnd]) != len(d.family) {
		return false
	}
	for {
		const longestHead = 1 + 1 + 2 + 1 // flags and the lengths of key, value and shared part
		in := d.in.rest
		if len(in) < longestHead {
			return false
		}
		flags, at, keyLength, valueLength := in[0], 1, d.keyLength, len(d.value)
		if flags&fastSameKeyLength == 0 {
			if keyLength, at = int(in[1]), 2; keyLength >= 0x80 {
				return false
			}
		}
		if flags&fastSameValueLength == 0 {
			if valueLength, at = int(in[at]), at+1; valueLength >= 0x80 {
				if valueLength, at = valueLength&0x7f|int(in[at])<<7, at+1; valueLength >= 1<<14 {
					return false
				}
			}
		}
		shared, columnEnd := int(in[at]), keyLength-keyTailSize
		at++
		newRow, keyEnd := shared < familyEnd, at+columnEnd-shared
		if newRow {
			keyEnd -= len(d.family)
		}
		if shared < 2 || shared >= 0x80 || newRow && shared >= rowEnd || max(shared, familyEnd) > columnEnd ||
			shared > d.keyLength-keyTailSize || keyEnd+keyTailSize > len(in) {
			return false
		}

		sharedBits := 8 * uint(flags&fastSharedTimestamp)
		timestamp := d.timestamp&^(^uint64(0)>>sharedBits) | binary.BigEndian.Uint64(in[keyEnd:])>>sharedBits
		end, kind, value := keyEnd+8-int(flags&fastSharedTimestamp), d.kind, d.value
		if flags&fastSameType == 0 {
			if kind, end = in[end], end+1; !cell.Type(kind).Valid() {
				return false
			}
		}
		if flags&fastSameValue == 0 && end+valueLength <= len(in) {
			value, end = in[end:end+valueLength], end+valueLength
		} else if flags&fastSameValue == 0 || valueLength != len(value) {
			return false
		}
		if d.hasTags {
			if end == len(in) || in[end] != 0 {
				return false
			}
			end++
		}
		if d.hasSequence {
			id, size := codec.Vint(in[end:])
			if size == 0 {
				return false
			}
			d.sequenceID, end = id, end+size
		}
		d.in.rest, d.keyLength, d.timestamp, d.kind, d.value = in[end:], keyLength, timestamp, kind, value
		if skip && !newRow {
			continue
		}

		size := lengthsSize + keyLength + valueLength
		if size > cap(d.built) {
			d.built = slices.Grow(d.built, size-len(d.built))
		}
		d.built = d.built[:size]
		key := d.built[lengthsSize:]
		if newRow {
			// The family stays where it is.
			at += copy(key[shared:rowEnd], in[at:])
			shared = familyEnd
		}
		copy(key[shared:columnEnd], in[at:])
		binary.BigEndian.PutUint64(d.built, uint64(keyLength)<<32|uint64(valueLength))
		binary.BigEndian.PutUint64(key[columnEnd:], timestamp)
		key[keyLength-1] = kind
		copy(key[keyLength:], value)
		d.cell = d.built[:size:size]
		return true
	}
}

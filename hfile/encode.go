package hfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/hbmr/hbmr/cell"
)

// parts is a cell taken apart and related to the one before it, once, for all
// that the writer does with it.
type parts struct {
	cell cell.Cell
	// column is the key without its timestamp and type.
	column, value, tags []byte
	timestamp           uint64
	kind                cell.Type
	// rowEnd is where the row ends in column, and shared is how much of column
	// the previous cell has too.
	rowEnd, shared int
}

func (p *parts) startsRow() bool { return p.shared < p.rowEnd }

func (p *parts) qualifierStart() int { return p.rowEnd + 1 + int(p.column[p.rowEnd]) }

// encoder builds data blocks. Every cell gets a tags length, since a file must
// say so before its first block and cannot know what is to come.
type encoder struct {
	encoding encodingID
	out      []byte
	// plainSize is what the block's cells take without an encoding.
	plainSize    int
	rowPositions []byte

	// These describe the previous cell, in whichever block.
	column    []byte
	timestamp uint64
	kind      cell.Type
	// The previous value is out[valueStart:valueEnd].
	valueStart, valueEnd int
}

// add appends a cell to the block.
func (e *encoder) add(p *parts) {
	first, shared := e.plainSize == 0, p.shared
	if first {
		e.start(p)
	}
	switch e.encoding {
	case fastDiffID:
		e.addFastDiff(p, first)
	case diffID:
		e.addDiff(p, first)
	case prefixID:
		e.addPrefix(p, first)
	default:
		e.addPlain(p)
	}
	e.plainSize += lengthsSize + len(p.column) + keyTailSize + len(p.value) + 2 + len(p.tags)
	e.column = append(e.column[:shared], p.column[shared:]...)
	e.timestamp, e.kind = p.timestamp, p.kind
}

// start begins a block, whose first cell shares nothing.
func (e *encoder) start(p *parts) {
	p.shared = 0
	e.out, e.rowPositions = e.out[:0], e.rowPositions[:0]
	if e.encoding == plainID {
		return
	}
	e.out = binary.BigEndian.AppendUint16(e.out, uint16(e.encoding))
	if e.encoding != rowIndexID {
		e.out = appendInt32(e.out, 0) // the plain size
	}
	if e.encoding == diffID {
		e.out = append(e.out, p.column[p.rowEnd:p.qualifierStart()]...)
	}
}

// finish returns the content of the block, which is lent until the next add.
func (e *encoder) finish() []byte {
	switch e.encoding {
	case plainID:
	case rowIndexID:
		e.out = appendInt32(append(appendInt32(e.out, len(e.rowPositions)/4), e.rowPositions...), e.plainSize)
	default:
		binary.BigEndian.PutUint32(e.out[2:], uint32(e.plainSize))
	}
	e.plainSize = 0
	return e.out
}

// lastKey returns a copy of the previous cell's key.
func (e *encoder) lastKey() cell.Key {
	key := append(make([]byte, 0, len(e.column)+keyTailSize), e.column...)
	return append(binary.BigEndian.AppendUint64(key, e.timestamp), byte(e.kind))
}

func (e *encoder) addPlain(p *parts) {
	if e.encoding == rowIndexID && p.startsRow() {
		e.rowPositions = appendInt32(e.rowPositions, e.plainSize)
	}
	if len(p.tags) > 0 {
		e.out = append(e.out, p.cell...)
	} else {
		e.out = append(append(e.out, p.cell[:lengthsSize+len(p.column)+keyTailSize+len(p.value)]...), 0, 0)
	}
}

func (e *encoder) addPrefix(p *parts, first bool) {
	key, shared := p.cell.Key(), p.shared
	if !first && shared == len(p.column) && shared == len(e.column) {
		shared += sharedTimestampBytes(p.timestamp, e.timestamp)
	}
	out := appendLength(appendLength(appendLength(e.out, len(key)-shared), len(p.value)), shared)
	e.out = appendTags(append(append(out, key[shared:]...), p.value...), p.tags)
}

func (e *encoder) addDiff(p *parts, first bool) {
	var flags byte
	number := p.timestamp
	if !first {
		if len(p.column) == len(e.column) {
			flags |= diffSameKeyLength
		}
		if len(p.value) == e.valueEnd-e.valueStart {
			flags |= diffSameValueLength
		}
		if p.kind == e.kind {
			flags |= diffSameType
		}
		if delta := max(e.timestamp, number) - min(e.timestamp, number); delta < number {
			if flags |= diffIsDelta; number > e.timestamp {
				flags |= diffNegate
			}
			number = delta
		}
	}
	size := (bits.Len64(number|1) + 7) / 8
	out := e.out
	out = append(out, flags|byte(size-1)<<diffSizeShift)
	if flags&diffSameKeyLength == 0 {
		out = appendLength(out, len(p.column)+keyTailSize)
	}
	if flags&diffSameValueLength == 0 {
		out = appendLength(out, len(p.value))
	}
	out = appendColumn(appendLength(out, p.shared), p)
	out = binary.LittleEndian.AppendUint64(out, number)[:len(out)+size]
	if flags&diffSameType == 0 {
		out = append(out, byte(p.kind))
	}
	e.valueStart, e.valueEnd = len(out), len(out)+len(p.value)
	e.out = appendTags(append(out, p.value...), p.tags)
}

func (e *encoder) addFastDiff(p *parts, first bool) {
	out := e.out
	out = append(out, 0) // the flags
	if first {
		out = append(appendLength(appendLength(out, len(p.column)+keyTailSize), len(p.value)), 0)
		out = append(out, p.cell.Key()...)
		e.valueStart, e.valueEnd = len(out), len(out)+len(p.value)
		e.out = appendTags(append(out, p.value...), p.tags)
		return
	}
	sharedTime := sharedTimestampBytes(p.timestamp, e.timestamp)
	flags := byte(sharedTime)
	if len(p.column) == len(e.column) {
		flags |= fastSameKeyLength
	} else {
		out = appendLength(out, len(p.column)+keyTailSize)
	}
	if len(p.value) != e.valueEnd-e.valueStart {
		out = appendLength(out, len(p.value))
	} else if flags |= fastSameValueLength; bytes.Equal(p.value, out[e.valueStart:e.valueEnd]) {
		flags |= fastSameValue
	}
	out = appendColumn(appendLength(out, p.shared), p)
	out = binary.BigEndian.AppendUint64(out, p.timestamp<<(8*sharedTime&63))[:len(out)+8-sharedTime]
	if p.kind == e.kind {
		flags |= fastSameType
	} else {
		out = append(out, byte(p.kind))
	}
	if flags&fastSameValue == 0 {
		e.valueStart, e.valueEnd = len(out), len(out)+len(p.value)
		out = append(out, p.value...)
	}
	out[len(e.out)] = flags
	e.out = appendTags(out, p.tags)
}

// sharedTimestampBytes counts the leading bytes that are equal, at most 7.
func sharedTimestampBytes(a, b uint64) int { return bits.LeadingZeros64(a^b|1) / 8 }

// appendColumn adds what a column does not share, but never its family.
func appendColumn(out []byte, p *parts) []byte {
	from := p.shared
	if from < p.rowEnd {
		out, from = append(out, p.column[from:p.rowEnd]...), p.qualifierStart()
	}
	return append(out, p.column[from:]...)
}

func appendLength(out []byte, n int) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendTags(out, tags []byte) []byte {
	if len(tags) == 0 {
		return append(out, 0)
	}
	return append(appendLength(out, len(tags)), tags...)
}

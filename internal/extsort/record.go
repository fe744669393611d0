package extsort

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/hbmr/hbmr/cell"
)

// Buffers and runs hold records: cells of one row, in order, after the row key.
//
//	record: uint16 row length, uint32 length of the cells, row, cell...
//	cell:   type, origin, timestamp, column length, payload length, [tags length], column, payload
//
// The column is a KeyValue's family length, family and qualifier; the payload
// is its value and whatever follows that. A cell's numbers are varints. No cell
// depends on another, so merges move them as bytes.
const (
	recordHeaderSize = 2 + 4
	maxCellHeader    = 1 + 5*binary.MaxVarintLen64
	hasTags          = 0x80 // in the type's byte
)

func appendRecordHeader(dst, row []byte) []byte {
	return append(append(dst, byte(len(row)), byte(len(row)>>8), 0, 0, 0, 0), row...)
}

func setCellsLength(record []byte, length int) {
	binary.LittleEndian.PutUint32(record[2:], uint32(length))
}

// recordRow returns the row of the record that b starts with.
func recordRow(b []byte) []byte {
	return b[recordHeaderSize : recordHeaderSize+int(binary.LittleEndian.Uint16(b))]
}

// recordBounds returns where the cells of the record at b[0] start and end.
func recordBounds(b []byte) (start, end int) {
	start = recordHeaderSize + int(binary.LittleEndian.Uint16(b))
	return start, start + int(binary.LittleEndian.Uint32(b[2:]))
}

// packed describes one cell of a record.
type packed struct {
	column []byte
	origin int
	// age is the timestamp less the sorter's epoch; it may have wrapped around.
	age  int64
	kind cell.Type
	// The payload lies from payloadAt to size, and its last tagsSize bytes
	// follow the value.
	payloadAt, size, tagsSize int
}

// decode reads the cell that b starts with. The payload need not be there.
func (p *packed) decode(b []byte) {
	origin, at := uvarint(b, 1)
	age, at := uvarint(b, at)
	column, at := uvarint(b, at)
	payload, at := uvarint(b, at)
	var tags uint64
	if b[0]&hasTags != 0 {
		tags, at = uvarint(b, at)
	}
	p.kind, p.origin, p.age = cell.Type(b[0]&^hasTags), int(origin), int64(age>>1)^-int64(age&1)
	p.payloadAt = at + int(column)
	p.column, p.size, p.tagsSize = b[at:p.payloadAt], p.payloadAt+int(payload), int(tags)
}

// uvarint is binary.Uvarint for trusted bytes, small enough to be inlined.
func uvarint(b []byte, at int) (n uint64, next int) {
	for shift := 0; ; shift += 7 {
		c := b[at]
		at++
		if n |= uint64(c&0x7F) << (shift & 63); c < 0x80 {
			return n, at
		}
	}
}

// appendHead adds all of a cell but its payload.
func (p *packed) appendHead(dst []byte, payloadSize int) []byte {
	kind := byte(p.kind)
	if p.tagsSize > 0 {
		kind |= hasTags
	}
	dst = binary.AppendUvarint(append(dst, kind), uint64(p.origin))
	dst = binary.AppendUvarint(dst, uint64(p.age<<1^p.age>>63))
	dst = binary.AppendUvarint(dst, uint64(len(p.column)))
	dst = binary.AppendUvarint(dst, uint64(payloadSize))
	if p.tagsSize > 0 {
		dst = binary.AppendUvarint(dst, uint64(p.tagsSize))
	}
	return append(dst, p.column...)
}

// The parts of a KeyValue that a record does not keep as they are.
const (
	lengthsSize   = 4 + 4
	rowLengthSize = 2
	keyTailSize   = 8 + 1
)

// split takes c apart. It leaves the origin as it is.
func (p *packed) split(c cell.Cell, epoch int64) (row, payload []byte) {
	key := c.Key()
	row, payload = key.Row(), c[lengthsSize+len(key):]
	p.column = key.Column()[rowLengthSize+len(row):]
	p.age, p.kind, p.tagsSize = key.Timestamp()-epoch, key.Type(), len(payload)-len(c.Value())
	return row, payload
}

// order compares the cells of one row.
type order struct {
	origins []origin
	epoch   int64
	// shared is the length of a prefix that all rows have.
	shared int
	// reversed puts the earlier of equal keys first.
	reversed bool
}

// compareKeys is cell.Compare within a row.
func compareKeys(a, b *packed, epoch int64) int {
	x, y := a.column, b.column
	if x[0] != y[0] { // the families differ, and their lengths must not decide
		x, y = x[1:1+int(x[0])], y[1:1+int(y[0])]
	}
	if c := bytes.Compare(x, y); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(b.age+epoch, a.age+epoch), cmp.Compare(b.kind, a.kind))
}

// compare orders by key, and puts the later origin of a key first.
func (o *order) compare(a, b *packed) int {
	if c := compareKeys(a, b, o.epoch); c != 0 {
		return c
	}
	if o.reversed {
		a, b = b, a
	}
	return cmp.Or(cmp.Compare(o.origins[b.origin].split, o.origins[a.origin].split), cmp.Compare(b.origin, a.origin))
}

// prefixSize is how many bytes of a row a prefix holds.
const prefixSize = 7

// prefix returns a number that orders as rest does, as far as it goes: seven
// bytes, padded with zeros, and then the length, which stops at eight.
func prefix(rest []byte) uint64 {
	if len(rest) > prefixSize {
		return binary.BigEndian.Uint64(rest)&^0xFF | (prefixSize + 1)
	}
	n := uint64(len(rest))
	for i, c := range rest {
		n |= uint64(c) << (56 - 8*i)
	}
	return n
}

// isWhole reports whether a prefix holds all the rest of its row.
func isWhole(prefix uint64) bool { return byte(prefix) <= prefixSize }

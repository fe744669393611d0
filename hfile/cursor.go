package hfile

import (
	"encoding/binary"

	"github.com/hbmr/hbmr/internal/codec"
)

// cursor takes fields from untrusted bytes. Once one does not fit, failed is set
// and all that follow are empty, so a parser asks only once, at its end.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) bytes(n int) []byte {
	if uint(n) > uint(len(c.rest)) {
		c.fail()
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) byte() byte {
	if len(c.rest) == 0 {
		c.fail()
		return 0
	}
	b := c.rest[0]
	c.rest = c.rest[1:]
	return b
}

// number takes a big-endian integer of n bytes, at most 8.
func (c *cursor) number(n int) uint64 {
	var number uint64
	for _, b := range c.bytes(n) {
		number = number<<8 | uint64(b)
	}
	return number
}

func (c *cursor) int32() int   { return int(int32(c.number(4))) }
func (c *cursor) int64() int64 { return int64(c.number(8)) }

// length takes a uvarint that counts bytes of a block.
func (c *cursor) length() int {
	if len(c.rest) > 0 && c.rest[0] < 0x80 {
		n := int(c.rest[0])
		c.rest = c.rest[1:]
		return n
	}
	n, size := binary.Uvarint(c.rest)
	if size <= 0 || n > maxBlockSize {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return int(n)
}

func (c *cursor) vint() int64 {
	n, size := codec.Vint(c.rest)
	if size == 0 {
		c.fail()
	}
	c.rest = c.rest[size:]
	return n
}

// vintBytes takes bytes that follow their length as a vint.
func (c *cursor) vintBytes() []byte { return c.bytes(int(max(-1, min(c.vint(), maxBlockSize)))) }

// delimited takes a protobuf message that follows its length.
func (c *cursor) delimited() cursor {
	message := c.bytes(c.length())
	return cursor{rest: message, failed: c.failed}
}

// protoFields takes the rest as a protobuf message and yields its fields.
func (c *cursor) protoFields(yield func(codec.Fields) bool) {
	fields := codec.FieldsOf(c.bytes(len(c.rest)))
	for fields.Next() {
		if !yield(fields) {
			return
		}
	}
	if fields.Malformed() {
		c.fail()
	}
}

func appendVintBytes(dst, value []byte) []byte {
	return append(codec.AppendVint(dst, int64(len(value))), value...)
}

func appendInt32(dst []byte, n int) []byte   { return binary.BigEndian.AppendUint32(dst, uint32(n)) }
func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }

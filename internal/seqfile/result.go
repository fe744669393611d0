package seqfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hbmr/hbmr/cell"
)

// The protobuf tags, each a field's number and wire type, of Result and Cell.
const (
	tagCell = 1<<3 | byte(protowire.BytesType)

	tagRow       = 1<<3 | byte(protowire.BytesType)
	tagFamily    = 2<<3 | byte(protowire.BytesType)
	tagQualifier = 3<<3 | byte(protowire.BytesType)
	tagTimestamp = 4<<3 | byte(protowire.VarintType)
	tagType      = 5<<3 | byte(protowire.VarintType)
	tagValue     = 6<<3 | byte(protowire.BytesType)
	tagTags      = 7<<3 | byte(protowire.BytesType)
)

var (
	errResult   = errors.New("its record is not a Result")
	errOtherRow = errors.New("its record holds a cell of another row")
)

// appendResultCell adds c to the fields of a Result.
func appendResultCell(dst []byte, c cell.Cell) []byte {
	key, value, tags := c.Key(), c.Value(), c.Tags()
	row, family, qualifier, timestamp := key.Row(), key.Family(), key.Qualifier(), uint64(key.Timestamp())
	size := fieldSize(row) + fieldSize(family) + fieldSize(qualifier) + 1 + protowire.SizeVarint(timestamp) + 2 + fieldSize(value)
	if len(tags) > 0 {
		size += fieldSize(tags)
	}
	dst = binary.AppendUvarint(append(dst, tagCell), uint64(size))
	dst = appendField(appendField(appendField(dst, tagRow, row), tagFamily, family), tagQualifier, qualifier)
	dst = protowire.AppendVarint(append(dst, tagTimestamp), timestamp)
	dst = appendField(append(dst, tagType, byte(key.Type())), tagValue, value)
	if len(tags) > 0 {
		dst = appendField(dst, tagTags, tags)
	}
	return dst
}

func fieldSize(data []byte) int { return 1 + protowire.SizeBytes(len(data)) }

func appendField(dst []byte, tag byte, data []byte) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(data))), data...)
}

// appendCells adds the cells of a record's value, which must all lie in row.
func appendCells(dst cell.Block, row, value []byte) (cell.Block, error) {
	// A delimited message this long would start with neither a zero nor a small byte.
	if len(value) >= 4 && int64(binary.BigEndian.Uint32(value)) == int64(len(value)-4) {
		return appendCells094(dst, row, value[4:])
	}
	result, size := protowire.ConsumeBytes(value)
	if size != len(value) {
		return nil, errResult
	}
	for len(result) > 0 {
		if result[0] != tagCell {
			if size = skipResultField(result); size < 0 {
				return nil, errResult
			}
			result = result[size:]
			continue
		}
		message, size := protowire.ConsumeBytes(result[1:])
		var f cell.Fields
		if size < 0 || !parseCell(message, &f) {
			return nil, errResult
		}
		if !bytes.Equal(f.Row, row) {
			return nil, errOtherRow
		}
		if err := f.Check(); err != nil {
			return nil, err
		}
		dst, result = dst.Append(&f), result[1+size:]
	}
	return dst, nil
}

// skipResultField returns the size of a field that is not a cell, such as the
// flags stale and partial, or -1. One that parses as a cell has a damaged tag.
func skipResultField(result []byte) int {
	_, kind, size := protowire.ConsumeField(result)
	if size < 0 || kind == protowire.VarintType {
		return size
	}
	var f cell.Fields
	if message, _ := protowire.ConsumeBytes(result[1:]); kind != protowire.BytesType || parseCell(message, &f) {
		return -1
	}
	return size
}

// parseCell reads a protobuf Cell. HBase writes every field but the tags, and
// has never had others, so anything else is damage.
func parseCell(message []byte, f *cell.Fields) bool {
	const required = 1<<(tagRow>>3) | 1<<(tagFamily>>3) | 1<<(tagQualifier>>3) | 1<<(tagTimestamp>>3) | 1<<(tagType>>3) | 1<<(tagValue>>3)
	seen := 0
	for len(message) >= 2 {
		// Every field is a tag and a varint: its value, or else its length.
		tag, n, at := message[0], uint64(message[1]), 2
		if n >= 0x80 {
			if n, at = protowire.ConsumeVarint(message[1:]); at < 0 {
				return false
			}
			at++
		}
		message = message[at:]
		var data []byte
		if protowire.Type(tag&7) == protowire.BytesType {
			if n > uint64(len(message)) {
				return false
			}
			data, message = message[:n], message[n:]
		}
		switch tag {
		case tagRow:
			f.Row = data
		case tagFamily:
			f.Family = data
		case tagQualifier:
			f.Qualifier = data
		case tagTimestamp:
			f.Timestamp = int64(n)
		case tagType:
			f.Type = cell.Type(min(n, math.MaxUint8))
		case tagValue:
			f.Value = data
		case tagTags:
			f.Tags = data
		default:
			return false
		}
		seen |= 1 << (tag >> 3)
	}
	return len(message) == 0 && seen&required == required
}

func appendCells094(dst cell.Block, row []byte, cells cell.Block) (cell.Block, error) {
	if err := cells.Check(); err != nil {
		return nil, err
	}
	for c := range cells.Cells() {
		f := c.Fields()
		if !bytes.Equal(f.Row, row) {
			return nil, errOtherRow
		}
		if err := f.Check(); err != nil {
			return nil, err
		}
	}
	return append(dst, cells...), nil
}

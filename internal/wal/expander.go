package wal

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/dictionary"
)

// expander undoes a log's compression.
type expander struct {
	regions, tables, rows, families, qualifiers *dictionary.Decoder
	// tags is nil if they are stored as they are.
	tags *dictionary.Decoder

	valuesCompressed bool
	values           codec.Codec

	cells cell.Block
}

func newExpander(h header, recovered bool) (_ *expander, err error) {
	const many, few = math.MaxInt16, math.MaxInt8
	names := many
	if recovered {
		names = 1
	}
	x := &expander{
		regions: dictionary.NewDecoder(names), tables: dictionary.NewDecoder(names), rows: dictionary.NewDecoder(many),
		families: dictionary.NewDecoder(few), qualifiers: dictionary.NewDecoder(few),
		valuesCompressed: h.valuesCompressed,
	}
	if h.tagsCompressed {
		x.tags = dictionary.NewDecoder(many)
	}
	if h.valuesCompressed {
		x.values, err = h.valueCodec()
	}
	return x, err
}

// keyField returns the plain bytes of a key's field. Scopes and attributes are
// of no use to us, but they take slots in the dictionaries.
func (x *expander) keyField(f field) (plain []byte, err error) {
	switch f.number {
	case keyRegion:
		plain, _, err = x.regions.Decode(f.bytes)
	case keyTable:
		plain, _, err = x.tables.Decode(f.bytes)
	case keyScope:
		err = decodeInner(f.bytes, scopeFamily, x.families)
	case keyAttribute:
		err = decodeInner(f.bytes, attributeValue, x.tables)
	}
	return plain, err
}

func decodeInner(message []byte, number uint32, names *dictionary.Decoder) error {
	return eachField(message, func(f field) (err error) {
		if f.number == number {
			_, _, err = names.Decode(f.bytes)
		}
		return err
	})
}

func (x *expander) readCells(in *input, count uint64) (_ cell.Block, err error) {
	x.cells = x.cells[:0]
	for range count {
		start := len(x.cells)
		if x.cells, err = x.appendCell(x.cells, in); err != nil {
			return nil, err
		}
		if err := x.cells[start:].Check(); err != nil {
			return nil, err
		}
		if max(len(x.cells), in.taken()) > maxEntry {
			return nil, errEntryTooLarge
		}
	}
	return x.cells, nil
}

func (x *expander) appendCell(out []byte, in *input) (_ []byte, err error) {
	var lengths [3]int
	for i, limit := range [...]int{cell.MaxSize, cell.MaxSize, cell.MaxTagsLength} {
		if lengths[i], err = in.size(limit); err != nil {
			return nil, err
		}
	}
	key, value, tags := lengths[0], lengths[1], lengths[2]
	size := 4 + 4 + key + value
	if tags > 0 {
		size += 2 + tags
	}
	for _, n := range [...]int{size, key, value} {
		out = binary.BigEndian.AppendUint32(out, uint32(n))
	}
	if out, err = x.appendKey(out, in, key); err != nil {
		return nil, err
	}
	if out, err = x.appendValue(out, in, value); err != nil || tags == 0 {
		return out, err
	}
	return x.appendTags(binary.BigEndian.AppendUint16(out, uint16(tags)), in, tags)
}

func (x *expander) appendKey(out []byte, in *input, size int) ([]byte, error) {
	const tailSize = 8 + 1 // timestamp and type
	end := len(out) + size
	row, err := readCoded(in, x.rows, cell.MaxRowLength)
	if err != nil {
		return nil, err
	}
	out = append(binary.BigEndian.AppendUint16(out, uint16(len(row))), row...)
	family, err := readCoded(in, x.families, cell.MaxFamilyLength)
	if err != nil {
		return nil, err
	}
	out = append(append(out, byte(len(family))), family...)
	qualifier, err := readCoded(in, x.qualifiers, size)
	if err != nil {
		return nil, err
	}
	if out = append(out, qualifier...); len(out)+tailSize != end {
		return nil, errCellLengths
	}
	tail, err := in.take(tailSize)
	return append(out, tail...), err
}

func (x *expander) appendValue(out []byte, in *input, size int) ([]byte, error) {
	if !x.valuesCompressed {
		value, err := in.take(size)
		return append(out, value...), err
	}
	// No codec makes a value much larger.
	stream, err := in.sized(size + size/4 + 1<<10)
	if err != nil || size == 0 {
		return out, err
	}
	end := len(out) + size
	if out, err = x.values.Decompress(out, stream, size); err == nil && len(out) != end {
		err = errors.New("a value is shorter than its cell says")
	}
	return out, err
}

func (x *expander) appendTags(out []byte, in *input, size int) ([]byte, error) {
	if x.tags == nil {
		tags, err := in.take(size)
		return append(out, tags...), err
	}
	for end := len(out) + size; len(out) < end; {
		tag, err := readCoded(in, x.tags, size)
		if err != nil {
			return nil, err
		}
		out = append(binary.BigEndian.AppendUint16(out, uint16(len(tag))), tag...)
	}
	return out, nil
}

// readCoded takes one dictionary entry of at most limit bytes.
func readCoded(in *input, names *dictionary.Decoder, limit int) ([]byte, error) {
	const literal = 0xFF
	start := in.taken()
	first, err := in.take(1)
	if err != nil {
		return nil, err
	}
	if first[0] == literal {
		_, err = in.sized(limit)
	} else {
		_, err = in.take(1)
	}
	if err != nil {
		return nil, err
	}
	entry, _, err := names.Decode(in.held()[start:in.taken()])
	return entry, err
}

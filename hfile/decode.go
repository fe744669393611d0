package hfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/dictionary"
)

// Sizes within a cell.
const (
	lengthsSize = 4 + 4 // of key and value
	keyTailSize = 8 + 1 // timestamp and type
)

// The flags of a DIFF cell.
const (
	diffSameKeyLength   = 0x01
	diffSameValueLength = 0x02
	diffSameType        = 0x04
	diffIsDelta         = 0x08 // the timestamp is the previous one minus this
	diffSizeShift       = 4    // three bits hold the timestamp's bytes, less one
	diffNegate          = 0x80
)

// The flags of a FAST_DIFF cell.
const (
	fastSharedTimestamp = 0x07 // how many leading bytes of the timestamp repeat
	fastSameKeyLength   = 0x08
	fastSameValueLength = 0x10
	fastSameType        = 0x20
	fastSameValue       = 0x40
)

const tagSlots = math.MaxInt8

var errMalformedCell = errors.New("a cell is malformed")

// decoder takes the cells out of data blocks.
type decoder struct {
	encoding             encodingID
	hasTags, hasSequence bool
	// tagDictionary is nil unless tags are compressed.
	tagDictionary *dictionary.Decoder

	in         cursor
	cell       cell.Cell
	sequenceID int64

	// The delta encodings rebuild each cell in place, over the one before.
	built []byte
	// keyLength is the previous cell's, and 0 at the start of a block.
	keyLength int
	timestamp uint64
	kind      byte
	// family, after its length, and value are views of the block.
	family, value []byte
}

func newDecoder(info *Info) (decoder, error) {
	id, err := info.Encoding.id()
	d := decoder{encoding: id, hasTags: info.HasTags, hasSequence: info.HasSequenceIDs}
	if info.CompressedTags {
		d.tagDictionary = dictionary.NewDecoder(tagSlots)
	}
	return d, err
}

// start turns to the content of a data block.
func (d *decoder) start(content []byte) error {
	d.in = cursor{rest: content}
	d.keyLength, d.value = 0, nil
	if d.tagDictionary != nil {
		d.tagDictionary.Reset()
	}
	if d.encoding != plainID {
		if id := encodingID(d.in.number(2)); id != d.encoding {
			return fmt.Errorf("a block has the encoding %d in a file of encoding %d", id, d.encoding)
		}
	}
	switch d.encoding {
	case prefixID, fastDiffID:
		d.in.int32()
	case diffID:
		d.in.int32()
		d.family = d.takeFamily()
	case rowIndexID:
		end := cursor{rest: d.in.rest[max(0, len(d.in.rest)-4):]}
		cells := d.in.bytes(end.int32())
		if rows := d.in.int32(); len(d.in.rest) != 4*rows+4 {
			return errors.New("a block's row index is malformed")
		}
		d.in.rest = cells
	}
	if d.in.failed || !d.more() {
		return errors.New("a data block has no cells")
	}
	return nil
}

// more reports whether the block has another cell.
func (d *decoder) more() bool { return len(d.in.rest) > 0 }

// next decodes a cell.
func (d *decoder) next() error {
	var err error
	switch d.encoding {
	case fastDiffID:
		err = d.nextFastDiff()
	case diffID:
		err = d.nextDiff()
	case prefixID:
		err = d.nextPrefix()
	default:
		d.nextPlain()
	}
	if err != nil {
		return err
	}
	if d.hasSequence {
		d.sequenceID = d.in.vint()
	}
	if d.in.failed {
		return errMalformedCell
	}
	return d.cell.Check()
}

func (d *decoder) nextPlain() {
	start := d.in.rest
	if len(start) < lengthsSize {
		d.in.fail()
		return
	}
	size := lengthsSize + int64(binary.BigEndian.Uint32(start)) + int64(binary.BigEndian.Uint32(start[4:]))
	d.cell = d.in.bytes(int(min(size, math.MaxInt32)))
	if d.hasTags {
		if tags := d.in.bytes(int(d.in.number(2))); len(tags) > 0 {
			end := len(d.cell) + 2 + len(tags)
			d.cell = start[:end:end]
		}
	}
}

func (d *decoder) nextPrefix() error {
	suffixLength, valueLength, shared := d.in.length(), d.in.length(), d.in.length()
	suffix := d.in.bytes(suffixLength)
	d.value = d.in.bytes(valueLength)
	if shared > d.keyLength || d.in.failed {
		return errMalformedCell
	}
	copy(d.resizeKey(shared + suffixLength)[shared:], suffix)
	return d.finishCell()
}

func (d *decoder) nextDiff() error {
	flags := d.in.byte()
	keyLength, valueLength := d.lengths(flags&diffSameKeyLength != 0, flags&diffSameValueLength != 0)
	key := d.column(keyLength)
	var littleEndian [8]byte
	copy(littleEndian[:], d.in.bytes(1+int(flags>>diffSizeShift&7)))
	timestamp := binary.LittleEndian.Uint64(littleEndian[:])
	if flags&diffNegate != 0 {
		timestamp = -timestamp
	}
	if flags&diffIsDelta != 0 {
		timestamp = d.timestamp - timestamp
	}
	d.timestamp = timestamp
	if flags&diffSameType == 0 {
		d.kind = d.in.byte()
	}
	d.value = d.in.bytes(valueLength)
	return d.finishKey(key)
}

func (d *decoder) nextFastDiff() error {
	flags := d.in.byte()
	keyLength, valueLength := d.lengths(flags&fastSameKeyLength != 0, flags&fastSameValueLength != 0)
	key := d.column(keyLength)
	fresh := 8 - int(flags&fastSharedTimestamp)
	d.timestamp = d.timestamp>>(8*fresh)<<(8*fresh) | d.in.number(fresh)
	if flags&fastSameType == 0 {
		d.kind = d.in.byte()
	}
	if flags&fastSameValue == 0 {
		d.value = d.in.bytes(valueLength)
	} else if valueLength != len(d.value) {
		return errMalformedCell
	}
	return d.finishKey(key)
}

func (d *decoder) lengths(sameKey, sameValue bool) (key, value int) {
	key, value = d.keyLength, len(d.value)
	if !sameKey {
		key = d.in.length()
	}
	if !sameValue {
		value = d.in.length()
	}
	return key, value
}

// column rebuilds the row, family and qualifier of a DIFF or FAST_DIFF cell, and
// returns its key, or nil with the cursor failed.
func (d *decoder) column(keyLength int) []byte {
	shared, first := d.in.length(), d.keyLength == 0
	end := keyLength - keyTailSize
	// A key holds nothing but what it shares, the family and bytes of the block.
	if end < 2+1 || shared > end || shared > max(0, d.keyLength-keyTailSize) || end > shared+1+cell.MaxFamilyLength+len(d.in.rest) {
		d.in.fail()
		return nil
	}
	key := d.resizeKey(keyLength)
	at := shared
	if at < 2 {
		at += copy(key[at:], d.in.bytes(2-at))
	}
	if rowEnd := 2 + int(binary.BigEndian.Uint16(key)); shared < rowEnd {
		row := d.in.bytes(rowEnd - at)
		if first && d.encoding == fastDiffID {
			d.family = d.takeFamily()
		}
		if d.in.failed || rowEnd+len(d.family) > end {
			d.in.fail()
			return nil
		}
		copy(key[at:], row)
		at = rowEnd + copy(key[rowEnd:], d.family)
	}
	copy(key[at:], d.in.bytes(end-at))
	return key
}

// takeFamily takes a family together with its length.
func (d *decoder) takeFamily() []byte {
	ahead := d.in
	return d.in.bytes(1 + int(ahead.byte()))
}

// resizeKey returns room for a key, which still starts as the previous one did.
func (d *decoder) resizeKey(length int) []byte {
	end := lengthsSize + length
	if end > cap(d.built) {
		d.built = slices.Grow(d.built, end-len(d.built))
	}
	d.built, d.keyLength = d.built[:end], length
	return d.built[lengthsSize:]
}

// finishKey adds the timestamp and type to key, and then the rest of the cell.
func (d *decoder) finishKey(key []byte) error {
	if d.in.failed {
		return errMalformedCell
	}
	tail := key[len(key)-keyTailSize:]
	binary.BigEndian.PutUint64(tail, d.timestamp)
	tail[8] = d.kind
	return d.finishCell()
}

// finishCell adds the lengths, value and tags to a rebuilt key.
func (d *decoder) finishCell() (err error) {
	binary.BigEndian.PutUint64(d.built, uint64(d.keyLength)<<32|uint64(len(d.value)))
	d.built = append(d.built, d.value...)
	if d.hasTags {
		if length := d.in.length(); length > 0 {
			err = d.appendTags(length)
		}
	}
	d.cell = d.built[:len(d.built):len(d.built)]
	return err
}

func (d *decoder) appendTags(length int) error {
	if length > cell.MaxTagsLength {
		return errMalformedCell
	}
	d.built = binary.BigEndian.AppendUint16(d.built, uint16(length))
	if d.tagDictionary == nil {
		d.built = append(d.built, d.in.bytes(length)...)
		return nil
	}
	for length > 0 {
		tag, rest, err := d.tagDictionary.Decode(d.in.rest)
		if err != nil {
			return err
		}
		if length -= 2 + len(tag); length < 0 {
			return errMalformedCell
		}
		d.built, d.in.rest = append(binary.BigEndian.AppendUint16(d.built, uint16(len(tag))), tag...), rest
	}
	return nil
}

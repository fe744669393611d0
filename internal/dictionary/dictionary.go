// Package dictionary undoes the dictionary coding that HBase applies to tags in
// HFiles and to most fields in WALs.
//
// An entry is either 0xFF, a uvarint length and that many bytes, which also
// take a slot, or the uint16 number of a slot. Slots fill in order; after that
// the least recently used one is replaced.
package dictionary

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const literal = 0xFF

var errShort = errors.New("a dictionary entry is cut short")

// Decoder holds the slots of one dictionary.
type Decoder struct {
	capacity int
	// slots is a ring in order of use. slots[0] holds nothing and joins the
	// ends, so HBase's slot n is slots[n+1].
	slots []slot
}

type slot struct {
	entry        []byte
	older, newer int
}

// NewDecoder returns an empty dictionary with this many slots.
func NewDecoder(capacity int) *Decoder {
	return &Decoder{capacity: capacity, slots: make([]slot, 1)}
}

// Reset empties the dictionary and keeps its memory.
func (d *Decoder) Reset() {
	d.slots = d.slots[:1]
	d.slots[0] = slot{}
}

// Decode returns the entry that src starts with, and the rest of src. The entry
// is lent until the next call.
func (d *Decoder) Decode(src []byte) (entry, rest []byte, err error) {
	if len(src) < 2 {
		return nil, nil, errShort
	}
	if src[0] != literal {
		i := 1 + int(binary.BigEndian.Uint16(src))
		if i >= len(d.slots) {
			return nil, nil, fmt.Errorf("dictionary slot %d is empty", i-1)
		}
		d.unlink(i)
		d.makeNewest(i)
		return d.slots[i].entry, src[2:], nil
	}
	length, n := binary.Uvarint(src[1:])
	if n <= 0 || length > uint64(len(src)-1-n) {
		return nil, nil, errShort
	}
	entry, rest = src[1+n:][:length], src[1+n:][length:]
	if length > 0 {
		d.insert(entry)
	}
	return entry, rest, nil
}

func (d *Decoder) insert(entry []byte) {
	i := len(d.slots)
	switch {
	case i > d.capacity:
		i = d.slots[0].newer
		d.unlink(i)
	case i < cap(d.slots):
		d.slots = d.slots[:i+1]
	default:
		d.slots = append(d.slots, slot{})
	}
	d.slots[i].entry = append(d.slots[i].entry[:0], entry...)
	d.makeNewest(i)
}

func (d *Decoder) unlink(i int) {
	older, newer := d.slots[i].older, d.slots[i].newer
	d.slots[older].newer, d.slots[newer].older = newer, older
}

func (d *Decoder) makeNewest(i int) {
	newest := d.slots[0].older
	d.slots[i].older, d.slots[i].newer = newest, 0
	d.slots[newest].newer, d.slots[0].older = i, i
}

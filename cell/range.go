package cell

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// Range is the rows from Start up to, but not including, Stop. An empty key
// leaves that end open, so the zero Range holds every row.
type Range struct {
	Start, Stop []byte
}

// PrefixRange returns the rows that start with prefix.
func PrefixRange(prefix []byte) Range {
	stop := bytes.Clone(prefix)
	for len(stop) > 0 && stop[len(stop)-1] == 0xFF {
		stop = stop[:len(stop)-1]
	}
	if len(stop) > 0 {
		stop[len(stop)-1]++
	}
	return Range{Start: prefix, Stop: stop}
}

// RowRange returns the range that holds row alone.
func RowRange(row []byte) Range {
	if len(row) >= MaxRowLength {
		return PrefixRange(row) // no longer key exists
	}
	return Range{Start: row, Stop: append(bytes.Clone(row), 0)}
}

// Contains reports whether row lies in r.
func (r Range) Contains(row []byte) bool {
	return bytes.Compare(row, r.Start) >= 0 && r.StopsAfter(row)
}

// StopsAfter reports whether row comes before r's end.
func (r Range) StopsAfter(row []byte) bool {
	return len(r.Stop) == 0 || bytes.Compare(row, r.Stop) < 0
}

// Empty reports whether r holds no row.
func (r Range) Empty() bool { return !r.StopsAfter(r.Start) }

// Equal reports whether the two ranges have the same ends.
func (r Range) Equal(other Range) bool {
	return bytes.Equal(r.Start, other.Start) && bytes.Equal(r.Stop, other.Stop)
}

// Intersect returns the rows in both ranges, which may be [Range.Empty].
func (r Range) Intersect(other Range) Range {
	if bytes.Compare(other.Start, r.Start) > 0 {
		r.Start = other.Start
	}
	if len(other.Stop) > 0 && r.StopsAfter(other.Stop) {
		r.Stop = other.Stop
	}
	return r
}

// Cut divides r at those of the ascending rows that lie inside it.
func (r Range) Cut(rows [][]byte) []Range {
	var pieces []Range
	first, _ := slices.BinarySearchFunc(rows, r.Start, bytes.Compare)
	for _, row := range rows[first:] {
		if !r.StopsAfter(row) {
			break
		}
		if bytes.Compare(row, r.Start) > 0 {
			pieces = append(pieces, Range{Start: r.Start, Stop: row})
			r.Start = row
		}
	}
	return append(pieces, r)
}

// Fraction estimates how much of r lies before row, taking keys as numbers.
func (r Range) Fraction(row []byte) float64 {
	shared := SharedPrefix(r.Start, r.Stop)
	low, high := keyNumber(r.Start, shared), uint64(math.MaxUint64)
	if len(r.Stop) > 0 {
		high = keyNumber(r.Stop, shared)
	}
	if high <= low || !r.Contains(row) {
		return 0
	}
	return float64(keyNumber(row, shared)-low) / float64(high-low)
}

// Middle returns a key about halfway through r, whose ends must both be set.
// It lies after Start and not after Stop.
func (r Range) Middle() []byte {
	shared := SharedPrefix(r.Start, r.Stop)
	low, high := keyNumber(r.Start, shared), keyNumber(r.Stop, shared)
	if high-low < 2 || shared+8 > MaxRowLength {
		return r.Stop
	}
	return binary.BigEndian.AppendUint64(bytes.Clone(r.Start[:shared]), low+(high-low)/2)
}

// keyNumber reads eight bytes of key from offset, padded with zeros.
func keyNumber(key []byte, offset int) uint64 {
	var number [8]byte
	copy(number[:], key[min(offset, len(key)):])
	return binary.BigEndian.Uint64(number[:])
}

// SharedPrefix returns how many leading bytes a and b have in common.
func SharedPrefix(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for ; n+8 <= limit; n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// String returns the range with escaped keys.
func (r Range) String() string {
	return fmt.Sprintf("['%s', '%s')", Escape(r.Start), Escape(r.Stop))
}

// Union returns the rows of all ranges as ascending ranges that do not touch.
func Union(ranges []Range) []Range {
	sorted := slices.DeleteFunc(slices.Clone(ranges), Range.Empty)
	slices.SortFunc(sorted, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	var union []Range
	for _, r := range sorted {
		if len(union) > 0 {
			last := &union[len(union)-1]
			if last.StopsAfter(r.Start) || bytes.Equal(last.Stop, r.Start) {
				if len(r.Stop) == 0 || !last.StopsAfter(r.Stop) {
					last.Stop = r.Stop
				}
				continue
			}
		}
		union = append(union, r)
	}
	return union
}

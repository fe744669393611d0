package job

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// MaxRow is the size in bytes up to which a row is held whole for a mapper or a
// look-up. A larger one fails the job.
const MaxRow = 256 << 20

// Row is the cells of one row: by family and qualifier, and the newest version
// first. A row that a look-up did not find has the length 0.
type Row []byte

// Key returns the row key, or nil for an empty row.
func (r Row) Key() []byte {
	if len(r) == 0 {
		return nil
	}
	return slices.Clip(cell.Block(r).First().Row())
}

// Value returns a column's newest value, or nil if the row has none. It passes
// over those that the row's delete markers hide, which --all.cells brings in.
func (r Row) Value(family, qualifier string) []byte {
	deletedUpTo := int64(-1)
	deleted := make([]int64, 0, 8)
	for c := range r.Cells() {
		kind := c.Type()
		if string(c.Qualifier()) != qualifier && !kind.CoversFamily() || string(c.Family()) != family {
			continue
		}
		// A marker comes before all that it hides.
		switch timestamp := c.Timestamp(); {
		case kind == cell.DeleteFamily || kind == cell.DeleteColumn:
			deletedUpTo = max(deletedUpTo, timestamp)
		case kind != cell.Put:
			deleted = append(deleted, timestamp)
		case timestamp > deletedUpTo && !slices.Contains(deleted, timestamp):
			return slices.Clip(c.Value())
		}
	}
	return nil
}

// Cells yields every cell.
func (r Row) Cells() iter.Seq[cell.Cell] { return cell.Block(r).Cells() }

// FromInt64 returns n in eight bytes, as Java's Bytes.toBytes does and as HBase
// keeps a counter.
func FromInt64(n int64) []byte {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], uint64(n))
	return b[:]
}

// ToInt64 reverses [FromInt64]. It panics, and so fails the job, unless b has eight bytes.
func ToInt64(b []byte) int64 {
	if len(b) != 8 {
		panic(fmt.Sprintf("a value of %d bytes is not a 64-bit number", len(b)))
	}
	return int64(binary.BigEndian.Uint64(b))
}

// Sum is a [Job.Combine] that adds values from [FromInt64].
func Sum(earlier, later []byte) []byte {
	return binary.BigEndian.AppendUint64(earlier[:0], uint64(ToInt64(earlier)+ToInt64(later)))
}

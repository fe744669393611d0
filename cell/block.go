package cell

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// Block is a sequence of cells, each after its length. It is the cell block of
// HBase's RPC, so scans return it and writes accept it as it is.
type Block []byte

// Cut returns the first cell of a block that is not empty, and the rest.
func (b Block) Cut() (Cell, Block) {
	end := 4 + int(binary.BigEndian.Uint32(b))
	return Cell(b[4:end:end]), b[end:]
}

// First returns the first cell of a block that is not empty.
func (b Block) First() Cell {
	first, _ := b.Cut()
	return first
}

// CutRow returns the leading cells that share a row key, and the rest.
func (b Block) CutRow() (row, rest Block) {
	first, rest := b.Cut()
	for key := first.Row(); len(rest) > 0; {
		next, after := rest.Cut()
		if !bytes.Equal(next.Row(), key) {
			break
		}
		rest = after
	}
	return b[:len(b)-len(rest)], rest
}

// Cells yields each cell.
func (b Block) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for rest := b; len(rest) > 0; {
			var c Cell
			if c, rest = rest.Cut(); !yield(c) {
				return
			}
		}
	}
}

// Rows yields each run of cells that share a row key.
func (b Block) Rows() iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for rest := b; len(rest) > 0; {
			var row Block
			if row, rest = rest.CutRow(); !yield(row) {
				return
			}
		}
	}
}

// AppendCell adds a copy of c.
func (b Block) AppendCell(c Cell) Block {
	return append(binary.BigEndian.AppendUint32(b, uint32(len(c))), c...)
}

// Append adds a cell built from f, which must pass [Fields.Check].
func (b Block) Append(f *Fields) Block {
	keySize := keyFixedSize + len(f.Row) + len(f.Family) + len(f.Qualifier)
	size := lengthsSize + keySize + len(f.Value)
	if len(f.Tags) > 0 {
		size += 2 + len(f.Tags)
	}
	start := len(b)
	b = slices.Grow(b, 4+size)[:start+4+size]

	out := b[start:]
	binary.BigEndian.PutUint32(out, uint32(size))
	binary.BigEndian.PutUint32(out[4:], uint32(keySize))
	binary.BigEndian.PutUint32(out[8:], uint32(len(f.Value)))
	binary.BigEndian.PutUint16(out[12:], uint16(len(f.Row)))
	at := 14 + copy(out[14:], f.Row)
	out[at] = byte(len(f.Family))
	at += 1 + copy(out[at+1:], f.Family)
	at += copy(out[at:], f.Qualifier)
	binary.BigEndian.PutUint64(out[at:], uint64(f.Timestamp))
	out[at+8] = byte(f.Type)
	at += keyTailSize + copy(out[at+keyTailSize:], f.Value)
	if len(f.Tags) > 0 {
		binary.BigEndian.PutUint16(out[at:], uint16(len(f.Tags)))
		copy(out[at+2:], f.Tags)
	}
	return b
}

// Check reports whether b is a whole number of well-formed cells.
func (b Block) Check() error {
	for len(b) > 0 {
		if len(b) < 4 || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-4) {
			return errLengths
		}
		var c Cell
		c, b = b.Cut()
		if err := c.Check(); err != nil {
			return err
		}
	}
	return nil
}

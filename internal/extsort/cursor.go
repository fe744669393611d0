package extsort

import (
	"bytes"
	"slices"
)

// cursor walks the records of one run.
type cursor struct {
	run    *run
	blocks *blockReader
	// rest is the records at hand that follow the current one. On disk they lie
	// in block, and more follow from offset.
	rest, block []byte
	offset      int64

	// row is nil at the end. cells is what is left of its record, but for the
	// lacking bytes of a large payload, which are still on disk.
	row, cells []byte
	lacking    int
	// first describes the first of cells, if isDecoded.
	first     packed
	isDecoded bool
}

// open moves to the first record of r from row start on.
func (c *cursor) open(r *run, start []byte, blocks *blockReader, blockSize int) error {
	*c = cursor{run: r, blocks: blocks, block: c.block}
	if from := r.seek(start); r.file == nil {
		c.rest = r.memory[from.position:r.size]
	} else {
		c.offset, c.block = from.offset, slices.Grow(c.block[:0], blockSize)
	}
	for {
		if err := c.next(); err != nil || c.row == nil || bytes.Compare(c.row, start) >= 0 {
			return err
		}
	}
}

// next moves to the following record.
func (c *cursor) next() error {
	if len(c.rest) == 0 {
		if err := c.stream(func([]byte) error { return nil }); err != nil {
			return err
		}
		if c.offset == c.run.end {
			c.row = nil
			return nil
		}
		if err := c.readBlock(); err != nil {
			return err
		}
		c.rest = c.block
	}
	start, end := recordBounds(c.rest)
	atHand := min(end, len(c.rest))
	c.row, c.cells, c.rest = c.rest[recordHeaderSize:start], c.rest[start:atHand], c.rest[atHand:]
	c.lacking, c.isDecoded = end-atHand, false
	return nil
}

// stream passes the lacking bytes to take. It overwrites row and cells.
func (c *cursor) stream(take func([]byte) error) error {
	for c.lacking > 0 {
		if err := c.readBlock(); err != nil {
			return err
		}
		c.lacking -= len(c.block)
		if err := take(c.block); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) readBlock() (err error) {
	c.block, c.offset, err = c.blocks.read(c.block[:0], c.run, c.offset)
	return err
}

func (c *cursor) firstCell() *packed {
	if !c.isDecoded {
		c.first.decode(c.cells)
		c.isDecoded = true
	}
	return &c.first
}

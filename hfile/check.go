package hfile

import (
	"bytes"

	"github.com/hbmr/hbmr/cell"
)

// Check reads the whole file and returns the first fault that it finds. It
// verifies every checksum, the order and family of the cells, the index against
// the blocks, that the Bloom filters hold every key, and what the trailer and
// the file info say of the cells: counts, first and last key, time range.
//
// Where the file's key order or Bloom hash is foreign, Check does all that it
// can without them and then returns [errors.ErrUnsupported].
func (r *Reader) Check() error {
	c := checker{Reader: r, scanner: r.Scan(cell.Range{})}
	if err := c.scanner.Err(); err != nil {
		return err
	}
	unchecked := r.requireCellOrder()
	if c.ordered = unchecked == nil; c.ordered {
		if c.general, unchecked = r.Bloom(); unchecked == nil {
			c.deletes, unchecked = r.newBloom(r.deleteBloom)
		}
	}
	for entry, err := range r.Index() {
		if err == nil {
			err = c.checkBlock(entry)
		}
		if err != nil {
			return err
		}
	}
	if c.scanner.nextBlock() {
		return damage(c.scanner.current.offset, "the index leaves out a data block")
	}
	if err := c.scanner.Err(); err != nil {
		return err
	}
	if err := c.checkTotals(); err != nil {
		return err
	}
	return unchecked
}

type checker struct {
	*Reader
	scanner *Scanner
	ordered bool
	// A filter is nil if it cannot be consulted.
	general, deletes *Bloom

	last                 cell.Key
	cells, familyMarkers int64
	firstDataOffset      int64
}

// checkBlock checks the next data block, which entry must describe.
func (c *checker) checkBlock(entry IndexEntry) error {
	s := c.scanner
	if !s.nextBlock() && s.err != nil {
		return s.err
	}
	if s.done || s.current.offset != entry.Offset || s.current.size != entry.Size {
		return damage(entry.Offset, "the index lists a block of %d bytes here, which is not the next data block", entry.Size)
	}
	for first := true; s.decoder.more(); first = false {
		if !s.advance() {
			return s.err
		}
		key := s.Cell().Key()
		if first && !c.separates(entry.Key, key) {
			return damage(entry.Offset, "the index key %s does not lead to the block's first cell %s", entry.Key, key)
		}
		if c.cells == 0 {
			c.firstDataOffset = entry.Offset
		}
		if err := c.checkCell(key, entry.Offset); err != nil {
			return err
		}
		c.last = append(c.last[:0], key...)
		c.cells++
	}
	return nil
}

// separates reports whether indexKey is right for a block that starts with first.
func (c *checker) separates(indexKey, first cell.Key) bool {
	if c.cells == 0 {
		return bytes.Equal(indexKey, first)
	}
	return !c.ordered || cell.Compare(c.last, indexKey) < 0 && cell.Compare(indexKey, first) <= 0
}

func (c *checker) checkCell(key cell.Key, offset int64) error {
	switch timestamp := key.Timestamp(); {
	case !bytes.Equal(key.Family(), c.info.FirstKey.Family()):
		return damage(offset, "the cell %s is not of the first cell's family", key)
	case c.ordered && c.cells > 0 && cell.Compare(c.last, key) > 0:
		return damage(offset, "the cell %s comes after %s but sorts before it", key, c.last)
	case timestamp < c.info.MinTimestamp || timestamp > c.info.MaxTimestamp:
		return damage(offset, "the cell %s lies outside the file's time range, %d to %d", key, c.info.MinTimestamp, c.info.MaxTimestamp)
	}
	if key.Type().CoversFamily() {
		c.familyMarkers++
		if err := c.checkBloom(c.deletes, key, nil, offset); err != nil {
			return err
		}
	}
	if c.cells > 0 && c.info.Bloom != RowColBloom && bytes.Equal(key.Row(), c.last.Row()) {
		return nil
	}
	return c.checkBloom(c.general, key, c.info.FileInfo[lastBloomKeyName], offset)
}

// checkBloom looks a cell up as HBase does, which gives up past the last key.
func (c *checker) checkBloom(b *Bloom, key cell.Key, lastKey []byte, offset int64) error {
	if b == nil || b.index == nil {
		return nil
	}
	if b.index.kind == RowColBloom && cell.Key(lastKey).Check() != nil {
		return damage(c.trailer.fileInfoOffset, "the file info's %s is malformed", lastBloomKeyName)
	}
	wanted := b.key(key.Row(), key.Qualifier())
	found, err := b.holds(wanted)
	if err == nil && (!found || lastKey != nil && b.index.compare(wanted, lastKey) > 0) {
		return damage(offset, "a Bloom filter lacks the cell %s", key)
	}
	return err
}

func (c *checker) checkTotals() error {
	t := &c.trailer
	switch {
	case c.cells != t.cells:
		return damage(t.offset, "the trailer counts %d cells, but the file has %d", t.cells, c.cells)
	case c.cells > 0 && (t.firstDataOffset != c.firstDataOffset || t.lastDataOffset != c.scanner.current.offset):
		return damage(t.offset, "the trailer misplaces the first or last data block")
	case !bytes.Equal(c.last, c.info.LastKey):
		return damage(t.fileInfoOffset, "the file info gives the last key as %s, but it is %s", c.info.LastKey, c.last)
	case c.info.FamilyMarkers >= 0 && c.familyMarkers != c.info.FamilyMarkers:
		return damage(t.fileInfoOffset, "the file info counts %d family markers, but the file has %d", c.info.FamilyMarkers, c.familyMarkers)
	}
	return nil
}

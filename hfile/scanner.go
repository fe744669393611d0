package hfile

import (
	"bytes"
	"cmp"
	"math"

	"github.com/hbmr/hbmr/cell"
)

// DefaultReadAhead is large enough to hide an object store's latency, and small
// enough to merge dozens of files at once.
const DefaultReadAhead = 2 << 20

// Scanner reads cells in the file's order. It is for one goroutine at a time.
//
//	for s.Next() {
//		use(s.Cell())
//	}
//	return s.Err()
type Scanner struct {
	// ReadAhead is the most that one read takes, unless a block is larger. It
	// may be changed between calls.
	ReadAhead int

	file    *Reader
	rows    cell.Range
	index   indexReader
	blocks  blockReader
	decoder decoder

	// current is the data block being decoded, and next is where the one after
	// it is looked for.
	current block
	next    int64
	// end is where the blocks that may hold the range end.
	end int64
	// stopsFrom is an offset before which no block reaches the range's end.
	stopsFrom int64
	// ahead is how far the next read goes. A seek makes it small, since it may
	// be for one cell, and it doubles with each block from there.
	ahead int64
	// positioned says that the decoder holds a cell of the current block, and
	// held that Next has yet to return it.
	positioned, held bool
	done             bool
	err              error
	// leaving is a copy of the row that NextRow leaves.
	leaving []byte
}

// Scan returns a scanner over the cells of these rows. It reads only the blocks
// that may hold them. Any range but the zero one needs a file in the order of
// [cell.Compare], which those of hbase:meta are not.
func (r *Reader) Scan(rows cell.Range) *Scanner {
	s := &Scanner{
		ReadAhead: DefaultReadAhead, file: r, rows: rows, index: r.newIndexReader(), blocks: r.blocks,
		end: r.trailer.rootOffset, ahead: math.MaxInt32,
	}
	s.decoder, s.err = newDecoder(&r.info)
	if len(rows.Start) > 0 || len(rows.Stop) > 0 {
		s.err = cmp.Or(s.err, r.requireCellOrder())
	}
	s.done = s.err != nil || !s.overlaps()
	return s
}

// overlaps reports whether the range lies at least partly within the file.
func (s *Scanner) overlaps() bool {
	info := &s.file.info
	return info.Cells > 0 && !s.rows.Empty() &&
		s.rows.StopsAfter(info.FirstKey.Row()) && bytes.Compare(s.rows.Start, info.LastKey.Row()) <= 0
}

// Next moves to the next cell. It returns false at the end or after an error.
func (s *Scanner) Next() bool {
	if s.done {
		return false
	}
	if !s.positioned && !s.begin() {
		return false
	}
	if s.held {
		s.held = false
	} else if !s.advance() {
		return false
	}
	return s.inRange()
}

// NextRow moves from the cell that Next or NextRow gave to the first of a later
// row. It is like calls of Next, but spares the rebuilding of the cells between.
func (s *Scanner) NextRow() bool {
	s.leaving = append(s.leaving[:0], s.decoder.cell.Row()...)
	for s.decoder.takeUsual(true) && s.inRange() || s.Next() {
		if !bytes.Equal(s.decoder.cell.Row(), s.leaving) {
			return true
		}
	}
	return false
}

// inRange ends the scan if the current cell lies past the scanner's rows.
func (s *Scanner) inRange() bool {
	s.done = len(s.rows.Stop) > 0 && s.next >= s.stopsFrom && !s.rows.StopsAfter(s.decoder.cell.Row())
	return !s.done
}

// Cell returns the current cell, which passes [cell.Cell.Check]. It is lent until
// the scanner moves, and must not be changed.
func (s *Scanner) Cell() cell.Cell { return s.decoder.cell }

// SequenceID returns the number that is stored with the current cell, or 0.
// Among cells with equal keys, HBase takes the highest for the latest write.
func (s *Scanner) SequenceID() int64 { return s.decoder.sequenceID }

// Err returns the error that ended the scan, if any.
func (s *Scanner) Err() error { return s.err }

// Seek makes Next go on from the first cell of the scanner's rows that is not
// before key, forwards or backwards. The key must pass [cell.Key.Check] and not
// be lent by this scanner. A failure shows in Next and Err.
func (s *Scanner) Seek(key cell.Key) {
	s.err = cmp.Or(s.err, s.file.requireCellOrder())
	if s.done = s.err != nil || !s.overlaps() || cell.Compare(key, s.file.info.LastKey) > 0; s.done {
		return
	}
	if bytes.Compare(key.Row(), s.rows.Start) < 0 {
		key = s.startKey()
	}
	s.ahead = 0
	s.seek(key)
}

// startKey returns a key that is not after any cell of the range.
func (s *Scanner) startKey() cell.Key {
	return FirstKeyOf(s.rows.Start[:min(len(s.rows.Start), cell.MaxRowLength)])
}

// begin holds the first cell of the range.
func (s *Scanner) begin() bool {
	if len(s.rows.Stop) > 0 && len(s.rows.Stop) <= cell.MaxRowLength {
		last, err := s.index.find(FirstKeyOf(s.rows.Stop))
		if err != nil {
			return s.stop(err)
		}
		s.stopsFrom, s.end = last.Offset, last.Offset+int64(last.Size)
	}
	if len(s.rows.Start) > 0 {
		return s.seek(s.startKey())
	}
	s.held = s.advance()
	return s.held
}

// seek holds the first cell that is not before key or the range.
func (s *Scanner) seek(key cell.Key) bool {
	entry, err := s.index.find(key)
	if err != nil {
		return s.stop(err)
	}
	// Within the current block, a later key is reached by going on.
	if !s.positioned || entry.Offset != s.current.offset || cell.Compare(s.decoder.cell.Key(), key) >= 0 {
		b, err := s.blocks.read(entry.Offset, max(entry.Offset+int64(entry.Size), s.readLimit(entry.Offset)))
		if err == nil {
			err = s.enter(b)
		}
		if err != nil {
			return s.stop(err)
		}
	}
	for s.advance() {
		if c := s.decoder.cell; cell.Compare(c.Key(), key) >= 0 && bytes.Compare(c.Row(), s.rows.Start) >= 0 {
			s.held = true
			return true
		}
	}
	return false
}

// advance decodes the next cell of the file.
func (s *Scanner) advance() bool {
	if s.positioned && s.decoder.takeUsual(false) {
		return true
	}
	if !s.decoder.more() && !s.nextBlock() {
		return false
	}
	if err := s.decoder.next(); err != nil {
		return s.stop(damage(s.current.offset, "%v", err))
	}
	s.positioned = true
	return true
}

// nextBlock enters the next data block. It verifies those that it steps over too,
// or damage to a magic could hide cells.
func (s *Scanner) nextBlock() bool {
	for s.next < s.end {
		s.ahead = min(2*max(s.ahead, int64(s.current.size)), math.MaxInt32)
		b, err := s.blocks.read(s.next, s.readLimit(s.next))
		if err != nil {
			return s.stop(err)
		}
		switch b.kind {
		case leafBlock, bloomChunkBlock, metaBlock, intermediateBlock:
			s.next = b.end()
			continue
		}
		if err := s.enter(b); err != nil {
			return s.stop(err)
		}
		return true
	}
	return s.stop(nil)
}

func (s *Scanner) readLimit(offset int64) int64 {
	return min(s.end, offset+min(s.ahead, int64(s.ReadAhead)))
}

func (s *Scanner) enter(b block) error {
	content, err := s.blocks.content(b, s.decoder.encoding.blockKind())
	if err != nil {
		return err
	}
	s.current, s.next = b, b.end()
	if err := s.decoder.start(content); err != nil {
		return damage(b.offset, "%v", err)
	}
	return nil
}

// stop ends the scan until the next seek, or for good after an error.
func (s *Scanner) stop(err error) bool {
	s.done, s.positioned, s.err = true, false, err
	return false
}

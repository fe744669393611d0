package store

import (
	"bytes"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// Scanner reads what a query sees of one family in one region.
type Scanner struct {
	files merge
	rules rules
	// cell is the current one, which is lent by its file, and nil at the end.
	cell cell.Cell
	// column is a copy of the last key without timestamp and type, of which the
	// first rowEnd bytes hold the row and its length.
	column []byte
	rowEnd int
}

// NewScanner returns a scanner of a family that passes [Check].
func NewScanner(family schema.Family, files []File, query Query) *Scanner {
	s := &Scanner{rules: newRules(family, query)}
	for _, file := range files {
		if info := file.Info(); s.rules.needs(info.MinTimestamp, info.MaxTimestamp) {
			c := &cursor{Scanner: file.Scan(query.Rows.Intersect(file.Rows)), url: file.URL, rank: file.rank()}
			c.ReadAhead = query.ReadAhead
			s.files.add(c)
		}
	}
	s.find()
	return s
}

// row returns the current cell's row, which stays valid while the files move.
func (s *Scanner) row() []byte { return s.column[2:s.rowEnd] }

// take adds the current cell to out and moves on, and reports whether the next is in
// the same row as out's last. With anyRow it may add cells of later rows too.
func (s *Scanner) take(out *cell.Batcher, anyRow bool) bool {
	if out.Cells = out.Cells.AppendCell(s.cell); s.rules.untroubled() && !s.files.sharesRow(s.row()) {
		s.takePlain(out, anyRow && len(s.files.heap) == 1)
	} else {
		s.files.next()
	}
	return s.find()
}

// takePlain is a short cut for most cells of most tables: those that follow in the
// same file, each the first of its column and [rules.plain]. They need no merging,
// and only the last of them leaves a trace in the rules.
func (s *Scanner) takePlain(out *cell.Batcher, anyRow bool) {
	file, cells := s.files.heap[0].Scanner, out.Cells
	first := len(cells) - len(s.cell)
	lastAt, column, rowEnd := first, cell.Cell(cells[first:]).Key().Column(), s.rowEnd
	more := file.Next()
	for ; more && len(cells)-first < cell.BatchSize; more = file.Next() {
		c := file.Cell()
		key := c.Key()
		next := key.Column()
		shared := cell.SharedPrefix(next, column)
		if shared < 2 { // the rows differ in length
			if bytes.Compare(key.Row(), cell.Key(column).Row()) < 0 {
				break
			}
		} else if shared == len(next) || shared < len(column) && next[shared] < column[shared] {
			break
		}
		if !s.rules.plain(c, key) {
			break
		}
		if shared < rowEnd {
			if !anyRow || len(cells) >= cell.BatchSize {
				break
			}
			out.Cells, rowEnd = cells, 2+len(key.Row())
			_ = out.EndRow() // the batch is not full
		}
		cells = cells.AppendCell(c)
		lastAt = len(cells) - len(c)
		column = cell.Cell(cells[lastAt:]).Key().Column()
	}
	if out.Cells = cells; lastAt > first {
		last := cell.Cell(cells[lastAt:])
		s.column, s.rowEnd = append(s.column[:0], column...), rowEnd
		s.rules.startColumn(last.Key())
		s.rules.admit(last, last.Key())
	}
	s.files.settle(more)
}

// nextRow moves to the first cell of a later row.
func (s *Scanner) nextRow() {
	s.files.skipRow(s.row())
	s.find()
}

// find moves on until the rules admit a cell, and reports whether it is in the
// row of the one before.
func (s *Scanner) find() (sameRow bool) {
	for sameRow = true; len(s.files.heap) > 0; s.files.next() {
		c := s.files.heap[0].Cell()
		key := c.Key()
		column, row := key.Column(), key.Row()
		var order int
		if rowEnd := 2 + len(row); rowEnd == s.rowEnd && string(row) == string(s.row()) {
			order = bytes.Compare(column[rowEnd:], s.column[rowEnd:])
			s.column = append(s.column[:rowEnd], column[rowEnd:]...)
		} else {
			if order = 1; s.rowEnd > 0 {
				order = bytes.Compare(row, s.row())
			}
			s.column, s.rowEnd, sameRow = append(s.column[:0], column...), rowEnd, false
			s.rules.startRow()
		}
		if order > 0 {
			s.rules.startColumn(key)
		} else if order < 0 {
			// HBase does not check the order of a file that it bulk loads.
			s.files.fail(s.files.heap[0], fmt.Errorf("the cell %s is out of order", key))
			break
		}
		if s.rules.admit(c, key) {
			s.cell = c
			return sameRow
		}
	}
	s.cell = nil
	return false
}

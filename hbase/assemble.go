package hbase

import (
	"bytes"

	"github.com/hbmr/hbmr/cell"
)

// rowAssembler turns replies, which may end anywhere, into batches of whole
// rows, and knows where a new scanner has to start so that nothing is missed
// or repeated.
type rowAssembler struct {
	emit cell.Emit

	// from is the first row that may be unread or, if fromDone, the last row read.
	from     []byte
	fromDone bool

	// held is the part of the row at from that has not been emitted.
	held cell.Block
	// divided says that some of that row has been, because it is huge. held
	// then keeps at least one cell, so a partial batch always has a sequel.
	divided bool
	// seen is the last key of that row that an earlier scanner returned.
	seen cell.Key
}

// restart returns where the next scanner starts, and whether that row is included.
func (a *rowAssembler) restart() (row []byte, included bool) {
	if a.divided {
		_, last := lastRow(a.held)
		a.seen = append(a.seen[:0], last.Key()...)
	} else {
		a.held = a.held[:0] // read it again whole, so that it stays atomic
	}
	return a.from, !a.fromDone
}

// add takes a reply's cells. partial says that their last row may go on. It
// reports whether a new scanner would now have less to read.
func (a *rowAssembler) add(cells cell.Block, partial bool) (advanced bool, err error) {
	if cells = a.dropSeen(cells); len(cells) == 0 {
		return false, nil
	}
	if len(a.held) > 0 {
		if bytes.Equal(cells.First().Row(), a.from) {
			var sequel cell.Block
			sequel, cells = cells.CutRow()
			a.held = append(a.held, sequel...)
			if len(cells) == 0 && partial {
				err = a.divideIfHuge()
				return a.divided, err
			}
		}
		if err := a.emitHeld(); err != nil || len(cells) == 0 {
			return true, err
		}
		advanced = true
	}

	start, last := lastRow(cells)
	a.from, a.fromDone = append(a.from[:0], last.Row()...), !partial
	if partial {
		a.held, cells = append(a.held, cells[start:]...), cells[:start]
	}
	if len(cells) > 0 {
		if err := a.emit(cell.Batch{Cells: cells}); err != nil {
			return true, err
		}
	}
	err = a.divideIfHuge()
	return advanced || len(cells) > 0 || a.divided, err
}

// endRegion notes that every row before next has been read.
func (a *rowAssembler) endRegion(next []byte) error {
	err := a.emitHeld()
	a.from, a.fromDone = append(a.from[:0], next...), false
	return err
}

func (a *rowAssembler) dropSeen(cells cell.Block) cell.Block {
	for len(a.seen) > 0 && len(cells) > 0 {
		first, rest := cells.Cut()
		if cell.Compare(first.Key(), a.seen) > 0 {
			a.seen = a.seen[:0]
			break
		}
		cells = rest
	}
	return cells
}

func (a *rowAssembler) emitHeld() error {
	row := a.held
	a.held, a.seen, a.divided = a.held[:0], a.seen[:0], false
	if len(row) == 0 {
		return nil
	}
	a.fromDone = true
	return a.emit(cell.Batch{Cells: row})
}

func (a *rowAssembler) divideIfHuge() error {
	if len(a.held) <= cell.MaxWholeRow {
		return nil
	}
	_, last := lastRow(a.held)
	end := len(a.held) - 4 - len(last)
	if end == 0 {
		return nil
	}
	err := a.emit(cell.Batch{Cells: a.held[:end], Partial: true})
	a.held, a.divided = append(a.held[:0], a.held[end:]...), true
	return err
}

// lastRow returns the offset of a block's last row, and its last cell.
func lastRow(cells cell.Block) (start int, last cell.Cell) {
	var row []byte
	for rest := cells; len(rest) > 0; {
		offset := len(cells) - len(rest)
		if last, rest = rest.Cut(); !bytes.Equal(last.Row(), row) {
			start, row = offset, last.Row()
		}
	}
	return start, last
}

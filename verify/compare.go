// Package verify proves that two tables hold the same cells, mends a target
// that does not, and checks that what a job wrote can be read back.
//
// [Comparison] is the core: it merges two sorted streams of cells. [Run] drives
// it over two whole tables, and [Write] over a job's digests and its target.
package verify

import (
	"bytes"
	"context"
	"fmt"

	"github.com/hbmr/hbmr/cell"
)

// Comparison says how to compare, and whom to tell. What its functions receive
// is lent until they return, and an error of theirs ends the comparison.
type Comparison struct {
	// IgnoreTimestamps pairs the versions of a column by their place.
	IgnoreTimestamps bool
	IgnoreTags       bool
	// OnCell, if set, receives each cell that differs. The side that lacks it is nil.
	OnCell func(kind Kind, source, target cell.Cell) error
	// OnRow, if set, receives each row that differs, after its cells.
	OnRow func(Row) error
	// OnEqualRow, if set, receives each other row, with its number of cells.
	OnEqualRow func(key []byte, cells int64) error

	// excused, if set, sees each differing cell first, and says that it does not count.
	excused func(kind Kind, c cell.Cell) bool
}

// Compare reads both sides at once, to their ends. It holds one batch of each,
// however large a row is. With an error, the counts cover the rows that ended.
func (c Comparison) Compare(ctx context.Context, source, target Reader) (Counts, error) {
	m := merge{Comparison: c, target: newCursor(ctx, target)}
	m.target.start()
	defer m.target.close()
	err := source(ctx, m.add)
	if err == nil {
		err = m.finish()
	}
	return m.counts, err
}

// merge is one run of a Comparison. It is given the source's batches, and pulls the target's.
type merge struct {
	Comparison
	target *cursor
	counts Counts
	row    Row // under way; its key is empty before the first
	// position is the size of the cells that have been passed.
	position int64
}

func (m *merge) add(batch cell.Batch) error {
	for source := batch.Cells; len(source) > 0; {
		if err := m.target.fill(); err != nil {
			return err
		}
		if err := m.step(&source, &m.target.cells); err != nil {
			return err
		}
		m.target.release()
	}
	return nil
}

// finish takes in what the target has after the source's last cell.
func (m *merge) finish() error {
	for {
		if err := m.target.fill(); err != nil {
			return err
		}
		if len(m.target.cells) == 0 {
			return m.endRow()
		}
		if err := m.differ(Extra, nil, take(&m.target.cells)); err != nil {
			return err
		}
		m.target.release()
	}
}

// step takes cells off the two blocks. The target's is empty only at its end.
func (m *merge) step(source, target *cell.Block) error {
	if len(*target) == 0 {
		return m.differ(Missing, take(source), nil)
	}
	if n := identicalPrefix(*source, *target); n > 0 {
		same := (*source)[:n]
		*source, *target = (*source)[n:], (*target)[n:]
		return m.match(same)
	}
	switch order := m.order(source.First().Key(), target.First().Key()); {
	case order < 0:
		return m.differ(Missing, take(source), nil)
	case order > 0:
		return m.differ(Extra, nil, take(target))
	}
	block := *source
	ours, theirs := take(source), take(target)
	if ours.Type() == theirs.Type() && bytes.Equal(ours.Value(), theirs.Value()) && (m.IgnoreTags || bytes.Equal(ours.Tags(), theirs.Tags())) {
		return m.match(block[:len(block)-len(*source)])
	}
	return m.differ(Different, ours, theirs)
}

func take(block *cell.Block) (first cell.Cell) {
	first, *block = block.Cut()
	return first
}

// identicalPrefix returns the size of the leading cells that are the same bytes.
func identicalPrefix(a, b cell.Block) int {
	// Cells state their lengths, so where the shorter block ends, a cell of the other does.
	n := min(len(a), len(b))
	if bytes.Equal(a[:n], b[:n]) {
		return n
	}
	for rest := a; ; {
		same := len(a) - len(rest)
		if !bytes.Equal(take(&rest), take(&b)) {
			return same
		}
	}
}

func (m *merge) order(a, b cell.Key) int {
	if m.IgnoreTimestamps && bytes.Equal(a.Column(), b.Column()) {
		return 0
	}
	return cell.Compare(a, b)
}

func (m *merge) match(cells cell.Block) error {
	for len(cells) > 0 {
		c := take(&cells)
		if row := c.Row(); !bytes.Equal(row, m.row.Key) {
			if err := m.startRow(row); err != nil {
				return err
			}
		}
		m.row.Cells.Equal++
		m.position += int64(len(c))
	}
	return nil
}

func (m *merge) differ(kind Kind, source, target cell.Cell) error {
	present := source
	if kind == Extra {
		present = target
	}
	if m.position += int64(len(present)); m.excused != nil && m.excused(kind, present) {
		return nil
	}
	if row := present.Row(); !bytes.Equal(row, m.row.Key) {
		if err := m.startRow(row); err != nil {
			return err
		}
	}
	*m.row.Cells.of(kind)++
	if m.OnCell == nil {
		return nil
	}
	return m.OnCell(kind, source, target)
}

func (m *merge) startRow(key []byte) error {
	if bytes.Compare(key, m.row.Key) < 0 {
		return fmt.Errorf("row '%s' comes after row '%s', and only rows in key order can be compared", cell.Escape(key), cell.Escape(m.row.Key))
	}
	err := m.endRow()
	m.row.Key, m.row.Cells = append(m.row.Key[:0], key...), Tally{}
	return err
}

func (m *merge) endRow() error {
	cells := m.row.Cells
	m.counts.add(cells, 1)
	if differs := cells.Differences() > 0; differs && m.OnRow != nil {
		m.row.Kind = cells.kindOfRow()
		return m.OnRow(m.row)
	} else if !differs && cells.Equal > 0 && m.OnEqualRow != nil {
		return m.OnEqualRow(m.row.Key, cells.Equal)
	}
	return nil
}

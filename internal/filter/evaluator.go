package filter

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/hbmr/hbmr/cell"
)

// maxHeldRow bounds the cells that wait for a verdict on their whole row.
const maxHeldRow = 256 << 20

// ErrDone says that no later row can pass. It is no failure: stop reading and
// call [Evaluator.Flush].
var ErrDone = errors.New("the filter passes no more rows")

// Evaluator filters sorted cells as a region server does.
type Evaluator struct {
	filter    machine
	rows      cell.Range
	versions  int
	putsOnly  bool // markers do not count as versions
	holdsRows bool
	cutsScan  bool
	// seesRejected says that even the cells of a row whose key was rejected can
	// change what follows.
	seesRejected bool
	maxHeld      int
	out          cell.Batcher
	stores       map[string]*store
	finished     bool

	row, family, qualifier []byte // copies, since a row can span batches
	rowStart               int    // in out.Cells, while the row is held
	inRow                  bool
	reached                bool // the filter has seen the row's key
	rejected, found        bool // by its key; a cell has passed
	store                  *store
	cursor                 cursor
	last                   ruling
	counted                int // versions of the column that passed
}

// store is where a family's scan stands. A server scans each family by itself,
// so a filter can move or end one while the others go on.
type store struct {
	resumeAt []byte
	closed   bool
}

// NewEvaluator returns an evaluator that emits what passes, up to versions for
// each column (0 for all). With no filter, delete markers do not count as
// versions. It fails for a comparison that only Java can make exactly.
func (e *Expr) NewEvaluator(versions int, emit cell.Emit) (*Evaluator, error) {
	if versions <= 0 {
		versions = math.MaxInt
	}
	v := &Evaluator{
		filter: neutral{}, rows: e.Rows(), versions: versions, putsOnly: e == nil, maxHeld: maxHeldRow,
		out: cell.Batcher{Emit: emit}, stores: map[string]*store{},
	}
	if e != nil {
		var err error
		if v.filter, err = e.start(); err != nil {
			return nil, err
		}
		v.holdsRows, v.cutsScan, v.seesRejected = e.needsRow(), e.cutsScan(), e.Sequential()
	}
	return v, nil
}

// Write filters a batch, whose cells must follow those already written. It
// returns [ErrDone] once no later row can pass.
func (v *Evaluator) Write(batch cell.Batch) error {
	for rest := batch.Cells; len(rest) > 0 && !v.finished; {
		var c cell.Cell
		c, rest = rest.Cut()
		if !v.inRow || !bytes.Equal(c.Row(), v.row) {
			if err := v.endRow(); err != nil {
				return err
			}
			v.row, v.rowStart, v.inRow = append(v.row[:0], c.Row()...), len(v.out.Cells), true
			v.finished = v.finished || !v.rows.StopsAfter(v.row)
		}
		if v.finished || v.rejected && !v.seesRejected {
			continue
		}
		if err := v.offer(c); err != nil {
			return err
		}
	}
	if !batch.Partial {
		if err := v.endRow(); err != nil {
			return err
		}
	}
	if v.finished {
		return ErrDone
	}
	return nil
}

// Flush ends the last row and emits all that is left.
func (v *Evaluator) Flush() error {
	if err := v.endRow(); err != nil {
		return err
	}
	return v.out.Flush()
}

// offer shows a cell to the filter, unless a server would have skipped it.
func (v *Evaluator) offer(c cell.Cell) error {
	v.moveTo(c)
	if v.store.closed || v.store.resumeAt != nil || v.last.skips(&v.cursor) {
		return nil
	}
	if !v.reached {
		v.reached = true
		v.rejected = v.filter.done() || v.filter.rejectsKey(v.row)
		if v.finished = v.filter.done(); v.finished {
			return nil
		}
	}
	if v.closeStore() {
		return nil
	}
	v.last = ruling{v.filter.judge(&v.cursor), v.cursor.place}
	v.closeStore()
	if to := v.last.hint; to != nil && to.isRow {
		v.store.resumeAt, v.last = to.key, ruling{}
	}
	if !v.last.pass {
		return nil
	}
	if !v.putsOnly || v.cursor.Type == cell.Put {
		v.counted++
	}
	// Without its family markers, the deleted cells of other columns would come back.
	if v.counted > v.versions && (!v.putsOnly || !v.cursor.Type.CoversFamily()) {
		if !v.putsOnly || len(v.cursor.Qualifier) > 0 {
			v.last.reach = nextColumn
		}
		return nil
	}
	if v.rejected {
		return nil
	}
	return v.keep(c)
}

// moveTo points the cursor at c.
func (v *Evaluator) moveTo(c cell.Cell) {
	at := &v.cursor
	at.Fields, at.transformed = c.Fields(), false
	newFamily := v.store == nil || !bytes.Equal(at.Family, v.family)
	if newFamily {
		at.familyNumber++
		v.family = append(v.family[:0], at.Family...)
		if v.store = v.stores[string(at.Family)]; v.store == nil {
			v.store = &store{}
			v.stores[string(at.Family)] = v.store
		}
		if bytes.Compare(at.Row, v.store.resumeAt) >= 0 {
			v.store.resumeAt = nil
		}
	}
	if newFamily || !bytes.Equal(at.Qualifier, v.qualifier) {
		at.columnNumber++
		v.qualifier, v.counted = append(v.qualifier[:0], at.Qualifier...), 0
	}
}

// closeStore ends the current family's scan if the filter is done.
func (v *Evaluator) closeStore() bool {
	v.store.closed = v.cutsScan && v.filter.done()
	return v.store.closed
}

func (v *Evaluator) keep(c cell.Cell) error {
	v.found = true
	if v.filter.transform(&v.cursor); v.cursor.transformed {
		v.out.Cells = v.out.Cells.Append(&v.cursor.Fields)
	} else {
		v.out.Cells = v.out.Cells.AppendCell(c)
	}
	if !v.holdsRows {
		return v.out.EndCell()
	}
	if len(v.out.Cells)-v.rowStart > v.maxHeld {
		return fmt.Errorf("row '%s' exceeds the %d MiB that SKIP, SingleColumnValueFilter and DependentColumnFilter can hold; select fewer columns or versions",
			cell.Escape(v.row), v.maxHeld>>20)
	}
	return nil
}

func (v *Evaluator) endRow() error {
	if v.holdsRows && v.found {
		v.trimRow()
	}
	// A filter that lets rows stream never rejects one here, but may count it.
	if v.found && v.filter.rejectsRow() && v.holdsRows {
		v.out.Cells = v.out.Cells[:v.rowStart]
	}
	if v.reached {
		v.filter.reset()
		v.finished = v.finished || v.filter.done()
	}
	v.inRow, v.reached, v.rejected, v.found, v.store, v.last = false, false, false, false, nil, ruling{}
	return v.out.EndRow()
}

// trimRow takes out of the held row the cells that the filter does not keep.
func (v *Evaluator) trimRow() {
	kept := v.out.Cells[:v.rowStart]
	for c := range v.out.Cells[v.rowStart:].Cells() {
		if v.filter.keeps(c) {
			kept = kept.AppendCell(c)
		}
	}
	v.out.Cells, v.found = kept, len(kept) > v.rowStart
}

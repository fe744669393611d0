package filter

import (
	"bytes"

	"github.com/hbmr/hbmr/cell"
)

// machine is a running filter. For each row a scan calls rejectsKey, then judge
// and transform for cells, then keeps and rejectsRow, and last reset.
type machine interface {
	rejectsKey(row []byte) bool
	judge(c *cursor) verdict
	// transform changes the value of the cell that just passed.
	transform(c *cursor)
	// keeps reports whether a cell that passed stays, now that its row is known.
	keeps(c cell.Cell) bool
	// rejectsRow is not called for a row with no cells left.
	rejectsRow() bool
	reset()
	// done reports whether the filter wants no more cells.
	done() bool
}

// neutral is the base of a machine: it objects to nothing.
type neutral struct{}

func (neutral) rejectsKey([]byte) bool { return false }
func (neutral) judge(*cursor) verdict  { return verdict{pass: true} }
func (neutral) transform(*cursor)      {}
func (neutral) keeps(cell.Cell) bool   { return true }
func (neutral) rejectsRow() bool       { return false }
func (neutral) reset()                 {}
func (neutral) done() bool             { return false }

// cursor is the cell under judgement.
type cursor struct {
	cell.Fields
	place
	transformed bool
	length      [4]byte // holds a value that KeyOnlyFilter made
}

// place numbers the families and columns that a scan meets, across rows, so that
// no filter needs to keep a key.
type place struct{ familyNumber, columnNumber uint64 }

// reach says which cells to skip after the one that was judged.
type reach uint8

const (
	nextCell reach = iota
	nextColumn
	nextFamily // HBase calls it the next row, but scans each family by itself
	nextHint
)

type verdict struct {
	pass  bool
	reach reach
	hint  *hint // for nextHint; nil skips nothing
}

// hint is a qualifier in the current family, or a later row, to seek to.
type hint struct {
	key   []byte
	isRow bool
}

func (h *hint) before(other *hint) bool {
	if h.isRow != other.isRow {
		return other.isRow
	}
	return bytes.Compare(h.key, other.key) < 0
}

func seek(to *hint) verdict { return verdict{reach: nextHint, hint: to} }

// ruling is a verdict and where it was given. It lasts for one row at most.
type ruling struct {
	verdict
	place
}

// skips reports whether the ruling reaches over c.
func (r *ruling) skips(c *cursor) bool {
	switch r.reach {
	case nextColumn:
		return c.columnNumber == r.columnNumber
	case nextFamily:
		return c.familyNumber == r.familyNumber
	case nextHint:
		return r.hint != nil && (r.hint.isRow || c.familyNumber == r.familyNumber && bytes.Compare(c.Qualifier, r.hint.key) < 0)
	}
	return false
}

// start returns a new machine for e.
func (e *Expr) start() (machine, error) {
	var operands group
	for _, operand := range e.operands {
		m, err := operand.start()
		if err != nil {
			return nil, err
		}
		operands = append(operands, m)
	}
	var test predicate
	if e.test != nil {
		var err error
		if test, err = e.test.compile(); err != nil {
			return nil, err
		}
	}
	column := columnTest{family: e.family, qualifier: e.qualifier, test: test}
	switch e.kind {
	case opAnd:
		return newAll(operands, e.operands), nil
	case opOr:
		return &either{group: operands, last: make([]ruling, len(operands))}, nil
	case opSkip:
		return &skipping{operand: operands[0]}, nil
	case opWhile:
		return &whileMatching{operand: operands[0]}, nil
	case rowCompare:
		return &rowMachine{test: test}, nil
	case rowPrefix:
		return &prefixMachine{start: hint{key: e.test.value, isRow: true}}, nil
	case inclusiveStop:
		return &stopMachine{test: test}, nil
	case page:
		return &pageMachine{limit: e.limit}, nil
	case familyCompare:
		return familyMachine{test: test}, nil
	case qualifierCompare:
		return qualifierMachine{test: test}, nil
	case valueCompare:
		return valueMachine{test: test}, nil
	case timestamps:
		return &timestampsMachine{timestamps: e.timestamps}, nil
	case columnPrefix, multipleColumnPrefix:
		return newColumnPrefixMachine(e.prefixes), nil
	case columnRange:
		return &columnRangeMachine{from: e.from, to: e.to, start: hint{key: e.from.key}}, nil
	case firstKeyOnly:
		return &firstKeyMachine{}, nil
	case columnCountGet:
		return &columnCountMachine{limit: e.limit}, nil
	case columnPagination:
		return &paginationMachine{limit: e.limit, offset: e.offset}, nil
	case columnValue:
		return &columnValueMachine{columnTest: column}, nil
	case singleColumnValue, singleColumnValueExclude:
		return &singleColumnMachine{
			columnTest: column, dropIfMissing: e.dropIfMissing, latestOnly: e.latestOnly, exclude: e.kind == singleColumnValueExclude,
		}, nil
	case dependentColumn:
		return &dependentMachine{columnTest: column, drop: e.dropColumn}, nil
	}
	return keyOnlyMachine{lengthAsValue: e.lengthAsValue}, nil
}

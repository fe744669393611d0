package filter

import (
	"bytes"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Sequential reports whether what passes can depend on earlier rows, so that
// servers would answer differently for each way of dividing the table. Give
// such a filter's [Evaluator] all rows and all versions, in order.
//
// That holds for PageFilter, ColumnCountGetFilter and WHILE. It also holds where
// a filter with a memory could notice whether a PrefixFilter or
// InclusiveStopFilter under OR or SKIP has finished.
func (e *Expr) Sequential() bool {
	return e != nil && (e.has(page) || e.cutsScan() || e.noticesRowEnd())
}

// ChoosesByKey reports whether each row passes whole or not at all, by its key.
func (e *Expr) ChoosesByKey() bool {
	return e == nil || e.only(opAnd, opOr, rowCompare, rowPrefix, inclusiveStop)
}

// DropsTags reports whether cells may come out of the filter without their tags.
func (e *Expr) DropsTags() bool { return e != nil && e.has(keyOnly) }

// Rows returns a range outside which nothing passes, and which can be scanned in
// place of the whole table. It may be empty.
func (e *Expr) Rows() cell.Range {
	if e == nil {
		return cell.Range{}
	}
	// The rows before the start cannot be left out if they could end the scan.
	conjuncts := e.conjuncts()
	cut := slices.IndexFunc(conjuncts, (*Expr).cutsScan)
	rows := e.hull()
	switch {
	case rows.Empty():
	case e.noticesRowEnd(), cut >= 0 && And(conjuncts[cut:]...).has(rowCompare, rowPrefix, inclusiveStop):
		rows.Start = nil
	case cut >= 0:
		rows.Start = And(conjuncts[:cut]...).Rows().Start
	}
	return rows
}

// hull returns one range around the rows that can pass.
func (e *Expr) hull() cell.Range {
	var rows cell.Range
	switch e.kind {
	case rowCompare, rowPrefix, inclusiveStop:
		return e.test.rows()
	case opAnd, opWhile: // not SKIP, which hides row keys from its operand
		for _, operand := range e.operands {
			rows = rows.Intersect(operand.hull())
		}
	case opOr:
		ranges := make([]cell.Range, len(e.operands))
		for i, operand := range e.operands {
			ranges[i] = operand.hull()
		}
		if ranges = cell.Union(ranges); len(ranges) == 0 {
			return noRows()
		}
		rows = cell.Range{Start: ranges[0].Start, Stop: ranges[len(ranges)-1].Stop}
	}
	return rows
}

func noRows() cell.Range { return cell.Range{Start: []byte{0}, Stop: []byte{0}} }

// rows returns a range around the keys that pass.
func (c *comparison) rows() cell.Range {
	var same cell.Range // the keys that compare equal
	switch value := bytes.Clone(c.value); {
	case len(value) > cell.MaxRowLength || c.operator == notEqual:
		return cell.Range{}
	case c.comparator == binaryWhole:
		same = cell.RowRange(value)
	case c.comparator == binaryPrefix:
		same = cell.PrefixRange(value)
	default:
		return cell.Range{}
	}
	switch {
	case c.operator == equal:
		return same
	case c.operator == lessOrEqual:
		return cell.Range{Stop: same.Stop}
	case c.operator == greaterOrEqual:
		return cell.Range{Start: same.Start}
	case c.operator == less && len(same.Start) > 0:
		return cell.Range{Stop: same.Start}
	case c.operator == greater && len(same.Stop) > 0:
		return cell.Range{Start: same.Stop}
	}
	return noRows()
}

// cutsScan reports whether a cell can end the scan.
func (e *Expr) cutsScan() bool { return e.has(opWhile, columnCountGet) }

// needsRow reports whether a later cell of a row can take back an earlier one.
func (e *Expr) needsRow() bool {
	return e.has(opSkip, singleColumnValue, singleColumnValueExclude, dependentColumn)
}

// remembers reports whether a verdict can depend on which other cells of the row
// the filter was shown.
func (e *Expr) remembers() bool {
	return e.needsRow() || e.cutsScan() || e.has(firstKeyOnly, columnPagination)
}

// noticesRowEnd reports whether the result could change if PrefixFilter and
// InclusiveStopFilter were the RowFilters that [Expr.Proto] sends. These reject
// the same cells but skip ahead differently, so that a filter before them, or
// before another that seeks, is shown other cells.
func (e *Expr) noticesRowEnd() bool {
	conjuncts := e.conjuncts()
	mixed := func(c *Expr) bool {
		return c.has(rowPrefix, inclusiveStop) && !c.ChoosesByKey()
	}
	first := slices.IndexFunc(conjuncts, (*Expr).remembers)
	return first >= 0 && slices.ContainsFunc(conjuncts, mixed) &&
		slices.ContainsFunc(conjuncts[first:], func(c *Expr) bool { return mixed(c) || c.seeks() })
}

// noticesFamilyOrder reports whether the result could change if a server read
// only the tested families first, and the others for rows that pass. It does so
// by default where a filter holds nothing but tests of columns. Then, for one,
// SingleColumnValueExcludeFilter passes a row that fails, if the column is alone
// in its family.
func (e *Expr) noticesFamilyOrder() bool {
	return e.only(opAnd, opOr, opSkip, opWhile, columnValue, singleColumnValue, singleColumnValueExclude) &&
		!e.only(opAnd, opOr, singleColumnValue) && !e.only(opAnd, opOr, columnValue)
}

// seeks reports whether e is a filter that can name the next key to read.
func (e *Expr) seeks() bool {
	return e.kind == rowPrefix || e.kind == columnPrefix || e.kind == multipleColumnPrefix || e.kind == columnRange || e.kind == timestamps
}

// conjuncts returns the operands of the outermost ANDs, in order.
func (e *Expr) conjuncts() []*Expr {
	if e.kind != opAnd {
		return []*Expr{e}
	}
	var all []*Expr
	for _, operand := range e.operands {
		all = append(all, operand.conjuncts()...)
	}
	return all
}

// has reports whether e holds one of the kinds, at any depth.
func (e *Expr) has(kinds ...kind) bool {
	return slices.Contains(kinds, e.kind) || slices.ContainsFunc(e.operands, func(o *Expr) bool { return o.has(kinds...) })
}

// only reports whether e holds nothing but the kinds.
func (e *Expr) only(kinds ...kind) bool {
	return slices.Contains(kinds, e.kind) && !slices.ContainsFunc(e.operands, func(o *Expr) bool { return !o.only(kinds...) })
}

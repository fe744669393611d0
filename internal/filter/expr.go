// Package filter implements HBase's filter language. An expression is parsed
// once, and then either sent to the servers ([Expr.Proto]) or run here
// ([Expr.NewEvaluator]). Both give what HBase 2.6 gives for a one-region table
// whose families are not loaded on demand.
//
// HBase's filters are state machines, not predicates: the order of an AND
// matters, and a filter does not see the cells that another has skipped. The
// evaluator therefore follows a region server step by step.
package filter

import (
	"slices"
	"strings"
)

// kind is an operator, or the name of a filter.
type kind string

const (
	opAnd   kind = "AND"
	opOr    kind = "OR"
	opSkip  kind = "SKIP"
	opWhile kind = "WHILE"

	columnCountGet           kind = "ColumnCountGetFilter"
	columnPagination         kind = "ColumnPaginationFilter"
	columnPrefix             kind = "ColumnPrefixFilter"
	columnRange              kind = "ColumnRangeFilter"
	columnValue              kind = "ColumnValueFilter"
	dependentColumn          kind = "DependentColumnFilter"
	familyCompare            kind = "FamilyFilter"
	firstKeyOnly             kind = "FirstKeyOnlyFilter"
	inclusiveStop            kind = "InclusiveStopFilter"
	keyOnly                  kind = "KeyOnlyFilter"
	multipleColumnPrefix     kind = "MultipleColumnPrefixFilter"
	page                     kind = "PageFilter"
	qualifierCompare         kind = "QualifierFilter"
	rowCompare               kind = "RowFilter"
	rowPrefix                kind = "PrefixFilter"
	singleColumnValue        kind = "SingleColumnValueFilter"
	singleColumnValueExclude kind = "SingleColumnValueExcludeFilter"
	timestamps               kind = "TimestampsFilter"
	valueCompare             kind = "ValueFilter"
)

// Expr is a parsed filter. It never changes, so goroutines can share it. A nil
// *Expr is no filter, and all its methods work.
type Expr struct {
	kind      kind
	operands  []*Expr  // of an operator
	arguments []string // of a filter, as the language writes them

	// The arguments by meaning. Each filter uses a few.
	test              *comparison
	family, qualifier []byte
	prefixes          [][]byte // ascending
	timestamps        []int64  // ascending
	limit, offset     int64
	from, to          bound
	lengthAsValue     bool
	dropColumn        bool
	dropIfMissing     bool
	latestOnly        bool
}

// bound is one end of a range of qualifiers. A nil key leaves it open.
type bound struct {
	key       []byte
	inclusive bool
}

// FirstKeyOnly passes the first cell of each row.
func FirstKeyOnly() *Expr { return &Expr{kind: firstKeyOnly} }

// KeyOnly strips each cell of its value and tags.
func KeyOnly() *Expr { return &Expr{kind: keyOnly} }

// RowRegex passes the rows in whose key a Java regular expression is found.
func RowRegex(pattern string) (*Expr, error) {
	return FromClass(string(rowCompare), []string{string(equal), string(regex) + ":" + pattern})
}

// And passes what all filters pass, each seeing only the cells that those before
// it passed. It ignores nils, and returns nil if nothing else is left.
func And(filters ...*Expr) *Expr {
	return list(opAnd, slices.DeleteFunc(slices.Clone(filters), func(e *Expr) bool { return e == nil }))
}

func list(operator kind, operands []*Expr) *Expr {
	switch len(operands) {
	case 0:
		return nil
	case 1:
		return operands[0]
	}
	return &Expr{kind: operator, operands: operands}
}

// String returns text that parses to the same filter. The language has no
// escapes, so the text holds binary arguments as they are.
func (e *Expr) String() string {
	if e == nil {
		return ""
	}
	if e.operands == nil {
		return string(e.kind) + "(" + strings.Join(e.arguments, ", ") + ")"
	}
	operands := make([]string, len(e.operands))
	for i, operand := range e.operands {
		operands[i] = operand.String()
		if operand.kind == opOr || operand.kind == opAnd && e.kind != opOr {
			operands[i] = "(" + operands[i] + ")"
		}
	}
	if len(operands) == 1 {
		return string(e.kind) + " " + operands[0]
	}
	return strings.Join(operands, " "+string(e.kind)+" ")
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

package filter

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

// dice draws tables and filters from a few names, so that they often meet.
type dice struct {
	*rand.Rand
	only []kind // the filters to draw, if not all
}

func newDice(seed uint64) dice { return dice{Rand: rand.New(rand.NewPCG(seed, 0))} }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func rowKeys() []string {
	return []string{"a", "a1", "a2", "ab", "b", "b1", "b1x", "b\xFF", "c", "c2", "d"}
}

func (d dice) row() string       { return d.pick(append(rowKeys(), "", "a", "b", "bb", "e")...) }
func (d dice) family() string    { return d.pick("f", "g", "h") }
func (d dice) qualifier() string { return d.pick("", "p", "pq", "pr", "q", "r") }
func (d dice) value() string     { return d.pick("", "x", "X", "xy", "y'", "z\xFF") }
func (d dice) boolean() string   { return d.pick("true", "FALSE") }

// table returns sorted cells with markers. It avoids the two things that a server
// acts on and no scan shows: a row's family that is wholly deleted, and the block
// borders that decide whether it visits each version of an empty qualifier.
func (d dice) table() cell.Block {
	var cells cell.Block
	for _, row := range rowKeys() {
		for _, family := range []string{"f", "g", "h"} {
			add := func(qualifier string, timestamp int64, kind cell.Type) {
				f := cell.Fields{Row: []byte(row), Family: []byte(family), Qualifier: []byte(qualifier), Timestamp: timestamp, Type: kind}
				if kind == cell.Put {
					f.Value = []byte(d.value())
				}
				cells = cells.Append(&f)
			}
			if d.IntN(4) == 0 {
				continue
			}
			if kind := d.IntN(6); kind < 3 {
				add("", 1, []cell.Type{cell.Put, cell.DeleteFamily, cell.DeleteFamilyVersion}[kind])
			}
			qualifiers := []string{"p", "pq", "pr", "q", "r"}
			visible := d.pick(qualifiers...)
			for _, qualifier := range qualifiers {
				if qualifier == visible {
					add(qualifier, 5, cell.Put)
				} else if d.IntN(2) == 0 {
					continue
				}
				for timestamp := int64(4); timestamp > 0; timestamp-- {
					if kind := d.IntN(20); kind < 2 {
						add(qualifier, timestamp, []cell.Type{cell.Delete, cell.DeleteColumn}[kind])
					}
					if d.IntN(2) == 0 {
						add(qualifier, timestamp, cell.Put)
					}
				}
			}
		}
	}
	return cells
}

func (d dice) comparison(operand string) string {
	if d.IntN(3) > 0 {
		return d.pick("<", "<=", "=", "!=", ">=", ">") + ", " + quote(d.pick("binary:", "binaryprefix:")+operand)
	}
	return d.pick("=", "!=") + ", " + quote(d.pick("substring:"+operand, "regexstring:^"+operand, "regexstringnocase:"+operand+"$"))
}

// expression groups every operator, since Java's parser mistakes some precedences.
func (d dice) expression(depth int) string {
	switch choice := d.IntN(12); {
	case depth == 0 || choice < 2:
		return d.term()
	case choice < 4:
		return "(" + d.pick("SKIP ", "WHILE ") + d.expression(depth-1) + ")"
	}
	operands := make([]string, 2+d.IntN(2))
	for i := range operands {
		operands[i] = d.expression(d.IntN(depth))
	}
	return "(" + strings.Join(operands, d.pick(" AND ", " OR ")) + ")"
}

func (d dice) term() string {
	column := quote(d.family()) + ", " + quote(d.qualifier())
	valueTest := d.comparison(d.value())
	singleTest := column + ", " + valueTest + d.pick("", ", "+d.boolean()+", "+d.boolean())
	terms := []struct {
		kind      kind
		arguments string
	}{
		{firstKeyOnly, ""},
		{keyOnly, d.pick("", "true", "false")},
		{rowPrefix, quote(d.row())},
		{rowPrefix, quote(d.pick("a", "b", "c"))},
		{inclusiveStop, quote(d.row())},
		{columnPrefix, quote(d.qualifier())},
		{multipleColumnPrefix, d.pick("", "'q', 'pq'", "'p', 'pq', 'r'", "'pr', 'r'", "'', 'q'")},
		{page, fmt.Sprint(d.IntN(7))},
		{columnCountGet, fmt.Sprint(d.IntN(10))},
		{columnPagination, fmt.Sprint(d.IntN(5), ", ", d.IntN(3))},
		{timestamps, d.pick("", "1", "5", "4, 2", "3, 5, 3")},
		{rowCompare, d.comparison(d.row())},
		{familyCompare, d.comparison(d.family())},
		{qualifierCompare, d.comparison(d.qualifier())},
		{valueCompare, valueTest},
		{columnRange, strings.Join([]string{quote(d.qualifier()), d.boolean(), quote(d.qualifier()), d.boolean()}, ", ")},
		{columnValue, column + ", " + valueTest},
		{singleColumnValue, singleTest},
		{singleColumnValueExclude, singleTest},
		{dependentColumn, column + d.pick("", ", "+d.boolean(), ", "+d.boolean()+", "+valueTest)},
	}
	term := terms[d.IntN(len(terms))]
	if d.only != nil && !slices.Contains(d.only, term.kind) {
		return d.term()
	}
	return string(term.kind) + "(" + term.arguments + ")"
}

func mustParse(t testing.TB, text string) *Expr {
	t.Helper()
	e, err := Parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return e
}

// evaluate returns what passes of the batches, as testdata/Scans.java prints it.
func evaluate(t testing.TB, e *Expr, versions int, batches ...cell.Batch) string {
	t.Helper()
	var out strings.Builder
	v, err := e.NewEvaluator(versions, func(batch cell.Batch) error {
		for c := range batch.Cells.Cells() {
			out.WriteString(c.Key().String() + "=" + cell.Escape(c.Value()) + " ")
		}
		return batch.Cells.Check()
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		batch.Cells = slices.Clone(batch.Cells)
		err := v.Write(batch)
		clear(batch.Cells) // they were only lent
		if errors.Is(err, ErrDone) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if err := v.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// within returns the cells in a range as one batch.
func within(cells cell.Block, rows cell.Range) cell.Batch {
	var batch cell.Batch
	for c := range cells.Cells() {
		if rows.Contains(c.Row()) {
			batch.Cells = batch.Cells.AppendCell(c)
		}
	}
	return batch
}

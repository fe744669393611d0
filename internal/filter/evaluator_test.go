package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

// asSent returns the filter that Proto describes.
func asSent(e *Expr) *Expr {
	sent := *e
	if e.kind == rowPrefix || e.kind == inclusiveStop {
		sent.kind = rowCompare
	}
	sent.operands = slices.Clone(e.operands)
	for i, operand := range e.operands {
		sent.operands[i] = asSent(operand)
	}
	return &sent
}

func TestDividingTheInputChangesNothing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		d := newDice(rapid.Uint64().Draw(r, "seed"))
		cells := d.table()
		var single []cell.Batch
		for c := range cells.Cells() {
			single = append(single, cell.Batch{Cells: cell.Block{}.AppendCell(c), Partial: true})
		}
		for range 30 {
			e, versions := mustParse(t, d.expression(4)), d.IntN(3)
			want := evaluate(t, e, versions, cell.Batch{Cells: cells})
			results := map[string]string{
				"one cell a batch": evaluate(t, e, versions, single...),
				"only Rows":        evaluate(t, e, versions, within(cells, e.Rows())),
				"parsed again":     evaluate(t, mustParse(t, e.String()), versions, cell.Batch{Cells: cells}),
			}
			if !e.Sequential() {
				for _, split := range (cell.Range{}).Cut([][]byte{[]byte(d.pick("a1", "ab", "b")), []byte(d.pick("b1", "c", "d"))}) {
					results["in splits"] += evaluate(t, e, versions, within(cells, split))
				}
				results["as sent"] = evaluate(t, asSent(e), versions, cell.Batch{Cells: cells})
			}
			for how, got := range results {
				if got != want {
					r.Fatalf("%q, %d versions, %s:\n got %.300s\nwant %.300s", e, versions, how, got, want)
				}
			}
		}
	})
}

func TestPlan(t *testing.T) {
	const single = "SingleColumnValueFilter('f', 'q', =, 'binary:x')"
	for _, test := range []struct {
		text, rows string
		sequential bool
	}{
		{"PrefixFilter('b')", "['b', 'c')", false},
		{"InclusiveStopFilter('m') AND RowFilter(>, 'binaryprefix:c')", `['d', 'm\x00')`, false},
		{"(PrefixFilter('x') OR RowFilter(=, 'binary:b')) AND " + single, "['b', 'y')", false},
		{"(PrefixFilter('x') OR ValueFilter(=, 'binary:b')) AND FirstKeyOnlyFilter()", "['', '')", false},
		{"RowFilter(<, 'binary:')", `['\x00', '\x00')`, false},
		{"SKIP RowFilter(=, 'binary:b')", "['', '')", false},
		{"PageFilter(3) AND PrefixFilter('b')", "['b', 'c')", true},
		{"PrefixFilter('b') AND WHILE ValueFilter(=, 'binary:x')", "['b', 'c')", true},
		{"WHILE PrefixFilter('b')", "['', 'c')", true},
		{"ColumnCountGetFilter(1)", "['', '')", true},
		{"InclusiveStopFilter('b') OR " + single, "['', '')", true},
	} {
		if e := mustParse(t, test.text); e.Rows().String() != test.rows || e.Sequential() != test.sequential {
			t.Errorf("%s: got %s and %t, want %s and %t", test.text, e.Rows(), e.Sequential(), test.rows, test.sequential)
		}
	}
}

// grid returns rows of columns with one version each.
func grid(rows, columns, valueSize int) cell.Block {
	var cells cell.Block
	for i := range rows * columns {
		cells = cells.Append(&cell.Fields{
			Row: fmt.Appendf(nil, "row%06d", i/columns), Family: []byte("f"), Qualifier: fmt.Appendf(nil, "q%02d", i%columns),
			Timestamp: 1, Type: cell.Put, Value: []byte(strings.Repeat("v", valueSize)),
		})
	}
	return cells
}

func newEvaluator(t testing.TB, text string, emit cell.Emit) *Evaluator {
	t.Helper()
	v, err := mustParse(t, text).NewEvaluator(0, emit)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func discard(cell.Batch) error { return nil }

func TestWriteSaysWhenItIsDone(t *testing.T) {
	for text, want := range map[string]error{
		"PageFilter(3)":                       ErrDone,
		"RowFilter(<, 'binary:row000002')":    ErrDone,
		"PageFilter(4)":                       nil,
		"InclusiveStopFilter('row000001')":    ErrDone,
		"PrefixFilter('row000000')":           ErrDone,
		"WHILE QualifierFilter(=,'binary:x')": ErrDone,
	} {
		if err := newEvaluator(t, text, discard).Write(cell.Batch{Cells: grid(3, 2, 1)}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestHugeRows(t *testing.T) {
	row := cell.Batch{Cells: grid(1, 12, 1<<20), Partial: true}
	var tally cell.Tally
	v := newEvaluator(t, "PageFilter(1) AND ValueFilter(!=, 'binary:')", func(batch cell.Batch) error {
		if tally.Add(batch.Cells); !batch.Partial {
			t.Error("part of a row is not marked")
		}
		return nil
	})
	if err := v.Write(row); err != nil || tally.Cells != 12 {
		t.Errorf("streamed %d cells of 12: %v", tally.Cells, err)
	}

	v = newEvaluator(t, "SKIP ValueFilter(!=, 'binary:')", discard)
	v.maxHeld = 8 << 20
	if err := v.Write(row); err == nil || !strings.Contains(err.Error(), "row 'row000000' exceeds the 8 MiB") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestEmitErrorsAreReturned(t *testing.T) {
	full := errors.New("disk full")
	v := newEvaluator(t, "KeyOnlyFilter()", func(cell.Batch) error { return full })
	if err := v.Write(cell.Batch{Cells: grid(5000, 2, 0)}); !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
}

func TestOnlyKeyOnlyDropsTags(t *testing.T) {
	tags := cell.Tags{0, 2, 77, 1}
	tagged := cell.Block{}.Append(&cell.Fields{Row: []byte("r"), Family: []byte("f"), Type: cell.Put, Tags: tags})
	for text, want := range map[string]cell.Tags{"FirstKeyOnlyFilter()": tags, "KeyOnlyFilter(true)": nil} {
		var got cell.Block
		v := newEvaluator(t, text, func(batch cell.Batch) error { got = append(got, batch.Cells...); return nil })
		if err := errors.Join(v.Write(cell.Batch{Cells: tagged}), v.Flush()); err != nil || !slices.Equal(got.First().Tags(), want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestInexactComparisonsAreRefusedByName(t *testing.T) {
	for comparator, want := range map[string]string{
		`regexstring:(a)\1`:       `the escape \1`,
		`regexstring:\bword`:      `the escape \b`,
		`regexstring:a(?!b)`:      "lookahead",
		`regexstring:(?>a)`:       "atomic group",
		`regexstring:a*+`:         "possessive",
		`regexstring:(?m)^a`:      "the flag 'm'",
		`regexstring:[a-z&&[^b]]`: "intersection",
		`regexstring:\p{L}`:       `the class "L"`,
		`regexstring:a$\n`:        "a $ or",
		`regexstring:(^|a){2}`:    "counted repetition",
		`regexstring:a{1001}`:     "repeat count",
		`regexstring:(a`:          "missing closing )",
		`substring:ΟΔΟΣ`:          "sigma",
	} {
		_, err := mustParse(t, "KeyOnlyFilter() OR ValueFilter(=, "+quote(comparator)+")").NewEvaluator(0, discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", comparator, err, want)
		}
	}
}

func workloads() map[string]string {
	return map[string]string{
		"value":     "ValueFilter(!=, 'binary:x')",
		"substring": "ValueFilter(!=, 'substring:X')",
		"keys":      "FirstKeyOnlyFilter() AND KeyOnlyFilter(true)",
		"seeks":     "MultipleColumnPrefixFilter('q03', 'q07') OR ColumnRangeFilter('q05', true, '', true) AND TimestampsFilter(1)",
		"rows":      "SingleColumnValueExcludeFilter('f', 'q01', >, 'binary:') AND DependentColumnFilter('f', 'q02') AND WHILE RowFilter(>, 'binary:')",
	}
}

func TestWriteDoesNotAllocate(t *testing.T) {
	batch := cell.Batch{Cells: grid(1000, 10, 30)}
	for name, text := range workloads() {
		v := newEvaluator(t, text, discard)
		allocations := testing.AllocsPerRun(10, func() {
			if err := errors.Join(v.Write(batch), v.Flush()); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations a batch", name, allocations)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	batch := cell.Batch{Cells: grid(1000, 10, 30)}
	texts := workloads()
	texts["regex"] = "RowFilter(=, 'regexstring:[05]$')"
	for name, text := range texts {
		b.Run(name, func(b *testing.B) {
			v := newEvaluator(b, text, discard)
			b.SetBytes(int64(len(batch.Cells)))
			b.ReportAllocs()
			for b.Loop() {
				if err := v.Write(batch); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

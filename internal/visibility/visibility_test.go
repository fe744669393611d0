package visibility

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		" a ":                  "a",
		"a|b&c":                "(a&c)|(b&c)",
		"a | (b|c)":            "b|c|a",
		`!"x \"y\\" & a.b/c-d`: `!"x \"y\\"&a.b/c-d`,
		"(!(a|!b|c))":          "!a&b&!c",
		"!(a&b)":               "!a|!b",
		"c&!(a)":               "c&!a",
	} {
		if e, err := Parse(text); err != nil || e.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, e, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"needs a label": {"", "a&", "!!a", "()", `"a`, `" "`, `"a\b"`, `"a\`, "é"},
		"needs & or |":  {"a b", "a)", "a!b"},
		"needs a )":     {"(a"},
		"HBase fails":   {"!(a&b&c)", "c&!(a|b)", "!(a|b)&c", "!(a|(b&c))", "!(!(a|b))", "c|!(!a)"},
		"limit":         {strings.Repeat("(a|b)&", 64) + "a", strings.Repeat("a|", 5000) + "a", strings.Repeat("(", 1<<20)},
	} {
		for _, text := range texts {
			if e, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40s: got %.40s, %v; want %s", text, e, err, want)
			}
		}
	}
}

// Whatever numbers two clusters use, a cell admits the same readers on both.
func TestTranslationKeepsReaders(t *testing.T) {
	names := []string{"a", "b", "c", `d "e"`}
	rapid.Check(t, func(t *rapid.T) {
		anyTerm := rapid.Custom(func(t *rapid.T) term {
			return term{rapid.SampledFrom(names).Draw(t, "label"), rapid.Bool().Draw(t, "negated")}
		})
		var e Expression
		for _, terms := range rapid.SliceOfN(rapid.SliceOfN(anyTerm, 1, 3), 1, 4).Draw(t, "clauses") {
			e = append(e, terms)
		}
		reader := rapid.SliceOf(rapid.SampledFrom(names)).Draw(t, "reader")
		got := e
		for range 2 {
			labels := cell.Labels{}
			for i, number := range rapid.SliceOfNDistinct(rapid.Int32Min(1), len(names), len(names), rapid.ID).Draw(t, "numbers") {
				labels[number] = names[i]
			}
			tags, err := got.Encode(labels)
			if err == nil {
				got, err = Decode(tags, labels)
			}
			if err == nil {
				got, err = Parse(got.String())
			}
			if err != nil || got.Admits(reader) != e.Admits(reader) {
				t.Fatalf("%s became %s: %v", e, got, err)
			}
		}
		slices.Reverse(got)
		got.Sort()
		if e.Sort(); got.String() != e.String() {
			t.Fatalf("%s became %s", e, got)
		}
	})
}

func TestMalformedTagsAreRefused(t *testing.T) {
	for _, payload := range []string{"", "\x00", "\x03", "\x82", "\x02\xff\xff\xff\xff\x7f", "\x80\x80\x80\x80\x08"} {
		if e, err := Decode(cell.Tags{}.Append(cell.TagVisibility, []byte(payload)), cell.Labels{2: "a"}); err == nil {
			t.Errorf("%q gave %s", payload, e)
		}
	}
}

func labelledCells(number byte, count int) (cells cell.Block) {
	ttl := cell.Tags{}.Append(cell.TagTTL, make([]byte, 8))
	for i := range count {
		tags := []cell.Tags{nil, ttl, slices.Clone(ttl).Append(cell.TagVisibility, []byte{number}), nil}[i%4]
		cells = cells.Append(&cell.Fields{Row: []byte{byte(i)}, Type: cell.Put, Value: []byte("value"), Tags: tags})
	}
	return cells
}

func renumberer() *Rewriter {
	return NewRewriter(func(cell.Tags) (cell.Tags, error) { return cell.Tags{}.Append(cell.TagVisibility, []byte{9}), nil })
}

func TestRewriteAllocatesNothing(t *testing.T) {
	r, cells, want := renumberer(), labelledCells(2, 100), labelledCells(9, 100)
	if allocations := testing.AllocsPerRun(10, func() {
		if got, err := r.Rewrite(cells); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkRewrite(b *testing.B) {
	r, cells := renumberer(), labelledCells(2, 4000)
	b.SetBytes(int64(len(cells)))
	for b.Loop() {
		if _, err := r.Rewrite(cells); err != nil {
			b.Fatal(err)
		}
	}
}

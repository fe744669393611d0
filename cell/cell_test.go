package cell

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func shortKey() *rapid.Generator[[]byte] {
	return rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xFE, 0xFF}), 0, 3)
}

func anyRange(t *rapid.T) Range {
	return Range{Start: shortKey().Draw(t, "start"), Stop: shortKey().Draw(t, "stop")}
}

func TestLayout(t *testing.T) {
	fields := Fields{
		Row: []byte("r"), Family: []byte("f"), Qualifier: []byte("q"), Timestamp: 258, Type: Put,
		Value: []byte("v"), Tags: Tags{}.Append(TagTTL, []byte{9}),
	}
	const want = "\x00\x00\x00\x1E" + "\x00\x00\x00\x0F\x00\x00\x00\x01" + "\x00\x01r\x01fq\x00\x00\x00\x00\x00\x00\x01\x02\x04" + "v" + "\x00\x04\x00\x02\x08\x09"
	block := Block{}.Append(&fields)
	if string(block) != want || block.Check() != nil || !reflect.DeepEqual(block.First().Fields(), fields) {
		t.Errorf("got %q, which reads as %+v", block, block.First().Fields())
	}
	for end := 1; end < len(block); end++ {
		if block[:end].Check() == nil {
			t.Errorf("the first %d bytes pass as a block", end)
		}
	}
}

// Whatever passes Check can be read without a panic, and written back as a cell that is the same.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(Block{}.Append(&Fields{Row: []byte("r"), Family: []byte("f"), Type: Put, Tags: Tags{}.Append(TagACL, nil)})))
	f.Fuzz(func(t *testing.T, data []byte) {
		if Block(data).Check() != nil {
			return
		}
		for c := range Block(data).Cells() {
			fields := c.Fields()
			again := Block{}.Append(&fields).First()
			if Compare(c.Key(), again.Key()) != 0 || !bytes.Equal(c.Value(), again.Value()) || !bytes.Equal(c.Tags(), again.Tags()) {
				t.Errorf("%q comes back as %q", c, again)
			}
		}
	})
}

func TestOrder(t *testing.T) {
	key := func(row, family, qualifier string, timestamp int64, kind Type) Key {
		return Block{}.Append(&Fields{Row: []byte(row), Family: []byte(family), Qualifier: []byte(qualifier), Timestamp: timestamp, Type: kind}).First().Key()
	}
	ascending := []Key{
		key("a", "f", "", 1, DeleteFamily), key("a", "f", "q", 2, Put), key("a", "f", "q", 1, Delete), key("a", "f", "q", 1, Put),
		key("a", "f", "q", -1, Put), key("a", "f", "\xFF", 1, Put), key("a", "fa", "", 1, Put), key("aa", "a", "", 1, Put), key("b", "a", "", 1, Put),
	}
	for i, a := range ascending {
		for j, b := range ascending {
			if got := Compare(a, b); got < 0 != (i < j) || got == 0 != (i == j) {
				t.Errorf("Compare(%s, %s) = %d", a, b, got)
			}
		}
	}
}

func TestEscapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SliceOf(rapid.Byte()).Draw(t, "key")
		if back, err := Unescape(Escape(key)); err != nil || !bytes.Equal(back, key) {
			t.Fatalf("%q comes back as %q: %v", key, back, err)
		}
	})
	if got, err := Unescape(`\xff\xFE\n é`); err != nil || string(got) != "\xff\xfe\\n é" {
		t.Errorf("got %q: %v", got, err)
	}
	for _, bad := range []string{`\x`, `\x4`, `\xG0`, `a\x 1`} {
		if _, err := Unescape(bad); err == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

func TestRangesAgreeWithTheirRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranges := rapid.SliceOfN(rapid.Custom(anyRange), 2, 5).Draw(t, "ranges")
		row, other := shortKey().Draw(t, "row"), shortKey().Draw(t, "other")
		holding := func(list []Range) int {
			return len(slices.DeleteFunc(slices.Clone(list), func(r Range) bool { return !r.Contains(row) }))
		}
		cuts := rapid.SliceOf(shortKey()).Draw(t, "cuts")
		slices.SortFunc(cuts, bytes.Compare)
		switch {
		case holding(Union(ranges)) != min(holding(ranges), 1):
			t.Fatalf("union %s", Union(ranges))
		case ranges[0].Intersect(ranges[1]).Contains(row) != (holding(ranges[:2]) == 2):
			t.Fatal("intersection")
		case holding(ranges[0].Cut(cuts)) != holding(ranges[:1]):
			t.Fatalf("pieces %s", ranges[0].Cut(cuts))
		case PrefixRange(other).Contains(row) != bytes.HasPrefix(row, other):
			t.Fatal("prefix")
		case RowRange(other).Contains(row) != bytes.Equal(row, other):
			t.Fatal("row")
		}
		if bytes.Compare(row, other) < 0 {
			if middle := (Range{row, other}).Middle(); bytes.Compare(middle, row) <= 0 || bytes.Compare(middle, other) > 0 {
				t.Fatalf("middle %q", middle)
			}
		}
	})
}

package hfile

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

// drawKey favours short keys over few letters, which often are equal or prefixes
// of each other, and sometimes passes the lengths at which a field grows a byte.
func drawKey(t *rapid.T, minLength int, label string) []byte {
	key := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0x80, 0xFF}), minLength, 4).Draw(t, label)
	return append(key, make([]byte, rapid.SampledFrom([]int{0, 0, 0, 0, 0, 0, 9, 130, 256}).Draw(t, "padding"))...)
}

func drawFields(t *rapid.T) cell.Fields {
	f := cell.Fields{
		Row: drawKey(t, 1, "row"), Qualifier: drawKey(t, 0, "qualifier"), Value: drawKey(t, 0, "value"),
		Timestamp: rapid.OneOf(rapid.Int64Range(0, 2), rapid.Int64Min(0), rapid.Just[int64](math.MaxInt64)).Draw(t, "timestamp"),
		Type:      rapid.SampledFrom(allTypes).Draw(t, "type"),
	}
	if f.Type.CoversFamily() {
		f.Qualifier = nil
	}
	for range rapid.IntRange(-3, 2).Draw(t, "tags") {
		f.Tags = f.Tags.Append(cell.TagTTL, drawKey(t, 0, "tag"))
	}
	return f
}

func drawCells(t *rapid.T) []cell.Cell {
	family := rapid.SampledFrom([]string{"", "f", "family"}).Draw(t, "family")
	var cells []cell.Cell
	for range rapid.IntRange(0, 300).Draw(t, "count") {
		f := drawFields(t)
		f.Family = []byte(family)
		cells = append(cells, newCell(f))
	}
	sortCells(cells)
	return cells
}

func drawOptions(t *rapid.T) Options {
	return Options{
		Compression: rapid.SampledFrom(allCompressions).Draw(t, "compression"),
		ZstdCodec:   rapid.SampledFrom([]string{"", hbaseZstd}).Draw(t, "zstd"),
		Encoding:    rapid.SampledFrom(allEncodings).Draw(t, "encoding"),
		Bloom:       rapid.SampledFrom(allBlooms).Draw(t, "bloom"), BloomPrefixLength: 2,
		BlockSize:      rapid.SampledFrom([]int{1, 200, 2000, 0}).Draw(t, "block"),
		IndexBlockSize: rapid.SampledFrom([]int{1, 200, 0}).Draw(t, "index block"),
	}
}

func TestOptionsNeverChangeTheCells(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells := drawCells(t)
		r := open(t, write(t, drawOptions(t), cells))
		must(t, r.Check())
		s := r.Scan(cell.Range{})
		s.ReadAhead = rapid.SampledFrom([]int{0, 100, 5000, DefaultReadAhead}).Draw(t, "read-ahead")
		expectCells(t, s, cells)

		bloom, err := r.Bloom()
		must(t, err)
		for _, c := range cells {
			qualifier := c.Qualifier()
			if c.Type().CoversFamily() {
				qualifier = []byte("any")
			}
			if found, err := bloom.MayContain(c.Row(), qualifier); !found || err != nil {
				t.Fatalf("MayContain(%s) = %t, %v", c.Key(), found, err)
			}
		}
	})
}

func TestRangesAndSeeksMatchASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells := drawCells(t)
		r := open(t, write(t, drawOptions(t), cells))
		var rows cell.Range
		if rapid.Bool().Draw(t, "bounded") {
			rows = cell.Range{Start: drawKey(t, 0, "start"), Stop: drawKey(t, 0, "stop")}
		}
		inRange := slices.DeleteFunc(slices.Clone(cells), func(c cell.Cell) bool { return !rows.Contains(c.Row()) })
		expectCells(t, r.Scan(rows), inRange)

		s := r.Scan(rows)
		for range 20 {
			key := FirstKeyOf(drawKey(t, 0, "row"))
			if len(cells) > 0 && rapid.Bool().Draw(t, "present") {
				key = cells[rapid.IntRange(0, len(cells)-1).Draw(t, "cell")].Key()
			}
			s.Seek(key)
			at, _ := slices.BinarySearchFunc(inRange, key, func(c cell.Cell, k cell.Key) int { return cell.Compare(c.Key(), k) })
			for i := range rapid.IntRange(0, 6).Draw(t, "steps") {
				if more := s.Next(); more != (at+i < len(inRange)) || more && !bytes.Equal(s.Cell(), inRange[at+i]) {
					t.Fatalf("step %d after seeking %s: Next = %t, Err = %v", i, key, more, s.Err())
				}
			}
		}
		must(t, s.Err())
	})
}

func TestNextRowMatchesNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cells := drawCells(t)
		if rapid.Bool().Draw(t, "plain") {
			cells = loadCells(200)
		}
		rows := cell.Range{Stop: drawKey(t, 0, "stop")}
		s := open(t, write(t, drawOptions(t), cells)).Scan(rows)
		cells = slices.DeleteFunc(cells, func(c cell.Cell) bool { return !rows.Contains(c.Row()) })
		for more := s.Next(); more || len(cells) > 0; {
			if !more || len(cells) == 0 || !bytes.Equal(s.Cell(), cells[0]) {
				t.Fatalf("with %d cells left, the scanner has one: %t, and the error %v", len(cells), more, s.Err())
			}
			if rapid.Bool().Draw(t, "by cell") {
				more, cells = s.Next(), cells[1:]
				continue
			}
			for row := cells[0].Row(); len(cells) > 0 && bytes.Equal(cells[0].Row(), row); {
				cells = cells[1:]
			}
			more = s.NextRow()
		}
		must(t, s.Err())
	})
}

func TestAppendOrdersAsCompareDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawFields(t)
		a.Family = []byte("f")
		for range 50 {
			b := drawFields(t)
			b.Family = []byte(rapid.SampledFrom([]string{"f", "f", "f", "f", "", "g", "ff"}).Draw(t, "family"))
			same := rapid.IntRange(0, 3).Draw(t, "equal fields")
			if same > 0 {
				b.Row = a.Row
			}
			if same > 1 {
				b.Qualifier = a.Qualifier
			}
			if same > 2 {
				b.Timestamp = a.Timestamp
			}
			w, err := NewWriter(new(bytes.Buffer), Options{})
			must(t, err)
			first, second := newCell(a), newCell(b)
			must(t, w.Append(first))
			fits := string(b.Family) == "f" && cell.Compare(first.Key(), second.Key()) <= 0
			if err := w.Append(second); (err == nil) != fits {
				t.Fatalf("appending %s after %s: %v", second.Key(), first.Key(), err)
			}
		}
	})
}

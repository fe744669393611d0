package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
)

func put(row, qualifier string, timestamp int64, value string) cell.Cell {
	fields := cell.Fields{Row: []byte(row), Family: []byte("f"), Qualifier: []byte(qualifier), Timestamp: timestamp, Type: cell.Put, Value: []byte(value)}
	return cell.Block(nil).Append(&fields).First()
}

func blockOf(cells ...cell.Cell) (block cell.Block) {
	for _, c := range cells {
		block = block.AppendCell(c)
	}
	return block
}

// inBatches emits the cells so many at a time, and then spoils the lent bytes.
func inBatches(size int, cells ...cell.Cell) Reader {
	return func(_ context.Context, emit cell.Emit) error {
		for chunk := range slices.Chunk(cells, size) {
			block := blockOf(chunk...)
			if err := emit(cell.Batch{Cells: block, Partial: true}); err != nil {
				return err
			}
			clear(block)
		}
		return nil
	}
}

func drawCells(t *rapid.T, label string) map[string]cell.Cell {
	cells := map[string]cell.Cell{}
	for range rapid.IntRange(0, 30).Draw(t, label) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "part") }
		c := put(pick("\x00", "a", "a\x00", "b", "c", "\xff"), pick("", "q", "r"), rapid.Int64Range(0, 2).Draw(t, "time"), pick("", "x", "yy"))
		cells[string(c.Key())] = c
	}
	return cells
}

func sorted(cells map[string]cell.Cell) []cell.Cell {
	return slices.SortedFunc(maps.Values(cells), func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
}

func TestComparisonAgreesWithMapsAndMendsWhatItFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, target := drawCells(t, "shared"), map[string]cell.Cell{}
		maps.Copy(target, source)
		maps.Copy(source, drawCells(t, "source"))
		maps.Copy(target, drawCells(t, "target"))

		var want Counts
		wantRows := map[string]Row{}
		for _, key := range []string{"\x00", "a", "a\x00", "b", "c", "\xff"} {
			var cells Tally
			for id, c := range source {
				switch other, found := target[id]; {
				case string(c.Row()) != key:
				case !found:
					cells.Missing++
				case string(other) != string(c):
					cells.Different++
				default:
					cells.Equal++
				}
			}
			for id, c := range target {
				if string(c.Row()) == key && source[id] == nil {
					cells.Extra++
				}
			}
			want.Cells.Add(cells)
			inSource, inTarget := cells.Equal+cells.Different+cells.Missing > 0, cells.Equal+cells.Different+cells.Extra > 0
			switch {
			case inSource && !inTarget:
				want.Rows.Missing++
				wantRows[key] = Row{Kind: Missing, Cells: cells}
			case inTarget && !inSource:
				want.Rows.Extra++
				wantRows[key] = Row{Kind: Extra, Cells: cells}
			case cells.Differences() > 0:
				want.Rows.Different++
				wantRows[key] = Row{Kind: Different, Cells: cells}
			case inSource:
				want.Rows.Equal++
			}
		}

		mended, rows := maps.Clone(target), map[string]Row{}
		mender := newMender(func(batch cell.Batch) error {
			for c := range batch.Cells.Cells() {
				if id := string(put(string(c.Row()), string(c.Qualifier()), c.Timestamp(), "").Key()); c.Type() == cell.Delete {
					delete(mended, id)
				} else {
					mended[id] = slices.Clone(c)
				}
			}
			return nil
		})
		mend := func(kind Kind, source, target cell.Cell) error {
			if kind == Extra {
				return mender.delete(target)
			}
			return mender.put(source, 0)
		}
		how := Comparison{OnCell: mend, OnRow: func(row Row) error {
			rows[string(row.Key)] = Row{Kind: row.Kind, Cells: row.Cells}
			return nil
		}}
		size := rapid.IntRange(1, 20)
		got, err := how.Compare(t.Context(), inBatches(size.Draw(t, "batch"), sorted(source)...), inBatches(size.Draw(t, "batch"), sorted(target)...))
		if err = errors.Join(err, mender.Flush()); err != nil || got != want || !reflect.DeepEqual(rows, wantRows) {
			t.Fatalf("got %+v, %+v, %v; want %+v, %+v", got, rows, err, want, wantRows)
		}
		if !reflect.DeepEqual(mended, source) {
			t.Fatalf("the mended target has %q, and the source %q", sorted(mended), sorted(source))
		}
	})
}

func TestWhatIsIgnoredIsNoDifference(t *testing.T) {
	plain := put("r", "q", 1, "v")
	tagged, marker := plain.Fields(), plain.Fields()
	tagged.Tags, marker.Type = tagged.Tags.Append(cell.TagTTL, make([]byte, 8)), cell.DeleteColumn
	withTag, asMarker := cell.Block(nil).Append(&tagged).First(), cell.Block(nil).Append(&marker).First()
	for i, test := range []struct {
		how    Comparison
		target cell.Cell
		want   Tally
	}{
		{Comparison{}, withTag, Tally{Different: 1}},
		{Comparison{IgnoreTags: true}, withTag, Tally{Equal: 1}},
		{Comparison{}, append(slices.Clone(plain), 0, 0), Tally{Equal: 1}}, // an empty list of tags
		{Comparison{}, put("r", "q", 2, "v"), Tally{Missing: 1, Extra: 1}},
		{Comparison{IgnoreTimestamps: true}, put("r", "q", 2, "v"), Tally{Equal: 1}},
		{Comparison{IgnoreTimestamps: true}, put("r", "q", 2, "w"), Tally{Different: 1}},
		{Comparison{IgnoreTimestamps: true}, asMarker, Tally{Different: 1}},
	} {
		if got, err := test.how.Compare(t.Context(), inBatches(1, plain), inBatches(1, test.target)); err != nil || got.Cells != test.want {
			t.Errorf("case %d: got %+v, %v; want %+v", i, got.Cells, err, test.want)
		}
	}
}

func TestASideThatFailsIsNeverTakenToHaveEnded(t *testing.T) {
	cells, broken := []cell.Cell{put("a", "q", 1, "v"), put("b", "q", 1, "v"), put("c", "q", 1, "v")}, errors.New("broken")
	for n := range len(cells) + 1 {
		failing := func(ctx context.Context, emit cell.Emit) error {
			return errors.Join(inBatches(1, cells[:n]...)(ctx, emit), broken)
		}
		for _, sides := range [][2]Reader{{failing, inBatches(1, cells...)}, {inBatches(1, cells...), failing}} {
			how := Comparison{OnCell: func(Kind, cell.Cell, cell.Cell) error { return errors.New("a difference") }}
			if _, err := how.Compare(t.Context(), sides[0], sides[1]); !errors.Is(err, broken) {
				t.Errorf("after %d cells: %v", n, err)
			}
		}
	}
	_, err := Comparison{}.Compare(t.Context(), inBatches(2, cells[1], cells[0]), inBatches(1))
	if err == nil || !strings.Contains(err.Error(), "key order") {
		t.Errorf("rows out of order gave %v", err)
	}
}

// plainRows returns a Reader of batches that it has made beforehand.
func plainRows(rows, perBatch int) (read Reader, size int64) {
	var blocks []cell.Block
	for i := range rows {
		if i%perBatch == 0 {
			blocks = append(blocks, nil)
		}
		for _, qualifier := range []string{"a", "b", "c", "d", "e"} {
			c := put(fmt.Sprintf("%016x", i), qualifier, 1, "fourteen bytes")
			blocks[len(blocks)-1], size = blocks[len(blocks)-1].AppendCell(c), size+int64(len(c))
		}
	}
	return func(_ context.Context, emit cell.Emit) (err error) {
		for _, block := range blocks {
			if err == nil {
				err = emit(cell.Batch{Cells: block})
			}
		}
		return err
	}, size
}

func TestComparingAllocatesNothingPerCell(t *testing.T) {
	source, _ := plainRows(20_000, 700)
	for _, rows := range []int{20_000, 0} {
		target, _ := plainRows(rows, 900)
		allocations := testing.AllocsPerRun(2, func() {
			if got, err := (Comparison{}).Compare(t.Context(), source, target); err != nil || got.Rows.Equal != int64(rows) {
				t.Fatal(got, err)
			}
		})
		if allocations > 30 {
			t.Errorf("%v allocations for 100,000 cells", allocations)
		}
	}
}

func BenchmarkEqualSides(b *testing.B) {
	source, size := plainRows(20_000, 700)
	target, _ := plainRows(20_000, 900)
	b.SetBytes(size)
	for b.Loop() {
		if _, err := (Comparison{}).Compare(b.Context(), source, target); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSpoolsReturnTheirCellsOrFail(t *testing.T) {
	for _, rows := range []int{0, 3, 20_000} {
		read, _ := plainRows(rows, 100)
		w := spoolWriter{ctx: t.Context(), folder: &journal.Scratch{Dir: t.TempDir()}}
		err := read(t.Context(), func(batch cell.Batch) error {
			w.pending = append(w.pending, batch.Cells...)
			return w.flushFull()
		})
		stored, finishErr := w.finish()
		got, compareErr := Comparison{}.Compare(t.Context(), read, stored.read)
		if err := errors.Join(err, finishErr, compareErr); err != nil || got.Rows != (Tally{Equal: int64(rows)}) || (stored.File != "") != (rows > 3) {
			t.Fatalf("%d rows in %q: %+v, %v", rows, stored.File, got, err)
		}
		if stored.File == "" {
			continue
		}
		whole, err := os.ReadFile(stored.File)
		if err != nil {
			t.Fatal(err)
		}
		flipped := slices.Clone(whole)
		flipped[len(whole)/2]++
		for _, damaged := range [][]byte{nil, whole[:len(whole)-1], flipped} {
			if err := os.WriteFile(stored.File, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := (Comparison{}).Compare(t.Context(), read, stored.read); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("a damaged spool of %d bytes gave %v", len(damaged), err)
			}
		}
	}
}

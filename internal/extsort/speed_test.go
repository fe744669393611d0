package extsort

import (
	"fmt"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

// table returns n cells of 14 bytes in rows of width.
func table(n, width int, key func(dst []byte, row int) []byte) cell.Block {
	digits := max(4, len(fmt.Sprint(width)))
	return generate(n, func(i int, f *cell.Fields) {
		if i%width == 0 {
			f.Row = key(f.Row[:0], i/width)
		}
		f.Qualifier = fmt.Appendf(f.Qualifier[:0], "c%0*d", digits, i%width)
		f.Value = fmt.Appendf(f.Value[:0], "%014d", scatter(i)>>30)
	})
}

func hexKey(dst []byte, row int) []byte { return fmt.Appendf(dst, "%016x", scatter(row)) }

// sortAll passes cells through a sorter with one worker.
func sortAll(tb testing.TB, memory int64, cells cell.Block) {
	s, err := New(Options{Memory: memory, Dir: tb.TempDir()})
	check(tb, err)
	w, err := s.NewWriter(tb.Context(), 0)
	check(tb, err)
	check(tb, w.Add(cells))
	w.Finish()
	_, err = s.Seal(tb.Context())
	check(tb, err)
	size := 0
	_, err = s.Read(tb.Context(), cell.Range{}, func(batch cell.Batch) error {
		size += len(batch.Cells)
		return nil
	})
	check(tb, err)
	check(tb, s.Close())
	if size != len(cells) {
		tb.Fatalf("%d of %d bytes came out", size, len(cells))
	}
}

func TestAllocatesNothingPerCell(t *testing.T) {
	const n = 400000
	cells := table(n, 5, hexKey)
	for _, memory := range []int64{MinMemory, 1 << 30} {
		if allocations := testing.AllocsPerRun(1, func() { sortAll(t, memory, cells) }); allocations > n/100 {
			t.Errorf("%d cells in %d bytes took %v allocations", n, memory, allocations)
		}
	}
}

func BenchmarkSort(b *testing.B) {
	const n = 20_000_000
	for _, shape := range []struct {
		name   string
		width  int
		memory int64
		key    func([]byte, int) []byte
	}{
		{"random", 5, 1 << 30, hexKey},
		{"spilling", 5, 64 << 20, hexKey},
		{"sorted", 5, 1 << 30, func(dst []byte, row int) []byte { return fmt.Appendf(dst, "%016x", row) }},
		{"prefixes", 5, 1 << 30, func(dst []byte, row int) []byte {
			return hexKey(fmt.Appendf(dst, "tenant-%d/a/long/path/that/all/rows/share/", row%3), row)
		}},
		{"wide", n / 4, 1 << 30, hexKey},
	} {
		b.Run(shape.name, func(b *testing.B) {
			cells := table(n, shape.width, shape.key)
			for b.Loop() {
				sortAll(b, shape.memory, cells)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/cell")
		})
	}
}

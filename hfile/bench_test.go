package hfile

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

// loadCells returns cells like those of a bulk load: five to a 16-byte row key,
// with values of 20 random letters.
func loadCells(rows int) []cell.Cell {
	random := rand.New(rand.NewPCG(1, 2))
	var block cell.Block
	value := make([]byte, 20)
	for i := range rows {
		row := fmt.Appendf(nil, "user%012d", 7*i)
		for column := range byte(5) {
			for j := range value {
				value[j] = 'a' + byte(random.IntN(26))
			}
			block = block.Append(&cell.Fields{
				Row: row, Family: []byte("d"), Qualifier: []byte{'c', '0' + column},
				Timestamp: 1700000000000, Type: cell.Put, Value: value,
			})
		}
	}
	var cells []cell.Cell
	for c := range block.Cells() {
		cells = append(cells, c)
	}
	return cells
}

func TestNothingIsAllocatedPerCell(t *testing.T) {
	const runs, perRun = 10, 5000
	cells := loadCells((runs + 1) * perRun / 5)
	forEachEncoding(t, func(t *testing.T, encoding Encoding) {
		options := Options{Encoding: encoding, Compression: Snappy, Bloom: RowColBloom}
		w, err := NewWriter(io.Discard, options)
		must(t, err)
		rest := cells
		// Each of a run's five blocks leaves a key in the index.
		if n := testing.AllocsPerRun(runs, func() {
			for _, c := range rest[:perRun] {
				must(t, w.Append(c))
			}
			rest = rest[perRun:]
		}); n > perRun/100 {
			t.Errorf("appending %d cells allocates %v times", perRun, n)
		}
		s := open(t, write(t, options, cells)).Scan(cell.Range{})
		if n := testing.AllocsPerRun(runs, func() {
			for range perRun {
				if !s.Next() {
					t.Fatal(s.Err())
				}
			}
		}); n > 0 {
			t.Errorf("scanning %d cells allocates %v times", perRun, n)
		}
	})
}

// benchmarkFormats runs a benchmark, whose operation is one cell, for each format.
func benchmarkFormats(b *testing.B, run func(*testing.B, Options, []cell.Cell)) {
	cells := loadCells(100_000)
	for _, encoding := range allEncodings {
		for _, compression := range []Compression{NoCompression, Snappy} {
			b.Run(fmt.Sprintf("%s+%s", encoding, compression), func(b *testing.B) {
				b.SetBytes(int64(len(cells[0])))
				run(b, Options{Encoding: encoding, Compression: compression, Bloom: RowBloom}, cells)
			})
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	benchmarkFormats(b, func(b *testing.B, options Options, cells []cell.Cell) {
		for left := b.N; left > 0; left -= len(cells) {
			w, err := NewWriter(io.Discard, options)
			must(b, err)
			for _, c := range cells[:min(left, len(cells))] {
				if err := w.Append(c); err != nil {
					b.Fatal(err)
				}
			}
			must(b, w.Close())
		}
	})
}

func BenchmarkScan(b *testing.B) {
	benchmarkFormats(b, func(b *testing.B, options Options, cells []cell.Cell) {
		file := write(b, options, cells)
		r, err := Open(bytes.NewReader(file), int64(len(file)))
		must(b, err)
		b.ResetTimer()
		for left := b.N; left > 0; {
			s := r.Scan(cell.Range{})
			for left > 0 && s.Next() {
				left--
			}
			must(b, s.Err())
		}
	})
}

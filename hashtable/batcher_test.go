package hashtable

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

func rows(count, columns int) (cells cell.Block) {
	for i := range count * columns {
		cells = cells.Append(&cell.Fields{
			Row: fmt.Appendf(nil, "row%08d", i/columns), Family: []byte("d"), Qualifier: fmt.Appendf(nil, "c%d", i%columns),
			Timestamp: 7, Type: cell.Put, Value: make([]byte, 50),
		})
	}
	return cells
}

func TestWhereInputIsDividedChangesNoHash(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 1000).Draw(t, "size")
		hashes := func(cellsAtOnce int) []byte {
			var file bytes.Buffer
			b := newBatcher(&file, nil, size, false)
			header := b.out.DataSize() // its sync mark is random
			for rest := rows(20, 5); len(rest) > 0; {
				all := rest
				for n := 0; n < cellsAtOnce && len(rest) > 0; n++ {
					_, rest = rest.Cut()
				}
				if err := b.Write(cell.Batch{Cells: all[:len(all)-len(rest)], Partial: true}); err != nil {
					t.Fatal(err)
				}
			}
			if err := b.Close(); err != nil {
				t.Fatal(err)
			}
			return file.Bytes()[header:]
		}
		if !bytes.Equal(hashes(100), hashes(rapid.IntRange(1, 12).Draw(t, "cells"))) {
			t.Fatal("the hashes differ")
		}
	})
}

func TestHashingAllocatesNothing(t *testing.T) {
	b, batch := newBatcher(io.Discard, nil, DefaultBatchSize, false), cell.Batch{Cells: rows(1000, 5)}
	if n := testing.AllocsPerRun(50, func() { _ = b.Write(batch) }); n != 0 {
		t.Errorf("%v allocations for 5,000 cells", n)
	}
}

func BenchmarkHashing(b *testing.B) {
	hashes, batch := newBatcher(io.Discard, nil, DefaultBatchSize, false), cell.Batch{Cells: rows(1000, 5)}
	b.SetBytes(int64(len(batch.Cells)))
	for b.Loop() {
		if err := hashes.Write(batch); err != nil {
			b.Fatal(err)
		}
	}
}

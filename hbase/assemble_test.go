package hbase

import (
	"bytes"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

// However replies are cut, and whenever the scanner is lost, every cell comes
// out once and in order, and only a huge row is divided.
func TestAssemblerNeverSkipsOrRepeats(t *testing.T) {
	large := make([]byte, cell.MaxWholeRow/3)
	rapid.Check(t, func(t *rapid.T) {
		var table []cell.Block // one cell each
		for row, width := range rapid.SliceOfN(rapid.IntRange(1, 9), 0, 6).Draw(t, "widths") {
			value := rapid.SampledFrom([][]byte{nil, nil, large}).Draw(t, "value")
			for column := range width {
				table = append(table, cell.Block{}.Append(&cell.Fields{
					Row: fmt.Append(nil, row), Family: []byte("d"), Qualifier: fmt.Append(nil, column), Type: cell.Put, Value: value,
				}))
			}
		}
		rowOf := func(i int) []byte { return table[i].First().Row() }

		emitted := 0
		a := rowAssembler{emit: func(batch cell.Batch) error {
			for c := range batch.Cells.Cells() {
				if emitted == len(table) || !bytes.Equal(c.Key(), table[emitted].First().Key()) {
					t.Fatalf("cell %d is %s", emitted, c.Key())
				}
				emitted++
			}
			goesOn := emitted < len(table) && bytes.Equal(rowOf(emitted), rowOf(emitted-1))
			if batch.Partial != goesOn || batch.Partial && len(table[emitted]) < len(large) {
				t.Fatalf("the batch before cell %d has Partial %v", emitted, batch.Partial)
			}
			return nil
		}}
		for next := 0; next < len(table); {
			end := min(next+rapid.IntRange(1, 7).Draw(t, "cells"), len(table))
			var reply cell.Block
			for _, c := range table[next:end] {
				reply = append(reply, c...)
			}
			partial := end < len(table) && bytes.Equal(rowOf(end), rowOf(end-1)) || rapid.Bool().Draw(t, "needlessly partial")
			if _, err := a.add(reply, partial); err != nil {
				t.Fatal(err)
			}
			if next = end; rapid.IntRange(0, 4).Draw(t, "luck") == 4 {
				row, included := a.restart()
				for next = 0; next < len(table) && (bytes.Compare(rowOf(next), row) < 0 || !included && bytes.Equal(rowOf(next), row)); {
					next++
				}
			}
		}
		if err := a.endRegion(nil); err != nil || emitted != len(table) {
			t.Fatalf("%d of %d cells came out: %v", emitted, len(table), err)
		}
	})
}

// Package columntest holds the cells that the tests of the open formats share.
package columntest

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

// Timestamp is that of every cell of [TypedRows] and [DrawRows].
const Timestamp = 1_700_000_000_000

// AwkwardCells returns cells with binary fields, extreme timestamps, tags and
// every type.
func AwkwardCells() cell.Block {
	var block cell.Block
	add := func(row, family, qualifier string, timestamp int64, t cell.Type, value string, tags cell.Tags) {
		block = block.Append(&cell.Fields{
			Row: []byte(row), Family: []byte(family), Qualifier: []byte(qualifier),
			Timestamp: timestamp, Type: t, Value: []byte(value), Tags: tags,
		})
	}
	add("\x00\xff", "d", "\x80", 0, cell.Put, "\x00\x00\x00\x05", nil)
	add("alice", "d", "", 1<<53+1, cell.Put, "", nil)
	add("alice", "d", "name", Timestamp, cell.Put, "Zoë \"Z\" \\ <&>\n\t😀", cell.Tags{}.Append(cell.TagTTL, []byte{0, 0, 0, 0, 0, 0, 3, 232}))
	add("alice", "d", "name", 5, cell.Put, "plain", nil)
	add("bob", "d", "", math.MaxInt64-1, cell.DeleteFamily, "", nil)
	add("bob", "d", "", 9, cell.DeleteFamilyVersion, "", nil)
	add("bob", "d", "a", 8, cell.DeleteColumn, "", nil)
	add("bob", "\xfe", "a", -1, cell.Delete, "", nil)
	return block
}

// TypedColumns returns a list with every type, not in HBase's order.
func TypedColumns() column.List {
	list, err := column.Parse("HBASE_ROW_KEY,d:text,d:short=short,d:int=int,d:long=long,d:float=float," +
		"d:double=double,d:bool=bool,d:decimal=decimal,a:hex=hex,a:base64=base64")
	if err != nil {
		panic(err)
	}
	return list
}

// TypedRows returns rows for [TypedColumns], with extreme, empty and absent values.
func TypedRows(t testing.TB) cell.Block {
	const absent = "absent"
	list := TypedColumns()
	var records []column.Record
	for _, texts := range [][]string{
		{"r1", "Zoë, \"Z\"", "-32768", "2147483647", "9007199254740993", "0.1", "-2.5e-300", "true", "-12345678901234567890.50", "00ff", "AP8="},
		{"r2", "", "7", "-1", "-42", "NaN", "-Infinity", "false", "1E+3", "", ""},
		{"r3", "=1+1", absent, absent, absent, absent, absent, absent, absent, absent, absent},
	} {
		record := make(column.Record, len(list))
		for i, text := range texts {
			var err error
			if text != absent {
				if record[i], err = list[i].Type.AppendStored([]byte{}, []byte(text)); err != nil {
					t.Fatal(err)
				}
			}
		}
		records = append(records, record)
	}
	return rowsOf(list, records)
}

// rowsOf does not use [column.Loader], which the tests check against it.
func rowsOf(list column.List, records []column.Record) cell.Block {
	var block cell.Block
	for _, record := range records {
		var row []cell.Cell
		for i, c := range list {
			if c.Role == column.Data && record[i] != nil {
				f := cell.Fields{Row: record[0], Family: c.Family, Qualifier: c.Qualifier, Timestamp: Timestamp, Type: cell.Put, Value: record[i]}
				row = append(row, cell.Block{}.Append(&f).First())
			}
		}
		slices.SortFunc(row, func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
		for _, c := range row {
			block = block.AppendCell(c)
		}
	}
	return block
}

// PlainRows returns rows for [TypedColumns] like those of an ordinary table.
func PlainRows(count int) cell.Block {
	list := TypedColumns()
	records := make([]column.Record, count)
	for i := range records {
		records[i] = make(column.Record, len(list))
		for field, text := range []string{fmt.Sprintf("user%09d", i), fmt.Sprintf("%0100d", i*7919), "7", fmt.Sprint(i), fmt.Sprint(i * i), "1.5", "0.1", "true", "19.99", "00ff", "AP8="} {
			if field == 0 || (i+field)%7 != 0 {
				records[i][field], _ = list[field].Type.AppendStored(nil, []byte(text)) // the texts are valid
			}
		}
	}
	return rowsOf(list, records)
}

// Text draws UTF-8 that is rich in the characters that formats treat specially.
func Text() *rapid.Generator[[]byte] {
	special := rapid.StringOfN(rapid.RuneFrom([]rune("ab1 ,;'\"\\\t\r\n=+-@{}\x00\x7fé\u2028\uFEFF😀")), 0, 20, -1)
	return rapid.Map(rapid.OneOf(special, rapid.String()), func(s string) []byte { return append([]byte{}, s...) })
}

// Stored draws a value of the type, as Java's Bytes would store it.
func Stored(t column.Type) *rapid.Generator[[]byte] {
	return rapid.Custom(func(r *rapid.T) []byte {
		var text string
		switch t {
		case column.String:
			return Text().Draw(r, "text")
		case column.Hex, column.Base64:
			return append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(r, "bytes")...)
		case column.Short:
			text = fmt.Sprint(rapid.Int16().Draw(r, "n"))
		case column.Int:
			text = fmt.Sprint(rapid.Int32().Draw(r, "n"))
		case column.Long:
			text = fmt.Sprint(rapid.Int64().Draw(r, "n"))
		case column.Float:
			text = fmt.Sprint(math.Float32frombits(rapid.Uint32().Draw(r, "bits")))
		case column.Double:
			text = fmt.Sprint(math.Float64frombits(rapid.Uint64().Draw(r, "bits")))
		case column.Bool:
			text = fmt.Sprint(rapid.Bool().Draw(r, "b"))
		case column.Decimal:
			text = rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,30})?(E[-+][0-9]{1,3})?`).Draw(r, "decimal")
		}
		stored, err := t.AppendStored(nil, []byte(text))
		if err != nil {
			r.Fatal(err)
		}
		return stored
	})
}

// DrawRows draws rows for [TypedColumns].
func DrawRows(t *rapid.T) cell.Block {
	list := TypedColumns()
	records := make([]column.Record, rapid.IntRange(0, 12).Draw(t, "rows"))
	for i := range records {
		records[i] = make(column.Record, len(list))
		records[i][0] = fmt.Appendf(Text().Draw(t, "key"), "#%d", i)
		for field := 1; field < len(list); field++ {
			if rapid.Bool().Draw(t, "present") {
				records[i][field] = Stored(list[field].Type).Draw(t, "value")
			}
		}
	}
	return rowsOf(list, records)
}

// DrawCells draws cells of every kind, in no order.
func DrawCells(t *rapid.T) cell.Block {
	anyBytes := rapid.OneOf(Text(), rapid.SliceOf(rapid.Byte()))
	var block cell.Block
	for range rapid.IntRange(0, 20).Draw(t, "cells") {
		f := cell.Fields{
			Row:       append(anyBytes.Draw(t, "row"), 'k'),
			Family:    []byte(rapid.SampledFrom([]string{"d", "ø d,=\"", "\xff"}).Draw(t, "family")),
			Qualifier: anyBytes.Draw(t, "qualifier"),
			Timestamp: rapid.Int64().Draw(t, "timestamp"),
			Type:      rapid.SampledFrom([]cell.Type{cell.Put, cell.Delete, cell.DeleteColumn, cell.DeleteFamily, cell.DeleteFamilyVersion}).Draw(t, "type"),
			Value:     anyBytes.Draw(t, "value"),
		}
		if rapid.Bool().Draw(t, "tagged") {
			f.Tags = f.Tags.Append(cell.TagACL, anyBytes.Draw(t, "tag"))
		}
		block = block.Append(&f)
	}
	return block
}

// Writer is what each format's writer offers.
type Writer interface {
	Write(cell.Batch) error
	Close() error
}

// Feed writes block in batches of so many cells, spoiling each once it has been
// lent, and closes w.
func Feed(w Writer, block cell.Block, cellsPerBatch int) error {
	for cells := range slices.Chunk(slices.Collect(block.Cells()), cellsPerBatch) {
		var batch cell.Block
		for _, c := range cells {
			batch = batch.AppendCell(c)
		}
		if err := w.Write(cell.Batch{Cells: batch, Partial: true}); err != nil {
			return err
		}
		clear(batch)
	}
	return w.Close()
}

// Collect returns an Emit that checks each batch and adds it to block.
func Collect(block *cell.Block) cell.Emit {
	return func(batch cell.Batch) error {
		*block = append(*block, batch.Cells...)
		return batch.Cells.Check()
	}
}

// Difference describes the first cell in which two blocks differ, if any.
func Difference(got, want cell.Block) error {
	for len(got) > 0 && len(want) > 0 {
		var g, w cell.Cell
		g, got = got.Cut()
		if w, want = want.Cut(); !bytes.Equal(g, w) {
			return fmt.Errorf("got %s=%q %q, want %s=%q %q", g.Key(), g.Value(), g.Tags(), w.Key(), w.Value(), w.Tags())
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d bytes of cells too many, and %d missing", len(got), len(want))
	}
	return nil
}

// Golden returns the file at path. With UPDATE_GOLDEN set, it first writes current there.
func Golden(t testing.TB, path string, current []byte) []byte {
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, current, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return golden
}

// Workloads returns named functions that each write or read so many [PlainRows].
type Workloads func(t testing.TB, rows int) map[string]func()

const workloadRows = 20_000

// CheckAllocations fails if a workload allocates for each row or cell.
func CheckAllocations(t *testing.T, workloads Workloads) {
	for name, run := range workloads(t, workloadRows) {
		if n := testing.AllocsPerRun(1, run); n > workloadRows/4 {
			t.Errorf("%s: %v allocations for %d rows", name, n, workloadRows)
		}
	}
}

// Benchmark times each workload.
func Benchmark(b *testing.B, workloads Workloads) {
	for name, run := range workloads(b, workloadRows) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}

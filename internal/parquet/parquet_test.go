package parquet

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

var codecs = []codec.Codec{codec.None, codec.Snappy, codec.Zstd, codec.Gzip, codec.LZ4}

func write(t rapid.TB, columns column.List, block cell.Block, compression codec.Codec, groupSize, cellsPerBatch int) []byte {
	var out bytes.Buffer
	w, err := NewWriter(&out, columns, compression)
	if err == nil {
		w.groupSize = groupSize
		err = columntest.Feed(w, block, cellsPerBatch)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(file []byte, columns column.List, splitSize int) (block cell.Block, err error) {
	for start := 0; start <= len(file) && err == nil; start += splitSize {
		err = ReadRange(bytes.NewReader(file), int64(len(file)), int64(start), int64(start+splitSize),
			Options{columns, columntest.Timestamp}, columntest.Collect(&block))
	}
	return block, err
}

func wantCells(t rapid.TB, file []byte, columns column.List, splitSize int, want cell.Block) {
	t.Helper()
	got, err := read(file, columns, splitSize)
	if err := errors.Join(err, columntest.Difference(got, want)); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// The library's version changes a file's bytes, so the schemas are compared.
func TestGolden(t *testing.T) {
	check := func(path string, columns column.List, block cell.Block) {
		current := write(t, columns, block, codec.Snappy, groupSize, 2)
		var described []string
		for _, data := range [][]byte{current, columntest.Golden(t, path, current)} {
			wantCells(t, data, nil, 100, block)
			file, err := pq.OpenFile(bytes.NewReader(data), int64(len(data)))
			if err != nil {
				t.Fatal(err)
			}
			described = append(described, file.Schema().String()+lookUp(file.Metadata(), versionKey)+lookUp(file.Metadata(), columnsKey))
		}
		if described[0] != described[1] {
			t.Errorf("%s: got %s, want %s", path, described[0], described[1])
		}
	}
	check("testdata/cells.parquet", nil, columntest.AwkwardCells())
	check("testdata/rows.parquet", columntest.TypedColumns(), columntest.TypedRows(t))
}

func TestCellsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var columns column.List
		draw := columntest.DrawCells
		if rapid.Bool().Draw(t, "rows") {
			columns, draw = columntest.TypedColumns(), columntest.DrawRows
		}
		block := draw(t)
		file := write(t, columns, block, rapid.SampledFrom(codecs).Draw(t, "codec"),
			rapid.IntRange(1, 3000).Draw(t, "group"), rapid.IntRange(1, 30).Draw(t, "batch"))
		wantCells(t, file, nil, rapid.IntRange(200, 5000).Draw(t, "split"), block)
	})
}

func TestRowGroupsAreBoundedAndEndWithRows(t *testing.T) {
	const size = 1 << 20
	block := columntest.PlainRows(12_000)
	for _, columns := range []column.List{nil, columntest.TypedColumns()} {
		file := write(t, columns, block, codec.None, size, 1<<20)
		wantCells(t, file, nil, size, block)
		meta, err := readFooter(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			t.Fatal(err)
		}
		var all cell.Tally
		var rows int64
		for _, group := range meta.RowGroups {
			var tally cell.Tally
			start := chunkStart(&group.Columns[0].MetaData)
			err := ReadRange(bytes.NewReader(file), int64(len(file)), start, start+1, Options{}, func(b cell.Batch) error {
				tally.Add(b.Cells)
				all.Add(b.Cells)
				return nil
			})
			if rows += tally.Rows; err != nil || group.TotalByteSize > size || rows != all.Rows {
				t.Fatalf("a row group of %d bytes: %d rows so far, %d distinct, %v", group.TotalByteSize, rows, all.Rows, err)
			}
		}
	}
}

// One row outgrows both a row group and the dictionary of qualifiers.
func TestHugeRowAndLargeValues(t *testing.T) {
	var block cell.Block
	for i := range 60_000 {
		f := cell.Fields{Row: []byte("r"), Family: []byte("d"), Qualifier: append(make([]byte, 80), byte(i>>8), byte(i)), Type: cell.Put}
		if i%30_000 == 0 {
			f.Value = bytes.Repeat([]byte{byte(i)}, 1<<20)
		}
		block = block.Append(&f)
	}
	file := write(t, nil, block, codec.Snappy, 2<<20, 1000)
	wantCells(t, file, nil, 100_000, block)
	meta, err := readFooter(bytes.NewReader(file), int64(len(file)))
	if err != nil || len(meta.RowGroups) < 3 || len(meta.RowGroups[0].Columns[column.CellValue].MetaData.Statistics.MaxValue) > 0 {
		t.Errorf("want several row groups and no values in the footer; %v", err)
	}
}

func foreign[T any](t *testing.T, record T, options ...pq.WriterOption) []byte {
	var out bytes.Buffer
	if err := pq.Write(&out, []T{record}, options...); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestRefusals(t *testing.T) {
	type key struct {
		Row string `parquet:"row"`
	}
	typed := func(text string) column.List {
		list, err := column.Parse(strings.Replace(columntest.TypedColumns().String(), "d:long=long", text, 1))
		if err != nil {
			t.Fatal(err)
		}
		return list
	}
	rows := write(t, columntest.TypedColumns(), columntest.TypedRows(t), codec.None, groupSize, 9)
	for _, c := range []struct {
		file    []byte
		columns column.List
		part    string
	}{
		{nil, nil, "no Parquet footer"},
		{rows[:len(rows)-1], nil, "cut short"},
		{foreign(t, struct{ Price int }{}), nil, `unknown column "Price"`},
		{foreign(t, struct{ Row []int }{}), nil, "list, map or struct"},
		{foreign(t, key{"r"}), nil, "record 1: the field family is missing"},
		{foreign(t, key{"r"}, pq.KeyValueMetadata(versionKey, "2")), nil, "newer hbmr"},
		{foreign(t, key{"r"}, pq.Compression(&pq.Brotli)), nil, "compression BROTLI"},
		{rows, typed("d:other"), `unknown column "d:long": add it to --columns`},
		{rows, typed("d:long=double"), "column d:long is INT64 INT(64,true) in the file, which cannot be stored as double"},
		{rows, typed("d:long=int"), "record 1: column d:long: '9007199254740993' is not a valid int"},
	} {
		_, err := read(c.file, c.columns, 1<<20)
		wantError(t, err, c.part)
	}
	_, err := NewWriter(io.Discard, nil, codec.Zlib)
	wantError(t, err, "use snappy")
	w, err := NewWriter(io.Discard, typed("d:long=int"), codec.None)
	if err == nil {
		err = columntest.Feed(w, columntest.TypedRows(t), 9)
	}
	wantError(t, err, "row 'r1': column d:long: the value")
}

func TestDamageNeverChangesCellsOrAllocatesMuch(t *testing.T) {
	block := columntest.AwkwardCells()
	for _, compression := range []codec.Codec{codec.None, codec.Snappy} {
		file := write(t, nil, block, compression, groupSize, 9)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for at := range file {
			for _, flip := range []byte{0x01, 0xF0} {
				file[at] ^= flip
				got, err := read(file, nil, 1<<20)
				if file[at] ^= flip; err == nil && !bytes.Equal(got, block) {
					t.Errorf("%s, byte %d ^ %#x: %v", compression, at, flip, columntest.Difference(got, block))
				}
			}
		}
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / uint64(2*len(file)); each > 64<<10 {
			t.Errorf("%s: a read allocates %d bytes on average", compression, each)
		}
	}
}

type fullDisk struct{ room int }

var errFull = errors.New("disk full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestWriteErrorsAreReturned(t *testing.T) {
	block := columntest.PlainRows(500)
	size := len(write(t, nil, block, codec.None, 50_000, 100))
	for _, room := range []int{0, size / 2, size - 1} {
		w, err := NewWriter(&fullDisk{room}, nil, codec.None)
		if err == nil {
			w.groupSize = 50_000
			err = columntest.Feed(w, block, 100)
		}
		if !errors.Is(err, errFull) {
			t.Errorf("room for %d of %d bytes: got %v", room, size, err)
		}
	}
}

// pyarrow wrote these files from our own (see rewrite.py), without checksums.
var rewritten = []string{"testdata/pyarrow-dictionary.parquet", "testdata/pyarrow-delta.parquet"}

func TestRewrittenFiles(t *testing.T) {
	for _, path := range rewritten {
		file, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		wantCells(t, file, columntest.TypedColumns(), 1000, columntest.TypedRows(t))
	}
}

func FuzzRead(f *testing.F) {
	for _, path := range append([]string{"testdata/cells.parquet"}, rewritten...) {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file, strings.Contains(path, "pyarrow"))
	}
	f.Fuzz(func(t *testing.T, file []byte, rows bool) {
		var options Options
		if rows {
			options.Columns = columntest.TypedColumns()
		}
		size := int64(len(file))
		_ = ReadRange(bytes.NewReader(file), size, 0, size, options, func(b cell.Batch) error { // any error will do
			if err := b.Cells.Check(); err != nil {
				t.Fatal(err)
			}
			return errFull // a few bytes can hold any number of records
		})
	})
}

// shapes returns, for both shapes, functions that write and read many cells.
func shapes(t testing.TB, rows int) map[string]func() {
	block, runs := columntest.PlainRows(rows), map[string]func(){}
	for name, columns := range map[string]column.List{"cells": nil, "rows": columntest.TypedColumns()} {
		file := write(t, columns, block, codec.Snappy, groupSize, 1000)
		runs["write "+name] = func() {
			w, _ := NewWriter(io.Discard, columns, codec.Snappy)
			if err := errors.Join(w.Write(cell.Batch{Cells: block}), w.Close()); err != nil {
				t.Fatal(err)
			}
		}
		runs["read "+name] = func() {
			size := int64(len(file))
			if err := ReadRange(bytes.NewReader(file), size, 0, size, Options{}, func(cell.Batch) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
	}
	return runs
}

func TestNothingIsAllocatedPerCell(t *testing.T) { columntest.CheckAllocations(t, shapes) }

func Benchmark(b *testing.B) { columntest.Benchmark(b, shapes) }

package hfile

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

var (
	allEncodings    = []Encoding{NoEncoding, Prefix, Diff, FastDiff, RowIndexV1}
	allCompressions = []Compression{NoCompression, Gzip, Snappy, LZ4, Zstd}
	allBlooms       = []BloomType{NoBloom, RowBloom, RowColBloom, RowPrefixBloom}
	allTypes        = []cell.Type{cell.Put, cell.Delete, cell.DeleteFamilyVersion, cell.DeleteColumn, cell.DeleteFamily}
)

const (
	hbaseZstd = "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec"
	// checksumKindAt is a place in a block's header.
	checksumKindAt = magicSize + 4 + 4 + 8
)

// fataler is what testing.T and rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func newCell(f cell.Fields) cell.Cell { return cell.Block(nil).Append(&f).First() }

func put(row, qualifier string, timestamp int64, value string) cell.Cell {
	return newCell(cell.Fields{
		Row: []byte(row), Family: []byte("f"), Qualifier: []byte(qualifier),
		Timestamp: timestamp, Type: cell.Put, Value: []byte(value),
	})
}

// plainCells returns rows of two columns.
func plainCells(rows int) []cell.Cell {
	var cells []cell.Cell
	for i := range rows {
		row := fmt.Sprintf("row%06d", i)
		cells = append(cells, put(row, "a", int64(1000+i), "value of "+row), put(row, "b", 7, ""))
	}
	return cells
}

func sortCells(cells []cell.Cell) {
	slices.SortStableFunc(cells, func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
}

func write(t fataler, options Options, cells []cell.Cell) []byte {
	t.Helper()
	return writeAltered(t, options, cells, func(*Writer) {})
}

// writeAltered lets a test spoil the writer's state before the file is finished.
func writeAltered(t fataler, options Options, cells []cell.Cell, alter func(*Writer)) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, options)
	must(t, err)
	for _, c := range cells {
		must(t, w.Append(c))
	}
	alter(w)
	must(t, w.Close())
	if w.Size() != int64(file.Len()) {
		t.Fatalf("Size is %d for a file of %d bytes", w.Size(), file.Len())
	}
	return file.Bytes()
}

func openBytes(file []byte) (*Reader, error) { return Open(bytes.NewReader(file), int64(len(file))) }

func open(t fataler, file []byte) *Reader {
	t.Helper()
	r, err := openBytes(file)
	must(t, err)
	return r
}

func collect(s *Scanner) ([]cell.Cell, error) {
	var cells []cell.Cell
	for s.Next() {
		cells = append(cells, slices.Clone(s.Cell()))
	}
	return cells, s.Err()
}

func expectCells(t fataler, s *Scanner, want []cell.Cell) {
	t.Helper()
	got, err := collect(s)
	must(t, err)
	expectSame(t, got, want)
}

func expectSame(t fataler, got, want []cell.Cell) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("cell %d is %s (%.200x), want %s (%.200x)", i, got[i].Key(), got[i], want[i].Key(), want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d cells, want %d", len(got), len(want))
	}
}

func forEachEncoding(t *testing.T, test func(*testing.T, Encoding)) {
	for _, encoding := range allEncodings {
		t.Run(string(encoding), func(t *testing.T) { test(t, encoding) })
	}
}

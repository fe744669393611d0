package seqfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

var compressions = []Compression{
	{}, {codec.Snappy, false}, {codec.Snappy, true}, {codec.LZ4, false}, {codec.Zlib, true}, {codec.Gzip, false}, {codec.Zstd, false},
}

// table returns rows shaped like a typical table's.
func table(rows int) (cells cell.Block) {
	random := rand.New(rand.NewPCG(1, 2))
	for range rows {
		row := fmt.Appendf(nil, "%016x", random.Uint64())
		for _, qualifier := range []string{"price", "text", "time", "user", "word"} {
			value := fmt.Appendf(nil, "value %d", random.IntN(1e9))
			cells = cells.Append(&cell.Fields{Row: row, Family: []byte("d"), Qualifier: []byte(qualifier), Timestamp: 1.7e12, Type: cell.Put, Value: value})
		}
	}
	return cells
}

// write puts a sync mark after each piece.
func write(t rapid.TB, compression Compression, pieces ...cell.Block) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, compression)
	for _, piece := range pieces {
		if err := errors.Join(w.Write(cell.Batch{Cells: piece}), w.flush()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// readSplits returns the cells of each range of size bytes.
func readSplits(file []byte, size int) (splits []cell.Block, err error) {
	for start := 0; start < len(file); start += size {
		var cells cell.Block
		if err := ReadRange(opener(file), int64(start), int64(min(start+size, len(file))), collect(&cells)); err != nil {
			return nil, err
		}
		splits = append(splits, cells)
	}
	return splits, nil
}

func opener(file []byte) func(int64) io.Reader {
	return func(offset int64) io.Reader { return bytes.NewReader(file[min(int(offset), len(file)):]) }
}

func collect(cells *cell.Block) cell.Emit {
	return func(batch cell.Batch) error {
		*cells = append(*cells, batch.Cells...)
		return nil
	}
}

func discard(cell.Batch) error { return nil }

func TestSplitsYieldEachRowOnceAndWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data, row := rapid.SliceOfN(rapid.Byte(), 0, 200), 0
		pieces := make([]cell.Block, rapid.IntRange(0, 12).Draw(t, "pieces"))
		for i := range pieces {
			for range rapid.IntRange(1, 4).Draw(t, "cells") {
				row += rapid.IntRange(0, 1).Draw(t, "step")
				f := cell.Fields{
					Row: []byte{0xFF, byte(row)}, Family: []byte("f"), Qualifier: data.Draw(t, "qualifier"), Value: data.Draw(t, "value"),
					Timestamp: rapid.Int64().Draw(t, "timestamp"), Type: rapid.SampledFrom([]cell.Type{4, 8, 10, 12, 14}).Draw(t, "type"),
				}
				if rapid.Bool().Draw(t, "tagged") {
					f.Tags = f.Tags.Append(cell.TagACL, data.Draw(t, "tag"))
				}
				pieces[i] = pieces[i].Append(&f)
			}
		}
		file, want := write(t, rapid.SampledFrom(compressions).Draw(t, "compression"), pieces...), slices.Concat(pieces...)

		splits, err := readSplits(file, rapid.IntRange(1, len(file)).Draw(t, "split size"))
		if err != nil || !bytes.Equal(slices.Concat(splits...), want) {
			t.Fatalf("the splits differ from the input: %v", err)
		}
		var whole, apart cell.Tally
		whole.Add(want)
		for _, split := range splits {
			apart.LastRow = nil
			apart.Add(split)
		}
		if apart.Rows != whole.Rows {
			t.Fatalf("%d rows became %d", whole.Rows, apart.Rows)
		}
		var streamed cell.Block
		if err := Read(iotest.OneByteReader(bytes.NewReader(file)), collect(&streamed)); err != nil || !bytes.Equal(streamed, want) {
			t.Fatalf("the stream differs from the input: %v", err)
		}
	})
}

func TestHugeRowSpansRecordsAndBatches(t *testing.T) {
	var row cell.Block
	for i := range 10 {
		row = row.Append(&cell.Fields{Row: []byte("r"), Family: []byte("f"), Qualifier: []byte{byte(i)}, Type: cell.Put, Value: make([]byte, 1<<20)})
	}
	var got cell.Block
	var partial []bool
	err := Read(bytes.NewReader(write(t, Compression{Codec: codec.Snappy}, row)), func(batch cell.Batch) error {
		got, partial = append(got, batch.Cells...), append(partial, batch.Partial)
		return nil
	})
	if err != nil || !bytes.Equal(got, row) || !slices.Equal(partial, []bool{true, true, false}) {
		t.Errorf("got %d of %d bytes in batches marked %v: %v", len(got), len(row), partial, err)
	}
}

func TestEveryCutInsideARecordIsReported(t *testing.T) {
	first, rest := table(3).CutRow()
	second, third := rest.CutRow()
	for _, compression := range compressions {
		file := write(t, compression, first, second, third)
		for _, splitSize := range []int{61, len(file)} {
			accepted := 0
			for size := 1; size < len(file); size++ {
				if _, err := readSplits(file[:size], splitSize); err == nil {
					accepted++
				} else if !errors.Is(err, errCut) {
					t.Fatalf("%v cut at %d: %v", compression, size, err)
				}
			}
			if accepted != 3 { // after the header and after the first two records
				t.Errorf("%v in splits of %d: %d cuts were accepted", compression, splitSize, accepted)
			}
		}
	}
}

func TestDamageNeverLosesCellsQuietly(t *testing.T) {
	first, rest := table(4).CutRow()
	for _, compression := range compressions {
		file := write(t, compression, first, rest)
		for at := range file {
			for _, flip := range []byte{0x01, 0x10, 0xFF} {
				file[at] ^= flip
				splits, err := readSplits(file, 300)
				file[at] ^= flip
				var tally cell.Tally
				if tally.Add(slices.Concat(splits...)); err == nil && tally.Cells != 20 {
					t.Errorf("%v, byte %d ^ %#x: read %d of 20 cells", compression, at, flip, tally.Cells)
				}
			}
		}
	}
}

func TestErrors(t *testing.T) {
	empty := write(t, Compression{})
	whole := write(t, Compression{}, table(2))
	lzo := header{keyClass: keyClass, valueClass: valueClass, Codec: codec.LZ4}
	for want, file := range map[string][]byte{
		"not a SequenceFile": []byte("row,value\n"),
		"version 5":          []byte("SEQ\x05"),
		`"a.Text" and`:       (&header{keyClass: "a.Text", valueClass: valueClass}).appendHeader(nil),
		"LzoCodec":           bytes.Replace(lzo.appendHeader(nil), []byte("Lz4"), []byte("Lzo"), 1),
		fmt.Sprintf("at byte %d: the file is cut short", len(empty)): whole[:len(empty)+30],
		fmt.Sprintf("at byte %d: the file is damaged", len(empty)):   append(slices.Clone(empty), "\x7F\xFF\xFF\xFF\x00\x00\x00\x01"...),
	} {
		if err := Read(bytes.NewReader(file), discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	broken := fmt.Errorf("connection lost: %w", io.EOF)
	if err := Read(io.MultiReader(bytes.NewReader(whole), iotest.ErrReader(broken)), discard); !errors.Is(err, broken) {
		t.Errorf("a failed read gave %v", err)
	}
}

func TestFalseLengthAllocatesLittle(t *testing.T) {
	file := append(write(t, Compression{}), "\x1F\xFF\xFF\xFF\x00\x00\x00\x01"...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := Read(bytes.NewReader(file), discard)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errCut) || allocated > 1<<20 {
		t.Errorf("allocated %d bytes: %v", allocated, err)
	}
}

func file094(t rapid.TB, cells cell.Block) []byte {
	sized := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
	}
	file := write(t, Compression{})
	add := func(row, cells []byte) {
		file = append(binary.BigEndian.AppendUint32(file, uint32(8+len(row)+len(cells))), append(sized(sized(row)), sized(cells)...)...)
	}
	add([]byte("an empty result"), nil)
	for row := range cells.Rows() {
		add(row.First().Row(), row)
	}
	return file
}

func TestLayout094(t *testing.T) {
	var got cell.Block
	if err := Read(bytes.NewReader(file094(t, table(3))), collect(&got)); err != nil || !bytes.Equal(got, table(3)) {
		t.Errorf("the cells differ: %v", err)
	}
}

func TestNoAllocationPerCell(t *testing.T) {
	const rows = 20000
	cells, compression := table(rows), Compression{Codec: codec.Snappy}
	w := NewWriter(io.Discard, compression)
	if n := testing.AllocsPerRun(3, func() { _ = w.Write(cell.Batch{Cells: cells}) }); n > 2 {
		t.Errorf("writing allocates %v times", n)
	}
	file := write(t, compression, cells)
	if n := testing.AllocsPerRun(3, func() { _ = Read(bytes.NewReader(file), discard) }); n > 100 {
		t.Errorf("reading %d rows allocates %v times", rows, n)
	}
}

func FuzzRead(f *testing.F) {
	for _, compression := range compressions {
		f.Add(write(f, compression, table(1), table(2)), uint16(200))
	}
	f.Add(file094(f, table(2)), uint16(0))
	f.Fuzz(func(t *testing.T, file []byte, start uint16) {
		_ = ReadRange(opener(file), int64(start), int64(len(file)), func(batch cell.Batch) error {
			if err := batch.Cells.Check(); err != nil {
				t.Fatal(err)
			}
			return nil
		})
	})
}

func BenchmarkWrite(b *testing.B) {
	cells, w := table(20000), NewWriter(io.Discard, Compression{Codec: codec.Snappy})
	for b.Loop() {
		if err := w.Write(cell.Batch{Cells: cells}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/100000, "ns/cell")
}

func BenchmarkRead(b *testing.B) {
	file := write(b, Compression{Codec: codec.Snappy}, table(200000))
	for b.Loop() {
		if err := Read(bytes.NewReader(file), discard); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/1000000, "ns/cell")
}

package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestInfoDescribesWhatWasWritten(t *testing.T) {
	marker := newCell(cell.Fields{Row: []byte("z"), Family: []byte("f"), Timestamp: 9000, Type: cell.DeleteFamily})
	cells, now := append(plainCells(100), marker), time.UnixMilli(1700000000123)
	file := write(t, Options{
		Compression: LZ4, Encoding: Diff, Bloom: RowPrefixBloom, BloomPrefixLength: 5,
		BulkLoadTime: now, BulkLoadTask: "task 7", ExcludeFromMinorCompaction: true,
	}, cells)
	info := open(t, file).Info()
	for _, field := range [][3]any{
		{"version", info.MajorVersion*10 + info.MinorVersion, 33}, {"size", info.Size, len(file)}, {"cells", info.Cells, 201},
		{"first key", info.FirstKey, cells[0].Key()}, {"last key", info.LastKey, marker.Key()},
		{"compression", info.Compression, "LZ4"}, {"encoding", info.Encoding, "DIFF"},
		{"Bloom", info.Bloom, "ROWPREFIX_FIXED_LENGTH"}, {"prefix", info.BloomPrefixLength, 5},
		{"oldest, as a marker reaches back", info.MinTimestamp, 0}, {"newest", info.MaxTimestamp, 9000}, {"markers", info.FamilyMarkers, 1},
		{"sequence id", info.MaxSequenceID, -1}, {"bulk load", info.BulkLoadTime, now.UTC()},
		{"task", string(info.FileInfo["BULKLOAD_SOURCE_TASK"]), "task 7"},
		{"minor compaction", info.FileInfo["EXCLUDE_FROM_MINOR_COMPACTION"], []byte{0xFF}},
	} {
		if got, want := fmt.Sprint(field[1]), fmt.Sprint(field[2]); got != want {
			t.Errorf("%s is %s, want %s", field[0], got, want)
		}
	}
}

func TestARefusedCellLeavesNoFileThatOpens(t *testing.T) {
	other := newCell(cell.Fields{Row: []byte("z"), Family: []byte("g"), Type: cell.Put})
	for text, c := range map[string]cell.Cell{
		"a/f:q/1/Put comes after row000009/f:b/7/Put": put("a", "q", 1, ""),
		"cannot go into a file of family f":           other,
		"negative timestamp":                          put("z", "q", -1, ""),
		"empty row key":                               put("", "q", 1, ""),
	} {
		var file bytes.Buffer
		w, err := NewWriter(&file, Options{BlockSize: 100})
		must(t, err)
		for _, good := range plainCells(10) {
			must(t, w.Append(good))
		}
		expectError(t, w.Append(c), text)
		expectError(t, w.Append(put("zz", "q", 1, "")), text)
		expectError(t, w.Close(), text)
		_, err = openBytes(file.Bytes())
		expectError(t, err, "never finished")
	}
}

func TestAClosedWriterTakesNothing(t *testing.T) {
	w, err := NewWriter(io.Discard, Options{})
	must(t, err)
	must(t, w.Close())
	expectError(t, w.Append(put("a", "q", 1, "")), "closed")
	expectError(t, w.Close(), "closed")
}

var errInjected = errors.New("injected")

// failingWriter fails one call, so that an error that is dropped goes unnoticed later.
type failingWriter struct{ calls, failAt int }

func (w *failingWriter) Write(p []byte) (int, error) {
	if w.calls++; w.calls == w.failAt {
		return 0, errInjected
	}
	return len(p), nil
}

func TestEveryWriteErrorIsReported(t *testing.T) {
	for failAt := 1; ; failAt++ {
		out := &failingWriter{failAt: failAt}
		w, err := NewWriter(out, Options{BlockSize: 50, IndexBlockSize: 1, Bloom: RowBloom})
		must(t, err)
		for _, c := range plainCells(20) {
			if err := w.Append(c); errors.Is(err, errInjected) != (out.calls >= failAt) {
				t.Fatalf("write %d failed, and after %d Append returned %v", failAt, out.calls, err)
			}
		}
		if err = w.Close(); out.calls < failAt {
			must(t, err)
			return
		}
		if !errors.Is(err, errInjected) || out.calls != failAt {
			t.Fatalf("write %d of %d failed, and Close returned %v", failAt, out.calls, err)
		}
	}
}

func familyWith(pairs ...string) schema.Family {
	f := schema.Family{Name: "d"}
	for i := 0; i < len(pairs); i += 2 {
		f.Attributes = append(f.Attributes, schema.Setting{Key: pairs[i], Value: pairs[i+1]})
	}
	return f
}

func TestOptionsFor(t *testing.T) {
	prefixed := familyWith("COMPRESSION", "snappy", "DATA_BLOCK_ENCODING", "FAST_DIFF", "BLOCKSIZE", "8192", "BLOOMFILTER", "ROWPREFIX_FIXED_LENGTH")
	prefixed.Configuration = schema.Settings{{Key: "RowPrefixBloomFilter.prefix_length", Value: "4"}}
	for want, family := range map[Options]schema.Family{
		{Compression: NoCompression, Encoding: NoEncoding, Bloom: RowBloom, BlockSize: 65536}:                   familyWith(),
		{Compression: Snappy, Encoding: FastDiff, Bloom: RowPrefixBloom, BloomPrefixLength: 4, BlockSize: 8192}: prefixed,
	} {
		if got, err := OptionsFor(family); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	for text, family := range map[string]schema.Family{
		`family d: encryption is not supported`: familyWith("ENCRYPTION", "AES"),
		`compression "LZO"`:                     familyWith("COMPRESSION", "LZO"),
		`data block encoding "PREFIX_TREE"`:     familyWith("DATA_BLOCK_ENCODING", "PREFIX_TREE"),
		`index block encoding "PREFIX_TREE"`:    familyWith("INDEX_BLOCK_ENCODING", "PREFIX_TREE"),
		`Bloom filter type "ROWPREFIX_X"`:       familyWith("BLOOMFILTER", "ROWPREFIX_X"),
		`RowPrefixBloomFilter.prefix_length`:    familyWith("BLOOMFILTER", "ROWPREFIX_FIXED_LENGTH"),
		`prefix length 0`:                       familyWith("BLOOMFILTER", "ROWPREFIX_FIXED_LENGTH", prefixLengthKey, "0"),
		`block size -1`:                         familyWith("BLOCKSIZE", "-1"),
	} {
		_, err := OptionsFor(family)
		expectError(t, err, text)
	}
}

func TestZstdFramingFollowsTheCodecClass(t *testing.T) {
	for class, bare := range map[string]bool{"": true, "org.apache.hadoop.io.compress.ZStandardCodec": true, hbaseZstd: false} {
		file := write(t, Options{Compression: Zstd, ZstdCodec: class}, plainCells(3))
		if got := bytes.HasPrefix(file[headerSize:], []byte{0x28, 0xB5, 0x2F, 0xFD}); got != bare {
			t.Errorf("with %q, a block starts with a bare frame: %t", class, got)
		}
	}
	_, err := NewWriter(io.Discard, Options{Compression: Zstd, ZstdCodec: "com.example.Zstd"})
	expectError(t, err, `"com.example.Zstd" is not supported`)
}

func TestBloomRulesOutMostAbsentRows(t *testing.T) {
	const rows = 3000
	cells := plainCells(rows)
	for _, kind := range []BloomType{RowBloom, RowColBloom} {
		bloom, err := open(t, write(t, Options{Bloom: kind}, cells)).Bloom()
		must(t, err)
		passed := 0
		for i := range rows {
			found, err := bloom.MayContain(fmt.Appendf(nil, "row%06d!", i), nil)
			must(t, err)
			if found {
				passed++
			}
		}
		if passed > rows/50 {
			t.Errorf("a %s filter passes %d of %d absent rows", kind, passed, rows)
		}
	}
}

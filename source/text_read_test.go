package source

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

func TestTextIsTheSameAtAnySplitSize(t *testing.T) {
	piece := rapid.SampledFrom([]string{"k,v\n", "k,v\r\n", "k,\"a\nb,c\n\"\n", "id,a\n", "x", ",", `"`, `""`, "\n", "\r", " "})
	rapid.Check(t, func(r *rapid.T) {
		job := textJob{Family: "d", files: map[string]string{}}
		for i := range rapid.IntRange(1, 3).Draw(r, "files") {
			name := fmt.Sprint(i, ".csv")
			job.files[name] = "id,a\n" + strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(r, name), "")
		}
		job.settings.Parallel = 1
		want, wantErr := job.run(t)
		job.settings = mapreduce.Settings{Parallel: rapid.IntRange(1, 4).Draw(r, "workers"), SplitSize: rapid.Int64Range(1, 40).Draw(r, "size")}
		got, err := job.run(t)
		if got.splits = want.splits; (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			r.Fatalf("got %#v, %v\nwant %#v, %v", got, err, want, wantErr)
		}
	})
}

func TestTextReadsAnExportBack(t *testing.T) {
	const columns = "HBASE_ROW_KEY,-f:a,d:b"
	list, err := column.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	value := rapid.StringOf(rapid.RuneFrom([]rune("a1-='\" ,;\t\r\n\uFEFF")))
	rapid.Check(t, func(r *rapid.T) {
		var block cell.Block
		for _, row := range rapid.SliceOfDistinct(value.Filter(func(s string) bool { return s != "" }), rapid.ID).Draw(r, "rows") {
			for _, c := range list[1:] {
				if rapid.Bool().Draw(r, "present") {
					block = block.Append(&cell.Fields{
						Row: []byte(row), Family: c.Family, Qualifier: c.Qualifier, Timestamp: textTime, Type: cell.Put, Value: []byte(value.Draw(r, "value")),
					})
				}
			}
		}
		var file strings.Builder
		var want textCollecting
		w, err := delimited.NewWriter(&file, list, ',')
		if err != nil || errors.Join(w.Write(cell.Batch{Cells: block}), w.Close(), want.Write(cell.Batch{Cells: block})) != nil {
			r.Fatal("cannot write", err)
		}
		job := textJob{Header: WithHeader, files: textExportFiles(t, manifest.CSV, columns, file.String())}
		job.settings.SplitSize = rapid.Int64Range(1, 100).Draw(r, "size")
		if got, err := job.run(t); err != nil || !slices.Equal(got.cells, want.seen) || got.bad != nil {
			r.Fatalf("%q gave %#v, %v; want %q", file.String(), got, err, want.seen)
		}
	})
}

func TestTextRefusesAnIncompleteExport(t *testing.T) {
	const content = "HBASE_ROW_KEY,d:a\nk,12\n"
	cut, short := textExportFiles(t, manifest.CSV, "HBASE_ROW_KEY,d:a", content), map[string]string{successName: "", "1.csv": content}
	cut["part.csv"] = content[:len(content)-2]
	parts := []manifest.File{{Name: "1.csv"}, {Name: "2.csv"}}
	_, _ = parts[0].Write([]byte(content))
	encoded, err := manifest.Manifest{Table: "t", Format: manifest.CSV, Columns: "HBASE_ROW_KEY,d:a", Files: parts}.Encode()
	if short[manifest.Name] = string(encoded); err != nil {
		t.Fatal(err)
	}
	for want, files := range map[string]map[string]string{"part.csv has 21 bytes": cut, "2.csv is missing": short} {
		job := textJob{Header: WithHeader, files: files}
		if _, err := job.run(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		job.Allow = loss.Allowed{loss.Gap}
		if got, err := job.run(t); err != nil || len(got.cells) != 1 {
			t.Errorf("%s, allowed: got %q, %v", want, got.cells, err)
		}
	}
}

func TestTextCutsALargeCSV(t *testing.T) {
	var text strings.Builder
	const rows = 30_000
	for i := range rows {
		fmt.Fprintf(&text, "k%d,\"looks like\nx%d,a record\n\"\n", i, i)
	}
	job := textJob{columns: "HBASE_ROW_KEY,d:a", files: textFile("a.csv", text.String()+"bad"), settings: mapreduce.Settings{SplitSize: 300_000}}
	got, err := job.run(t)
	if want := []string{fmt.Sprintf("a.csv:%d bad\n", 3*rows+1)}; err != nil || got.splits != 4 || len(got.cells) != rows || !slices.Equal(got.bad, want) {
		t.Fatalf("got %d splits, %d cells, %q, %v", got.splits, len(got.cells), got.bad, err)
	}
}

func TestTextKeepsManyFilesInOrder(t *testing.T) {
	job := textJob{columns: "HBASE_ROW_KEY,d:a", files: map[string]string{}}
	var want []string
	for i := range 100 {
		job.files[fmt.Sprintf("%03d", i)] = fmt.Sprintf("k\t%d", i)
		want = append(want, fmt.Sprintf("k/d:a=%d", i))
	}
	if got, err := job.run(t); err != nil || !slices.Equal(got.cells, want) {
		t.Fatalf("got %q, %v", got.cells, err)
	}
}

func TestTextCompression(t *testing.T) {
	const text = "k,\"1\"\n"
	pack := func(open func(io.Writer) io.WriteCloser) string {
		var packed bytes.Buffer
		w := open(&packed)
		if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
			t.Fatal(err)
		}
		return packed.String()
	}
	framed := func(c codec.Codec) string {
		packed, err := c.Compress(nil, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return string(packed)
	}
	for extension, packed := range map[string]string{
		"gz":      pack(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }),
		"zst":     pack(func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z }),
		"deflate": pack(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }),
		"bz2":     "\x42\x5A\x68\x31\x31\x41\x59\x26\x53\x59\x35\x6D\xC4\x44\x00\x00\x02\xD9\x00\x00\x10\x10\x04\x20\x00\x00\x08\x20\x00\x30\xCD\x00\xC3\x44\x0C\x6E\x2E\xE4\x8A\x70\xA1\x20\x6A\xDB\x88\x88",
		"snappy":  framed(codec.Snappy),
		"lz4":     framed(codec.LZ4),
	} {
		t.Run(extension, func(t *testing.T) {
			name := "a.csv." + extension
			job := textJob{columns: "HBASE_ROW_KEY,d:a", files: textFile(name, packed+packed)}
			job.check(t, []string{"k/d:a=1", "k/d:a=1"}, nil)
			for size := 1; size < len(packed); size++ {
				job.files[name] = packed[:size]
				if _, err := job.run(t); err == nil || !strings.Contains(err.Error(), name) {
					t.Fatalf("cut to %d bytes: got %v", size, err)
				}
			}
			if textCompression(name).magics != nil {
				job.Stdin = strings.NewReader(packed)
				if got, err := job.run(t); err != nil || !slices.Equal(got.cells, []string{"k/d:a=1"}) {
					t.Fatalf("from standard input: got %q, %v", got.cells, err)
				}
			}
		})
	}
}

func TestTextCountsBadLinesOfOneAttempt(t *testing.T) {
	work := t.TempDir()
	text, err := textJob{MaxBadLines: 1, columns: "HBASE_ROW_KEY,d:a", files: textFile("a", "k\t1\nbad\n")}.open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sink := &textCollector{cells: map[int][]string{}, fail: func(task *mapreduce.Task) error {
		if task.Attempt == 0 {
			return &net.OpError{Op: "write", Err: io.ErrClosedPipe}
		}
		return nil
	}}
	if _, err := mapreduce.Run(t.Context(), text, sink, mapreduce.Settings{WorkDir: work}); err != nil {
		t.Fatal(err)
	}
	var lines []int64
	for line, err := range text.BadLines(context.Background()) {
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line.Line)
	}
	if good, bad := text.Lines(); good != 1 || bad != 1 || !slices.Equal(lines, []int64{2}) {
		t.Errorf("got %d good lines and %d bad: %v", good, bad, lines)
	}
	text.Close()
	if left, err := os.ReadDir(work); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// textReader returns a function that reads all of a job and drops the cells.
func textReader(t testing.TB, job textJob) func() {
	text, err := job.open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return func() {
		plan, err := text.Plan(t.Context(), job.settings)
		for i := 0; err == nil && i < len(plan.Splits); i++ {
			task := &mapreduce.Task{Index: i, Split: plan.Splits[i], Counters: mapreduce.Counters{}}
			err = text.Read(t.Context(), task, func(cell.Batch) error { return nil })
		}
		if _, bad := text.Lines(); err != nil || bad > 0 {
			t.Fatalf("%d bad lines, %v", bad, err)
		}
	}
}

const sampleTextColumns = "HBASE_ROW_KEY,d:user,d:word,d:time,d:price,d:text"

// sampleText returns lines of about 92 bytes; format lays out their six fields.
func sampleText(lines int, format string) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("alpha bravo charlie delta echo foxtrot golf hotel india juliett")
	var text strings.Builder
	for range lines {
		var sentence [6]string
		for i := range sentence {
			sentence[i] = words[random.IntN(len(words))]
		}
		fmt.Fprintf(&text, format, fmt.Sprintf("%016x", random.Uint64()), random.IntN(1e7), sentence[3],
			"2024-01-31T12:00:00Z", float64(random.IntN(1e5))/100, strings.Join(sentence[:], " "))
	}
	return text.String()
}

const (
	sampleTSV = "%s\t%d\t%s\t%s\t%.2f\t%s\n"
	sampleCSV = "%s,%d,%s,%s,%.2f,\"%s \"\"\"\r\n"
)

func TestTextAllocatesNothingPerLine(t *testing.T) {
	const lines = 20_000
	for name, job := range map[string]textJob{
		"TSV": {columns: sampleTextColumns, files: textFile("a.tsv", sampleText(lines, sampleTSV))},
		"typed CSV": {
			columns: "-,d:user=long,d:word,HBASE_TS_KEY,d:price=double,d:text", key: "{md5(1):2}{user:int}",
			files: textFile("a.csv", sampleText(lines, sampleCSV)),
		},
	} {
		if n := testing.AllocsPerRun(2, textReader(t, job)); n > lines/10 {
			t.Errorf("%s: %v allocations for %d lines", name, n, lines)
		}
	}
}

func BenchmarkText(b *testing.B) {
	const lines, smallFiles = 200_000, 1000
	small := map[string]string{}
	for i := range smallFiles {
		small[fmt.Sprint(i, ".tsv")] = sampleText(lines/smallFiles, sampleTSV)
	}
	for name, files := range map[string]map[string]string{
		"TSV": textFile("a.tsv", sampleText(lines, sampleTSV)), "CSV": textFile("a.csv", sampleText(lines, sampleCSV)), "small": small,
	} {
		b.Run(name, func(b *testing.B) {
			read := textReader(b, textJob{columns: sampleTextColumns, files: files})
			b.ReportAllocs()
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*lines), "ns/line")
		})
	}
}

package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

func write(t rapid.TB, columns column.List, block cell.Block, cellsPerBatch int) []byte {
	var out bytes.Buffer
	w, err := NewWriter(&out, columns)
	if err == nil {
		err = columntest.Feed(w, block, cellsPerBatch)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func readSplits(text []byte, columns column.List, splitSize int) (block cell.Block, err error) {
	for start := 0; start < len(text) && err == nil; start += splitSize {
		err = ReadRange(bytes.NewReader(text), int64(len(text)), int64(start), int64(start+splitSize),
			Options{columns, columntest.Timestamp}, columntest.Collect(&block))
	}
	return block, err
}

// wantCells reads text as a stream and in splits.
func wantCells(t rapid.TB, text []byte, columns column.List, splitSize int, want cell.Block) {
	t.Helper()
	var streamed cell.Block
	streamErr := Read(iotest.OneByteReader(bytes.NewReader(text)), Options{columns, columntest.Timestamp}, columntest.Collect(&streamed))
	split, splitErr := readSplits(text, columns, splitSize)
	if err := errors.Join(streamErr, splitErr, columntest.Difference(streamed, want), columntest.Difference(split, want)); err != nil {
		t.Fatalf("%v in\n%.2000s", err, text)
	}
}

func TestGolden(t *testing.T) {
	check := func(path string, columns column.List, block cell.Block) {
		text := write(t, columns, block, 2)
		if !bytes.Equal(text, columntest.Golden(t, path, text)) {
			t.Errorf("%s differs from\n%s", path, text)
		}
		wantCells(t, text, columns, 50, block)
	}
	check("testdata/cells.jsonl", nil, columntest.AwkwardCells())
	check("testdata/rows.jsonl", columntest.TypedColumns(), columntest.TypedRows(t))
}

// likeJq rewrites records as jq 1.6 may: numbers pass through doubles, names
// are sorted, text is escaped, and the output is indented.
func likeJq(t rapid.TB, text []byte) (out []byte) {
	for line := range bytes.Lines(text) {
		var record map[string]any
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatal(err)
		}
		indented, err := json.MarshalIndent(record, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		out = append(append(out, indented...), '\n')
	}
	return out
}

func TestCellsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var columns column.List
		draw := columntest.DrawCells
		if rapid.Bool().Draw(t, "rows") {
			columns, draw = columntest.TypedColumns(), columntest.DrawRows
		}
		block := draw(t)
		text := write(t, columns, block, rapid.IntRange(1, 30).Draw(t, "batch"))
		if rapid.Bool().Draw(t, "jq") {
			text = likeJq(t, text)
		}
		if rapid.Bool().Draw(t, "windows") {
			text = append([]byte(byteOrderMark), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n"))...)
		} else {
			text = bytes.TrimSuffix(text, []byte("\n"))
		}
		wantCells(t, text, columns, rapid.IntRange(20, 2000).Draw(t, "split"), block)
	})
}

func TestEverySplitPointAndLongRecords(t *testing.T) {
	block := columntest.AwkwardCells()
	wantCells(t, write(t, nil, block, 9), nil, 1, block)
	for size := 64<<10 - 100; size < 64<<10-80; size++ { // a line end at the edge of findRecord's window
		f := cell.Fields{Row: []byte("r"), Family: []byte("d"), Type: cell.Put, Value: bytes.Repeat([]byte("v"), size+20)}
		long := cell.Block{}.Append(&f).Append(&f)
		text := write(t, nil, long, 1)
		var got cell.Block
		err := ReadRange(bytes.NewReader(text), int64(len(text)), 1, int64(len(text)), Options{}, columntest.Collect(&got))
		if err := errors.Join(err, columntest.Difference(got, long[len(long)/2:])); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDefaults(t *testing.T) {
	f := cell.Fields{Row: []byte("r"), Family: []byte("d"), Qualifier: []byte("q"), Timestamp: columntest.Timestamp, Type: cell.Put, Value: []byte("v")}
	want := cell.Block{}.Append(&f)
	f.Type, f.Qualifier, f.Value = cell.DeleteFamily, nil, nil
	wantCells(t, []byte(`{"row":"r","family":"d","qualifier":"q","value":"v","value_base64":null}
		{"row":"r","family":"d","type":"DeleteFamily","timestamp":null}`), nil, 10, want.Append(&f))
}

func TestBadRecordsNameTheirLine(t *testing.T) {
	const start = `{"row":"r","family":"d","qualifier":"q",`
	check := func(columns column.List, good, bad, part string) {
		text := []byte(good + "\n\n" + good + "\n" + bad)
		_, splitErr := readSplits(text, columns, 7)
		for _, err := range []error{splitErr, Read(bytes.NewReader(text), Options{Columns: columns}, columntest.Collect(new(cell.Block)))} {
			if err == nil || !strings.HasPrefix(err.Error(), "line 4: ") || !strings.Contains(err.Error(), part) {
				t.Errorf("%s: got %v, want line 4 and %q", bad, err, part)
			}
		}
	}
	for bad, part := range map[string]string{
		start + `"vaule":"v"}`:                          "unknown field 'vaule'",
		start + `"value":null}` + "\n":                  "value is missing",
		start + `"value":5}`:                            "tostring",
		start + `"value":{"a":1}}`:                      "not a JSON string",
		start + `"value":"v","value_base64":"AA=="}`:    "value is given twice",
		start + `"value_base64":"!"}`:                   "not a valid base64",
		start + `"value":"v","tags_base64":"AA=="}`:     "tags are malformed",
		start + `"value":"v","timestamp":1.7e12}`:       "not a valid long",
		start + `"value":"v","type":"put"}`:             "unknown type 'put'",
		start + `"value":"\ud800"}`:                     "not valid JSON",
		start + "\"value\":\"\xff\"}":                   "not valid JSON",
		start + `"value":"v`:                            "unexpected EOF",
		start + `"value":"v"`:                           "unexpected EOF",
		start:                                           "unexpected EOF",
		`{"row":"","family":"d","type":"DeleteFamily"}`: "row key is empty",
		"[]\n":       "JSON object",
		"null\n":     "JSON object",
		"oops\n\n\n": "not valid JSON",
	} {
		check(nil, start+`"value":""}`, bad, part)
	}
	for bad, part := range map[string]string{
		`{"HBASE_ROW_KEY":"r","d:other":1}`:     "unknown field 'd:other': add it to --columns",
		`{"HBASE_ROW_KEY":"r","d:short":40000}`: "field d:short: '40000'",
		`{"d:int":1}`:                           "HBASE_ROW_KEY is missing",
	} {
		check(columntest.TypedColumns(), `{"HBASE_ROW_KEY":"r","d:int":"1"}`, bad, part)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func TestInputFaults(t *testing.T) {
	text := write(t, nil, columntest.AwkwardCells(), 9)
	ignore := func(cell.Batch) error { return nil }
	for cut := range len(text) + 1 {
		for _, fault := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection lost: %w", io.EOF)} {
			if err := Read(io.MultiReader(bytes.NewReader(text[:cut]), iotest.ErrReader(fault)), Options{}, ignore); !errors.Is(err, fault) {
				t.Fatalf("%v after %d bytes: got %v", fault, cut, err)
			}
		}
		if size := int64(len(text) + 1); ReadRange(bytes.NewReader(text[:cut]), size, 0, size, Options{}, ignore) == nil {
			t.Fatalf("a file that shrank to %d bytes was accepted", cut)
		}
	}
	err := Read(io.MultiReader(strings.NewReader(`{"row":"`), endless{}), Options{}, ignore)
	if err == nil || !strings.Contains(err.Error(), "line 1: a record is longer than the limit") {
		t.Errorf("got %v", err)
	}
}

func TestBinaryStringNamesTheWayOut(t *testing.T) {
	w, err := NewWriter(io.Discard, columntest.TypedColumns())
	if err == nil {
		err = columntest.Feed(w, columntest.AwkwardCells(), 1)
	}
	if want := `row '\x00\xFF': column HBASE_ROW_KEY: the value '\x00\xFF' is not UTF-8 text: give the column its type, or =hex or =base64`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(write(f, nil, columntest.AwkwardCells(), 9), false)
	f.Add(write(f, columntest.TypedColumns(), columntest.TypedRows(f), 9), true)
	f.Fuzz(func(t *testing.T, text []byte, rows bool) {
		var columns column.List
		if rows {
			columns = columntest.TypedColumns()
		}
		var block cell.Block
		if Read(bytes.NewReader(text), Options{columns, columntest.Timestamp}, columntest.Collect(&block)) == nil {
			wantCells(t, text, columns, 100, block)
			wantCells(t, write(t, nil, block, 3), nil, 100, block)
		}
	})
}

// shapes returns, for both shapes, functions that write and read many cells.
func shapes(t testing.TB, rows int) map[string]func() {
	block, runs := columntest.PlainRows(rows), map[string]func(){}
	for name, columns := range map[string]column.List{"cells": nil, "rows": columntest.TypedColumns()} {
		text := write(t, columns, block, 1000)
		runs["write "+name] = func() {
			w, _ := NewWriter(io.Discard, columns)
			if err := errors.Join(w.Write(cell.Batch{Cells: block}), w.Close()); err != nil {
				t.Fatal(err)
			}
		}
		runs["read "+name] = func() {
			if err := Read(bytes.NewReader(text), Options{Columns: columns}, func(cell.Batch) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
	}
	return runs
}

func TestNothingIsAllocatedPerCell(t *testing.T) { columntest.CheckAllocations(t, shapes) }

func Benchmark(b *testing.B) { columntest.Benchmark(b, shapes) }

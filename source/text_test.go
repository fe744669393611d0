package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/rowkey"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

const textTime = 7

// textJob is a run over files that a test writes.
type textJob struct {
	TextOptions
	columns, key string
	// files maps names to contents.
	files    map[string]string
	settings mapreduce.Settings
}

// textResult shows a cell as row/family:qualifier=value, with @timestamp if
// that is not textTime, and a bad line as file:line and its text.
type textResult struct {
	cells, bad, reasons []string
	splits              int
}

func (j textJob) open(dir string) (_ *Text, err error) {
	for name, content := range j.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	o := j.TextOptions
	o.Resolver, o.Timestamp = storage.NewResolver(&conf.Config{}), textTime
	if o.Stdin == nil {
		path, err := o.Resolver.Resolve(dir)
		if err != nil {
			return nil, err
		}
		o.Paths = []storage.Path{path}
	}
	if o.MaxBadLines == 0 {
		o.MaxBadLines = math.MaxInt64
	}
	if j.columns != "" {
		if o.Columns, err = column.Parse(j.columns); err != nil {
			return nil, err
		}
	}
	if j.key != "" {
		if o.Key, err = rowkey.Parse(j.key); err != nil {
			return nil, err
		}
	}
	return NewText(o)
}

func (j textJob) run(t *testing.T) (result textResult, err error) {
	dir := t.TempDir()
	text, err := j.open(dir)
	if err != nil {
		return result, err
	}
	defer text.Close()
	sink := &textCollector{cells: map[int][]string{}}
	report, err := mapreduce.Run(t.Context(), text, sink, j.settings)
	if err != nil {
		return result, err
	}
	result.splits = len(report.Splits)
	for i := range report.Splits {
		result.cells = append(result.cells, sink.cells[i]...)
	}
	for line, err := range text.BadLines(context.Background()) {
		if err != nil {
			return result, err
		}
		result.bad = append(result.bad, fmt.Sprintf("%s:%d %s", filepath.Base(line.File), line.Line, line.Text))
		result.reasons = append(result.reasons, line.Reason)
	}
	return result, nil
}

// textCollector is a sink that keeps each split's cells in the order read.
type textCollector struct {
	mu    sync.Mutex
	cells map[int][]string
	// fail, if set, can fail an attempt as it finishes.
	fail func(*mapreduce.Task) error
}

func (*textCollector) Check(context.Context, mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{}, nil
}
func (*textCollector) Prepare(context.Context, mapreduce.Traits) error   { return nil }
func (*textCollector) Commit(context.Context, []mapreduce.Receipt) error { return nil }
func (*textCollector) Discard(context.Context) error                     { return nil }
func (c *textCollector) Open(_ context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return &textCollecting{textCollector: c, task: task}, nil
}

type textCollecting struct {
	*textCollector
	task *mapreduce.Task
	seen []string
}

func (w *textCollecting) Write(batch cell.Batch) error {
	for c := range batch.Cells.Cells() {
		shown := fmt.Sprintf("%s/%s:%s=%s", cell.Escape(c.Row()), c.Family(), c.Qualifier(), cell.Escape(c.Value()))
		if c.Timestamp() != textTime {
			shown += fmt.Sprintf("@%d", c.Timestamp())
		}
		for kind, payload := range c.Tags().All() {
			shown += fmt.Sprintf(" tag %d=%d", kind, column.Integer(payload))
		}
		w.seen = append(w.seen, shown)
	}
	return batch.Cells.Check()
}

func (w *textCollecting) Finish() (json.RawMessage, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cells[w.task.Index] = w.seen; w.fail != nil {
		return nil, w.fail(w.task)
	}
	return nil, nil
}

func (*textCollecting) Abort() {}

func textFile(name, content string) map[string]string { return map[string]string{name: content} }

// textExportFiles returns the files of an export with one part.
func textExportFiles(t *testing.T, format manifest.Format, columns, content string) map[string]string {
	part := manifest.File{Name: "part." + string(format)}
	_, _ = part.Write([]byte(content))
	encoded, err := manifest.Manifest{Table: "t", Format: format, Columns: columns, Files: []manifest.File{part}}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{part.Name: content, manifest.Name: string(encoded), successName: ""}
}

// check runs the job whole and cut into small splits.
func (j textJob) check(t *testing.T, cells, bad []string) {
	t.Helper()
	for _, j.settings.SplitSize = range []int64{0, 1, 7} {
		got, err := j.run(t)
		if err != nil || !slices.Equal(got.cells, cells) || !slices.Equal(got.bad, bad) {
			t.Fatalf("at split size %d: %v\ncells %q\n want %q\nbad  %q %q\nwant %q", j.settings.SplitSize, err, got.cells, cells, got.bad, got.reasons, bad)
		}
	}
}

func TestTextVariantsGiveTheCleanResult(t *testing.T) {
	const clean = "id,name,city\nu1,Ann,Rome\nu2,Bob Lee,Oslo\n"
	want := []string{"u1/d:city=Rome", "u1/d:name=Ann", "u2/d:city=Oslo", "u2/d:name=Bob Lee"}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":                 clean,
		"CRLF":                  replace("\n", "\r\n"),
		"CR":                    replace("\n", "\r"),
		"no last line end":      strings.TrimSpace(clean),
		"byte order mark":       "\uFEFF" + replace("id", `"id"`),
		"UTF-16":                "\xFF\xFE" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"semicolons":            replace(",", ";"),
		"tabs":                  replace(",", "\t"),
		"bars":                  replace(",", "|"),
		"declared separator":    "sep=!\r\n" + replace(",", "!"),
		"quoted":                `"` + strings.TrimSuffix(replace(",", `","`, "\n", "\"\n\""), `"`),
		"padded":                replace(",", ", ", "Bob Lee", `"Bob Lee"`),
		"padded but for quotes": replace(",Bob Lee", `,"Bob Lee"`, ",", ", "),
		"title":                 "Users, by city\n\n" + clean,
		"title in a sheet":      "Users,,\n" + clean,
		"export details":        "Exported:,today\nBy:,me\n,,\n" + clean,
		"empty rows":            "\n" + replace("u2", "\n  \n,,\nu2") + ",,\n\n",
		"trailing separators":   replace("\n", ",\n"),
		"trailing in data":      replace("Rome", "Rome,", "Oslo", "Oslo,"),
		"spaced header":         replace("id,name,city", "id ,name , city"),
		"repeated header":       replace("u2", "\uFEFF\"ID\",Name ,city\nu2"),
		"reordered":             "id,city,name\nu1,Rome,Ann\nu2,Oslo,Bob Lee\n",
		"with families":         replace("name,city", "d:name,d:city"),
	} {
		t.Run(name, func(t *testing.T) {
			files := textFile("a.CSV", text)
			textJob{Header: WithHeader, columns: "HBASE_ROW_KEY,d:name,d:city", files: files}.check(t, want, nil)
			textJob{Family: "d", files: files}.check(t, want, nil)
		})
	}
}

func TestTextCells(t *testing.T) {
	header, java := TextOptions{Header: WithHeader}, TextOptions{Java: true}
	for name, c := range map[string]struct {
		job        textJob
		cells, bad []string
	}{
		"header in any case and order": {
			job:   textJob{TextOptions: header, columns: "e:B,d:n=short", files: map[string]string{"1.csv": "N,key,b\n 1 ,k,x\n", "2.tsv": "b\tn\tid\n\"y\t\tl\n"}},
			cells: []string{`k/d:n=\x00\x01`, "k/e:B=x", `l/e:B="y`},
		},
		"case decides between fields": {
			job:   textJob{TextOptions: header, columns: "d:a,d:A", files: textFile("a.csv", ",A,a\nk,1,2\n")},
			cells: []string{"k/d:A=1", "k/d:a=2"},
		},
		"special columns in the header's order": {
			job:   textJob{TextOptions: header, columns: "-,HBASE_TS_KEY,HBASE_ROW_KEY=int,d:v", files: textFile("a.csv", "x,when,id,v\nx,5,1,a\n")},
			cells: []string{`\x00\x00\x00\x01/d:v=a@5`},
		},
		"key template": {
			job:   textJob{TextOptions: header, key: "{md5(ID):2}|{id}|{n:short}", columns: "HBASE_TS_KEY,d:v", files: textFile("a.csv", "n,id,v,when\n2,abc,a,5\n3,,b,6\n")},
			cells: []string{`90|abc|\x00\x02/d:v=a@5`}, bad: []string{"a.csv:3 3,,b,6\n"},
		},
		"key template without a header": {
			job:   textJob{key: "{1}-{v}", columns: "-,d:v", files: textFile("a.tsv", "k\tx\n")},
			cells: []string{"k-x/d:v=x"},
		},
		"family with a typed column": {
			job:   textJob{TextOptions: TextOptions{Family: "d"}, columns: "d:n=short", files: textFile("a.csv", "id,n,s\nk,1,1\n")},
			cells: []string{`k/d:n=\x00\x01`, "k/d:s=1"},
		},
		"header alone": {
			job:   textJob{TextOptions: header, files: textFile("a.csv", "id,e:a,d:n=short,HBASE_TS_KEY\nk,x,1,9\n")},
			cells: []string{`k/d:n=\x00\x01@9`, "k/e:a=x@9"},
		},
		"decimal commas between semicolons": {
			job:   textJob{TextOptions: TextOptions{Family: "d"}, files: textFile("a.csv", "id;n\nk;1,5\nl;2,5\n")},
			cells: []string{"k/d:n=1,5", "l/d:n=2,5"},
		},
		"CSV lines must be whole": {
			job:   textJob{columns: "HBASE_ROW_KEY,d:a,d:b", files: textFile("a.csv", "k,\"1\n2\",\nshort,1\nl,5\" disk,y\nm,Lee, Ann,\nn,\"a\"b,c\no,1,2\np,1,\"cut")},
			cells: []string{`k/d:a=1\x0A2`, "k/d:b=", `l/d:a=5" disk`, "l/d:b=y", "o/d:a=1", "o/d:b=2"},
			bad:   []string{"a.csv:3 short,1\n", "a.csv:5 m,Lee, Ann,\n", "a.csv:6 n,\"a\"b,c\n", "a.csv:8 p,1,\"cut\n"},
		},
		"the separator is the file's, not the first split's": {
			job:   textJob{columns: "HBASE_ROW_KEY,d:a", files: textFile("a.csv", "k;1,5\nl;2\nm;3\n")},
			cells: []string{"k/d:a=1,5", "l/d:a=2", "m/d:a=3"},
		},
		"spaces in quotes are no padding": {
			job:   textJob{columns: "HBASE_ROW_KEY,d:a", files: textFile("a.csv", "k,\"a, b\"\nl, c\n")},
			cells: []string{"k/d:a=a, b", "l/d:a= c"},
		},
		"TSV with its header in quotes": {
			job:   textJob{TextOptions: TextOptions{Family: "d"}, files: textFile("a.tsv", "\"id\"\t\"a\"\n\"k\"\t\"1\"\n")},
			cells: []string{"k/d:a=1"},
		},
		"a stray opening quote rejects what it joins": {
			job:   textJob{columns: "HBASE_ROW_KEY,d:a", files: textFile("a.csv", "k,\"1\nl,2\nm,\"3\"\nn,4\n")},
			cells: []string{"n/d:a=4"}, bad: []string{"a.csv:1 k,\"1\nl,2\nm,\"3\"\n"},
		},
		"a timestamp before the key": {
			job:   textJob{TextOptions: header, columns: "HBASE_ROW_KEY,HBASE_TS_KEY,d:a", files: textFile("a.csv", "TS,id,a\n9,5,x\n")},
			cells: []string{"5/d:a=x@9"},
		},
		"a timestamp beside an extra field": {
			job:   textJob{TextOptions: header, columns: "HBASE_TS_KEY,d:a", key: "{id}", files: textFile("a.csv", "id,extra,timestamp,a\n5,1,9,x\n")},
			cells: []string{"5/d:a=x@9"},
		},
		"Java's values that equal their names": {
			job:   textJob{TextOptions: java, columns: "HBASE_ROW_KEY,d:a", files: textFile("a", "r1\ta\n")},
			cells: []string{"r1/d:a=a"},
		},
		"Java's rules": {
			job:   textJob{TextOptions: java, columns: "HBASE_ROW_KEY,d:a,d:b", files: textFile("a.csv", "\uFEFFk\t\"a\t\nshort\ta\nl\t1\t2\t\nalone\n\n \t \n\tx\nr\ta\tb")},
			cells: []string{`k/d:a="a`, "k/d:b=", "short/d:a=a", " /d:a= ", "r/d:a=a", "r/d:b=b"},
			bad:   []string{"a.csv:3 l\t1\t2\t\n", "a.csv:4 alone\n", "a.csv:7 \tx\n"},
		},
		"empty columns skipped": {
			job:   textJob{TextOptions: TextOptions{SkipEmpty: true}, columns: "HBASE_ROW_KEY,d:a,d:b", files: textFile("a", "k\t\t1\nl\t\t\n")},
			cells: []string{"k/d:b=1"}, bad: []string{"a:2 l\t\t\n"},
		},
		"record delimiter": {
			job:   textJob{TextOptions: TextOptions{Terminator: "<>"}, columns: "HBASE_ROW_KEY,d:a", files: textFile("a", "k\t1\n2<>bad<>l\t3")},
			cells: []string{`k/d:a=1\x0A2`, "l/d:a=3"}, bad: []string{"a:2 bad<>"},
		},
		"TTL": {
			job: textJob{columns: "HBASE_ROW_KEY,d:a,HBASE_CELL_TTL", files: textFile("a",
				"k\t1\t86400000\nl\t2\t\x00\x00\x00\x00\x00\x00\x01\x01\nm\t3\t0\nn\t4\t\no\t5\tone hour\np\t6\n")},
			cells: []string{"k/d:a=1 tag 8=86400000", "l/d:a=2 tag 8=257", "m/d:a=3", "n/d:a=4"},
			bad:   []string{"a:5 o\t5\tone hour\n", "a:6 p\t6\n"},
		},
		"cell size": {
			job:   textJob{TextOptions: TextOptions{MaxCellSize: 25}, columns: "HBASE_ROW_KEY,d:a,d:b", files: textFile("a", "k\t1\t22\nl\t1\t333\n")},
			cells: []string{"k/d:a=1", "k/d:b=22"}, bad: []string{"a:2 l\t1\t333\n"},
		},
		"encoding": {
			job: textJob{TextOptions: TextOptions{Family: "d", Encoding: "latin1"}, files: map[string]string{
				"1.csv": "id,\xE9\xE9\nk,\xE9\nl,\"\xE9\"\n\xE9\n", "2.csv": "\uFEFFid,a\nm,é\nn,é\n",
			}},
			cells: []string{`k/d:éé=\xC3\xA9`, `l/d:éé=\xC3\xA9`, `m/d:a=\xC3\xA9`, `n/d:a=\xC3\xA9`}, bad: []string{"1.csv:4 é\n"},
		},
		"a foreign file's apostrophes": {
			job:   textJob{TextOptions: header, files: textFile("a.csv", "HBASE_ROW_KEY,d:a,d:b\nk,'=1,\n")},
			cells: []string{"k/d:a='=1", "k/d:b="},
		},
		"a CSV export": {
			job:   textJob{TextOptions: header, files: textExportFiles(t, manifest.CSV, "HBASE_ROW_KEY,d:a,d:n=short", "HBASE_ROW_KEY,d:a,d:n\n'=k,'=1,-1\nl,\"\",\nm,,\n")},
			cells: []string{"=k/d:a==1", `=k/d:n=\xFF\xFF`, "l/d:a="},
		},
		"a TSV export": {
			job:   textJob{TextOptions: header, files: textExportFiles(t, manifest.TSV, "HBASE_ROW_KEY,d:a", "HBASE_ROW_KEY\td:a\n \t \nn\t\no\t\"\"\nHBASE_ROW_KEY\td:a\n")},
			cells: []string{" /d:a= ", `o/d:a=""`, "HBASE_ROW_KEY/d:a=d:a"},
		},
		"empty files": {
			job: textJob{TextOptions: TextOptions{Family: "d"}, files: map[string]string{"1.csv": "", "2.csv.gz": "", "3.csv": "id,a\n", "4.csv": "\n\n"}},
		},
	} {
		t.Run(name, func(t *testing.T) { c.job.check(t, c.cells, c.bad) })
	}
}

func TestTextStopsAndNamesTheCause(t *testing.T) {
	header, family := TextOptions{Header: WithHeader}, TextOptions{Family: "d"}
	const pair = "HBASE_ROW_KEY,d:a"
	csv := func(content string) map[string]string { return textFile("a.csv", content) }
	for want, job := range map[string]textJob{
		"both ',' and ';' could be the separator":        {columns: pair, files: csv("k,1;2\nl,3;4\n")},
		"line 2 repeats the column names":                {columns: pair, files: csv("Title\nid,A\nk,1\n")},
		"line 1 repeats the column names":                {TextOptions: TextOptions{Java: true}, columns: pair, files: textFile("a", "name\ta\nk\t1\n")},
		"fields 'id', 'b', and none for d:a":             {TextOptions: header, columns: pair, files: csv("id,b\nk,1\n")},
		"'id', 'b' could be the row key":                 {TextOptions: header, columns: pair, files: csv("id,a,b\nk,1,2\n")},
		"more than one field is called 'a'":              {TextOptions: header, columns: pair, files: csv("id,a,a\nk,1,2\n")},
		"line 1 looks like data":                         {TextOptions: header, columns: pair, files: csv("k,1\nid,a\nl,2\n")},
		"line 3: it is a header in another order":        {TextOptions: header, columns: pair, files: csv("id,a\nk,1\na,id\n2,l\n")},
		"add --family":                                   {TextOptions: header, files: csv("id,a\nk,1\n")},
		"has the family e":                               {TextOptions: header, files: map[string]string{"1.csv": "id,d:a\n", "2.csv": "id,e:a\n"}},
		"field 2 has no name":                            {TextOptions: family, files: csv("Who,,Where,\nid,a,b,c\nk,1,2,3\n")},
		"two fields would be stored as d:a":              {TextOptions: family, files: csv("id,a,a\n")},
		"its first field is not that of":                 {TextOptions: family, files: map[string]string{"1.csv": "id,a\n", "2.csv": "a,b\n"}},
		"add --format csv":                               {TextOptions: TextOptions{Family: "d", Format: TSV}, files: textFile("a.tsv", "\"id\"\t\"a\"\n")},
		"a.csv, line 4: a quote is never closed":         {columns: pair, files: csv("k,\"1\n1\"\nl,2\nm,\"3\nn,4\n")},
		"line 1: it has no ',' between fields: try":      {columns: pair, files: csv(strings.Repeat("k 1\n", wrongShapeLines))},
		"allows, such as file://":                        {TextOptions: TextOptions{MaxBadLines: 1}, columns: pair, files: csv("k,1\nbad\nbad\n")},
		"line 2: the date '01/02/2024' is 1 February":    {columns: pair + ",HBASE_TS_KEY", files: csv("k,1,5\nl,2,01/02/2024\n")},
		"line 1: the target does not enforce visibility": {columns: pair + ",HBASE_CELL_VISIBILITY", files: csv("k,1,secret\n")},
		"line 2: the target does not enforce visibility": {TextOptions: family, files: csv("id,a,HBASE_CELL_VISIBILITY\nk,1,secret\n")},
		"unfinished export":                              {TextOptions: header, files: map[string]string{"_manifest.json": "{}", "a.csv": "HBASE_ROW_KEY,d:a\n"}},
		"3.000 in line 2 may group thousands":            {columns: pair + "=double", files: csv("k;1.234,5\nl;3.000\n")},
		"line 1, above the data: a quote is never":       {TextOptions: family, files: csv("id,\"a\nk,1\n")},
		"line 1, above the data: text follows":           {TextOptions: family, files: csv("\"Title\nid,a\nk,\"1\"\nl,2\nm,3\n")},
		"'a', 'ID' could be the row key":                 {TextOptions: family, files: csv("a,ID\n1,k\n")},
		"no input files":                                 {columns: pair},
		"unknown encoding":                               {TextOptions: TextOptions{Encoding: "klingon"}, columns: pair},
		"the field {b}, which is none of":                {key: "{b}", columns: pair},
	} {
		for _, job.settings.SplitSize = range []int64{0, 1} {
			if _, err := job.run(t); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("at split size %d: got %v, want %q", job.settings.SplitSize, err, want)
			}
		}
	}
}

func TestTextTimestamps(t *testing.T) {
	const day, noon = 1706659200000, 1706702400000 // 31 January 2024
	for text, want := range map[string]int64{
		"+5": 5, "2024-01-31": day, "2024/1/31": day, "31.01.2024": day, "31/01/2024": day, "1/31/2024": day,
		"31 Jan 2024": day, "31-JAN-2024": day, "January 31, 2024": day, "31-01-2024": day, "01/01/2024": 1704067200000,
		"2024-01-31T12:00:00Z": noon, "2024-01-31 12:00": noon, "2024-01-31T13:30:00.250+01:30": noon + 250,
		"2024-01-31 07:00:00 -0500": noon, "1/31/2024 12:00 PM": noon, "2024-01-31 12:00:00 UTC": noon,
		"": -1, "-5": -1, "1.5": -1, "1e3": -1, "1969-12-31": -1, "2024-02-30": -1, "1/31/24": -1, "24h": -1,
		"2024-01-31 12:00:00 EST": -1, "12:00": -1, "99999999999999999999": -1,
	} {
		var dates dateReader
		if got, err := dates.read([]byte(text)); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for order, want := range map[DateOrder]int64{DayFirst: 1706745600000, MonthFirst: 1704153600000} {
		dates := dateReader{order: order}
		if got, err := dates.read([]byte("01/02/2024")); err != nil || got != want {
			t.Errorf("order %d: got %d, %v; want %d", order, got, err, want)
		}
	}
}

// FuzzText checks that no head or line makes the source panic or emit a broken cell.
func FuzzText(f *testing.F) {
	f.Add([]byte("Title\n\nid,a,HBASE_TS_KEY\nk,\"1\",1/2/2024 3:04\n"), uint8(0))
	f.Add([]byte("sep=;\nid;d:a=long;HBASE_CELL_TTL\nk;1;5\n"), uint8(1))
	f.Add([]byte("k\t1\t2024-01-01\n"), uint8(2))
	jobs := []textJob{
		{Family: "d"},
		{Header: WithHeader},
		{columns: "HBASE_ROW_KEY,d:a=int,HBASE_TS_KEY"},
		{Header: WithHeader, key: "{2}{md5(1):2}", columns: "d:a,HBASE_TS_KEY"},
	}
	f.Fuzz(func(t *testing.T, text []byte, choice uint8) {
		job := jobs[int(choice)%len(jobs)]
		job.Stdin = bytes.NewReader(text)
		if _, err := job.run(t); err != nil && !strings.Contains(err.Error(), "standard input") {
			t.Fatalf("the error does not name the input: %v", err)
		}
	})
}

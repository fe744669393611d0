package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/cellcounter"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// reportIn returns a finished folder's report.
func reportIn(t *testing.T, dir string) string {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "_SUCCESS")); err != nil {
		t.Fatal(err)
	}
	report, err := os.ReadFile(filepath.Join(dir, cellcounter.ReportName))
	if err != nil {
		t.Fatal(err)
	}
	return string(report)
}

// bothReports runs one command line, in which DIR is the folder, in Java and here.
func bothReports(t *testing.T, c *testcluster.Cluster, args ...string) (java, ours string, javaRun testcluster.Result, ourRun outcome) {
	t.Helper()
	base, at := t.TempDir(), slices.Index(args, "DIR")
	args = slices.Clone(args)
	args[at] = "file://" + base + "/java"
	javaRun = c.RunJava(t, "testdata/UnlimitedCellCounter.java", args...)
	args[at] = "file://" + base + "/ours"
	ourRun = hbmr(t, c, append([]string{"CellCounter"}, args...)...).want(t, 0, "wrote "+args[at])
	return reportIn(t, base+"/java"), reportIn(t, base+"/ours"), javaRun, ourRun
}

// With one region and one cell per row, none of Java's faults shows.
func TestCellCounterEqualsJavaOnAPlainTable(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 500, Columns: 1, ValueSize: 9})
	java, ours, javaRun, ourRun := bothReports(t, c, table, "DIR")
	if ours != java || java == "" {
		t.Errorf("the report is\n%.500s\nand in Java\n%.500s", ours, java)
	}
	for _, name := range []string{"ROWS", "CELLS", "SIZE", "d", "d_Size", "d:c0_Size"} {
		if got, want := ourRun.counter(name), javaRun.Counter(name); got != want || want == 0 {
			t.Errorf("%s is %d, and %d in Java", name, got, want)
		}
	}
}

// trueFigures returns the lines that Java's tool gets wrong, from its client's cells.
func trueFigures(cells []testcluster.Cell, separator string) map[string]int64 {
	figures, families := map[string]int64{}, map[string]bool{}
	for _, c := range cells {
		size := int64(20 + len(c.Row) + len(c.Family) + len(c.Qualifier) + len(c.Value))
		if len(c.Tags) > 0 {
			size += int64(2 + len(c.Tags))
		}
		family := cell.Escape([]byte(c.Family))
		figures["Total SIZE"] += size
		figures[family+"_Size"] += size
		figures[family+separator+cell.Escape(c.Qualifier)+"_Size"] += size
		figures[c.Family], families[c.Family] = 1, true
	}
	figures["Total Families Across all Rows"] = int64(len(families))
	return figures
}

func TestCellCounterTakesJavasCommandLines(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "cells", 1)
	const key = "-Dhbase.mapreduce.scan."
	for _, test := range []struct {
		args      []string
		separator string
		scan      testcluster.Scan
	}{
		{[]string{table, "DIR"}, ":", testcluster.Scan{}},
		{
			[]string{table, "DIR", "", "^^r", "--starttime=2", "--endtime=1800000000000"}, ":",
			testcluster.Scan{Start: []byte("r"), Stop: []byte("s"), MinTime: 2, MaxTime: 1800000000000},
		},
		{
			[]string{
				key + `row.start=\x10`, key + `row.stop=\xF0`, key + "maxversions=2", key + "columns=b a: b:x", key + "column.family= b",
				key + "timerange.start=1", key + "timerange.end=1900000000000", key + "batchsize=3", table, "DIR", "<>", "",
			}, "<>",
			testcluster.Scan{
				Start: []byte{0x10}, Stop: []byte{0xF0}, Versions: 2, MinTime: 1, MaxTime: 1900000000000,
				Columns: []testcluster.Column{{Family: "a", Qualifier: []byte{}}, {Family: "b"}},
			},
		},
		{[]string{table, "DIR", ";", `\xFF`}, ";", testcluster.Scan{Start: []byte{0xFF}}},
	} {
		java, ours, javaRun, ourRun := bothReports(t, c, test.args...)
		figures := trueFigures(c.Cells(t, table, test.scan), test.separator)
		var want strings.Builder
		for line := range strings.Lines(java) {
			name := line[:strings.LastIndexByte(line, '\t')]
			if figure, found := figures[name]; found {
				line = name + "\t" + strconv.FormatInt(figure, 10) + "\n"
				delete(figures, name)
			}
			want.WriteString(line)
		}
		if ours != want.String() || len(figures) > 0 {
			t.Errorf("%q: the report has %d bytes, and Java's %d once corrected; Java lacks %q",
				test.args, len(ours), want.Len(), slices.Collect(maps.Keys(figures)))
		}
		for _, name := range []string{"ROWS", "CELLS", "a", "b"} {
			if got, want := ourRun.counter(name), javaRun.Counter(name); got != want {
				t.Errorf("%q: %s is %d, and %d in Java", test.args, name, got, want)
			}
		}
	}
}

func TestCellCounterProfile(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d", "e"}, []byte("m"), []byte("x"))
	c.Write(t, table,
		testcluster.Cell{Row: []byte("a"), Family: "d", Qualifier: []byte("q"), Timestamp: 7, Value: make([]byte, 2025)},
		testcluster.Cell{Row: []byte("a"), Family: "e", Qualifier: []byte("\x1b[2J"), Timestamp: 8},
		testcluster.Cell{Row: []byte("z\n"), Family: "d", Qualifier: []byte("q"), Timestamp: 9, Value: make([]byte, 976)})
	const want = `  ROWS  CELLS  MAX VERSIONS    BYTES  COLUMN
     2      3             1  3.0 KiB  (all)
     2      2             1  3.0 KiB  d
     2      2             1  3.0 KiB    d:q
     1      1             1     26 B  e
     1      1             1     26 B    e:\x1B[2J

  REGION  ROWS    BYTES                                  START
       1     1  2.0 KiB  ##############################  ''
       2     0      0 B                                  'm'
       3     1   1000 B  ###############                 'x'

    BYTES  CELLS  LARGEST ROWS
  2.0 KiB      2  a
   1000 B      1  z\x0A

    BYTES  TIMESTAMP  LARGEST CELLS
  2.0 KiB          7  a  d:q
   1000 B          9  z\x0A  d:q
`
	if o := hbmr(t, c, "cellcounter", table, "--top", "2").want(t, 0, "\t\tSIZE=3074\n"); o.stdout != want {
		t.Errorf("got\n%s\nwant\n%s", o.stdout, want)
	}

	var summary struct{ Result cellcounter.Profile }
	o := hbmr(t, c, "cellcounter", table, "--json", "-Dhbase.mapreduce.scan.timestamp=9").want(t, 0)
	if err := json.Unmarshal([]byte(o.stdout), &summary); err != nil || summary.Result.Bytes != 1000 || string(summary.Result.LargestRows[0].Key) != "z\n" {
		t.Errorf("%v: %s", err, o)
	}
	if o := hbmr(t, c, "cellcounter", table, "--prefix", "none").want(t, 0, "ROWS=0"); strings.Count(o.stdout, "\n") != 2 {
		t.Errorf("with no rows: %s", o)
	}

	dir := filepath.Join(t.TempDir(), "report")
	hbmr(t, c, "cellcounter", table, "file://"+dir, "--dry-run").want(t, 0)
	hbmr(t, c, "cellcounter", table, "file://"+dir, "--starttime=9").want(t, 0, "\t\tCELLS=1\n", "CELLS_READ=1\n")
	hbmr(t, c, "cellcounter", table, "file://"+dir).want(t, 1, "already holds")
	if report := reportIn(t, dir); !strings.HasSuffix(report, "d_Size\t1000\nz\\x0A:d:q_Versions\t1\n") {
		t.Errorf("the report is\n%s", report)
	}
}

func TestChartOfManyRegionsShowsTheHotOne(t *testing.T) {
	profile := cellcounter.Profile{Cells: 1}
	for i := range 2000 {
		profile.Regions = append(profile.Regions, cellcounter.Region{Start: fmt.Appendf(nil, "k%04d", i), Bytes: 1 << 30})
	}
	profile.Regions[1234].Bytes = 30 << 30
	var out strings.Builder
	printProfile(&out, &profile)
	hot := "1201-1250     0  79 GiB   30 GiB " + strings.Repeat("#", 30) + "  'k1234'\n"
	if text := out.String(); strings.Count(text, "\n") > 45 || !strings.Contains(text, hot) {
		t.Errorf("got\n%s", text)
	}
}

func TestCellCounterRefusesBadArguments(t *testing.T) {
	for cause, args := range map[string]string{
		"above the limit":      "--top 1001",
		"either it or DIR":     "./out --top 3",
		"bad escape":           `./out : \xZ`,
		"row.stop: bad escape": `-Dhbase.mapreduce.scan.row.stop=\x1`,
		"maxversions":          "-Dhbase.mapreduce.scan.maxversions=0",
		"is negative":          "-Dhbase.mapreduce.scan.timestamp=-1",
		"leaves no cells":      "-Dhbase.mapreduce.scan.timerange.end=0",
		"comes before":         "-Dhbase.mapreduce.scan.timerange.start=5 -Dhbase.mapreduce.scan.timerange.end=4",
		"cannot be compressed": "./out -Dmapreduce.output.fileoutputformat.compress=true",
		"is not a key":         "./out -Dmapreduce.output.basename=x",
	} {
		hbmr(t, nil, append([]string{"cellcounter", "t"}, strings.Fields(args)...)...).want(t, 2, cause)
	}
}

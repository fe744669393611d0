package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func count(t *testing.T, c *testcluster.Cluster, args ...string) int64 {
	t.Helper()
	o := hbmr(t, c, append([]string{"rowcounter"}, args...)...).want(t, 0)
	n, err := strconv.ParseInt(strings.TrimSuffix(o.stdout, "\n"), 10, 64)
	if err != nil || n != o.counter("ROWS") || strings.Count(o.stderr, "ROWS=") != 1 {
		t.Fatalf("want one number, and one ROWS= that agrees; got %s", o)
	}
	return n
}

func TestRowCounterTakesJavasCommandLines(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "counts", 1)
	// On an awkward table, Java's raw scan of one version never returns.
	marked := c.NewTable(t, []string{"d"}, []byte("2"))
	for i, kind := range []testcluster.CellType{
		testcluster.Put, testcluster.Delete, testcluster.DeleteColumn, testcluster.DeleteFamily, testcluster.DeleteFamilyVersion,
	} {
		c.Write(t, marked, testcluster.Cell{Row: fmt.Append(nil, i), Family: "d", Qualifier: []byte("q"), Timestamp: 5, Type: kind})
	}
	for _, args := range [][]string{
		{table},
		{"-Dhbase.client.scanner.caching=100", "-D", "mapreduce.map.speculative=false", table, `-range=,\x40;\x30,\x60;\xF0,`, "b", "a:"},
		{table, "--starttime", "010", "--endtime=1500000000000", "--endtime=5", "--expectedCount", "-1"},
		{marked, "--countDeleteMarkers"},
	} {
		java := c.RunTool(t, "RowCounter", args...)
		ours := hbmr(t, c, append([]string{"org.apache.hadoop.hbase.mapreduce.RowCounter"}, args...)...).want(t, 0)
		for _, name := range []string{"ROWS", "DELETE", "DELETE_COLUMN", "DELETE_FAMILY", "DELETE_FAMILY_VERSION", "ROWS_WITH_DELETE_MARKER"} {
			if ours.counter(name) != java.Counter(name) || java.Counter("ROWS") == 0 {
				t.Errorf("%q: %s is %d, and %d in Java", args, name, ours.counter(name), java.Counter(name))
			}
		}
	}
}

// Java misses the markers behind a column's second version, so its client's raw scan is the judge.
func TestRowCounterCountsEveryMarker(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "counts", 1)
	names := map[testcluster.CellType]string{
		testcluster.Delete: "DELETE", testcluster.DeleteColumn: "DELETE_COLUMN",
		testcluster.DeleteFamily: "DELETE_FAMILY", testcluster.DeleteFamilyVersion: "DELETE_FAMILY_VERSION",
	}
	want, marked := map[string]int64{}, map[string]bool{}
	for _, found := range c.Cells(t, table, testcluster.Scan{Raw: true}) {
		if found.Type != testcluster.Put {
			want[names[found.Type]]++
			marked[string(found.Row)] = true
		}
	}
	want["ROWS_WITH_DELETE_MARKER"] = int64(len(marked))
	o := hbmr(t, c, "rowcounter", table, "--countDeleteMarkers").want(t, 0)
	for name, n := range want {
		if o.counter(name) != n || len(want) != 5 {
			t.Errorf("%s is %d, want %d", name, o.counter(name), n)
		}
	}
	// This is the scan that a server never finishes, if the limit is left to it.
	if got := count(t, c, table, "--countDeleteMarkers", "--versions", "1"); got != o.counter("ROWS") {
		t.Errorf("with one version there are %d rows, not %d", got, o.counter("ROWS"))
	}
}

func TestRowCounterSelections(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "counts", 3)
	cells := c.Cells(t, table, testcluster.Scan{})
	some := cells[len(cells)/2]
	border := c.Regions(t, table)[1].Start
	c.Write(t, table, testcluster.Cell{Row: border, Family: "a", Qualifier: []byte("named"), Timestamp: 1772323200000})
	for _, test := range []struct {
		args []string
		scan testcluster.Scan
	}{
		{[]string{"--startrow", cell.Escape(some.Row)}, testcluster.Scan{Start: some.Row}},
		{[]string{"--stoprow", cell.Escape(some.Row)}, testcluster.Scan{Stop: some.Row}},
		{[]string{"--startrow", cell.Escape(border), "--stoprow", cell.Escape(border)}, testcluster.Scan{Start: border, Stop: append(bytes.Clone(border), 0)}},
		{[]string{"--prefix", `\xff`}, testcluster.Scan{Start: []byte{0xFF}}},
		{[]string{"--families", "b"}, testcluster.Scan{Columns: []testcluster.Column{{Family: "b"}}}},
		{[]string{testcluster.OddFamily}, testcluster.Scan{Columns: []testcluster.Column{{Family: testcluster.OddFamily}}}},
		{[]string{"a:named"}, testcluster.Scan{Columns: []testcluster.Column{{Family: "a", Qualifier: []byte("named")}}}},
		{[]string{"a:named", "a"}, testcluster.Scan{Columns: []testcluster.Column{{Family: "a"}}}},
		{[]string{"--starttime", "2026-03-01", "--endtime", "2026-03-01T02:00:00.001+02:00"}, testcluster.Scan{MinTime: 1772323200000, MaxTime: 1772323200001}},
		{[]string{"--filter", "FamilyFilter(=, 'binary:b') AND ValueFilter(>, 'binary:m')"}, testcluster.Scan{Filter: "FamilyFilter(=, 'binary:b') AND ValueFilter(>, 'binary:m')"}},
	} {
		want := c.Digest(t, table, test.scan).Rows
		if got := count(t, c, append([]string{table}, test.args...)...); got != want || want == 0 {
			t.Errorf("%q counts %d rows, want %d", test.args, got, want)
		}
	}
	// A server would apply this limit to each of the four regions.
	if got := count(t, c, table, "--filter", "PageFilter(70)"); got != 70 {
		t.Errorf("PageFilter(70) passes %d rows", got)
	}
	if got := count(t, c, table, "--prefix", "a", "--startrow", "b"); got != 0 {
		t.Errorf("ranges with no row in common hold %d rows", got)
	}
}

func TestOneRegionUsesEveryWorker(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"})
	const rows = 60_000
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: rows, Columns: 1, ValueSize: 500})
	c.Flush(t, table)

	var summary struct {
		Splits, Workers int
		Result          struct{ Rows int64 }
	}
	o := hbmr(t, c, "rowcounter", table, "--json").want(t, 0)
	if err := json.Unmarshal([]byte(o.stdout), &summary); err != nil || summary.Result.Rows != rows || summary.Splits < summary.Workers || o.stderr != "" {
		t.Fatalf("want %d rows in a split per worker at least, got %s (%v)", rows, o, err)
	}
	sample := count(t, c, table, "--sample", "10%")
	if sample < rows*9/100 || sample > rows*11/100 {
		t.Errorf("a 10%% sample has %d of %d rows", sample, rows)
	}
	for _, tuning := range [][]string{{"-p", "1"}, {"-p", "16", "--split-size", "100KB"}} {
		if got := count(t, c, append(tuning, table)...); got != rows {
			t.Errorf("%q counts %d rows", tuning, got)
		}
		if got := count(t, c, append(tuning, table, "--sample", "0.1")...); got != sample {
			t.Errorf("%q samples %d rows, not %d", tuning, got, sample)
		}
	}
}

func TestRowCounterChecksItsCount(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"})
	if got := count(t, c, table); got != 0 {
		t.Fatalf("an empty table has %d rows", got)
	}
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 8, Columns: 2, ValueSize: 1})
	for args, code := range map[string]int{
		"--expectedCount=8": 0, "--expectedCount=08": 0, "--expectedCount=7": 4, "-D" + expectedCountKey + "=9": 4,
		"--min 8 --max 8": 0, "--min 9": 4, "--max 7": 4,
	} {
		o := hbmr(t, nil, append([]string{"--zk", c.ZK, "rowcounter", "-q", table}, strings.Fields(args)...)...).want(t, code)
		if o.stdout != "8\n" || strings.Count(o.stderr, "\n") != min(code, 1) {
			t.Errorf("%s: %s", args, o)
		}
	}
}

func TestTables(t *testing.T) {
	c := testcluster.Peer(t)
	plain, spaced := c.NewTable(t, []string{"d"}), c.TableName(t, "backup") // a namespace that HBase hides
	c.CreateTable(t, testcluster.AwkwardSchema(spaced))
	if o := hbmr(t, c, "tables", plain+"|backup:.*").want(t, 0); o.stdout != fmt.Sprintf("%s\n%s\n", min(plain, spaced), max(plain, spaced)) {
		t.Errorf("got %s", o)
	}
	if o := hbmr(t, c, "tables").want(t, 0); !strings.Contains(o.stdout, plain+"\n") || strings.Contains(o.stdout, "hbase:") {
		t.Errorf("got %s", o)
	}
	hbmr(t, c, "tables", "backup:*").want(t, 2, "'backup:.*'")
	if got := count(t, c, "hbase:meta"); got < 2 {
		t.Errorf("hbase:meta has %d rows", got)
	}
}

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
)

// verifyNow runs verify without its wait for replication.
func verifyNow(t testing.TB, c *testcluster.Cluster, args ...string) outcome {
	return hbmr(t, c, append([]string{"verify", "--recheck-delay=0s"}, args...)...)
}

func (o outcome) wantRows(t testing.TB, code int, lines ...string) outcome {
	t.Helper()
	if want := strings.Join(append(lines, ""), "\n"); o.want(t, code).stdout != want {
		t.Fatalf("want the rows\n%sgot %s", want, o)
	}
	return o
}

func versionedTable(t testing.TB, c *testcluster.Cluster, versions string, splits ...[]byte) string {
	settings := map[string]string{"VERSIONS": versions}
	table := testcluster.Table{Name: c.TableName(t, ""), Splits: splits, Families: []testcluster.Family{{Name: "a", Settings: settings}, {Name: "b", Settings: settings}}}
	c.CreateTable(t, table)
	return table.Name
}

func valueAt(row, qualifier string, timestamp int64, value string) testcluster.Cell {
	return testcluster.Cell{Row: []byte(row), Family: "a", Qualifier: []byte(qualifier), Timestamp: timestamp, Value: []byte(value)}
}

func markerAt(row, qualifier string, timestamp int64, kind testcluster.CellType) testcluster.Cell {
	return testcluster.Cell{Row: []byte(row), Family: "a", Qualifier: []byte(qualifier), Timestamp: timestamp, Type: kind}
}

func wantSameVisible(t testing.TB, from *testcluster.Cluster, source string, to *testcluster.Cluster, target string) {
	t.Helper()
	if want, got := from.Digest(t, source, testcluster.Scan{}), to.Digest(t, target, testcluster.Scan{}); got != want || want.Cells == 0 {
		t.Fatalf("%s shows %+v, want %+v", target, got, want)
	}
}

// planted is one kind of difference in a row: the cells of each side, and the line that it gives.
type planted struct {
	source, target []testcluster.Cell
	line           string
}

func plantings(row string, timestamp int64) []planted {
	type cells = []testcluster.Cell
	base, second, older := valueAt(row, "q", timestamp, "v"), valueAt(row, "", timestamp, "v"), valueAt(row, "q", timestamp-1, "v")
	tagged, elsewhere := base, base
	tagged.TTL, elsewhere.Family = 1<<50, "b"
	line := func(kind string, missing, extra, different int) string {
		return fmt.Sprintf("%s\t%s\tmissing=%d extra=%d different=%d", kind, cell.Escape([]byte(row)), missing, extra, different)
	}
	return []planted{
		{cells{base, second}, nil, line("missing", 2, 0, 0)},
		{nil, cells{base, elsewhere}, line("extra", 0, 2, 0)},
		{cells{base, elsewhere}, cells{base}, line("different", 1, 0, 0)},
		{cells{base}, cells{base, second}, line("different", 0, 1, 0)},
		{cells{base, older}, cells{base}, line("different", 1, 0, 0)},
		{cells{older}, cells{base, older}, line("different", 0, 1, 0)},
		{cells{older}, cells{base}, line("different", 1, 1, 0)},
		{cells{base}, cells{valueAt(row, "q", timestamp, "w")}, line("different", 0, 0, 1)},
		{cells{base}, cells{tagged}, line("different", 0, 0, 1)},
	}
}

func TestVerifyFindsAndRepairsEachKindOfDifferenceAtEachBorder(t *testing.T) {
	c, peer, key := testcluster.Main(t), testcluster.Peer(t), testcluster.RowKey
	from, to := versionedTable(t, c, "5", key(1000), key(2000)), versionedTable(t, peer, "5", key(500), key(2000), key(2001), []byte("z"))
	rows := testcluster.Rows{Family: "a", Count: 3000, Columns: 2, ValueSize: 200}
	c.Fill(t, from, rows)
	peer.Fill(t, to, rows)
	spots := []string{"\x00", "z", strings.Repeat("\xff", 9)}
	random := rand.New(rand.NewPCG(8, 0))
	for _, i := range []int{499, 500, 999, 1000, 1999, 2000, 2001, 1001 + random.IntN(900)} {
		spots = append(spots, string(key(i)))
	}
	slices.Sort(spots)
	kinds, shifts := len(plantings("r", 1)), random.Perm(len(spots))

	for round := range kinds { // in which each spot meets each kind
		timestamp := testcluster.FillTimestamp + int64(round+1)*10
		var ours, theirs []testcluster.Cell
		var found, repaired []string
		for i, row := range spots {
			wipe := []testcluster.Cell{markerAt(row, "", timestamp-5, testcluster.DeleteFamily), markerAt(row, "", timestamp-5, testcluster.DeleteFamily)}
			wipe[1].Family = "b"
			p := plantings(row, timestamp)[(round+shifts[i])%kinds]
			ours, theirs = slices.Concat(ours, wipe, p.source), slices.Concat(theirs, wipe, p.target)
			found, repaired = append(found, p.line), append(repaired, p.line+"\trepaired")
		}
		c.Write(t, from, ours...)
		peer.Write(t, to, theirs...)
		args := []string{from, to, "--peer.adr", peer.Key, "-p", fmt.Sprint(1 + random.IntN(6))}
		before := peer.Digest(t, to, testcluster.Scan{})
		verifyNow(t, c, append(args, "--repair", "--delete", "--dry-run")...).want(t, 0)
		o := verifyNow(t, c, append(args, fmt.Sprint("--rechecks=", round%2))...).wantRows(t, exitDifference, found...)
		if o.counter("CELLS_EQUAL")+o.counter("CELLS_EXTRA")+o.counter("CELLS_DIFFERENT") != before.Cells ||
			o.counter("ROWS_EQUAL")+o.counter("ROWS_EXTRA")+o.counter("ROWS_DIFFERENT") != before.Rows {
			t.Fatalf("the counters do not add up to %+v: %s", before, o)
		}
		verifyNow(t, c, append(args, "--repair", "--delete")...).wantRows(t, 0, repaired...)
		wantSameVisible(t, c, from, peer, to)
	}
	verifyNow(t, c, from, to, "--peer.conf", peer.ConfDir).wantRows(t, 0).want(t, 0, "no difference")
}

func TestEqualTablesGiveNoAlarmInAnyWayOfReading(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table, other := c.Awkward(t, "verify", 4), peer.Awkward(t, "verify", 4)
	peer.Split(t, other, []byte("row"))
	ours, theirs, dir := snapshotsOf(t, c).take(t, table, 0), snapshotsOf(t, peer).take(t, other, 0), "file://"+t.TempDir()
	hbmr(t, c, "exportsnapshot", "--snapshot", ours, "--copy-to", dir+"/root").want(t, 0)
	hbmr(t, c, "export", table, dir+"/raw", "--all.cells").want(t, 0)
	hbmr(t, peer, "export", other, dir+"/plain", "--format", "jsonl").want(t, 0)

	sources := [][]string{{table}, {ours, "--snapshot"}, {ours, "--snapshot", "--rootdir", dir + "/root"}, {dir + "/raw", "--export"}}
	targets := [][]string{{other}, {theirs, "--peer.snapshot"}, {ours, "--peer.snapshot", "--peer.rootdir", dir + "/root"}, {dir + "/raw", "--peer.export"}}
	same := func(scan testcluster.Scan, args ...[]string) {
		t.Helper()
		want, all := c.Digest(t, table, scan), slices.Concat(args...)
		o := verifyNow(t, c, append(all, "--peer.conf", peer.ConfDir, "--rechecks=0", "--split-size=200k")...).wantRows(t, 0)
		if o.counter("ROWS_EQUAL") != want.Rows || o.counter("CELLS_EQUAL") != want.Cells || want.Cells == 0 {
			t.Errorf("%q: want the counts of %+v, got %s", all, want, o)
		}
	}
	for i, source := range sources {
		for _, target := range targets {
			same(testcluster.Scan{}, source, target)
		}
		target := targets[(i+1)%len(targets)]
		same(testcluster.Scan{Raw: true}, source, target, []string{"--all.cells"})
		same(testcluster.Scan{Start: []byte{0x00, 0x80}, Stop: []byte("w"), Columns: []testcluster.Column{{Family: "b"}}, MinTime: 1003, MaxTime: 1015, Versions: 2},
			source, target, []string{`--startrow=\x00\x80`, "--stoprow=w", "--families=b", "--starttime=1003", "--endtime=1015", "--versions=2"})
		const filter = "PrefixFilter('row') AND ValueFilter(>, 'binary:a')"
		same(testcluster.Scan{Filter: filter}, source, target, []string{"--filter", filter})
	}
	same(testcluster.Scan{}, []string{table, other, "--direct", "--peer.direct"})
	same(testcluster.Scan{}, []string{dir + "/raw", dir + "/plain", "--export", "--peer.export", "--memory=4m", "-p", "8"})
	verifyNow(t, c, dir+"/raw", dir+"/plain", "--export", "--peer.export", "--dry-run").want(t, 0)

	// What one side has alone shows in every way of reading the other.
	peer.Write(t, other, valueAt("new", "q", 1, "v"))
	for _, source := range sources {
		verifyNow(t, c, append(source, other, "--peer.conf", peer.ConfDir)...).wantRows(t, exitDifference, "extra\tnew\tmissing=0 extra=1 different=0")
	}
	verifyNow(t, peer, other, dir+"/plain", "--peer.export").wantRows(t, exitDifference, "missing\tnew\tmissing=1 extra=0 different=0")
	verifyNow(t, peer, dir+"/plain", other, "--export", "--repair", "--delete").want(t, 0, "ROWS_REPAIRED=1")
	wantSameVisible(t, c, table, peer, other)

	t.Run("an export that may lack cells deletes nothing", func(t *testing.T) {
		hbmr(t, c, "export", table, dir+"/part", "--prefix", "row").want(t, 0)
		verifyNow(t, peer, dir+"/part", other, "--export", "--repair", "--delete").want(t, exitUsage, "--allow gap")
		verifyNow(t, peer, dir+"/part", other, "--export", "--repair", "--delete", "--prefix", "row").wantRows(t, 0)
	})
	t.Run("refusals", func(t *testing.T) {
		for text, args := range map[string][]string{
			"with itself":        {table, table},
			"give --repair":      {table, ours, "--peer.snapshot", "--delete"},
			"only a live table":  {table, ours, "--peer.snapshot", "--repair"},
			"earlier rows":       {ours, table, "--snapshot", "--filter", "PageFilter(3)"},
			"KeyOnlyFilter":      {ours, table, "--snapshot", "--repair", "--filter", "PrefixFilter('r') AND KeyOnlyFilter()"},
			"adds a marker":      {ours, table, "--snapshot", "--repair", "--delete", "--all.cells"},
			"cannot ignore them": {ours, table, "--snapshot", "--repair", "--ignore-timestamps"},
		} {
			verifyNow(t, c, args...).want(t, exitUsage, text)
		}
		verifyNow(t, c, table, "absent").want(t, exitFailed, "does not exist")
	})
}

func TestRepairDeletesOnlyWhatTheSourceLacksAndSaysWhatItCannotMend(t *testing.T) {
	c := testcluster.Main(t)
	from, to := versionedTable(t, c, "2"), versionedTable(t, c, "2")
	c.Write(t, from, valueAt("behind", "q", 5, "old"), valueAt("behind", "q", 10, "new"), valueAt("filtered", "q", 1, "right"),
		valueAt("masked", "q", 5, "v"), valueAt("stacked", "q", 1, "v"))
	c.Write(t, to, valueAt("behind", "q", 5, "old"), valueAt("filtered", "q", 1, "wrong"), markerAt("masked", "q", 9, testcluster.DeleteColumn),
		valueAt("stacked", "q", 5, "v"), valueAt("stacked", "q", 6, "v"), valueAt("stacked", "q", 7, "v"), valueAt("stacked", "q", 8, "v"), valueAt("stacked", "q", 9, "v"))

	// To the filter and to the limit, versions seem extra that the source has too.
	verifyNow(t, c, from, to, "--repair", "--delete", "--filter", "ValueFilter(=, 'binary:wrong')").
		wantRows(t, exitDifference, "extra\tfiltered\tmissing=0 extra=1 different=0\tunrepaired")
	verifyNow(t, c, from, to, "--repair", "--delete", "--versions=1", "--stoprow=c").wantRows(t, 0, "different\tbehind\tmissing=1 extra=1 different=0\trepaired")

	verifyNow(t, c, from, to, "--repair").wantRows(t, exitDifference,
		"different\tfiltered\tmissing=0 extra=0 different=1\trepaired",
		"missing\tmasked\tmissing=1 extra=0 different=0\tunrepaired",
		"different\tstacked\tmissing=1 extra=2 different=0\tunrepaired",
	).want(t, exitDifference, "2 of 3 differing rows could not be repaired")
	if markers := slices.DeleteFunc(c.Cells(t, to, testcluster.Scan{Raw: true}), func(c testcluster.Cell) bool { return c.Type == testcluster.Put }); len(markers) != 1 {
		t.Fatalf("nothing was to be deleted so far, but the target has %v", markers)
	}

	// Each delete in the stack uncovers an older version.
	var summary struct{ Result struct{ Rows []differingRow } }
	must(t, json.Unmarshal([]byte(verifyNow(t, c, from, to, "--repair", "--delete", "--json").want(t, exitDifference).stdout), &summary))
	if want := []differingRow{{"missing", "masked", 1, 0, 0, "unrepaired"}, {"different", "stacked", 1, 2, 0, "repaired"}}; !slices.Equal(summary.Result.Rows, want) {
		t.Errorf("got %+v, want %+v", summary.Result.Rows, want)
	}
	c.Flush(t, to)
	c.MajorCompact(t, to)
	verifyNow(t, c, from, to, "--repair").wantRows(t, 0, "missing\tmasked\tmissing=1 extra=0 different=0\trepaired")
	wantSameVisible(t, c, from, c, to)

	t.Run("a row that changed after a direct read began is read again from the servers", func(t *testing.T) {
		s, name := snapshotsOf(t, c), func(text string) schema.TableName { return schema.TableName{Namespace: "default", Qualifier: text} }
		direct, err := source.OpenDirect(t.Context(), s.client, s.root, name(from), slog.New(slog.DiscardHandler))
		must(t, err)
		defer direct.Close()
		c.Write(t, from, valueAt("replicated", "q", 1, "v"))
		c.Write(t, to, valueAt("replicated", "q", 1, "v"))
		report, err := verify.Run(t.Context(), verify.Options{
			Source: verify.Side{Table: direct}, Target: verify.Side{Table: source.Table{Client: s.client, Name: name(to)}},
			Recheck: verify.Recheck{Tries: 1, Delay: time.Millisecond},
		})
		if rows := verify.CountsOf(report.Counters).Rows; err != nil || rows != (verify.Tally{Equal: 5}) || report.Counters.Get("hbmr", verify.RowsCaughtUp) != 1 {
			t.Errorf("got %v, %v", report.Counters, err)
		}
	})
}

func TestVerifyKeepsItsMemoryFlat(t *testing.T) {
	const rows, hugeRow, limit = 1_000_000, 160, 150 << 20
	c, work := testcluster.Main(t), t.TempDir()
	from, to := versionedTable(t, c, "1"), versionedTable(t, c, "1")
	run := func(code int, args ...string) outcome {
		t.Helper()
		o := hbmrProcess(t, c, append([]string{"verify", from, to, "--recheck-delay=0s", "--work-dir", work, "-p", "2"}, args...)...).want(t, code)
		if left, err := os.ReadDir(work); o.peakRSS == 0 || o.peakRSS > limit || len(left) > 0 || err != nil {
			t.Errorf("%q: peak memory %d MiB, and %v left behind: %v", args, o.peakRSS>>20, left, err)
		}
		return o
	}
	c.HugeRow(t, from, []byte("huge"), "a", hugeRow)
	run(0, "--repair").wantRows(t, 0, fmt.Sprintf("missing\thuge\tmissing=%d extra=0 different=0\trepaired", hugeRow))
	wantSameVisible(t, c, from, c, to)

	var text bytes.Buffer
	for i := range rows {
		fmt.Fprintf(&text, "k%039d\tv\n", i)
	}
	file := filepath.Join(t.TempDir(), "rows.tsv")
	must(t, os.WriteFile(file, text.Bytes(), 0o600))
	hbmr(t, c, "importtsv", to, "file://"+file, "--columns", "HBASE_ROW_KEY,b:q", "--bulkload").want(t, 0)
	o := run(exitDifference, "--families=b")
	if lines := strings.Split(strings.TrimSpace(o.stdout), "\n"); len(lines) != rows || !slices.IsSorted(lines) || o.counter("ROWS_EXTRA") != rows || o.counter("ROWS_REREAD") != rows {
		t.Errorf("got %d lines: %s", len(lines), o)
	}
}

func TestASeriesOfExportsCountsAsTheTableThatItRestores(t *testing.T) {
	c, dir := testcluster.Main(t), "file://"+t.TempDir()
	table := versionedTable(t, c, "1")
	c.Write(t, table, valueAt("deleted", "q", 1, "v"), valueAt("newer", "q", 1, "old"), valueAt("same key", "q", 15, "old"))
	hbmr(t, c, "export", table, dir+"/full", "--endtime=20").want(t, 0)
	c.Write(t, table, markerAt("deleted", "", 30, testcluster.DeleteFamily), valueAt("newer", "q", 30, "new"), valueAt("same key", "q", 15, "new"))
	hbmr(t, c, "export", table, dir+"/more", "--starttime=10", "--all.cells").want(t, 0)

	verifyNow(t, c, dir+"/full,"+dir+"/more", table, "--export").wantRows(t, 0).want(t, 0, "no difference in 2 rows")
	verifyNow(t, c, table, dir+"/full", "--peer.export").wantRows(t, exitDifference,
		"extra\tdeleted\tmissing=0 extra=1 different=0", "different\tnewer\tmissing=1 extra=1 different=0", "different\tsame key\tmissing=0 extra=0 different=1")

	hbmr(t, c, "export", table, dir+"/csv", "--format=csv", "--columns=HBASE_ROW_KEY,a:q").want(t, 0)
	verifyNow(t, c, dir+"/csv", table, "--export").want(t, exitDifference, "2 of 2 rows differ")
	verifyNow(t, c, dir+"/csv", table, "--export", "--ignore-timestamps").wantRows(t, 0)
}

package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// wantSameCells compares two tables by the Java client's digest.
func wantSameCells(t testing.TB, from *testcluster.Cluster, source string, chosen testcluster.Scan, to *testcluster.Cluster, target string) {
	t.Helper()
	want := from.Digest(t, source, chosen)
	got := to.Digest(t, target, testcluster.Scan{Raw: true, IgnoreTags: chosen.IgnoreTags})
	if got != want || want.Cells == 0 {
		t.Errorf("%s holds %+v, want %+v", target, got, want)
	}
}

func TestCopyToAPeerIsExact(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table := c.Awkward(t, "copies", 1)

	// The peer has neither the table nor its namespace.
	visible := peer.TableName(t, "new_"+strings.NewReplacer(":", "", "-", "", ".", "").Replace(table))
	o := hbmr(t, c, "copytable", "--peer.adr="+peer.Key, "--new.name="+visible, table).want(t, 0, "will be created")
	wantSameCells(t, c, table, testcluster.Scan{}, peer, visible)
	if want, got := c.Describe(t, table), peer.Describe(t, visible); got != want {
		t.Errorf("the copy is\n%+v\nwant\n%+v", got, want)
	}
	if want := c.Digest(t, table, testcluster.Scan{}); o.counter("ROWS_READ") != want.Rows || o.counter("CELLS_STORED") != want.Cells || o.stdout != "" {
		t.Errorf("want the counters of %+v, got %s", want, o)
	}

	// This target splits elsewhere.
	raw := testcluster.AwkwardSchema(peer.TableName(t, "copies"))
	raw.Splits = [][]byte{{0x00, 0x01}, []byte("3"), []byte("r"), {0xFF}}
	peer.CreateTable(t, raw)
	hbmr(t, c, "CopyTable", "--peer.conf", peer.ConfDir, "--new.name", raw.Name, "--all.cells", "-p", "7", table).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{Raw: true}, peer, raw.Name)
}

func TestCopyTakesJavasCommandLines(t *testing.T) {
	c := testcluster.Main(t)
	table := c.Awkward(t, "copies", 2)
	for _, args := range [][]string{
		{"--versions=2", `--startrow=\x10`, `--stoprow=\xF0`, "--starttime=2", "--endtime=1800000000000", "--families=a:b,b:a", "--batch=3", "--cacheRow=5", "--shuffle"},
		{"-Dimport.filter.class=org.apache.hadoop.hbase.filter.PrefixFilter", "-Dimport.filter.args=r", "-Dimport.wal.durability=skip_wal", "--versions=1000"},
	} {
		java, ours := testcluster.AwkwardSchema(c.TableName(t, "copies")), testcluster.AwkwardSchema(c.TableName(t, "copies"))
		c.CreateTable(t, java)
		c.CreateTable(t, ours)
		c.RunTool(t, "CopyTable", append(slices.Clone(args), "--new.name="+java.Name, table)...)
		hbmr(t, c, slices.Concat([]string{"copytable"}, args, []string{"--new.name=" + ours.Name, table})...).want(t, 0)
		wantSameCells(t, c, java.Name, testcluster.Scan{Raw: true, IgnoreTags: true}, c, ours.Name)
		if slices.Contains(args, "-Dimport.wal.durability=skip_wal") && len(c.StoreFiles(t, ours.Name)) == 0 {
			t.Error("cells that skipped the WAL were not flushed")
		}
	}
}

func TestCopyStopsBeforeItLosesAnything(t *testing.T) {
	c := testcluster.Peer(t)
	create := func(settings map[string]string, families ...string) string {
		table := testcluster.Table{Name: c.TableName(t, "")}
		for _, name := range families {
			table.Families = append(table.Families, testcluster.Family{Name: name, Settings: settings})
		}
		c.CreateTable(t, table)
		return table.Name
	}
	source := create(map[string]string{"VERSIONS": "3", "KEEP_DELETED_CELLS": "TRUE"}, "a", "b")
	for version := range int64(3) {
		c.Write(t, source, testcluster.Cell{Row: []byte("r"), Family: "a", Timestamp: 1 + version})
	}
	oneVersion, shortLived := create(nil, "a", "b"), create(map[string]string{"VERSIONS": "3", "TTL": "60"}, "a", "b")
	forgetful, narrow := create(map[string]string{"VERSIONS": "3"}, "a", "b"), create(map[string]string{"VERSIONS": "3"}, "a")
	missing := c.TableName(t, "")
	for _, test := range []struct {
		target, args, cause string
	}{
		{oneVersion, "", "--allow versions"},
		{shortLived, "", "--allow ttl"},
		{forgetful, "--all.cells", "--allow deleted"},
		{missing, "--all.cells --filter ValueFilter(=,'binary:x')", "brings deleted cells back"},
		{narrow, "", `has no family "b"`},
		{narrow, "--families a,b:a", "--allow merge"},
		{missing, "--families c", `has no family "c"`},
		{source, "", "onto itself"},
		{source, "--peer.adr " + strings.Replace(c.Key, "localhost", "127.0.0.1", 1), "onto itself"},
		{source, "--families a:b,b:a", "onto itself"},
	} {
		hbmr(t, c, append([]string{"copytable", source, "--new.name", test.target}, strings.Fields(test.args)...)...).want(t, 1, test.cause)
		if test.target != source && test.target != missing && c.Digest(t, test.target, testcluster.Scan{Raw: true}).Cells != 0 {
			t.Errorf("%q wrote before it stopped", test.args)
		}
	}
	if o := hbmr(t, c, "copytable", source, "--new.name", missing, "--dry-run").want(t, 0); c.Exists(t, missing) || !strings.Contains(o.stdout, "rows ['', '')") {
		t.Errorf("a dry run must show the plan and create nothing: %s", o)
	}

	hbmr(t, c, "copytable", source, "--new.name", oneVersion, "--versions", "1").want(t, 0)
	hbmr(t, c, "copytable", source, "--new.name", oneVersion, "--allow", "versions").want(t, 0, "hides 2 of the cells")
	hbmr(t, c, "copytable", source, "--new.name", shortLived, "--allow", "ttl").want(t, 0, "hides 3 of the cells")
	hbmr(t, c, "copytable", source, "--new.name", source, "--families", "a:b").want(t, 0)
	if got := c.Digest(t, source, testcluster.Scan{}).Cells; got != 6 {
		t.Errorf("after copying one family to another, the table has %d cells", got)
	}
	hbmr(t, c, "copytable", source, "--new.name", narrow, "--families", "a,b:a", "--allow", "merge").want(t, 0)
	wantSameCells(t, c, source, testcluster.Scan{Columns: []testcluster.Column{{Family: "a"}}}, c, narrow)
}

// A family marker sorts among the versions of the empty qualifier.
func TestAVersionLimitBringsNoDeletedCellBack(t *testing.T) {
	c := testcluster.Peer(t)
	source, target := testcluster.AwkwardSchema(c.TableName(t, "")), c.TableName(t, "")
	c.CreateTable(t, source)
	row := []byte("r")
	c.Write(t, source.Name,
		testcluster.Cell{Row: row, Family: "a", Timestamp: 9}, testcluster.Cell{Row: row, Family: "a", Timestamp: 8},
		testcluster.Cell{Row: row, Family: "a", Timestamp: 5, Type: testcluster.DeleteFamily},
		testcluster.Cell{Row: row, Family: "a", Qualifier: []byte("deleted"), Timestamp: 1})
	hbmr(t, c, "copytable", source.Name, "--new.name", target, "--all.cells", "--versions", "1").want(t, 0)
	if visible := c.Cells(t, target, testcluster.Scan{}); len(visible) != 1 || visible[0].Timestamp != 9 {
		t.Errorf("the copy shows %v", visible)
	}
	hbmr(t, c, "export", source.Name, "-", "--all.cells", "--filter", "FirstKeyOnlyFilter()").want(t, 1, "--allow deleted")
}

func TestCreatedTargetLeavesOutReplicationAndCoprocessors(t *testing.T) {
	c := testcluster.Peer(t)
	source := testcluster.Table{
		Name:       c.TableName(t, ""),
		Families:   []testcluster.Family{{Name: "d", Settings: map[string]string{"REPLICATION_SCOPE": "1", "COMPRESSION": "GZ"}}},
		Attributes: map[string]string{"coprocessor$1": "|org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint|1001|"},
	}
	c.CreateTable(t, source)
	target := c.TableName(t, "")
	hbmr(t, c, "copytable", source.Name, "--new.name", target).want(t, 0, "leaves out", "MultiRowMutationEndpoint", "REPLICATION_SCOPE")
	from, to := c.Describe(t, source.Name).Schema, c.Describe(t, target).Schema
	if !strings.Contains(from, "MultiRow") || strings.Contains(to, "MultiRow") || !strings.Contains(to, "GZ") ||
		!strings.Contains(from, "REPLICATION_SCOPE=1") || strings.Contains(to, "REPLICATION_SCOPE=1") {
		t.Errorf("copied\n%s\nas\n%s", from, to)
	}
}

func TestHugeRowCountsOnceAndCopiesInBoundedMemory(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table, target := c.NewTable(t, []string{"d"}), peer.TableName(t, "")
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10, Columns: 2, ValueSize: 8})
	c.HugeRow(t, table, testcluster.RowKey(5), "d", 400)
	if plain, raw := count(t, c, table), count(t, c, table, "--countDeleteMarkers"); plain != 10 || raw != 10 {
		t.Errorf("counted %d rows, and %d in a raw scan", plain, raw)
	}
	o := hbmrProcess(t, c, "copytable", table, "--peer.adr", peer.Key, "--new.name", target).want(t, 0)
	t.Logf("peak memory: %d MiB", o.peakRSS>>20)
	if o.peakRSS == 0 || o.peakRSS > 256<<20 || o.counter("ROWS_READ") != 10 {
		t.Errorf("peak memory %d MiB: %s", o.peakRSS>>20, o)
	}
	wantSameCells(t, c, table, testcluster.Scan{}, peer, target)
}

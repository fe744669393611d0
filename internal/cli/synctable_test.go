package cli

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/storage"
)

const syncRows = 600

// cellAt returns a cell of a row that Fill writes, or of one that is near it.
func cellAt(row int, suffix, qualifier string, age int64, kind testcluster.CellType) testcluster.Cell {
	c := testcluster.Cell{
		Row: append(testcluster.RowKey(row), suffix...), Family: "d", Qualifier: []byte(qualifier),
		Timestamp: testcluster.FillTimestamp - age, Type: kind,
	}
	if kind == testcluster.Put {
		c.Value = []byte("planted")
	}
	return c
}

// filledTable returns a table of syncRows rows that keeps three versions, with cells on top.
func filledTable(t *testing.T, c *testcluster.Cluster, splits []int, cells ...testcluster.Cell) string {
	table := testcluster.Table{Name: c.TableName(t, ""), Families: []testcluster.Family{{Name: "d", Settings: map[string]string{"VERSIONS": "3"}}}}
	for _, row := range splits {
		table.Splits = append(table.Splits, testcluster.RowKey(row))
	}
	c.CreateTable(t, table)
	c.Fill(t, table.Name, testcluster.Rows{Family: "d", Count: syncRows, Columns: 2, ValueSize: 20})
	if len(cells) > 0 {
		c.Write(t, table.Name, cells...)
	}
	return table.Name
}

// plantedSource and plantedTarget make tables with other splits, in which 12
// rows differ: 3 are only in the source, and 2 only in the target.
func plantedSource(t *testing.T, c *testcluster.Cluster) string {
	put := testcluster.Put
	return filledTable(t, c, []int{200, 400},
		cellAt(0, "", "more", 0, put), cellAt(199, "x", "c0", 0, put), cellAt(301, "x", "c0", 0, put), cellAt(599, "x", "c1", 0, put),
		cellAt(450, "", "c0", -5, put))
}

func plantedTarget(t *testing.T, c *testcluster.Cluster) string {
	put := testcluster.Put
	return filledTable(t, c, []int{101, 102, 301},
		cellAt(100, "x", "c0", 0, put), cellAt(599, "y", "c0", 0, put), cellAt(101, "", "c0", 0, put), cellAt(200, "", "more", 0, put),
		cellAt(300, "", "c1", 0, put), cellAt(400, "", "c1", -5, put), cellAt(599, "", "c0", 0, put))
}

func wantJavasCounters(t *testing.T, java testcluster.Result, ours outcome, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if got, want := ours.counter(name), java.Counter(name); got != want {
			t.Errorf("%s is %d, and Java's %d", name, got, want)
		}
	}
}

const syncCounters = `BATCHES EMPTY_BATCHES HASHES_MATCHED HASHES_NOT_MATCHED RANGESMATCHED RANGESNOTMATCHED MATCHINGROWS MATCHINGCELLS
	ROWSWITHDIFFS DIFFERENTCELLVALUES SOURCEMISSINGROWS SOURCEMISSINGCELLS TARGETMISSINGROWS TARGETMISSINGCELLS`

func TestHashesPassBetweenJavasSyncTableAndOurs(t *testing.T) {
	c := testcluster.Main(t)
	source, target := plantedSource(t, c), plantedTarget(t, c)
	// A row that is gone by the time of the sync gives a batch that differs only by its hash.
	c.Write(t, source, cellAt(50, "x", "c0", 0, testcluster.Put))
	dir := c.HDFS + "/tmp/hashes-" + rand.Text()
	t.Cleanup(func() {
		path, err := storage.NewResolver(&conf.Config{}).Resolve(dir)
		must(t, err)
		must(t, path.RemoveAll(context.WithoutCancel(t.Context())))
	})
	// Each row is a batch, so that both readers go by the index.
	hbmr(t, c, "hashtable", "--batchsize=1", "--numhashfiles=2", source, dir+"/ours").want(t, exitDone)
	c.RunTool(t, "HashTable", "--batchsize=1", "--numhashfiles=2", source, dir+"/javas")
	c.Write(t, source, cellAt(50, "x", "c0", 0, testcluster.Delete))

	before := c.Digest(t, target, testcluster.Scan{Raw: true})
	ours := hbmr(t, c, "org.apache.hadoop.hbase.mapreduce.SyncTable", "--dryrun=true", dir+"/javas", source, target).want(t, exitDifference, "12 rows")
	if c.Digest(t, target, testcluster.Scan{Raw: true}) != before {
		t.Error("a dry run changed the target")
	}
	java := c.RunTool(t, "SyncTable", dir+"/ours", source, target)
	wantJavasCounters(t, java, ours, syncCounters)
	for name := range strings.FieldsSeq(syncCounters) {
		if java.Counter(name) == 0 {
			t.Errorf("the tables leave %s untested", name)
		}
	}
	if newest := (testcluster.Scan{Versions: 1}); c.Digest(t, target, newest) != c.Digest(t, source, newest) {
		t.Error("Java did not make the tables equal with our hashes")
	}
}

func TestSyncTableMendsAnotherCluster(t *testing.T) {
	c, peer, s3 := testcluster.Main(t), testcluster.Peer(t), tests3.Fake(t, nil)
	source, target := plantedSource(t, c), plantedTarget(t, peer)
	// Deleting the newer of these uncovers the other.
	peer.Write(t, target, cellAt(20, "", "c0", -1, testcluster.Put), cellAt(20, "", "c0", -2, testcluster.Put))
	hashes := s3.URL() + "/hashes"
	hbmr(t, c, s3Keys(s3, "hashtable", "--snapshot", "--batchsize=1000", snapshotsOf(t, c).take(t, source, 0), hashes)...).want(t, exitDone)
	sync := func(on *testcluster.Cluster, more ...string) outcome {
		return hbmr(t, on, append(s3Keys(s3, "synctable", hashes, source, target), more...)...)
	}
	fromMain := "--sourcezkcluster=" + c.Key

	before := peer.Digest(t, target, testcluster.Scan{})
	if o := sync(peer, fromMain, "--doDeletes=false").want(t, exitDifference, "5 rows of"); o.stdout != "13 rows differed, 8 repaired\n" {
		t.Errorf("without deletes: %s", o)
	}
	if after := peer.Digest(t, target, testcluster.Scan{}); after.Cells != before.Cells+5 {
		t.Errorf("without deletes, %d cells became %d", before.Cells, after.Cells)
	}
	c.Write(t, source, cellAt(20, "", "late", 0, testcluster.Put))
	if o := sync(peer, fromMain, "--doPuts=false").want(t, exitDifference); o.stdout != "5 rows differed, 4 repaired\n" {
		t.Errorf("without puts: %s", o)
	}
	// The source's change came after its hash, which now matches the target.
	sync(peer, fromMain).want(t, exitDone)
	hashes += "-again"
	hbmr(t, c, s3Keys(s3, "hashtable", "--versions=3", "--split-size=1kB", source, hashes)...).want(t, exitDone)
	if o := sync(c, "--targetzkcluster="+peer.Key).want(t, exitDone); o.counter("HASHES_NOT_MATCHED") != 1 {
		t.Errorf("with new hashes: %s", o)
	}
	// Row 450 has the version that Java's SyncTable would have deleted.
	if c.Digest(t, source, testcluster.Scan{}) != peer.Digest(t, target, testcluster.Scan{}) {
		t.Error("the tables differ")
	}

	// A marker on the target hides what a repair writes.
	peer.Write(t, target, cellAt(7, "", "c0", -1, testcluster.DeleteColumn))
	if o := sync(peer, fromMain).want(t, exitDifference); o.stdout != "1 rows differed, 0 repaired\n" {
		t.Errorf("under a marker: %s", o)
	}
}

func TestSyncTableIgnoresTimestampsAndRefusesWrongHashes(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	source, target := peer.NewTable(t, []string{"d"}), peer.NewTable(t, []string{"d"}, testcluster.RowKey(2))
	put, other := testcluster.Put, cellAt(2, "", "a", -9, testcluster.Put)
	other.Value = []byte("other")
	peer.Write(t, source, cellAt(1, "", "a", 0, put), cellAt(2, "", "a", 0, put), cellAt(3, "", "a", 0, put))
	peer.Write(t, target, cellAt(1, "", "a", 9, put), cellAt(1, "", "b", 9, put), other)
	hash := func(args ...string) string {
		dir := newHashDir(t)
		hbmr(t, peer, slices.Concat([]string{"hashtable"}, args, []string{dir})...).want(t, exitDone)
		return dir
	}
	hashes := hash("--ignoreTimestamps", source)
	sync := func(args ...string) outcome {
		return hbmr(t, peer, append([]string{"synctable", "--ignoreTimestamps=true"}, args...)...)
	}

	before := peer.Digest(t, target, testcluster.Scan{Raw: true})
	hbmr(t, peer, "hashtable", source, hashes).want(t, exitFailed, "already holds")
	hbmr(t, peer, "synctable", hashes, source, target).want(t, exitFailed, "--ignoreTimestamps=true")
	sync(hashes, source, source).want(t, exitFailed, "with itself")
	sync(hashes, target, source).want(t, exitFailed, "holds the hashes of "+source, "--allow hashes")
	sync(hashes, source, target, "--sourcezkcluster="+c.Key).want(t, exitFailed, "another cluster")
	sync(hash("--ignoreTimestamps", "--versions=2", source), source, target).want(t, exitFailed, "older versions")
	sync(t.TempDir(), source, target).want(t, exitFailed, "has no manifest")
	cut := hash("--ignoreTimestamps", "--batchsize=1", source)
	data := filepath.Join(strings.TrimPrefix(cut, "file://"), "hashes/part-r-00000/data")
	info, err := os.Stat(data)
	must(t, err)
	must(t, os.Truncate(data, info.Size()-int64(8+4+len(testcluster.RowKey(3))+4+16))) // exactly one record
	sync(cut, source, target).want(t, exitFailed, "the manifest says")
	sync(hashes, source, target, "--dry-run").want(t, exitDone)
	if peer.Digest(t, target, testcluster.Scan{Raw: true}) != before {
		t.Fatal("a refused run changed the target")
	}

	sync(hashes, source, target).want(t, exitDone)
	values := testcluster.Scan{IgnoreTimestamps: true}
	got := peer.Cells(t, target, values)
	if peer.Digest(t, target, values) != peer.Digest(t, source, values) ||
		got[0].Timestamp != testcluster.FillTimestamp-9 || got[1].Timestamp <= other.Timestamp || got[2].Timestamp != got[1].Timestamp {
		t.Errorf("the target has %v", got)
	}
	if o := sync(hashes, source, target).want(t, exitDone); o.counter("HASHES_MATCHED") != 1 {
		t.Errorf("a second run: %s", o)
	}
}

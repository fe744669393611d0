//go:build compat

package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
)

// release is a cluster of some version, with an awkward table. Every judgement
// is by that version's own Java client.
type release struct {
	*testcluster.Cluster
	table string
	want  testcluster.Digest // of the visible cells
}

func startRelease(t *testing.T, version string) *release {
	c := startCluster(t, testcluster.Options{Standalone: true, Version: version})
	table := c.Awkward(t, "compat", 3)
	return &release{Cluster: c, table: table, want: c.Digest(t, table, testcluster.Scan{})}
}

// run runs a command that must succeed.
func (r *release) run(t *testing.T, args ...string) outcome {
	t.Helper()
	return hbmr(t, r.Cluster, args...).want(t, 0)
}

// fill has a command, with NEW among its arguments, make a table equal to r's.
func (r *release) fill(t *testing.T, args ...string) string {
	t.Helper()
	name := r.TableName(t, "copies")
	for i := range args {
		args[i] = strings.Replace(args[i], "NEW", name, 1)
	}
	r.run(t, args...)
	wantSameCells(t, r.Cluster, r.table, testcluster.Scan{}, r.Cluster, name)
	return name
}

func (r *release) emptyTable(t *testing.T) string {
	name := r.TableName(t, "")
	r.CreateTable(t, r.AwkwardSchema(name))
	return name
}

// spoiledCopy returns a copy with one row more and one cell changed.
func (r *release) spoiledCopy(t *testing.T) string {
	name := r.fill(t, "copytable", r.table, "--new.name", "NEW")
	r.Write(t, name,
		testcluster.Cell{Row: []byte("extra"), Family: "a", Timestamp: 1, Value: []byte("v")},
		testcluster.Cell{Row: []byte("overwritten"), Family: "a", Qualifier: []byte("q"), Timestamp: 1000, Value: []byte("spoiled")})
	return name
}

func (r *release) wantRows(t *testing.T, args ...string) {
	t.Helper()
	if o := r.run(t, append([]string{"rowcounter"}, args...)...); o.stdout != fmt.Sprintln(r.want.Rows) {
		t.Errorf("want %d rows, got %s", r.want.Rows, o)
	}
}

func (r *release) count(t *testing.T) {
	r.wantRows(t, r.table)
	r.wantRows(t, r.table, "--split-size", "1KiB", "--rpc-compression", "gzip")
	if o := r.run(t, "tables"); !strings.Contains(o.stdout, r.table+"\n") {
		t.Errorf("got %s", o)
	}
	if o := r.run(t, "cellcounter", r.table, "--json"); !strings.Contains(o.stdout, fmt.Sprintf(`"CELLS":%d`, r.want.Cells)) {
		t.Errorf("want %d cells, got %s", r.want.Cells, o)
	}
	hbmr(t, r.Cluster, "rowcounter", "absent").want(t, exitFailed, "does not exist")
	disabled := r.NewTable(t, []string{"f"})
	r.Disable(t, disabled)
	hbmr(t, r.Cluster, "rowcounter", disabled).want(t, exitFailed, "is disabled")
}

func (r *release) export(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "export")
	r.run(t, "export", r.table, folder)
	r.fill(t, "import", "NEW", folder)
}

func (r *release) verify(t *testing.T) {
	spoiled := r.spoiledCopy(t)
	if o := hbmr(t, r.Cluster, "verify", r.table, spoiled).want(t, exitDifference); strings.Count(o.stdout, "\n") != 2 {
		t.Errorf("want two rows, got %s", o)
	}
	r.run(t, "verify", r.table, spoiled, "--repair", "--delete")
	wantSameVisibleCells(t, r.Cluster, r.table, r.Cluster, spoiled)
	r.run(t, "verify", r.table, spoiled)
}

// sync names its second cluster, which is r again, in each tool's own way.
func (r *release) sync(t *testing.T) {
	spoiled, hashes := r.spoiledCopy(t), filepath.Join(t.TempDir(), "hashes")
	o := hbmr(t, r.Cluster, "verifyrep", r.Key, r.table, "--peerTableName", spoiled, "--versions", "1000").want(t, exitDifference)
	if o.counter("BADROWS") != 2 || o.counter("GOODROWS") != r.want.Rows-1 {
		t.Errorf("want 2 bad rows and %d good ones, got %s", r.want.Rows-1, o)
	}
	hbmr(t, r.Cluster, "verifyrep", "absent", r.table).want(t, exitFailed, "give a cluster key")
	r.run(t, "hashtable", r.table, hashes, "--versions", "1000")
	r.run(t, "synctable", hashes, r.table, spoiled, "--sourcezkcluster", r.Key)
	wantSameVisibleCells(t, r.Cluster, r.table, r.Cluster, spoiled)
}

func (r *release) direct(t *testing.T) {
	r.wantRows(t, r.table, "--direct")
	r.fill(t, "copytable", r.table, "--new.name", "NEW", "--direct")
	root := t.TempDir()
	snapshot := strings.TrimSpace(r.run(t, "exportsnapshot", "--table", r.table, "--copy-to", root).stdout)
	r.fill(t, "copytable", snapshot, "--snapshot", "--rootdir", root, "--new.name", "NEW")
}

func (r *release) bulkload(t *testing.T) {
	r.fill(t, "copytable", r.table, "--new.name", "NEW", "--bulkload")
	folder, loaded := filepath.Join(t.TempDir(), "hfiles"), r.emptyTable(t)
	r.run(t, "copytable", r.table, "--new.name", loaded, "--hfile-output", folder)
	r.run(t, "completebulkload", folder, loaded)
	wantSameCells(t, r.Cluster, r.table, testcluster.Scan{}, r.Cluster, loaded)
}

func (r *release) hfile(t *testing.T) {
	r.run(t, append([]string{"hfile", "check"}, r.StoreFiles(t, r.table)[:2]...)...)
}

func (r *release) importTSV(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows.tsv")
	must(t, os.WriteFile(file, []byte("k1\tone\nk2\ttwo\n"), 0o600))
	got, want := r.NewTable(t, []string{"f"}), r.NewTable(t, []string{"f"})
	r.run(t, "importtsv", got, file, "--columns", "HBASE_ROW_KEY,f:q", "-Dimporttsv.timestamp=5")
	r.Write(t, want,
		testcluster.Cell{Row: []byte("k1"), Family: "f", Qualifier: []byte("q"), Timestamp: 5, Value: []byte("one")},
		testcluster.Cell{Row: []byte("k2"), Family: "f", Qualifier: []byte("q"), Timestamp: 5, Value: []byte("two")})
	wantSameCells(t, r.Cluster, want, testcluster.Scan{}, r.Cluster, got)
}

func (r *release) replay(t *testing.T) {
	root, replayed := filepath.Join(r.Dir, "hbase"), r.emptyTable(t)
	// The local file system holds back the end of an open log.
	r.RunJava(t, "../../bench/RollLogs.java")
	for !hasClosedLog(t, root) {
		time.Sleep(100 * time.Millisecond)
	}
	r.run(t, "walplayer", root+"/WALs,"+root+"/oldWALs", r.table, replayed)
	wantSameCells(t, r.Cluster, r.table, testcluster.Scan{Raw: true}, r.Cluster, replayed)
}

func hasClosedLog(t *testing.T, root string) bool {
	logs, err := filepath.Glob(root + "/WALs/*/*[0-9]")
	must(t, err)
	return slices.ContainsFunc(logs, func(log string) bool {
		content, _ := os.ReadFile(log)
		return bytes.HasSuffix(content, []byte("LAWP")) // the trailer's mark
	})
}

func (r *release) bootstrap(t *testing.T) {
	r.wantRows(t, r.table, "--bootstrap", masterOf(t, r.Cluster), noZooKeeper(t))
}

// reopen sizes a region, and loses its scanner between two replies.
func (r *release) reopen(t *testing.T) {
	const rows = 100
	table := r.NewTable(t, []string{"f"})
	for i := range rows {
		r.Write(t, table, testcluster.Cell{Row: testcluster.RowKey(i), Family: "f", Timestamp: 1, Value: make([]byte, 100<<10)})
	}
	config, err := conf.Load(r.ConfDir)
	must(t, err)
	client, err := hbase.Connect(t.Context(), config, nil)
	must(t, err)
	defer client.Close()
	name := schema.TableName{Namespace: schema.DefaultNamespace, Qualifier: table}
	regions, err := client.Regions(t.Context(), name)
	must(t, err)
	for deadline := time.Now().Add(2 * time.Minute); client.RegionSizes(t.Context(), name, regions)[0] < 9<<20; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the region's size never reaches the master")
		}
	}
	next := 0
	stats, err := client.Scan(t.Context(), hbase.Scan{Table: name}, func(batch cell.Batch) error {
		if next == 0 {
			r.Move(t, table, nil)
		}
		for c := range batch.Cells.Cells() {
			if !bytes.Equal(c.Row(), testcluster.RowKey(next)) {
				return fmt.Errorf("got %s in place of row %d", c.Row(), next)
			}
			next++
		}
		return nil
	})
	if must(t, err); next != rows || stats.Retries == 0 {
		t.Errorf("got %d rows with %+v", next, stats)
	}
}

func TestCompatHBase2(t *testing.T) {
	for _, version := range []string{testcluster.HBase24, testcluster.HBase25, ""} {
		t.Run(cmp.Or(version, "newest"), func(t *testing.T) {
			r := startRelease(t, version)
			t.Run("walplayer", r.replay) // first, while the logs are sure to be kept
			t.Run("count", r.count)
			t.Run("export", r.export)
			t.Run("verify", r.verify)
			t.Run("sync", r.sync)
			t.Run("direct", r.direct)
			t.Run("bulkload", r.bulkload)
			t.Run("hfile", r.hfile)
			t.Run("importtsv", r.importTSV)
			t.Run("bootstrap", r.bootstrap)
		})
	}
}

func TestCompatHBase1(t *testing.T) {
	old, current := startRelease(t, testcluster.HBase17), testcluster.Peer(t)
	raw := testcluster.Scan{Raw: true}
	t.Run("count", old.count)
	t.Run("export", old.export)
	t.Run("verify", old.verify)
	t.Run("sync", old.sync)
	t.Run("direct", old.direct)
	t.Run("reopened scan", old.reopen)
	t.Run("there and back", func(t *testing.T) {
		there, back := current.TableName(t, "migrated"), old.TableName(t, "returned")
		old.run(t, "copytable", old.table, "--peer.adr", current.Key, "--new.name", there, "--all.cells")
		wantSameCells(t, old.Cluster, old.table, raw, current, there)
		old.run(t, "verify", old.table, there, "--peer.adr", current.Key)
		hbmr(t, current, "copytable", there, "--peer.adr", old.Key, "--new.name", back, "--all.cells").want(t, 0)
		wantSameCells(t, current, there, raw, old.Cluster, back)
	})
	t.Run("by bulk load into HBase 2", func(t *testing.T) {
		there := current.TableName(t, "migrated")
		old.run(t, "copytable", old.table, "--peer.adr", current.Key, "--new.name", there, "--bulkload")
		wantSameCells(t, old.Cluster, old.table, testcluster.Scan{}, current, there)
	})
	t.Run("from HBase 2", func(t *testing.T) {
		source, target := current.Awkward(t, "", 4), old.emptyTable(t)
		current.HugeRow(t, source, []byte("huge"), "a", 6)
		hbmr(t, current, "copytable", source, "--peer.adr", old.Key).want(t, exitFailed, "Snappy")
		hbmr(t, current, "copytable", source, "--peer.adr", old.Key, "--new.name", target, "--all.cells").want(t, 0)
		wantSameCells(t, current, source, raw, old.Cluster, target)
		old.run(t, "verify", target, source, "--peer.adr", current.Key, "--all.cells")
	})
	t.Run("refusals", func(t *testing.T) {
		target := old.TableName(t, "")
		hbmr(t, old.Cluster, "copytable", old.table, "--new.name", target, "--bulkload").want(t, exitFailed, "runs HBase 1.7.2, and bulk loads need HBase 2")
		if old.Exists(t, target) {
			t.Error("the refused copy created its target")
		}
		wantOneLine(t, hbmr(t, nil, "tables", "--bootstrap", masterOf(t, old.Cluster)).want(t, exitFailed, "too old to bootstrap from; use --zk"))
	})
}

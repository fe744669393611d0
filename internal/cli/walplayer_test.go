package cli

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

const allLogs = "/hbase/WALs,/hbase/oldWALs"

// loggedCluster is a cluster whose logs hold an eventful history of one table.
type loggedCluster struct {
	*testcluster.Cluster
	root  storage.Path
	table string
	want  testcluster.Digest
}

// The subtests share a cluster of their own, since one of its servers is killed.
func TestWALPlayerOnCompressedLogs(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{Site: map[string]string{
		"hbase.wal.provider":                             "asyncfs",
		"hbase.region.archive.recovered.edits":           "true",
		"hbase.regionserver.wal.enablecompression":       "true",
		"hbase.regionserver.wal.value.enablecompression": "true",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	c := &loggedCluster{Cluster: cluster, root: snapshotsOf(t, cluster).root}
	c.makeHistory(t)

	t.Run("live", func(t *testing.T) { c.wantReplay(t, allLogs, "-p", "1") })
	t.Run("bulkload, with recovered edits", func(t *testing.T) {
		c.wantReplay(t, allLogs+",/hbase/archive/data/logged/*/*/recovered.edits/*[0-9]", "--bulkload", "-p", "5", "--memory", "16MiB")
	})
	t.Run("settings", c.replayEachSetting)
	t.Run("choices", c.replayAPart)
	t.Run("java", c.agreeWithJava)
	t.Run("bulk loads", c.replayBulkLoads)
	t.Run("recovery", func(t *testing.T) { walkThroughRecovery(t, cluster) })
}

// makeHistory overwrites cells with equal keys across a roll, moves and a crash.
func (c *loggedCluster) makeHistory(t *testing.T) {
	c.table = c.Awkward(t, "logged", 7)
	overwrite := func(seed int64) {
		c.Fill(t, c.table, testcluster.Rows{Family: "b", Count: 40 - int(seed)*5, Columns: 200, ValueSize: 5, Seed: seed})
	}
	c.Fill(t, c.table, testcluster.Rows{Family: "a", Count: 34_000, Columns: 1, ValueSize: 30})
	overwrite(1)
	c.RunJava(t, "testdata/Logs.java", "roll")
	overwrite(2)
	for seed := range int64(2) {
		c.Move(t, c.table, testcluster.RowKey(0))
		overwrite(3 + seed)
	}
	must(t, c.KillRegionServer(slices.Index(c.RegionServers, c.Regions(t, c.table)[2].Server)))
	overwrite(5)
	c.want = c.Digest(t, c.table, testcluster.Scan{Raw: true})
}

func (c *loggedCluster) wantReplay(t *testing.T, logs string, flags ...string) {
	target := createAwkwardTarget(t, c.Cluster, c.TableName(t, ""))
	hbmr(t, c.Cluster, append([]string{"walplayer", logs, c.table, target}, flags...)...).want(t, 0)
	if got := c.Digest(t, target, testcluster.Scan{Raw: true}); got != c.want || got.Rows < 34_000 {
		t.Errorf("the replay holds %+v, want %+v", got, c.want)
	}
}

func (c *loggedCluster) replayAPart(t *testing.T) {
	target := testcluster.AwkwardSchema(c.TableName(t, ""))
	target.Families[0].Settings["NEW_VERSION_BEHAVIOR"] = "true"
	c.CreateTable(t, target)
	hbmr(t, c.Cluster, "walplayer", allLogs, c.table, target.Name).want(t, 1, "NEW_VERSION_BEHAVIOR", "--allow ordering")
	hbmr(t, c.Cluster, "walplayer", allLogs, c.table, target.Name+"_absent").want(t, 1, target.Name+"_absent")

	part := createAwkwardTarget(t, c.Cluster, c.TableName(t, ""))
	hbmr(t, c.Cluster, "walplayer", allLogs, c.table, part, "--families", "b", "--startrow", "c", "--stoprow", "t").want(t, 0)
	chosen := testcluster.Scan{Raw: true, Start: []byte("c"), Stop: []byte("t"), Columns: []testcluster.Column{{Family: "b"}}}
	wantSameCells(t, c.Cluster, c.table, chosen, c.Cluster, part)
}

// logs returns the URLs of the logs of users' tables.
func (c *loggedCluster) logs(t *testing.T) (urls []string) {
	for _, pattern := range []string{"WALs/*/*[0-9]", "oldWALs/*[0-9]"} {
		matches, err := c.root.Join(pattern).Glob(t.Context())
		must(t, err)
		for _, match := range matches {
			urls = append(urls, match.Path.String())
		}
	}
	return urls
}

func (c *loggedCluster) replayEachSetting(t *testing.T) {
	dir := c.root.Dir().Join("rewritten")
	must(t, dir.MkdirAll(t.Context(), 0o777))
	settings := strings.Fields("filesystem-plain filesystem-names filesystem-gz filesystem-lz4 asyncfs-plain asyncfs-tags asyncfs-snappy asyncfs-zstd")
	c.RunJava(t, "testdata/Logs.java", append([]string{"rewrite", dir.String(), strings.Join(c.logs(t), " ")}, settings...)...)

	open := dir.Join(settings[0])
	listed, err := open.Stat(t.Context())
	must(t, err)
	file, err := open.Open(t.Context())
	must(t, err)
	defer file.Close()
	if listed.Size < 1<<20 || listed.Size >= file.Size() {
		t.Errorf("want an open log of several blocks that is listed too short: it has %d bytes, and lists %d", file.Size(), listed.Size)
	}
	for _, setting := range settings {
		t.Run(setting, func(t *testing.T) { c.wantReplay(t, dir.Join(setting).String(), "--bulkload") })
	}
}

// agreeWithJava compares counters, cells and the layout of HFiles for several tables.
func (c *loggedCluster) agreeWithJava(t *testing.T) {
	start := time.Now().UnixMilli()
	tables := []string{c.NewTable(t, []string{"a"}), createAwkwardTarget(t, c.Cluster, c.TableName(t, "logged"))}
	c.Fill(t, tables[0], testcluster.Rows{Family: "a", Count: 50, Columns: 2, ValueSize: 3})
	c.Fill(t, tables[1], testcluster.Rows{Family: "b", Count: 70, Columns: 3, ValueSize: 3})
	c.Write(t, tables[0], testcluster.Cell{Row: testcluster.RowKey(1), Family: "a", Timestamp: start, Type: testcluster.DeleteFamily})
	logs, names := "/hbase/WALs", strings.Join(tables, ",")

	var targets [2][]string
	for i := range targets {
		targets[i] = []string{c.NewTable(t, []string{"a"}), c.NewTable(t, []string{"b"})}
	}
	// No table is written while a target lacks a family.
	hbmr(t, c.Cluster, "walplayer", logs, names, targets[0][0]+","+targets[1][0]).want(t, 1, `has no family "b"`)
	if got := c.Digest(t, targets[0][0], testcluster.Scan{Raw: true}); got.Cells > 0 {
		t.Errorf("a refused run wrote %+v", got)
	}
	java := c.RunTool(t, "WALPlayer", logs, names, strings.Join(targets[0], ","))
	ours := hbmr(t, c.Cluster, "WALPlayer", fmt.Sprint("-Dwal.start.time=", start), logs, names, strings.Join(targets[1], ",")).want(t, 0)
	for _, name := range []string{"CELLS_READ", "CELLS_WRITTEN", "PUTS", "DELETES"} {
		if ours.counter(name) != java.Counter(name) || ours.counter(name) == 0 {
			t.Errorf("%s is %d, and Java's %d", name, ours.counter(name), java.Counter(name))
		}
	}
	for i := range tables {
		wantSameCells(t, c.Cluster, targets[0][i], testcluster.Scan{Raw: true}, c.Cluster, targets[1][i])
	}

	dirs := []string{filepath.Join(t.TempDir(), "java"), filepath.Join(t.TempDir(), "ours")}
	c.RunTool(t, "WALPlayer", "-Dwal.multi.tables.support=true", "-Dwal.bulk.output=file://"+dirs[0], logs, names)
	hbmr(t, c.Cluster, "WALPlayer", "-Dwal.multi.tables.support=true", "-Dwal.bulk.output=file://"+dirs[1], logs, names).want(t, 0)
	if want, got := foldersUnder(t, dirs[0]), foldersUnder(t, dirs[1]); !slices.Equal(got, want) {
		t.Errorf("the HFiles lie in %q, and Java's in %q", got, want)
	}
	c.Drop(t, tables[0])
	c.RunTool(t, "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", "file://"+filepath.Join(dirs[1], tables[0]), tables[0])
	wantSameCells(t, c.Cluster, targets[0][0], testcluster.Scan{Raw: true}, c.Cluster, tables[0])

	var summary struct{ Result []loggedTable }
	must(t, json.Unmarshal([]byte(hbmr(t, c.Cluster, "walplayer", logs, tables[1], "--dry-run", "--json").want(t, 0).stdout), &summary))
	chosen := slices.DeleteFunc(summary.Result, func(table loggedTable) bool { return table.Chosen.Edits == 0 })
	if len(chosen) != 1 || chosen[0].Table != tables[1] || chosen[0].Chosen.First < start {
		t.Errorf("a dry run chooses %+v", chosen)
	}
	hbmr(t, c.Cluster, "walplayer", logs, tables[1], "--endtime", fmt.Sprint(start-1)).want(t, 0, "no edit matched; the logs hold", tables[1]+" (")
	hbmr(t, c.Cluster, "walplayer", logs, tables[1], "--starttime", "7d").want(t, 1, "the oldest log", "--allow gap")
	if printed := hbmr(t, c.Cluster, "walplayer", allLogs, "--print", "--prefix", "logged").want(t, 0).stdout; printed != "" {
		t.Errorf("hbase:meta was not named, and yet: %.300s", printed)
	}
	hbmr(t, c.Cluster, "walplayer", allLogs, "hbase:meta", "--print", "--prefix", "logged").want(t, 0, "PUTS=")
}

func foldersUnder(t *testing.T, dir string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (c *loggedCluster) replayBulkLoads(t *testing.T) {
	table, loaded := c.NewTable(t, []string{"a"}, testcluster.RowKey(20)), c.NewTable(t, []string{"a"})
	c.Fill(t, table, testcluster.Rows{Family: "a", Count: 90, Columns: 2, ValueSize: 9, Seed: 1})
	c.Fill(t, loaded, testcluster.Rows{Family: "a", Count: 60, Columns: 3, ValueSize: 9, Seed: 2})
	hbmr(t, c.Cluster, "copytable", loaded, "--new.name", table, "--bulkload").want(t, 0)
	c.Fill(t, table, testcluster.Rows{Family: "a", Count: 30, Columns: 1, ValueSize: 9, Seed: 3})
	replay := func() {
		target := c.NewTable(t, []string{"a"})
		hbmr(t, c.Cluster, "walplayer", allLogs, table, target).want(t, 0, "BULK_LOADED_FILES=2\n")
		wantSameCells(t, c.Cluster, table, testcluster.Scan{}, c.Cluster, target)
	}
	replay()
	c.MajorCompact(t, table) // the loaded files go to the archive
	replay()

	must(t, c.root.Join("archive", "data", "default", table).RemoveAll(t.Context()))
	target := c.NewTable(t, []string{"a"})
	hbmr(t, c.Cluster, "walplayer", allLogs, table, target, "--allow", "gap").want(t, 1, table+" had a bulk load at", "--allow bulkloads")
	if got := c.Digest(t, target, testcluster.Scan{}); got.Cells > 0 {
		t.Errorf("a refused run wrote %+v", got)
	}
	hbmr(t, c.Cluster, "walplayer", allLogs, table, target, "--allow", "bulkloads").want(t, 0, "warning: "+table+" had a bulk load at")
}

func TestWALPlayerReadsTheFilesystemProvidersOpenLogs(t *testing.T) {
	c := testcluster.Main(t)
	table, target := c.Awkward(t, "", 8), createAwkwardTarget(t, c, c.TableName(t, ""))
	// Other tests' logs can expire during the run.
	hbmr(t, c, "walplayer", "-Dwal.input.ignore.missing.files=true", "-Dwal.input.separator= ", "/hbase/WALs /hbase/oldWALs", table, target).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
}

func TestWALPlayerStopsAtVisibilityLabels(t *testing.T) {
	c := testcluster.Main(t)
	target := c.NewTable(t, []string{"a"})
	// One edit of table t with one cell: region, table, sequence, write time and count.
	const start = "PWAL\x00" + "\x0C" + "\x0A\x01r" + "\x12\x01t" + "\x18\x01" + "\x20\x01" + "\x38\x01"
	log := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(log, cell.Block(start).Append(&cell.Fields{
		Row: []byte("row"), Family: []byte("a"), Timestamp: 1, Type: cell.Put, Tags: cell.Tags{}.Append(cell.TagVisibility, []byte{2}),
	}), 0o600))
	hbmr(t, c, "walplayer", "file://"+log, "t", target).want(t, 1, "visibility labels", "--allow labels")
	if got := c.Digest(t, target, testcluster.Scan{}); got.Cells > 0 {
		t.Errorf("a refused run wrote %+v", got)
	}
	hbmr(t, c, "walplayer", "file://"+log, "t", target, "--allow", "labels").want(t, 0)
	if got := c.Digest(t, target, testcluster.Scan{}); got.Cells != 1 {
		t.Errorf("an allowed run wrote %+v", got)
	}
}

func TestWALPlayerArguments(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"WALs/h,16020,1700000000000/one", "oldWALs/two", "a,b/three"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for paths, logs := range map[string]int64{
		"D/WALs/h,16020,1700000000000,D/oldWALs": 2, "D/WALs/*,16020,*/*,D/oldWALs/two": 2, "D/{WALs,oldWALs}": 2, "D/a,b": 1, "D,D/oldWALs": 3,
		"D/WALs/h,16020,1700000000000/two": 1,
	} {
		o := hbmr(t, nil, "walplayer", strings.ReplaceAll(paths, "D", dir), "--print").want(t, 0, "the logs hold no edits")
		if o.counter("LOGS_READ") != logs || o.counter("EMPTY_LOGS") != logs {
			t.Errorf("%s: want %d empty logs, got %s", paths, logs, o)
		}
	}
	hbmr(t, nil, "walplayer", "-Dwal.input.separator=;", dir+"/WALs;"+dir+"/oldWALs;", "--print").want(t, 0, "LOGS_READ=2")
	hbmr(t, nil, "walplayer", dir+","+dir+"/absent", "--print").want(t, 1, "absent")
	hbmr(t, nil, "walplayer", dir+","+dir+"/absent", "--print", "-Dwal.input.ignore.missing.files=true").want(t, 0, "warning", "absent")
	for _, wrong := range [][]string{
		{"a,b", "c"}, {"a,a", "b,c"}, {""}, {"--starttime", "2", "--endtime", "1"}, {"--versions", "1"}, {"--bulkload"}, {"-Dwal.other=1"},
		{"-Dwal.end.time=2026-13-01T00:00:00.0"}, {"-Dwal.end.time=2026-03-01T00:00:00.0Z"}, {"-Dwal.end.time=2026-03-01T00:00:00"},
	} {
		hbmr(t, nil, append([]string{"walplayer", dir, "--print"}, wrong...)...).want(t, 2)
	}
	if got, err := parseWALTime("1970-01-01T01:00:01.5", time.FixedZone("", 3600)); got != 1005 || err != nil {
		t.Errorf("a local time with 5 ms is %d, %v", got, err)
	}
}

package cli

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

// clusterPath resolves a URL as c's own clients do. ROOT stands for its root directory.
func clusterPath(t testing.TB, c *testcluster.Cluster, url string) storage.Path {
	t.Helper()
	config, err := conf.Load(c.ConfDir)
	if err != nil {
		t.Fatal(err)
	}
	files := storage.NewResolver(config)
	t.Cleanup(func() { _ = files.Close() })
	resolved, err := files.Resolve(strings.Replace(url, "ROOT", config.Get("hbase.rootdir", ""), 1))
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func wantNoStaging(t testing.TB, c *testcluster.Cluster, table string) {
	t.Helper()
	folders, err := clusterPath(t, c, "ROOT/staging").List(t.Context())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, folder := range folders {
		if strings.Contains(folder.Path.Base(), "__"+strings.ReplaceAll(table, ":", "_")+"__") {
			t.Errorf("%s is left behind", folder.Path)
		}
	}
}

// mostStoreFiles returns the most files that one family has in one region.
func mostStoreFiles(t testing.TB, c *testcluster.Cluster, table string) (most int) {
	counts := map[string]int{}
	for _, file := range c.StoreFiles(t, table) {
		counts[path.Dir(file)]++
		most = max(most, counts[path.Dir(file)])
	}
	return most
}

func TestBulkCopyIsExact(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table := c.Awkward(t, "bulk", 1)

	// Nothing but ZooKeeper's address says where the files go.
	visible := c.TableName(t, "bulk")
	o := hbmr(t, nil, "--zk", c.Key, "copytable", "--bulkload", "--new.name", visible, table).want(t, 0, "will be created")
	wantSameCells(t, c, table, testcluster.Scan{}, c, visible)
	if want := c.Digest(t, table, testcluster.Scan{}); o.counter("CELLS_STORED") != want.Cells {
		t.Errorf("want the counters of %+v, got %s", want, o)
	}
	if files := c.StoreFiles(t, visible); len(files) == 0 || slices.ContainsFunc(files, func(f string) bool { return !strings.Contains(f, "_SeqId_") }) {
		t.Errorf("want only loaded files, got %q", files)
	}
	wantNoStaging(t, c, visible)

	// These targets split elsewhere, and --peer.adr comes with the wrong hbase.rootdir.
	for to, flags := range map[*testcluster.Cluster][]string{c: {"-p", "7"}, peer: {"--peer.adr", peer.Key}} {
		raw := testcluster.AwkwardSchema(to.TableName(t, "bulk"))
		raw.Splits = [][]byte{{0x00, 0x01}, []byte("3"), []byte("r"), {0xFF}}
		to.CreateTable(t, raw)
		hbmr(t, c, append([]string{"copytable", "--bulkload", "--all.cells", "--new.name", raw.Name, table}, flags...)...).want(t, 0)
		wantSameCells(t, c, table, testcluster.Scan{Raw: true}, to, raw.Name)
		wantNoStaging(t, to, raw.Name)
	}
}

func TestBulkCopyAddsFewFiles(t *testing.T) {
	c := testcluster.Main(t)
	var splits [][]byte
	for i := 1; i < 20; i++ {
		splits = append(splits, testcluster.RowKey(i*50))
	}
	table := c.NewTable(t, []string{"a"}, splits...)
	c.Fill(t, table, testcluster.Rows{Family: "a", Count: 1000, Columns: 2, ValueSize: 50})
	c.HugeRow(t, table, []byte("huge"), "a", 6)
	target := testcluster.AwkwardSchema(c.TableName(t, "bulk")) // it does not compact
	target.Splits = nil
	c.CreateTable(t, target)

	hbmr(t, c, "copytable", "--bulkload", "--new.name", target.Name, table).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{}, c, target.Name)
	if most := mostStoreFiles(t, c, target.Name); most > 4 {
		t.Errorf("20 splits left %d files in one region", most)
	}
	folder := t.TempDir()
	hbmr(t, c, "copytable", "--hfile-output", "file://"+folder, "--new.name", target.Name, table).want(t, 0)
	if files := localHFiles(t, folder); len(files) > 4 {
		t.Errorf("20 splits left %d files for one region", len(files))
	}
}

// localHFiles describes the files in a folder's families.
func localHFiles(t testing.TB, folder string) map[string]hfile.Info {
	t.Helper()
	names, err := filepath.Glob(folder + "/*/[^.]*")
	if err != nil {
		t.Fatal(err)
	}
	infos := map[string]hfile.Info{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err == nil {
			infos[name], err = hfile.Describe(strings.NewReader(string(content)), int64(len(content)))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return infos
}

func TestJavaLoadsOurHFiles(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.Awkward(t, "bulk", 2)
	target := testcluster.AwkwardSchema(c.TableName(t, "bulk"))
	want := map[string][3]string{"a": {"ZSTD", "FAST_DIFF", "ROWCOL"}, "b": {"SNAPPY", "ROW_INDEX_V1", "NONE"}, testcluster.OddFamily: {"GZ", "NONE", "ROW"}}
	for _, family := range target.Families {
		format := want[family.Name]
		family.Settings["COMPRESSION"], family.Settings["DATA_BLOCK_ENCODING"], family.Settings["BLOOMFILTER"] = format[0], format[1], format[2]
	}
	c.CreateTable(t, target)
	folder := t.TempDir()
	args := []string{"copytable", "--all.cells", "--new.name", target.Name, table, "--hfile-output"}
	hbmr(t, c, append(args, folder)...).want(t, 0)
	hbmr(t, c, append(args, folder)...).want(t, 1, "already holds")
	for name, info := range localHFiles(t, folder) {
		if got := [3]string{string(info.Compression), string(info.Encoding), string(info.Bloom)}; got != want[string(info.FirstKey.Family())] {
			t.Errorf("%s is %v", name, got)
		}
	}
	c.RunTool(t, "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", "-Dhbase.loadincremental.fail.if.need.split.hfile=true", "file://"+folder, target.Name)
	wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target.Name)

	folder = t.TempDir()
	hbmr(t, c, append(args, folder, "-Dhbase.mapreduce.hfileoutputformat.compression=lz4", "-Dhbase.mapreduce.hfileoutputformat.datablock.encoding=PREFIX")...).want(t, 0)
	for name, info := range localHFiles(t, folder) {
		if info.Compression != hfile.LZ4 || info.Encoding != hfile.Prefix {
			t.Errorf("%s is %s and %s in spite of the keys", name, info.Compression, info.Encoding)
		}
	}
}

func TestBulkLoadStopsBeforeItLosesAnything(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"a"})
	c.Fill(t, table, testcluster.Rows{Family: "a", Count: 10, Columns: 1, ValueSize: 5})
	target := testcluster.Table{Name: c.TableName(t, ""), Families: []testcluster.Family{{Name: "a", Settings: map[string]string{"REPLICATION_SCOPE": "1"}}}}
	c.CreateTable(t, target)
	args := []string{"copytable", "--bulkload", "--new.name", target.Name, table}
	hbmr(t, c, args...).want(t, 1, "is replicated", "--allow replication")
	hbmr(t, c, append(args, "-Dhbase.replication.bulkload.enabled=true", "--dry-run")...).want(t, 0)
	hbmr(t, c, append(args, "--allow=replication", "-Dhbase.mapreduce.hfileoutputformat.compression=lzo")...).want(t, 1, "LZO")
	if cells := c.Digest(t, target.Name, testcluster.Scan{}).Cells; cells != 0 {
		t.Errorf("stopped runs wrote %d cells", cells)
	}
	hbmr(t, c, append(args, "--allow=replication")...).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{}, c, target.Name)
}

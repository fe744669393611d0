package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

// hfileOf returns an HFile with one cell in each row.
func hfileOf(t testing.TB, options hfile.Options, family, value string, rows ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := hfile.NewWriter(&out, options)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		fields := cell.Fields{Row: []byte(row), Family: []byte(family), Timestamp: 1, Type: cell.Put, Value: []byte(value)}
		_ = w.Append(cell.Block{}.Append(&fields).First()) // Close repeats a failure
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// folderOf writes files, closed to other users, on c's default file system.
func folderOf(t testing.TB, c *testcluster.Cluster, files map[string][]byte) storage.Path {
	t.Helper()
	folder := clusterPath(t, c, t.TempDir())
	t.Cleanup(func() { _ = folder.Dir().RemoveAll(context.WithoutCancel(t.Context())) })
	for name, content := range files {
		if err := folder.Join(name).WriteFile(t.Context(), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func countHFiles(t testing.TB, folder storage.Path) int {
	t.Helper()
	files, err := folder.Join("*", "[0-9a-f]*").Glob(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return len(files)
}

func TestCompleteBulkLoadTakesJavasHFiles(t *testing.T) {
	c := testcluster.Main(t)
	source := testcluster.Table{Name: c.TableName(t, ""), Splits: [][]byte{testcluster.RowKey(100)}}
	for _, name := range []string{"a", "b"} {
		source.Families = append(source.Families, testcluster.Family{Name: name, Settings: map[string]string{"COMPRESSION": "GZ"}})
	}
	c.CreateTable(t, source)
	var text strings.Builder
	for i := range 200 {
		fmt.Fprintf(&text, "%s\tx%d\ty%d\n", testcluster.RowKey(i), i, i)
	}
	input := folderOf(t, c, map[string][]byte{"in.tsv": []byte(text.String())}).Join("in.tsv")
	folder := input.Dir().Join("hfiles")
	c.RunTool(t, "ImportTsv", "-Dimporttsv.columns=HBASE_ROW_KEY,a:x,b:y", "-Dimporttsv.bulk.output="+folder.String(), source.Name, input.String())

	// A copy into a new table, which follows the files.
	created := c.TableName(t, "")
	hbmr(t, c, "completebulkload", "-Dcreate.table=no", folder.String(), created).want(t, 1, "does not exist")
	hbmr(t, c, "org.apache.hadoop.hbase.tool.LoadIncrementalHFiles", "-Dalways.copy.files=true", folder.String(), created).want(t, 0, "HFILES_LOADED=4")
	if want, got := c.Describe(t, source.Name), c.Describe(t, created); got != want {
		t.Errorf("the new table is\n%+v\nwant\n%+v", got, want)
	}
	if digest := c.Digest(t, created, testcluster.Scan{}); digest.Cells != 400 || countHFiles(t, folder) != 4 {
		t.Fatalf("want 400 cells and all 4 files, got %+v and %d", digest, countHFiles(t, folder))
	}

	// A move, after a split: two files are cut and two are not.
	c.Split(t, source.Name, testcluster.RowKey(150))
	hbmr(t, c, "completebulkload", "-Dhbase.loadincremental.fail.if.need.split.hfile=true", folder.String(), source.Name).want(t, 1, "spans", "0 of 4")
	hbmr(t, c, "BulkLoadHFilesTool", folder.String(), source.Name).want(t, 0, "HFILES_LOADED=4")
	wantSameCells(t, c, created, testcluster.Scan{}, c, source.Name)
	hbmr(t, c, "completebulkload", folder.String(), source.Name).want(t, 1, "holds no HFile")
	wantNoStaging(t, c, source.Name)

	// A live table's own files are never moved.
	tableFolder := clusterPath(t, c, c.StoreFiles(t, created)[0]).Dir().Dir().Dir()
	third := c.NewTable(t, []string{"a", "b"})
	hbmr(t, c, "completebulkload", tableFolder.String(), third).want(t, 1, "-loadTable")
	hbmr(t, c, "completebulkload", tableFolder.String(), third, "-loadTable").want(t, 0, "HFILES_LOADED=4")
	wantSameCells(t, c, created, testcluster.Scan{}, c, third)
	if files := c.StoreFiles(t, created); len(files) != 4 {
		t.Errorf("the table whose folder was loaded has %q", files)
	}
}

func TestCompleteBulkLoadTakesAHundredFilesInOneRegion(t *testing.T) {
	files := map[string][]byte{"_a/empty": hfileOf(t, hfile.Options{}, "_a", ""), "_a/_note": nil, "_logs/history": []byte("text")}
	for i := range 100 { // Java skips these names
		files[fmt.Sprintf("_a/%x.hfile", i)] = hfileOf(t, hfile.Options{}, "_a", "v", fmt.Sprint("a", i), fmt.Sprint("b", i))
	}
	c := testcluster.Main(t)
	// Local files are copied, and those on the cluster's HDFS are moved.
	for folder, wantLeft := range map[storage.Path]int{folderOf(t, testcluster.Peer(t), files): 101, folderOf(t, c, files): 1} {
		table := c.NewTable(t, []string{"_a"})
		hbmr(t, c, "completebulkload", folder.String(), table).want(t, 0, "HFILES_LOADED=100", "EMPTY_HFILES_SKIPPED=1", "HIDDEN_NAMES_SKIPPED=2")
		if rows, left := c.Digest(t, table, testcluster.Scan{}).Rows, countHFiles(t, folder); rows != 200 || left != wantLeft {
			t.Errorf("%s gave %d rows, and %d files are left", folder, rows, left)
		}
	}
}

func TestCompleteBulkLoadRefusesWhatJavaSkips(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"a"})
	good := hfileOf(t, hfile.Options{}, "a", "v", "row")
	for name, test := range map[string]struct {
		content []byte
		want    string
	}{
		"a/notes.txt":    {[]byte("text"), "a/notes.txt: not an HFile"},
		"a/cut":          {good[:len(good)-10], "a/cut: "},
		"a/nested/1":     {good, "a/nested is a folder"},
		"a/.tmp/1.top":   {good, "a/.tmp/1.top was left by Java's loader"},
		"a/other":        {hfileOf(t, hfile.Options{}, "b", "v", "row"), `a/other holds cells of family "b"`},
		"b/1":            {hfileOf(t, hfile.Options{}, "b", "v", "row"), `no family "b"`},
		"stray":          {good, "stray is in no family's folder"},
		"_RUNNING":       {nil, "unfinished"},
		"_temporary/0/x": {nil, "unfinished"},
	} {
		folder := folderOf(t, c, map[string][]byte{"a/0": good, name: test.content}).String()
		hbmr(t, c, "completebulkload", folder, table).want(t, 1, test.want)
	}
	hbmr(t, c, "completebulkload", folderOf(t, c, map[string][]byte{"a/0": good}).String(), table, "--dry-run").want(t, 0)
	if rows := c.Digest(t, table, testcluster.Scan{}).Rows; rows != 0 {
		t.Errorf("stopped runs loaded %d rows", rows)
	}
}

func TestCompleteBulkLoadKeepsWhatAServerRefuses(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"a"}, []byte("m"))
	// Hadoop's ZSTD and HBase's cannot read each other, so one of the two is foreign.
	files := map[string][]byte{
		"a/left":  hfileOf(t, hfile.Options{}, "a", "v", "a"),
		"a/both":  hfileOf(t, hfile.Options{}, "a", "v", "b", "x"),
		"a/right": hfileOf(t, hfile.Options{Compression: hfile.Zstd}, "a", "v", "y"),
		"a/zstd":  hfileOf(t, hfile.Options{Compression: hfile.Zstd, ZstdCodec: "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec"}, "a", "v", "z"),
	}
	folder := folderOf(t, c, files)
	o := hbmr(t, c, "completebulkload", folder.String(), table).want(t, 1, "refused the files", "1 of 4")
	if want := strings.ReplaceAll("partly loaded\t@both\nloaded\t@left\nnot loaded\t@right\nnot loaded\t@zstd\n", "@", folder.String()+"/a/"); o.stdout != want {
		t.Errorf("want\n%sgot %s", want, o)
	}
	for name, want := range files {
		info, err := folder.Join(name).Stat(t.Context())
		if intact := err == nil && info.Size == int64(len(want)) && info.Mode == 0o600; intact != (name != "a/left") {
			t.Errorf("%s is now %v (%v)", name, info, err)
		}
	}
	if rows := c.Digest(t, table, testcluster.Scan{}).Rows; rows != 2 {
		t.Errorf("the table has %d rows, want those of the left region", rows)
	}
	wantNoStaging(t, c, table)
}

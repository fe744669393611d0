package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// folder is a local export for a test to spoil.
type folder struct {
	t    *testing.T
	path string
}

func copyFolder(t *testing.T, from string) folder {
	f := folder{t, filepath.Join(t.TempDir(), "copy")}
	must(t, os.CopyFS(f.path, os.DirFS(from)))
	return f
}

func (f folder) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(f.path, name))
	must(f.t, err)
	return data
}

func (f folder) write(name string, data []byte) {
	must(f.t, os.WriteFile(filepath.Join(f.path, name), data, 0o666))
}

func (f folder) remove(names ...string) {
	for _, name := range names {
		must(f.t, os.Remove(filepath.Join(f.path, name)))
	}
}

func (f folder) edit(name string, change func([]byte) []byte) { f.write(name, change(f.read(name))) }

func (f folder) cut(name string, size int) { f.write(name, f.read(name)[:size]) }

func (f folder) flip(name string, at int) {
	f.edit(name, func(data []byte) []byte { data[at] ^= 1; return data })
}

func (f folder) replace(name, from, to string) {
	f.write(name, bytes.Replace(f.read(name), []byte(from), []byte(to), 1))
}

func TestImportRefusesBadExports(t *testing.T) {
	c := testcluster.Peer(t)
	table, missing := c.NewTable(t, []string{"d"}, testcluster.RowKey(100)), c.TableName(t, "")
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 200, Columns: 3, ValueSize: 100})
	good := filepath.Join(t.TempDir(), "good")
	hbmr(t, c, "export", table, good, "--compress", "none").want(t, 0)
	const part = "part-m-00001"

	for name, test := range map[string]struct {
		spoil func(folder)
		want  string
	}{
		"missing part":   {func(f folder) { f.remove(part) }, part + " is missing"},
		"no parts":       {func(f folder) { f.remove("part-m-00000", part) }, "part-m-00000 is missing"},
		"extra part":     {func(f folder) { f.write("part-m-00002", f.read(part)) }, "part-m-00002 is not in the export's manifest"},
		"cut part":       {func(f folder) { f.cut(part, 1000) }, part + " has 1000 bytes"},
		"unfinished":     {func(f folder) { f.remove("_SUCCESS") }, "copy is an unfinished export"},
		"cut manifest":   {func(f folder) { f.cut(manifest.Name, 100) }, manifest.Name + ": the manifest is damaged"},
		"newer manifest": {func(f folder) { f.replace(manifest.Name, `"version": 1`, `"version": 2`) }, "use a newer hbmr"},
		"empty folder":   {func(f folder) { f.remove("part-m-00000", part, manifest.Name) }, "holds no export"},
		"inner folder":   {func(f folder) { must(f.t, os.Mkdir(filepath.Join(f.path, "day1"), 0o777)) }, "day1 is a folder inside"},
	} {
		t.Run(name, func(t *testing.T) {
			f := copyFolder(t, good)
			test.spoil(f)
			wantOneLine(t, hbmr(t, c, "import", missing, good, f.path).want(t, exitFailed, test.want))
		})
	}
	hbmr(t, c, "import", missing, good+"x").want(t, exitFailed, "no input at file://"+good+"x")
	// A pattern, expanded by a shell or by hbmr, is no way around the checks.
	short := copyFolder(t, good)
	short.remove(part)
	expanded, _ := filepath.Glob(filepath.Join(short.path, "*"))
	hbmr(t, c, append([]string{"import", missing}, expanded...)...).want(t, exitFailed, part+" is missing", "--allow gap")
	hbmr(t, c, "import", missing, filepath.Join(short.path, "part-*")).want(t, exitFailed, part+" is missing")
	hbmr(t, c, "import", missing, good, "--columns", "HBASE_ROW_KEY,d:a").want(t, exitFailed, "does not choose cells")
	hbmr(t, c, "import", missing, short.path, "--allow", "gap", "--dry-run").want(t, 0)
	unfinished := copyFolder(t, good)
	unfinished.remove("_SUCCESS")
	hbmr(t, c, "import", missing, filepath.Join(unfinished.path, "part-*")).want(t, exitFailed, "unfinished")
	hbmr(t, c, "import", missing, good, good).want(t, exitFailed, "twice")
	if c.Exists(t, missing) {
		t.Fatal("something was written before the input had been checked")
	}

	// Damage inside a value, which only a checksum shows.
	f, target := copyFolder(t, good), c.NewTable(t, []string{"d"})
	f.flip(part, len(f.read(part))-1)
	hbmr(t, c, "import", target, f.path).want(t, exitFailed, part, "checksum")
	hbmr(t, c, "import", target, filepath.Join(f.path, "part-*")).want(t, exitFailed, part, "checksum")
	hbmr(t, c, "import", target, filepath.Join(f.path, "part-m-00000")).want(t, 0)
	if want, got := c.Digest(t, table, testcluster.Scan{Stop: testcluster.RowKey(100)}), c.Digest(t, target, testcluster.Scan{}); got != want {
		t.Errorf("the table holds %+v, want the undamaged part's %+v", got, want)
	}
}

func TestImportAppliesIncrementsInOrder(t *testing.T) {
	c := testcluster.Main(t)
	table, root := createAwkwardTarget(t, c, c.TableName(t, "exports")), "file://"+t.TempDir()
	write := func(row, value string, timestamp int64, kind testcluster.CellType) {
		c.Write(t, table, testcluster.Cell{Row: []byte(row), Family: "a", Qualifier: []byte("q"), Value: []byte(value), Timestamp: timestamp, Type: kind})
	}
	export := func(name string, args ...string) string {
		hbmr(t, c, append([]string{"export", table, root + "/" + name, "--all.cells"}, args...)...).want(t, 0)
		return root + "/" + name
	}
	write("deleted", "gone", 10, testcluster.Put)
	write("rewritten", "first", 95, testcluster.Put)
	full := export("series/0", "--endtime", "100")
	write("deleted", "", 150, testcluster.DeleteColumn)
	write("rewritten", "second", 95, testcluster.Put)
	first := export("series/1", "--starttime", "90", "--endtime", "200", "--format", "jsonl")
	write("new", "third", 250, testcluster.Put)
	before := time.Now().UnixMilli()
	second := export("series/2", "--starttime", "200", "--format", "parquet")
	third, late := export("series/3", "--starttime", fmt.Sprint(before)), export("late", "--starttime", fmt.Sprint(time.Now().UnixMilli()+60_000))

	missing := c.TableName(t, "exports")
	hbmr(t, c, "import", missing, full, second).want(t, exitFailed, "gap from 100", full, second, "--allow gap")
	hbmr(t, c, "import", missing, full, first, second, late).want(t, exitFailed, "gap from", late)
	hbmr(t, c, "import", missing, first, full).want(t, exitFailed, "oldest first")
	hbmr(t, c, "import", missing, full, second, "--allow", "gap", "--dry-run").want(t, 0)
	hbmr(t, c, "import", missing, full, first, "--filter", "ValueFilter(=,'binary:gone')").want(t, exitFailed, "--allow deleted")
	hbmr(t, c, "import", missing, full, "-D"+filterClassKey+"=org.apache.hadoop.hbase.filter.PrefixFilter", "-D"+filterArgsKey+"=d", "--dry-run").want(t, 0)
	hbmr(t, c, "import", missing, full, first, "--filter", "ColumnPrefixFilter('d')", "--allow", "deleted", "--dry-run").want(t, 0)
	if c.Exists(t, missing) {
		t.Fatal("something was written before the windows had been checked")
	}

	together(t, map[string][]string{
		"live":      {full, first, second, third},
		"pattern":   {root + "/series/*"},
		"recursive": {root + "/series", "-D" + recursiveKey + "=true"},
		"bulkload":  {full, first, second, third, "--bulkload"},
	}, func(t *testing.T, args []string) {
		target := c.TableName(t, "exports")
		hbmr(t, c, append([]string{"import", target}, args...)...).want(t, 0, "export 4 of 4")
		wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
	})

	target, hfiles := createAwkwardTarget(t, c, c.TableName(t, "exports")), c.HDFS+"/exports/"+filepath.Base(filepath.Dir(t.TempDir()))
	hbmr(t, c, "import", "-D"+importOutputKey+"="+hfiles, target, full, first, second).want(t, 0)
	if digest := c.Digest(t, target, testcluster.Scan{Raw: true}); digest.Cells > 0 {
		t.Fatalf("writing HFiles put %+v in the table", digest)
	}
	c.RunTool(t, "BulkLoadHFilesTool", hfiles, target)
	wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
}

func TestImportChoosesCells(t *testing.T) {
	c := testcluster.Peer(t)
	// The oracle scans a restored table: in the original, a time range also uncovers deleted cells.
	table, dir := c.TableName(t, "exports"), t.TempDir()
	hbmr(t, c, "export", c.Awkward(t, "exports", 6), dir).want(t, 0)
	hbmr(t, c, "import", table, dir).want(t, 0)
	const expression = "QualifierFilter(>=,'binary:q')"
	type choice struct {
		args []string
		scan testcluster.Scan
	}
	together(t, map[string]choice{
		"rows": {[]string{"--startrow", `\x10`, "--stoprow", "w", "--families", "a"},
			testcluster.Scan{Start: []byte{0x10}, Stop: []byte("w"), Columns: []testcluster.Column{{Family: "a"}}}},
		"times":  {[]string{"--starttime", "1005", "--endtime", "1015", "--versions", "2"}, testcluster.Scan{MinTime: 1005, MaxTime: 1015, Versions: 2}},
		"filter": {[]string{"--filter", expression, "--split-size", "20KB"}, testcluster.Scan{Filter: expression}},
	}, func(t *testing.T, chosen choice) {
		target := c.TableName(t, "exports")
		hbmr(t, c, slices.Concat([]string{"import", target, dir}, chosen.args)...).want(t, 0)
		wantSameCells(t, c, table, chosen.scan, c, target)
	})
	hbmr(t, c, "import", c.NewTable(t, []string{"a", "b", testcluster.OddFamily}), dir).want(t, exitFailed, "--allow versions")
}

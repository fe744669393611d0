package cli

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// javaKeepsTags makes Java's tools carry tags, which they drop by default.
const javaKeepsTags = "-Dhbase.client.rpc.codec=org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"

// runJavaJobs runs command lines of Java's tools in one JVM.
func runJavaJobs(t *testing.T, c *testcluster.Cluster, jobs ...[]string) {
	t.Helper()
	var lines strings.Builder
	for _, job := range jobs {
		fmt.Fprintln(&lines, strings.Join(job, "\t"))
	}
	file := filepath.Join(t.TempDir(), "jobs")
	must(t, os.WriteFile(file, []byte(lines.String()), 0o666))
	c.RunJava(t, "testdata/Jobs.java", file)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// together runs subtests several at a time, since they mostly wait for tables
// to be created and dropped.
func together[T any](t *testing.T, cases map[string]T, run func(*testing.T, T)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	for name, c := range cases {
		slots <- struct{}{}
		group.Go(func() {
			t.Run(name, func(t *testing.T) { run(t, c) })
			<-slots
		})
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
}

// createAwkwardTarget creates an empty table of one region for an awkward table's cells.
func createAwkwardTarget(t *testing.T, c *testcluster.Cluster, name string) string {
	table := testcluster.AwkwardSchema(name)
	table.Splits = nil
	c.CreateTable(t, table)
	return name
}

func javaCompression(kind string, c codec.Codec) []string {
	return []string{"-D" + outputCompressKey + "=true", "-D" + outputTypeKey + "=" + kind, "-D" + outputCodecKey + "=" + c.Class()}
}

func TestExportsCrossWithJavaInEachModeAndCodec(t *testing.T) {
	c := testcluster.Main(t)
	table, root := c.Awkward(t, "exports", 1), c.HDFS+"/exports/"+rand.Text()

	type crossing struct {
		keys                     []string
		raw, readOnly            bool
		ours, javas, javasTarget string
	}
	crossings := map[string]crossing{}
	add := func(name string, keys []string, readOnly bool) {
		for suffix, raw := range map[string]bool{"-plain": false, "-raw": true} {
			crossings[name+suffix] = crossing{
				append(slices.Clone(keys), fmt.Sprintf("-D%s=%t", exportRawKey, raw)), raw, readOnly,
				root + "/ours-" + name + suffix, root + "/java-" + name + suffix, c.TableName(t, "exports"),
			}
		}
	}
	add("NONE", javaCompression("NONE", codec.Zlib), false)
	// Hadoop's own zstd codec needs a native library, so HBase's stands for it.
	for _, compression := range []codec.Codec{codec.Zlib, codec.Gzip, codec.Snappy, codec.LZ4, codec.ZstdBlocks, codec.Bzip2} {
		for _, kind := range []string{"RECORD", "BLOCK"} {
			add(kind+"-"+compression.String(), javaCompression(kind, compression), compression == codec.Bzip2)
		}
	}

	together(t, crossings, func(t *testing.T, x crossing) {
		if !x.readOnly {
			hbmr(t, c, slices.Concat([]string{"Export"}, x.keys, []string{table, x.ours, "1000"})...).want(t, 0)
			createAwkwardTarget(t, c, x.javasTarget)
		}
	})
	var jobs [][]string
	for _, x := range crossings {
		jobs = append(jobs, slices.Concat([]string{"Export", javaKeepsTags}, x.keys, []string{table, x.javas, "1000"}))
		if !x.readOnly {
			jobs = append(jobs, []string{"Import", javaKeepsTags, x.javasTarget, x.ours})
		}
	}
	runJavaJobs(t, c, jobs...)
	together(t, crossings, func(t *testing.T, x crossing) {
		if !x.readOnly {
			wantSameCells(t, c, table, testcluster.Scan{Raw: x.raw}, c, x.javasTarget)
			c.Drop(t, x.javasTarget)
		}
		target := createAwkwardTarget(t, c, c.TableName(t, "exports"))
		hbmr(t, c, "Import", target, x.javas, "--split-size", "50KB").want(t, 0)
		wantSameCells(t, c, table, testcluster.Scan{Raw: x.raw}, c, target)
	})
}

func TestExportAndImportTakeJavasCommandLines(t *testing.T) {
	c := testcluster.Peer(t)
	table, root := c.Awkward(t, "exports", 2), "file://"+t.TempDir()
	type line struct{ keys, arguments []string }
	exports := map[string]line{
		"window": {[]string{"-D" + scanRowStartKey + `=\x10`, "-D" + scanRowStopKey + `=\xF0`, "-D", scanFamiliesKey + "= a, b"}, []string{"2", "1003", "1015"}},
		"regex":  {[]string{"-Dmapred.output.compress=true"}, []string{"3", "0", "9223372036854775807", "^^(wide|ver)"}},
		"prefix": {[]string{"-Dhbase.export.scanner.batch=7", "-Dhbase.export.scanner.caching=3"}, []string{"1", "0", "2000", `\xFF`}},
	}
	imports := []string{
		"-D" + filterClassKey + "=org.apache.hadoop.hbase.filter.PrefixFilter", "-D" + filterArgsKey + "=row",
		"-D" + renameKey + "=a:b,b:a", "-D" + durabilityKey + "=async_wal", "-Dimport.bulk.hasLargeResult=true",
	}
	javas, ours := createAwkwardTarget(t, c, c.TableName(t, "exports")), createAwkwardTarget(t, c, c.TableName(t, "exports"))
	hbmr(t, c, "export", table, root+"/default", "--all.cells").want(t, 0)
	jobs := [][]string{slices.Concat([]string{"Import", javaKeepsTags}, imports, []string{javas, root + "/default"})}
	for name, l := range exports {
		jobs = append(jobs, slices.Concat([]string{"Export", javaKeepsTags}, l.keys, []string{table, root + "/" + name}, l.arguments))
	}
	runJavaJobs(t, c, jobs...)

	hbmr(t, c, slices.Concat([]string{"import"}, imports, []string{ours, root + "/default"})...).want(t, 0)
	wantSameCells(t, c, javas, testcluster.Scan{Raw: true}, c, ours)

	together(t, exports, func(t *testing.T, l line) {
		name := filepath.Base(t.Name())
		javas, ours := createAwkwardTarget(t, c, c.TableName(t, "exports")), createAwkwardTarget(t, c, c.TableName(t, "exports"))
		hbmr(t, c, slices.Concat([]string{"export"}, l.keys, []string{table, root + "/our-" + name}, l.arguments)...).want(t, 0)
		hbmr(t, c, "import", ours, root+"/our-"+name).want(t, 0)
		hbmr(t, c, "import", javas, root+"/"+name).want(t, 0)
		wantSameCells(t, c, javas, testcluster.Scan{Raw: true}, c, ours)
	})
}

func TestExportOfAHugeRowCrossesWithJava(t *testing.T) {
	c := testcluster.Peer(t)
	table, root := c.NewTable(t, []string{"d"}), "file://"+t.TempDir()
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 100, Columns: 2, ValueSize: 10})
	c.HugeRow(t, table, testcluster.RowKey(50), "d", 13)
	javas := c.NewTable(t, []string{"d"})
	hbmr(t, c, "export", table, root+"/ours").want(t, 0)
	runJavaJobs(t, c, []string{"Import", javas, root + "/ours"},
		slices.Concat([]string{"Export", "-Dhbase.export.scanner.batch=2"}, javaCompression("BLOCK", codec.Snappy), []string{table, root + "/java"}))
	wantSameCells(t, c, table, testcluster.Scan{}, c, javas)

	for _, export := range []string{"/ours", "/java"} {
		target := c.NewTable(t, []string{"d"})
		o := hbmr(t, c, "import", target, root+export, "--split-size", "1MB").want(t, 0)
		if wantSameCells(t, c, table, testcluster.Scan{}, c, target); o.counter("ROWS_READ") != 100 || strings.Contains(o.stderr, "with a sort") {
			t.Errorf("%s: the row was divided between splits: %s", export, o)
		}
	}
}

func TestImportRefusesBadExportsOfJava(t *testing.T) {
	c := testcluster.Peer(t)
	table, good := c.NewTable(t, []string{"d"}, testcluster.RowKey(1000), testcluster.RowKey(2000)), filepath.Join(t.TempDir(), "good")
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 3000, Columns: 3, ValueSize: 100})
	c.RunTool(t, "Export", table, "file://"+good)
	const part, sums = "part-m-00001", ".part-m-00001.crc"

	for name, test := range map[string]struct {
		spoil      func(folder)
		want       []string
		beforehand bool
	}{
		"missing part":      {func(f folder) { f.remove(part, sums) }, []string{part + " is missing"}, true},
		"missing last part": {func(f folder) { f.remove("part-m-00002") }, []string{"part-m-00002 is missing"}, true},
		"unfinished":        {func(f folder) { f.remove("_SUCCESS"); f.write("_temporary", nil) }, []string{"unfinished"}, true},
		"empty part":        {func(f folder) { f.write(part, nil) }, []string{part, "is empty"}, true},
		"foreign": {func(f folder) { f.remove(sums); f.replace(part, "client.Result", "client.Delete") },
			[]string{part, "not an export of a table"}, true},
		"text":             {func(f folder) { f.write("notes.csv", []byte("a,b\n")) }, []string{"notes.csv", "importtsv"}, true},
		"cut, with sums":   {func(f folder) { f.cut(part, 200_000) }, []string{part, "cut short"}, true},
		"value, with sums": {func(f folder) { f.flip(part, 200_000) }, []string{part, "bytes 199680 to 200192"}, false},
		"cut":              {func(f folder) { f.remove(sums); f.cut(part, 200_000) }, []string{part + ": at byte 199", "cut short"}, false},
		"zeroed": {func(f folder) {
			f.remove(sums)
			f.edit(part, func(data []byte) []byte { clear(data[200_000:204_096]); return data })
		}, []string{part + ": at byte", "damaged"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := copyFolder(t, good)
			test.spoil(f)
			for _, splitSize := range []string{"30KB", "1GB"} {
				args := []string{"import", table, f.path, "--split-size", splitSize, fmt.Sprintf("--dry-run=%t", test.beforehand)}
				hbmr(t, c, args...).want(t, exitFailed, test.want...)
			}
		})
	}

	missing := c.TableName(t, "")
	hbmr(t, c, "import", missing, good).want(t, exitFailed, "create it first")
	f := copyFolder(t, good)
	f.remove("_SUCCESS")
	f.write("part-m-00003", f.read(part)) // the same rows twice, so the parts are out of order
	target := c.NewTable(t, []string{"d"})
	hbmr(t, c, "import", target, f.path).want(t, 0, "nothing shows that it is complete", "starting again with a sort")
	wantSameCells(t, c, table, testcluster.Scan{}, c, target)
}

package cli

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
)

// s3Keys returns the arguments that lead to a server.
func s3Keys(server *tests3.Server, more ...string) []string {
	config := server.Configure(&conf.Config{})
	for _, key := range config.Keys() {
		more = append(more, "-D"+key+"="+config.Get(key, ""))
	}
	return more
}

// wantRestored exports a table raw, and restores it to a table that is missing.
func wantRestored(t *testing.T, c *testcluster.Cluster, table, dir string, format, keys []string) {
	t.Helper()
	target := c.TableName(t, "exports")
	hbmr(t, c, slices.Concat([]string{"export", table, dir, "--all.cells"}, format, keys)...).want(t, 0)
	hbmr(t, c, append([]string{"import", target, dir}, keys...)...).want(t, 0, "will be created")
	wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
	if want, got := c.Describe(t, table), c.Describe(t, target); got != want {
		t.Errorf("the restored table is\n%+v\nwant\n%+v", got, want)
	}
}

func TestExportRestoresInEachFormatAndStore(t *testing.T) {
	c, s3 := testcluster.Main(t), tests3.Fake(t, nil)
	table := c.Awkward(t, "exports", 3)
	local, hdfs := "file://"+t.TempDir(), "/exports/"+rand.Text()
	together(t, map[string][]string{
		"default local": {local + "/a b%20[1]"},
		"zstd HDFS":     {hdfs + "/seq", "--compress", "zstd", "-p", "1"},
		"default S3":    {s3.URL() + "/seq"},
		"jsonl local":   {local + "/jsonl", "--format", "jsonl"},
		"jsonl HDFS":    {hdfs + "/jsonl", "--format", "jsonl", "--compress", "gzip"},
		"jsonl S3":      {s3.URL() + "/jsonl", "--format", "jsonl", "--compress", "zstd"},
		"parquet HDFS":  {hdfs + "/parquet", "--format", "parquet"},
		"parquet S3":    {s3.URL() + "/parquet", "--format", "parquet", "--compress", "zstd"},
	}, func(t *testing.T, args []string) { wantRestored(t, c, table, args[0], args[1:], s3Keys(s3)) })
}

func TestExportPipesIntoImport(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.Awkward(t, "exports", 4)
	together(t, map[string][]string{"seq": nil, "jsonl": {"--format", "jsonl"}, "gzip": {"--format", "jsonl", "--compress", "gzip"}},
		func(t *testing.T, format []string) {
			target := createAwkwardTarget(t, c, c.TableName(t, "exports"))
			o := hbmr(t, c, append([]string{"export", table, "-", "--all.cells", "--json"}, format...)...).want(t, 0, `"exit_code":0`)
			hbmrWithInput(t, c, o.stdout[:len(o.stdout)-3], "import", target, "-").want(t, exitFailed, "standard input")
			if digest := c.Digest(t, target, testcluster.Scan{Raw: true}); digest.Cells > 0 {
				t.Errorf("a cut stream left %+v", digest)
			}
			hbmrWithInput(t, c, o.stdout, "import", target, "-").want(t, 0)
			wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
		})

	// A user's mapper keeps one family, and yields its records backwards.
	var mapped []string
	for line := range strings.Lines(hbmr(t, c, "export", table, "-", "--format", "jsonl").want(t, 0).stdout) {
		var record struct{ Family string }
		if must(t, json.Unmarshal([]byte(line), &record)); record.Family == "b" {
			mapped = append(mapped, line)
		}
	}
	slices.Reverse(mapped)
	target := createAwkwardTarget(t, c, c.TableName(t, "exports"))
	hbmrWithInput(t, c, strings.Join(mapped, ""), "import", target, "-").want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{Columns: []testcluster.Column{{Family: "b"}}}, c, target)

	parquet := hbmr(t, c, "export", table, "-", "--format", "parquet", "--families", "b").want(t, 0).stdout
	hbmrWithInput(t, c, parquet, "import", target, "-").want(t, exitFailed, "save it as a plain file")
	f := folder{t, t.TempDir()}
	f.write("saved", []byte(parquet))
	target = createAwkwardTarget(t, c, c.TableName(t, "exports"))
	hbmr(t, c, "import", target, filepath.Join(f.path, "saved")).want(t, 0)
	wantSameCells(t, c, table, testcluster.Scan{Columns: []testcluster.Column{{Family: "b"}}}, c, target)
}

func TestExportOfColumns(t *testing.T) {
	c := testcluster.Peer(t)
	table, root := c.TableName(t, ""), t.TempDir()
	c.CreateTable(t, testcluster.Table{Name: table, Splits: [][]byte{[]byte("b")}, Families: []testcluster.Family{
		{Name: "d", Settings: map[string]string{"VERSIONS": "2"}}, {Name: "unlisted"},
	}})
	put := func(row, qualifier, value string, timestamp int64) testcluster.Cell {
		return testcluster.Cell{Row: []byte(row), Family: "d", Qualifier: []byte(qualifier), Value: []byte(value), Timestamp: timestamp}
	}
	c.Write(t, table,
		put("=cmd", "name", "=1+1", 2), put("=cmd", "name", "older", 1), put("=cmd", "n", "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFB", 1),
		put("a", "name", "'@x, \"Zoë\"", 1), put("b", "n", "\x00\x00\x00\x00\x00\x00\x01\x00", 1),
		testcluster.Cell{Row: []byte("c"), Family: "unlisted", Timestamp: 1})
	const columns = "HBASE_ROW_KEY,d:name,d:n=long"
	const csv = "HBASE_ROW_KEY,d:name,d:n\n'=cmd,'=1+1,-5\na,\"''@x, \"\"Zoë\"\"\",\nb,,256\nc,,\n"
	if got := hbmr(t, c, "export", table, "-", "--format", "csv", "--columns", columns).want(t, 0).stdout; got != csv {
		t.Errorf("got\n%s\nwant\n%s", got, csv)
	}

	newest := testcluster.Scan{Versions: 1, Columns: []testcluster.Column{{Family: "d"}}, IgnoreTimestamps: true}
	wantNewest := func(t *testing.T, target string) {
		if want, got := c.Digest(t, table, newest), c.Digest(t, target, testcluster.Scan{Raw: true, IgnoreTimestamps: true}); got != want {
			t.Errorf("got %v, want %v", c.Cells(t, target, testcluster.Scan{}), c.Cells(t, table, newest))
		}
	}
	together(t, map[string]string{"csv": "csv", "tsv": "tsv", "jsonl": "jsonl", "parquet": "parquet"}, func(t *testing.T, format string) {
		target, dir := c.TableName(t, ""), filepath.Join(root, format)
		hbmr(t, c, "export", table, dir, "--format", format, "--columns", columns).want(t, 0)
		hbmr(t, c, "import", target, dir).want(t, 0)
		wantNewest(t, target)
	})
	together(t, map[string]string{"piped csv": "csv", "piped tsv": "tsv", "piped jsonl": "jsonl"}, func(t *testing.T, format string) {
		target := c.NewTable(t, []string{"d"})
		records := hbmr(t, c, "export", table, "-", "--format", format, "--columns", columns).want(t, 0).stdout
		hbmrWithInput(t, c, records[:len(records)-2], "import", target, "-", "--columns", columns).want(t, exitFailed, "standard input")
		hbmrWithInput(t, c, records, "import", target, "-", "--columns", columns).want(t, 0)
		wantNewest(t, target)
	})
	hbmrWithInput(t, c, csv+csv, "import", table, "-", "--columns", columns).want(t, exitFailed, "repeats the header")

	failed := filepath.Join(root, "failed")
	hbmr(t, c, "export", table, failed, "--format", "csv", "--columns", "HBASE_ROW_KEY,d:n=int").want(t, exitFailed, "d:n", "row ")
	hbmr(t, c, "export", table, failed, "--format", "csv", "--columns", "HBASE_ROW_KEY,e:n").want(t, exitFailed, "e:n")
	wantNoFolder(t, failed)
}

func wantNoFolder(t *testing.T, path string) {
	t.Helper()
	if entries, err := os.ReadDir(path); !os.IsNotExist(err) {
		t.Errorf("a failed export left %v, %v", entries, err)
	}
}

func TestExportOfNothingRestoresTheSchema(t *testing.T) {
	c := testcluster.Peer(t)
	table, target, dir := c.NewTable(t, []string{"d"}, []byte("m")), c.TableName(t, ""), t.TempDir()
	hbmr(t, c, "export", table, dir, "--dry-run").want(t, 0)
	hbmr(t, c, "export", table, dir, "--prefix", "a", "--startrow", "b").want(t, 0)
	hbmr(t, c, "export", table, dir).want(t, exitFailed, dir, "already holds")
	hbmr(t, c, "import", target, dir).want(t, 0)
	if want, got := c.Describe(t, table), c.Describe(t, target); got != want {
		t.Errorf("the restored table is\n%+v\nwant\n%+v", got, want)
	}
}

func TestExportFailsWhenItsOutputDoes(t *testing.T) {
	c := testcluster.Peer(t)
	table, target := c.NewTable(t, []string{"d"}, testcluster.RowKey(10)), c.TableName(t, "")
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 1000, Columns: 2, ValueSize: 500})

	t.Run("no room", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "out")
		program := hbmrCommand(t, c, "export", table, dir)
		limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f 100 && exec "$@"`, "sh"}, program.Args...)...)
		limited.Env = program.Env
		output, _ := limited.CombinedOutput()
		outcome{code: limited.ProcessState.ExitCode(), stderr: string(output)}.want(t, exitFailed, dir+"/part-m-00001", "file too large")
		hbmr(t, c, "export", table, dir, "--resume").want(t, 0, "resuming")
	})
	t.Run("full output", func(t *testing.T) {
		var stderr bytes.Buffer
		code := Run(t.Context(), withCluster(c, []string{"export", table, "-"}), Streams{Out: fullDisk{}, Err: &stderr})
		outcome{code: code, stderr: stderr.String()}.want(t, exitFailed, "no space left")
	})
	for _, name := range []string{"part-m-00001", "_manifest.json", "_SUCCESS"} {
		t.Run("refused upload of "+name, func(t *testing.T) {
			var refusing atomic.Bool
			refusing.Store(true)
			s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, name) && refusing.Load() {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				next.ServeHTTP(w, r)
			})
			hbmr(t, c, s3Keys(s3, "export", table, s3.URL()+"/out", "-p", "1")...).want(t, exitFailed, s3.URL()+"/out/"+name)
			hbmr(t, c, s3Keys(s3, "import", target, s3.URL()+"/out")...).want(t, exitFailed, "unfinished export")
			refusing.Store(false)
			hbmr(t, c, s3Keys(s3, "export", table, s3.URL()+"/out", "--resume")...).want(t, 0, "resuming with")
			hbmr(t, c, s3Keys(s3, "verify", "--export", s3.URL()+"/out", table)...).want(t, 0)
		})
	}
	t.Run("killed before its manifest", func(t *testing.T) {
		reached, killed := make(chan struct{}), make(chan struct{})
		s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "_manifest.json") {
				close(reached)
				<-killed
				return
			}
			next.ServeHTTP(w, r)
		})
		program := hbmrCommand(t, c, s3Keys(s3, "export", table, s3.URL()+"/out")...)
		must(t, program.Start())
		go func() {
			_ = program.Wait()
			close(killed)
		}()
		select {
		case <-reached:
			must(t, program.Process.Kill())
			<-killed
		case <-killed:
			t.Fatalf("the export ended by itself: %s", program.ProcessState)
		}
		hbmr(t, c, s3Keys(s3, "import", target, s3.URL()+"/out")...).want(t, exitFailed, "unfinished export")
	})
	if c.Exists(t, target) {
		t.Error("a failed export was imported")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestExportAndImportStayWithinTheirMemory(t *testing.T) {
	const limit = 256 << 20
	c := testcluster.Main(t)
	var splits [][]byte
	for i := 1; i < 8; i++ {
		splits = append(splits, testcluster.RowKey(i*7500))
	}
	table, target, dir := c.NewTable(t, []string{"d"}, splits...), c.TableName(t, ""), "file://"+t.TempDir()
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 60_000, Columns: 5, ValueSize: 1000})
	for _, args := range [][]string{{"export", table, dir}, {"import", target, dir}} {
		o := hbmrProcess(t, c, args...).want(t, 0)
		if t.Logf("%s: %d MiB", args[0], o.peakRSS>>20); o.peakRSS > limit || o.counter("BYTES_READ") < limit {
			t.Errorf("%s took %d MiB: %s", args[0], o.peakRSS>>20, o)
		}
	}
	wantSameCells(t, c, table, testcluster.Scan{}, c, target)
}

func TestExportAndImportRefuseWrongUsage(t *testing.T) {
	nowhere := silentServer(t).Addr().String()
	for line, cause := range map[string]string{
		`export t`:                                            "between 2 and 6",
		`export t d --format avro`:                            "not a format",
		`export t d --format csv`:                             "--columns",
		`export t d --columns d:a`:                            "--format",
		`export t d --compress lzo`:                           "not supported",
		`export t d --compress bzip2`:                         "not written",
		`export t d 0`:                                        "from 1 up",
		`export t d 1 --versions 2`:                           "one of the two",
		`export t d 1 9 5`:                                    "comes before",
		`export t d 1 0 5 \xZ`:                                "bad escape",
		`export t ftp://host/d`:                               "not supported",
		`import t`:                                            "at least 2",
		`import t - d`:                                        "give - alone",
		`import t d --columns d:a=long8`:                      "long8",
		`export t d --format jsonl --compress snappy`:         "use gzip",
		`export t d --format parquet --compress zlib`:         "Parquet",
		`export t d --format jsonl --columns d:a --all.cells`: "delete markers",
		`export t d -Dmapreduce.output.basename=x`:            "could change the result",
		`import t d -DHBASE_IMPORTER_RENAME_CFS=a`:            "OLD:NEW",
		`import t d -Dimport.filter.class=com.example.Mine`:   "Mine",
		`export t d -Dmapred.output.compress=true -Dmapred.output.compression.type=x`: "NONE, RECORD or BLOCK",
	} {
		wantOneLine(t, hbmr(t, nil, append([]string{"--zk", nowhere}, strings.Fields(line)...)...).want(t, exitUsage, cause))
	}
}

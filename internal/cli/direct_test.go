package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// snapshots takes and inspects a cluster's snapshots.
type snapshots struct {
	client *hbase.Client
	root   storage.Path
}

func snapshotsOf(t *testing.T, c *testcluster.Cluster) snapshots {
	config, err := conf.Load(c.ConfDir)
	must(t, err)
	client, err := hbase.Connect(t.Context(), config, nil)
	must(t, err)
	files := storage.NewResolver(config)
	t.Cleanup(func() {
		client.Close()
		must(t, files.Close())
	})
	root, err := files.Resolve(config.Get(rootDirKey, ""))
	must(t, err)
	return snapshots{client, root}
}

// name returns an unused name. A snapshot of that name is deleted when the test ends.
func (s snapshots) name(t *testing.T) string {
	name := "s-" + rand.Text()
	t.Cleanup(func() { must(t, s.client.DeleteSnapshot(context.WithoutCancel(t.Context()), name)) })
	return name
}

func (s snapshots) take(t *testing.T, table string, ttl time.Duration) string {
	parsed, err := schema.ParseTableName(table)
	must(t, err)
	name := s.name(t)
	must(t, s.client.TakeSnapshot(t.Context(), name, parsed, ttl))
	return name
}

// temporary returns the names of a table's temporary snapshots, finished or not.
func (s snapshots) temporary(t *testing.T, table string) (names []string) {
	for _, folder := range []string{".tmp", "."} {
		found, err := snapshot.Folder(s.root).Join(folder, "hbmr-"+strings.Replace(table, ":", "_", 1)+"-*").Glob(t.Context())
		must(t, err)
		for _, info := range found {
			names = append(names, info.Path.Base())
		}
	}
	return names
}

// onFirstWrite is an output that calls a function in the middle of a run.
type onFirstWrite struct {
	bytes.Buffer
	once sync.Once
	do   func()
}

func (w *onFirstWrite) Write(b []byte) (int, error) {
	w.once.Do(w.do)
	return w.Buffer.Write(b)
}

func runWithOutput(ctx context.Context, c *testcluster.Cluster, out io.Writer, args ...string) outcome {
	var stderr bytes.Buffer
	code := Run(ctx, withCluster(c, args), Streams{Out: out, Err: &stderr})
	return outcome{code: code, stderr: stderr.String()}
}

// allCells prints every visible cell of what args name.
func allCells(t *testing.T, c *testcluster.Cluster, args ...string) string {
	t.Helper()
	cells := hbmr(t, c, slices.Concat([]string{"export"}, args, []string{"-", "--format", "jsonl"})...).want(t, 0).stdout
	if cells == "" {
		t.Fatalf("%q has no cells", args)
	}
	return cells
}

func wantCells(t *testing.T, want string, c *testcluster.Cluster, args ...string) {
	t.Helper()
	if got := allCells(t, c, args...); got != want {
		t.Errorf("%q gave other cells than the live table: %d lines, want %d", args, strings.Count(got, "\n"), strings.Count(want, "\n"))
	}
}

func TestEveryReaderGivesTheLiveResultFromFiles(t *testing.T) {
	c := testcluster.Main(t)
	s, table, exported := snapshotsOf(t, c), c.Awkward(t, "direct", 4), "file://"+t.TempDir()
	name := s.take(t, table, 0)
	hbmr(t, c, "exportsnapshot", "--snapshot", name, "--copy-to", exported).want(t, 0)

	report := func(t *testing.T, c *testcluster.Cluster, input []string) string {
		dir := filepath.Join(t.TempDir(), "report")
		hbmr(t, c, slices.Concat([]string{"cellcounter"}, input, []string{"file://" + dir})...).want(t, 0)
		return reportIn(t, dir)
	}
	rows, cells, raw, lines := count(t, c, table), allCells(t, c, table), allCells(t, c, table, "--all.cells"), report(t, c, []string{table})
	for way, input := range map[string][]string{
		"snapshot": {name, "--snapshot"},
		"direct":   {table, "--direct"},
		"rootdir":  {name, "--snapshot", "--rootdir", exported},
	} {
		t.Run(way, func(t *testing.T) {
			cluster := c
			if way == "rootdir" {
				cluster = nil
			}
			if got := count(t, cluster, input...); got != rows {
				t.Errorf("counted %d rows, want %d", got, rows)
			}
			wantCells(t, cells, cluster, input...)
			wantCells(t, raw, cluster, append(input, "--all.cells")...)
			if report(t, cluster, input) != lines {
				t.Error("cellcounter's report differs from the live table's")
			}
			target := c.TableName(t, "direct")
			hbmr(t, c, append([]string{"copytable", "--new.name", target}, input...)...).want(t, 0)
			wantSameCells(t, c, table, testcluster.Scan{}, c, target)
		})
	}
	if left := s.temporary(t, table); left != nil {
		t.Errorf("%q are left behind", left)
	}

	t.Run("an increment must start where the snapshot ends", func(t *testing.T) {
		taken, err := snapshot.Load(t.Context(), s.root, name)
		must(t, err)
		dir := t.TempDir()
		hbmr(t, c, "export", name, "--snapshot", "file://"+dir).want(t, 0)
		if next := fmt.Sprintf(`"next": ?%d\b`, taken.Taken.UnixMilli()); !regexp.MustCompile(next).MatchString(filesUnder(t, dir)["_manifest.json"]) {
			t.Errorf("the manifest lacks %s", next)
		}
	})
	t.Run("bulk load", func(t *testing.T) {
		target := c.TableName(t, "direct")
		args := []string{"CopyTable", "--new.name=" + target, "--snapshot", "--bulkload", "--all.cells", name}
		if plan := hbmr(t, c, append(args, "--dry-run")...).want(t, 0); strings.Contains(plan.stdout, "through a sort") {
			t.Errorf("want no sort, got %s", plan)
		}
		if o := hbmr(t, c, args...).want(t, 0); strings.Contains(o.stderr, "SPILL") {
			t.Errorf("want no sort, got %s", o)
		}
		wantSameCells(t, c, table, testcluster.Scan{Raw: true}, c, target)
	})
	t.Run("restore", func(t *testing.T) {
		hbmr(t, c, "copytable", table, "--direct", "--new.name", table).want(t, exitFailed, "onto itself")
		c.Drop(t, table)
		c.CreateTable(t, testcluster.AwkwardSchema(table))
		hbmr(t, c, "copytable", name, "--snapshot", "--new.name", table).want(t, 0)
		wantCells(t, cells, c, table)
	})
}

func TestDirectLeavesNoSnapshot(t *testing.T) {
	c := testcluster.Main(t)
	s, table := snapshotsOf(t, c), c.NewTable(t, []string{"d"}, testcluster.RowKey(10000))
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 20000, Columns: 1, ValueSize: 200})
	export := []string{"export", table, "-", "--direct", "--format", "jsonl"}
	check := func(after string) {
		t.Helper()
		if left := s.temporary(t, table); left != nil {
			t.Fatalf("%q are left behind after %s", left, after)
		}
	}

	hbmr(t, c, "rowcounter", table, "--direct", "--dry-run").want(t, 0, "takes no snapshot")
	if files := c.StoreFiles(t, table); len(files) > 0 {
		t.Errorf("a dry run flushed %q", files)
	}
	hbmr(t, c, "rowcounter", table, "nofamily", "--direct").want(t, exitFailed, "took the snapshot hbmr-"+table, "has no family")
	check("a failure")

	ctx, interrupt := context.WithCancelCause(t.Context())
	runWithOutput(ctx, c, &onFirstWrite{do: func() {
		defer interrupt(Interrupt{syscall.SIGINT})
		for _, name := range s.temporary(t, table) {
			if taken, err := snapshot.Load(ctx, s.root, name); err != nil || taken.CheckExpiry(time.Now().Add(73*time.Hour)) == nil {
				t.Errorf("a killed run would leave %s for good: %v", name, err)
			}
		}
	}}, export...).want(t, 130, "took the snapshot")
	check("an interrupt in mid-read")

	ctx, interrupt = context.WithCancelCause(t.Context())
	finished := make(chan outcome, 1)
	go func() { finished <- runWithOutput(ctx, c, &onFirstWrite{do: func() { <-ctx.Done() }}, export...) }()
	for len(finished) == 0 && s.temporary(t, table) == nil {
		time.Sleep(time.Millisecond)
	}
	interrupt(Interrupt{syscall.SIGINT})
	(<-finished).want(t, 130)
	check("an interrupt while the master takes it")

	together(t, map[string]int{"one": 1, "another": 2}, func(t *testing.T, _ int) {
		hbmr(t, c, "rowcounter", table, "--direct", "--expectedCount", "20000", "--work-dir", t.TempDir()).want(t, 0)
	})
	check("two runs at once")
}

func TestSnapshotIsReadWhileItsFilesAreArchived(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"}, testcluster.RowKey(25000))
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 30000, Columns: 1, ValueSize: 500})
	want, name, before := allCells(t, c, table), snapshotsOf(t, c).take(t, table, 0), c.StoreFiles(t, table)

	out := &onFirstWrite{do: func() {
		if err := c.Fixture().MajorCompact(table); err != nil {
			t.Error(err)
		}
	}}
	runWithOutput(t.Context(), c, out, "export", name, "-", "--snapshot", "--format", "jsonl", "--split-size", "1G").want(t, 0)
	if after := c.StoreFiles(t, table); out.String() != want || slices.Contains(after, before[0]) {
		t.Errorf("got %d bytes, want %d; the files were %q and are %q", out.Len(), len(want), before, after)
	}
}

func TestReadingFilesIsRefusedClearly(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	s, table := snapshotsOf(t, c), c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 100, Columns: 1, ValueSize: 10})
	expired, name := s.take(t, table, time.Second), s.take(t, table, 0)
	time.Sleep(time.Second)

	for _, refusal := range []struct {
		code int
		text string
		args []string
	}{
		{exitUsage, "give one of the two", []string{table, "--direct", "--snapshot"}},
		{exitUsage, "not a snapshot's name", []string{"../data", "--snapshot"}},
		{exitUsage, "write a URL", []string{table, "--rootdir="}},
		{exitFailed, "there is no snapshot " + table, []string{table, "--snapshot"}},
		{exitFailed, "does not exist", []string{table + "x", "--direct"}},
		{exitFailed, "expired at", []string{expired, "--snapshot"}},
		{exitFailed, "another cluster's", []string{name, "--snapshot", "--zk", peer.Key}},
		{exitFailed, "another cluster's", []string{table, "--direct", "--zk", peer.Key}},
		{exitFailed, "has no hbase.id", []string{table, "--direct", "--rootdir", "file://" + t.TempDir()}},
		{exitFailed, "unflushed edits", []string{table, "--rootdir", s.root.String()}},
		{exitFailed, "add --snapshot", []string{name, "--rootdir", s.root.String()}},
	} {
		wantOneLine(t, hbmr(t, c, append([]string{"rowcounter"}, refusal.args...)...).want(t, refusal.code, refusal.text))
	}
	hbmr(t, nil, "rowcounter", table, "--direct", "--zk", c.Key).want(t, exitFailed, "-Dhbase.rootdir=URL")

	revived := "file://" + t.TempDir()
	hbmr(t, c, "exportsnapshot", "--snapshot", expired, "--copy-to", revived).want(t, exitFailed, "expired at")
	hbmr(t, c, "exportsnapshot", "--snapshot", expired, "--copy-to", revived, "--no-source-verify", "--reset-ttl").want(t, 0)
	hbmr(t, nil, "rowcounter", expired, "--snapshot", "--rootdir", revived, "--expectedCount", "100").want(t, 0)

	closed := c.HDFS + "/exports/" + rand.Text()
	hbmr(t, c, "exportsnapshot", "--snapshot", name, "--copy-to", closed, "--chmod", "600").want(t, 0)
	t.Setenv("HADOOP_USER_NAME", "stranger")
	hbmr(t, nil, "rowcounter", name, "--snapshot", "--rootdir", closed).want(t, exitFailed, "permission denied", "HBase's own user")
}

func TestStoppedClusterIsRead(t *testing.T) {
	c, err := testcluster.Start(t.Context(), testcluster.Options{Standalone: true})
	must(t, err)
	defer func() { must(t, c.Stop()) }()
	dir := filepath.Join(c.Dir, "hbase")
	root := "--rootdir=file://" + dir

	// Both tables keep the parents of a split and a merge, and references to their files.
	want := map[string]string{}
	for table, tracker := range map[string]string{"listed": "DEFAULT", "ns:tracked": "FILE"} {
		c.CreateTable(t, testcluster.Table{
			Name: table, Families: []testcluster.Family{{Name: "d"}, {Name: "m", Settings: map[string]string{"IS_MOB": "true", "MOB_THRESHOLD": "10"}}},
			Attributes: map[string]string{"hbase.store.file-tracker.impl": tracker, "COMPACTION_ENABLED": "false"},
			Splits:     [][]byte{testcluster.RowKey(100), testcluster.RowKey(200)},
		})
		c.Fill(t, table, testcluster.Rows{Family: "d", Count: 400, Columns: 2, ValueSize: 20})
		c.Fill(t, table, testcluster.Rows{Family: "m", Count: 300, Columns: 1, ValueSize: 50})
		c.Flush(t, table)
		c.Merge(t, table, testcluster.RowKey(100))
		c.Split(t, table, testcluster.RowKey(350))
		c.Fill(t, table, testcluster.Rows{Family: "d", Count: 380, Columns: 1, ValueSize: 20, Seed: 1}) // only the stop flushes these
		want[table] = allCells(t, c, table)
	}
	hbmr(t, nil, "rowcounter", "listed", root).want(t, exitFailed, "unflushed edits", "/WALs/")
	c.RunJava(t, "testdata/SnapshotSteps.java", "snapshot s listed", "clone s cloned")
	want["cloned"] = want["listed"]
	c.Write(t, "listed", testcluster.Cell{Row: []byte("last"), Family: "d", Timestamp: 1, Value: []byte("unflushed")})
	want["listed"] = allCells(t, c, "listed")

	c.RunJava(t, "testdata/SnapshotSteps.java", "shutdown")
	for deadline := time.Now().Add(time.Minute); hbmr(t, nil, "rowcounter", "listed", root).code != 0 && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	for table, cells := range want {
		wantCells(t, cells, nil, table, root)
	}
	references, _ := filepath.Glob(dir + "/data/ns/tracked/*/d/[0-9a-f]*.*")
	regions, _ := filepath.Glob(dir + "/data/default/listed/*/.regioninfo")
	if len(references) == 0 || len(regions) != 6 {
		t.Fatalf("want references and 6 regions on disk, got %q and %q", references, regions)
	}

	// A flush that the tracker never recorded is not part of the store.
	must(t, os.WriteFile(filepath.Join(filepath.Dir(references[0]), "abc123"), []byte("half a file"), 0o600))
	main := testcluster.Main(t)
	target := main.TableName(t, "")
	hbmr(t, main, "copytable", "ns:tracked", root, "--new.name", target).want(t, 0)
	if got, want := count(t, main, target), count(t, nil, "ns:tracked", root); got != want || got != 400 {
		t.Errorf("the copy has %d rows of %d, want 400", got, want)
	}

	edits := filepath.Join(filepath.Dir(filepath.Dir(references[0])), "recovered.edits", "0000000000000000042")
	must(t, os.WriteFile(edits, []byte("PWAL"), 0o600))
	hbmr(t, nil, "rowcounter", "ns:tracked", root).want(t, exitFailed, edits, "unflushed edits")

	for _, folder := range []string{"WALs", "oldWALs"} {
		must(t, os.RemoveAll(filepath.Join(dir, folder)))
	}
	hbmr(t, nil, "rowcounter", "listed", root).want(t, exitFailed, "-Dhbase.wal.dir=URL")
	hbmr(t, nil, "rowcounter", "listed", root, "-Dhbase.wal.dir=file://"+dir, "--expectedCount=401").want(t, 0)
}

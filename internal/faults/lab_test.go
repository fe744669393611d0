//go:build faults

package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/testproxy"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/storage"
)

const (
	// The source is just large enough that a sort in the least memory spills.
	sourceRows = 4000
	valueSize  = 250
	source     = "source"
	// replica is a stale copy that no job changes.
	replica      = "replica"
	keptSnapshot = "kept"
	scannerLease = 6 * time.Second
	badLine      = "a line of one field\n"
)

// lab is the servers, and the inputs that all runs share.
type lab struct {
	*testcluster.Cluster
	java    *testcluster.Fixture
	s3      *tests3.Server
	s3Proxy testproxy.Proxy
	files   *storage.Resolver
	binary  string
	dir     string

	want      testcluster.Digest
	unbroken  map[string]*run // by job
	runCount  int
	oldLitter map[string]bool
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLab(t *testing.T) *lab {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{DataNodes: 2, Site: map[string]string{
		"hbase.client.scanner.timeout.period": fmt.Sprint(scannerLease.Milliseconds()),
		"hbase.server.thread.wakefrequency":   "1000", // how often leases are checked
		"hbase.quota.enabled":                 "true",
		"hbase.quota.refresh.period":          "1000",
		"hbase.hstore.blockingWaitTime":       "2000", // how long a full memstore stays so
		// HBase goes on with the one DataNode that is left.
		"dfs.client.block.write.replace-datanode-on-failure.enable": "false",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	l := &lab{Cluster: cluster, java: cluster.Fixture(), s3: tests3.Fake(t, nil), dir: t.TempDir(), oldLitter: map[string]bool{}}
	l.binary, err = filepath.Abs(*binary)
	must(t, err)
	l.s3Proxy, err = testproxy.Start("127.0.0.1:0", strings.TrimPrefix(l.s3.Endpoint, "http://"))
	must(t, err)
	t.Cleanup(l.s3Proxy.Stop)
	config, err := conf.Load(l.ConfDir)
	must(t, err)
	l.files = storage.NewResolver(l.s3.Configure(config))
	t.Cleanup(func() { must(t, l.files.Close()) })
	l.makeSource(t)
	l.makeInputs(t)
	return l
}

func schemaOf(name string, attributes map[string]string, borders ...int) testcluster.Table {
	table := testcluster.Table{Name: name, Attributes: attributes, Families: []testcluster.Family{{Name: "a"}, {Name: "b"}}}
	for _, border := range borders {
		table.Splits = append(table.Splits, testcluster.RowKey(border))
	}
	return table
}

func columnsOf(family string, rows int, seed int64) testcluster.Rows {
	return testcluster.Rows{Family: family, Count: rows, Columns: map[string]int{"a": 2, "b": 1}[family], ValueSize: valueSize, Seed: seed}
}

// makeSource overwrites cells with equal keys, so that their order in the logs matters.
func (l *lab) makeSource(t *testing.T) {
	l.CreateTable(t, schemaOf(source, nil, 1000, mergeRow, 3000))
	for _, rows := range []testcluster.Rows{columnsOf("b", sourceRows/2, 9), columnsOf("a", sourceRows, 1), columnsOf("b", sourceRows, 2)} {
		l.Fill(t, source, rows)
	}
	l.want = l.Digest(t, source, testcluster.Scan{})
	logs, err := l.path("/hbase/WALs/*/*[0-9]").Glob(t.Context())
	must(t, err)
	for _, log := range logs {
		must(t, copyFile(t.Context(), log.Path, l.path("/in/logs").Join(log.Path.Base())))
	}
	l.Flush(t, source)
}

// makeStale fills a table with some of the source's cells, some wrong ones and an extra row.
func (l *lab) makeStale(table string) error {
	for _, rows := range []testcluster.Rows{columnsOf("a", sourceRows/2, 1), columnsOf("b", sourceRows, 2), columnsOf("b", sourceRows/8, 3)} {
		if err := l.java.Fill(table, rows); err != nil {
			return err
		}
	}
	return l.java.Write(table, testcluster.Cell{Row: append(testcluster.RowKey(700), '+'), Family: "a", Timestamp: 1, Value: []byte("extra")})
}

func (l *lab) makeInputs(t *testing.T) {
	l.CreateTable(t, schemaOf(replica, nil, mergeRow))
	must(t, l.makeStale(replica))
	must(t, os.WriteFile(filepath.Join(l.dir, "in.tsv"), l.sourceAsText(t), 0o600))
	for _, args := range [][]string{
		{"export", source, "/in/export"},
		{"export", source, l.s3.URL() + "/in/export"},
		{"hashtable", source, "/in/hashes"},
		{"import", source, "/in/export", "--hfile-output", "/in/hfiles"},
		{"exportsnapshot", "--table", source, "--target", keptSnapshot, "--copy-to", "/in/root"},
	} {
		_, err := l.plainly(t.Context(), args...)
		must(t, err)
	}
	stream, err := l.plainly(t.Context(), "export", source, "-")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(l.dir, "in.stream"), stream, 0o600))
}

// sourceAsText has a line for each row, after lines that they supersede and a bad one.
func (l *lab) sourceAsText(t *testing.T) []byte {
	var text bytes.Buffer
	for i := range sourceRows / 2 {
		fmt.Fprintf(&text, "%s\told\told\told\n", testcluster.RowKey(2*i))
	}
	text.WriteString(badLine)
	for row := range slices.Chunk(l.Cells(t, source, testcluster.Scan{}), 3) {
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\n", row[0].Row, row[0].Value, row[1].Value, row[2].Value)
	}
	return text.Bytes()
}

// siteFlags lead hbmr to the servers.
func (l *lab) siteFlags() []string {
	return []string{
		"--conf", l.ConfDir, "-Dfs.s3a.endpoint=http://" + l.s3Proxy.Listen, "-Dfs.s3a.endpoint.region=us-east-1",
		"-Dfs.s3a.access.key=" + tests3.AccessKey, "-Dfs.s3a.secret.key=" + tests3.SecretKey,
	}
}

// plainly runs hbmr under no fault, to make an input or read an output, and returns its stdout.
func (l *lab) plainly(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hangAfter)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, l.binary, slices.Concat(args, l.siteFlags(), []string{"--quiet"})...)
	command.Env, command.Stderr = environment(l.dir), &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("hbmr %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

// environment keeps hbmr's temporary files and its default work folder under dir.
func environment(dir string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir, "XDG_STATE_HOME=" + dir, "HADOOP_USER_NAME=" + conf.HadoopUser(),
		"AWS_EC2_METADATA_DISABLED=true", "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
}

// path resolves one of the suite's own URLs.
func (l *lab) path(url string) storage.Path {
	path, err := l.files.Resolve(url)
	if err != nil {
		panic(err)
	}
	return path
}

func readFile(ctx context.Context, path storage.Path) ([]byte, error) {
	file, err := path.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, file.Size()))
}

func copyFile(ctx context.Context, from, to storage.Path) error {
	data, err := readFile(ctx, from)
	if err != nil {
		return err
	}
	return to.WriteFile(ctx, data, 0o644)
}

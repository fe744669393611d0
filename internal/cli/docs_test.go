package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
)

// scriptsOf returns the shell blocks of a page of the docs.
func scriptsOf(t *testing.T, name string) (scripts []string) {
	page, err := os.ReadFile(filepath.Join("../../docs", name))
	must(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		scripts = append(scripts, string(block[1]))
	}
	return scripts
}

// runScript runs a script against c, with the real program on its PATH, and returns its output.
func runScript(t *testing.T, c *testcluster.Cluster, script string, env ...string) string {
	t.Helper()
	binary, err := buildBinary()
	must(t, err)
	shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Env = append([]string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "HBASE_CONF_DIR=" + c.ConfDir, "AWS_EC2_METADATA_DISABLED=true",
	}, env...)
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func createFilled(t *testing.T, c *testcluster.Cluster, table string) {
	c.CreateTable(t, testcluster.Table{Name: table, Families: []testcluster.Family{{Name: "d"}}, Splits: [][]byte{testcluster.RowKey(500)}})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 1000, Columns: 2, ValueSize: 10})
}

func TestMovingToAnotherClusterAsDocumented(t *testing.T) {
	old, fresh, tables := testcluster.Main(t), testcluster.Peer(t), []string{"crm:people", "crm:visits"}
	for _, table := range tables {
		createFilled(t, old, table)
		t.Cleanup(func() { old.Drop(t, table); fresh.Drop(t, table) })
	}
	scripts, env := scriptsOf(t, "migrating-a-cluster.md"), []string{"NEW=" + fresh.ConfDir, "STATE=" + t.TempDir()}
	bulkCopy, catchUp, check := scripts[0], scripts[1], scripts[2]

	var stopped atomic.Bool
	var writer sync.WaitGroup
	stopWriter := func() { stopped.Store(true); writer.Wait() }
	defer stopWriter()
	writer.Go(func() {
		for i := 0; !stopped.Load(); i++ {
			if err := old.Fixture().Write(tables[i%2], edit(testcluster.Put, i*7%1200, "written"), deleteRow(i*13%900)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	runScript(t, old, bulkCopy, env...)
	runScript(t, old, catchUp, env...)
	stopWriter()
	runScript(t, old, catchUp, env...)
	for _, table := range tables {
		wantSameVisibleCells(t, old, table, fresh, table)
	}

	// No time window sees a backdated cell, or a delete whose marker is gone.
	backdated := edit(testcluster.Put, 5000, "backdated")
	backdated.Timestamp = 1
	old.Write(t, tables[0], backdated, deleteRow(950))
	old.Flush(t, tables[0])
	old.MajorCompact(t, tables[0])
	runScript(t, old, catchUp, env...)
	if output := runScript(t, old, check, env...); !strings.Contains(output, string(backdated.Row)) || !strings.Contains(output, string(testcluster.RowKey(950))) {
		t.Errorf("the check does not name both rows:\n%s", output)
	}
	wantSameVisibleCells(t, old, tables[0], fresh, tables[0])
}

func TestBackupsAsDocumented(t *testing.T) {
	const table, restored = "books:ledger", "books:restored"
	c, s3 := testcluster.Main(t), tests3.Fake(t, nil)
	createFilled(t, c, table)
	t.Cleanup(func() { c.Drop(t, table); c.Drop(t, restored) })
	site, config := "<configuration>", s3.Configure(&conf.Config{})
	for _, key := range config.Keys() {
		site += "<property><name>" + key + "</name><value>" + config.Get(key, "") + "</value></property>"
	}
	hadoop := t.TempDir()
	must(t, os.WriteFile(filepath.Join(hadoop, "core-site.xml"), []byte(site+"</configuration>"), 0o600))
	scripts, env := scriptsOf(t, "backups.md"), []string{"HADOOP_CONF_DIR=" + hadoop, "BACKUPS=" + s3.URL() + "/hbase", "STATE=" + t.TempDir()}
	nightly, restore := scripts[0], scripts[1]

	for i, night := range [][]string{
		{"WEEK=2026-W01", "DAY=2026-01-04"}, {"WEEK=2026-W02", "DAY=2026-01-05"}, {"WEEK=2026-W02", "DAY=2026-01-06"}, {"WEEK=2026-W02", "DAY=2026-01-07"},
	} {
		c.Write(t, table, edit(testcluster.Put, i, night[1]), deleteRow(600+i))
		runScript(t, c, nightly, append(night, env...)...)
	}
	increment := hbmr(t, c, s3Keys(s3, "import", table, s3.URL()+"/hbase/books.ledger/2026-W02/2026-01-07", "--hfile-output", "file://"+t.TempDir())...)
	if rows := increment.want(t, 0).counter("ROWS_READ"); rows != 8 {
		t.Errorf("the last increment has %d rows, want the 8 that changed within its overlap", rows)
	}
	runScript(t, c, restore, append(env, "WEEK=2026-W02")...)
	wantSameVisibleCells(t, c, table, c, restored)
}

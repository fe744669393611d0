//go:build yarn || kubernetes

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// awkwardText would be taken apart by a shell, by Hadoop, by YAML or by Kubernetes.
const awkwardText = `a b,'c' "d" $(JOB_COMPLETION_INDEX) $$ ${user.name} #e: %41 <&> é`

// engineSecret stands for a credential.
const engineSecret = "hunter2hunter2"

func buildStatic(t *testing.T, pkg string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", path, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

// hdfsText returns the URL of textInput on the cluster's HDFS, in a folder of that name.
func hdfsText(t *testing.T, f resumeFixture, name string) string {
	target := clusterPath(t, f.c, f.hdfsDir(t)).Join(name, "lines")
	must(t, upload(t.Context(), strings.TrimPrefix(textInput(t), "file://")+"/in.tsv", target))
	return target.Dir().String()
}

// engineJobs returns tests that compare an engine's runs with local ones. run gets
// the job's command line.
func engineJobs(f resumeFixture, run func(t *testing.T, args ...string) outcome) map[string]func(*testing.T) {
	c := f.c
	return map[string]func(*testing.T){
		"rowcounter": func(t *testing.T) {
			table := c.NewTable(t, []string{"d"}, []byte("b"))
			for _, row := range []string{awkwardText + "1", awkwardText + "2", "a", "z"} {
				c.Write(t, table, testcluster.Cell{Row: []byte(row), Family: "d", Timestamp: 1})
			}
			args := []string{"rowcounter", table, "--prefix", awkwardText, "--expectedCount", "3"}
			o := run(t, args...).want(t, exitDifference)
			if wantSameCounters(t, o, hbmr(t, c, args...)); o.stdout != fmt.Sprintln(2) {
				t.Errorf("got %s", o)
			}
		},
		"export": func(t *testing.T) {
			dir := f.hdfsDir(t) + "/$(HOME) 'x' #1"
			wantSameCounters(t, run(t, "export", f.table, dir).want(t, exitDone), hbmr(t, c, "export", f.table, f.hdfsDir(t)))
			f.wantExport(t, dir)
		},
		"copytable": func(t *testing.T) {
			target := c.TableName(t, "")
			run(t, "copytable", f.table, "--new.name", target, "--peer.conf", c.ConfDir, "--direct", "--bulkload").want(t, exitDone)
			f.wantCopy(t, target)
		},
		"importtsv": func(t *testing.T) {
			target, local := c.NewTable(t, []string{"d"}, []byte("key5")), c.TableName(t, "")
			flags := []string{hdfsText(t, f, "in put"), "-Dimporttsv.columns=HBASE_ROW_KEY,d:v", "--split-size", "400KB", "--timestamp", "5", "--bulkload"}
			o := run(t, append([]string{"importtsv", target}, flags...)...).want(t, exitRejected, "stage 2")
			wantSameCounters(t, o, hbmr(t, c, append([]string{"importtsv", local, "--rejects", t.TempDir() + "/local"}, flags...)...))
			wantSameCells(t, c, local, testcluster.Scan{}, c, target)
			wantNoStaging(t, c, target)
		},
	}
}

// wantSameSummary compares an engine's run of examples/summary, which reduces, with a local one.
func wantSameSummary(t *testing.T, c *testcluster.Cluster, program string, run func(args ...string) outcome) {
	table, target, local := c.NewTable(t, []string{"d"}, []byte("o5")), c.TableName(t, ""), c.TableName(t, "")
	var cells []testcluster.Cell
	for i := range 100 {
		for qualifier, value := range map[string]string{"city": fmt.Sprint("c", i%7), "cents": fmt.Sprint(i)} {
			cells = append(cells, testcluster.Cell{Row: fmt.Append(nil, "o", i), Family: "d", Qualifier: []byte(qualifier), Timestamp: 1, Value: []byte(value)})
		}
	}
	c.Write(t, table, cells...)
	run(table, target).want(t, exitDone, "stage 2")
	must(t, exec.CommandContext(t.Context(), program, withCluster(c, []string{table, local})...).Run())
	values := func(table string) (all []string) { // each run has its own time
		for _, cell := range c.Cells(t, table, testcluster.Scan{}) {
			all = append(all, fmt.Sprintf("%q %q %q", cell.Row, cell.Qualifier, cell.Value))
		}
		return all
	}
	if got, want := values(target), values(local); !slices.Equal(got, want) || len(got) == 0 {
		t.Errorf("got %s, want %s", got, want)
	}
}

// securedCopy starts a cluster with Kerberos, that has a table to copy and an empty one.
func securedCopy(t *testing.T) (_ *testcluster.Cluster, source, target string) {
	c, err := testcluster.Start(t.Context(), testcluster.Options{Kerberos: "authentication", RegionServers: 1})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	source, target = c.NewTable(t, []string{"d"}, testcluster.RowKey(50)), c.NewTable(t, []string{"d"})
	c.Fill(t, source, testcluster.Rows{Family: "d", Count: 100, Columns: 2, ValueSize: 10})
	return c, source, target
}

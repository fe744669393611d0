//go:build yarn || kubernetes

package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// awkwardText would be taken apart by a shell, by Hadoop, by YAML or by Kubernetes.
const awkwardText = `a b,'c' "d" $(JOB_COMPLETION_INDEX) $$ ${user.name} #e: %41 <&> é`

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

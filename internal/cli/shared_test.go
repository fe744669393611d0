package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// plannedJob is a job whose workers are processes of their own.
type plannedJob struct {
	*testing.T
	cluster *testcluster.Cluster
	dir     string
	// splits are those that the last plan or commit has printed.
	splits []string
}

func (f resumeFixture) plan(t *testing.T, args ...string) *plannedJob {
	t.Helper()
	p := &plannedJob{T: t, cluster: f.c, dir: f.hdfsDir(t)}
	p.splits = strings.Fields(hbmr(t, f.c, append([]string{"plan", p.dir, "--workers", "2", "--"}, args...)...).want(t, exitDone, "stage 1 has").stdout)
	return p
}

func (p *plannedJob) work(stdin string, flags ...string) error {
	worker := hbmrCommand(p, p.cluster, append([]string{"worker", p.dir}, flags...)...)
	var stdout, stderr bytes.Buffer
	worker.Dir, worker.Stdin, worker.Stdout, worker.Stderr = p.TempDir(), strings.NewReader(stdin), &stdout, &stderr
	if err := worker.Run(); err != nil || stdout.Len() > 0 {
		return fmt.Errorf("the worker of %q%s ended with %v: %s%s", stdin, flags, err, &stdout, &stderr) //nolint:errorlint // it may be nil
	}
	return nil
}

// finish gives each stage two shards and, at the same time, a second attempt at its first split.
func (p *plannedJob) finish(code, stages int) outcome {
	p.Helper()
	for stage := 1; ; stage++ {
		var workers errgroup.Group
		workers.Go(func() error { return p.work("", "--shard", "0/2") })
		workers.Go(func() error { return p.work("", "--shard", "1/2", "-p", "1") })
		workers.Go(func() error { return p.work("0\t" + p.splits[0] + "\n") })
		must(p, workers.Wait())
		o := hbmr(p, p.cluster, "commit", p.dir)
		if stage == stages {
			if left, err := clusterPath(p, p.cluster, p.dir).List(p.Context()); o.want(p, code).code == code && len(left) != 1 {
				p.Errorf("the plan's folder holds %v, %v", left, err)
			}
			return o
		}
		p.splits = strings.Fields(o.want(p, exitNextStage, fmt.Sprintf("stage %d has", stage+1)).stdout)
	}
}

func TestWorkersRunPlannedJobs(t *testing.T) {
	f := newResumeFixture(t)
	c := f.c
	together(t, map[string]func(*testing.T){
		"rowcounter, with a split missing": func(t *testing.T) {
			p := f.plan(t, "rowcounter", f.table, "--split-size", "1GB", "--expectedCount", "1")
			must(t, p.work("1.0"))
			o := hbmr(t, c, "commit", p.dir, "--json").want(t, exitFailed, fmt.Sprintf("1 of the 2 splits: 1.1 (rows ['%s', ''))", testcluster.RowKey(fixtureRows/2)))
			var summary struct{ Result plannedStage }
			if must(t, json.Unmarshal([]byte(o.stdout), &summary)); len(summary.Result.Splits) != 1 || summary.Result.Splits[0].Name != "1.1" || summary.Result.Workers != 2 {
				t.Errorf("got %s", o)
			}
			hbmrWithInput(t, c, "1.2", "worker", p.dir).want(t, exitUsage, "there is no split 1.2")
			hbmrWithInput(t, c, "2.0", "worker", p.dir).want(t, exitUsage, "no stage 2 yet")
			o = p.finish(exitDifference, 1)
			if wantSameCounters(t, o, hbmr(t, c, "rowcounter", f.table)); o.stdout != fmt.Sprintln(fixtureRows) {
				t.Errorf("got %s", o)
			}
			must(t, p.work("1.0"))
			hbmr(t, c, "commit", p.dir).want(t, exitDifference, "has ended already")
		},
		"export, with a worker killed": func(t *testing.T) {
			dir := f.hdfsDir(t)
			p := f.plan(t, "export", f.table, dir)
			resumable{T: t, cluster: c, args: []string{"worker", p.dir, "--shard", "0/1"}}.killAt("working on")
			p.finish(exitDone, 1)
			f.wantExport(t, dir)
		},
		"copytable, direct, in bulk and verified": func(t *testing.T) {
			target := c.TableName(t, "")
			f.plan(t, "copytable", f.table, "--new.name", target, "--direct", "--bulkload", "--verify").finish(exitDone, 2)
			f.wantCopy(t, target)
		},
		"importtsv in bulk": func(t *testing.T) {
			input, target, local, rejects := textInput(t), c.NewTable(t, []string{"d"}, []byte("key5")), c.TableName(t, ""), t.TempDir()
			flags := []string{input, "--columns", "HBASE_ROW_KEY,d:v", "--split-size", "300KB", "--timestamp", "5", "--bulkload"}
			o := f.plan(t, slices.Concat([]string{"importtsv", target, "--rejects", rejects + "/ours"}, flags)...).finish(exitRejected, 2)
			wantSameCounters(t, o, hbmr(t, c, slices.Concat([]string{"importtsv", local, "--rejects", rejects + "/local"}, flags)...))
			wantSameCells(t, c, local, testcluster.Scan{}, c, target)
			if saved := filesUnder(t, rejects); len(saved) != 4 || saved["ours"] != saved["local"] || saved["ours.log"] != saved["local.log"] {
				t.Errorf("the rejects are %q", saved)
			}
			wantNoStaging(t, c, target)
		},
		"cellcounter's report": func(t *testing.T) {
			dir, local := t.TempDir()+"/report", t.TempDir()+"/report"
			wantSameCounters(t, f.plan(t, "cellcounter", f.table, "file://"+dir).finish(exitDone, 1), hbmr(t, c, "cellcounter", f.table, "file://"+local))
			if !maps.Equal(filesUnder(t, dir), filesUnder(t, local)) {
				t.Error("the reports differ")
			}
		},
		"walplayer": func(t *testing.T) {
			target := c.NewTable(t, []string{"d"})
			f.plan(t, "walplayer", allLogs, f.table, target).finish(exitDone, 2)
			f.wantCopy(t, target)
		},
		"exportsnapshot": func(t *testing.T) {
			root, name := f.hdfsDir(t), snapshotsOf(t, c).take(t, f.table, 0)
			f.plan(t, "exportsnapshot", "--snapshot", name, "--copy-to", root).finish(exitDone, 1)
			hbmr(t, c, "verify", "--snapshot", name, "--rootdir", root, f.table).want(t, exitDone)
		},
		"a job that is given up": func(t *testing.T) {
			own, dir := c.NewTable(t, []string{"d"}), t.TempDir()+"/export"
			p := f.plan(t, "export", own, "file://"+dir, "--direct")
			must(t, p.work(p.splits[0]))
			hbmr(t, c, "commit", p.dir, "--abort").want(t, exitDone)
			if wantNoFolder(t, dir); len(snapshotsOf(t, c).temporary(t, own)) > 0 {
				t.Error("the snapshot is left")
			}
			hbmr(t, c, "commit", p.dir).want(t, exitFailed, "has ended already")
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

func TestPlansRefuseWhatWorkersCannotShare(t *testing.T) {
	dir := t.TempDir() + "/plan"
	for want, args := range map[string][]string{
		"give the job after --":       {"plan", dir},
		"share a pipe":                {"plan", dir, "--", "export", "t", "-"},
		"completebulkload is not":     {"plan", dir, "--", "completebulkload", "./x", "t"},
		"tables is not":               {"plan", dir, "--", "tables"},
		"commit is not":               {"plan", dir, "--", "commit", dir},
		"needs no plan":               {"plan", dir, "--", "rowcounter", "t", "--dry-run"},
		"give plan --workers":         {"plan", dir, "--", "rowcounter", "t", "--rate", "5"},
		"give -Dfs.s3a.secret.key be": {"plan", dir, "--", "rowcounter", "t", "-D", "fs.s3a.secret.key=hunter2"},
		"unknown flag":                {"plan", dir, "--", "rowcounter", "t", "--nonsense"},
		"write I/N":                   {"worker", dir, "--shard", "2/2"},
	} {
		hbmr(t, nil, args...).want(t, exitUsage, want)
		wantNoFolder(t, dir)
	}
	hbmrWithInput(t, nil, "seventeen", "worker", dir).want(t, exitUsage, "not a split's name")
	hbmr(t, nil, "commit", dir).want(t, exitFailed, "holds no plan")
	hbmr(t, nil, "plan", textFiles(t, "theirs", ""), "--", "rowcounter", "t").want(t, exitFailed, "already holds theirs")
}

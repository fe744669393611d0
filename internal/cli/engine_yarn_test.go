//go:build yarn

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// onYARN launches jobs with a real program.
type onYARN struct {
	*testcluster.YARN
	c       *testcluster.Cluster
	program string
	env     []string
	// state is for the launcher's checkpoints, and plans for its folders.
	state, plans string
}

func buildStatic(t *testing.T, pkg string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", path, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

// own gives a test its own folders, and checks that its jobs leave nothing in them.
func (y onYARN) own(t *testing.T) onYARN {
	plans := folderOf(t, y.c, nil)
	y.state, y.plans = t.TempDir(), plans.String()
	t.Cleanup(func() {
		if left, _ := os.ReadDir(y.state); len(left) > 0 {
			t.Errorf("the launcher has left %v", left)
		}
		if left, _ := plans.List(context.WithoutCancel(t.Context())); len(left) > 0 {
			t.Errorf("the job has left %v", left)
		}
	})
	return y
}

func (y onYARN) start(t *testing.T, args ...string) (_ *os.Process, wait func() outcome) {
	args = append(args, "--engine", "yarn", "--work-dir", y.state)
	if y.plans != "" {
		args = append(args, "--plan-dir", y.plans)
	}
	if !slices.Contains(args, "--workers") {
		args = append(args, "--workers", "2")
	}
	command := exec.CommandContext(t.Context(), y.program, withCluster(y.c, args)...)
	var stdout, stderr bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = t.TempDir(), &stdout, &stderr
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HADOOP_HOME=" + y.Home, "TMPDIR=" + y.state, "AWS_EC2_METADATA_DISABLED=true"}, y.env...)
	must(t, command.Start())
	return command.Process, func() outcome {
		_ = command.Wait() // the exit code tells
		t.Log(&stderr)
		return outcome{code: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	}
}

func (y onYARN) run(t *testing.T, args ...string) outcome {
	_, wait := y.start(t, args...)
	return wait()
}

// worker waits for a process of these NodeManagers that works on splits of the job of that name.
func (y onYARN) worker(t *testing.T, name string) (pid int, environment string) {
	for deadline := time.Now().Add(15 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range processes {
			if program, _ := os.Readlink(process + "/exe"); strings.HasPrefix(program, y.Home) {
				if env, _ := os.ReadFile(process + "/environ"); bytes.Contains(env, []byte("mapreduce_job_name="+name+"\x00")) {
					pid, _ = strconv.Atoi(filepath.Base(process))
					return pid, strings.ReplaceAll(string(env), "\x00", "\n")
				}
			}
		}
	}
	t.Fatalf("no task of %s has started", name)
	return 0, ""
}

type application struct{ ID, Name, Queue, FinalStatus string }

var applicationName = regexp.MustCompile(`application_\d+_\d+`)

// application asks the ResourceManager about the first that a run has named.
func (y onYARN) application(t *testing.T, o outcome) application {
	reply, err := http.Get(y.API + "/apps/" + applicationName.FindString(o.stderr))
	must(t, err)
	defer reply.Body.Close()
	var found struct{ App application }
	must(t, json.NewDecoder(reply.Body).Decode(&found))
	return found.App
}

// logs returns what an application's containers have logged.
func (y onYARN) logs(t *testing.T, o outcome) (text string) {
	files, err := filepath.Glob(filepath.Join(y.Home, "*-logs", applicationName.FindString(o.stderr), "*", "*"))
	must(t, err)
	for _, file := range files {
		data, _ := os.ReadFile(file)
		text += string(data)
	}
	return text
}

func TestYARN(t *testing.T) {
	if !testcluster.InOwnNetwork(t) {
		return
	}
	f := newResumeFixture(t)
	c := f.c
	cluster := onYARN{YARN: c.StartYARN(t), c: c, program: buildStatic(t, "../../cmd/hbmr")}
	// slow keeps each of two tasks at work for half a minute.
	slow := []string{"--rate", "200", "-p", "1", "--split-size", "1GB"}

	tests := engineJobs(f, func(t *testing.T, args ...string) outcome { return cluster.own(t).run(t, args...) })
	tests["a killed task and the user's keys"] = func(t *testing.T) {
		const secret = "hunter2hunter2"
		y, target, name := cluster.own(t), c.TableName(t, ""), `it's "killed", <&> $(x)`
		y.env = []string{"AWS_SECRET_ACCESS_KEY=" + secret}
		_, wait := y.start(t, append([]string{"copytable", f.table, "--new.name", target, "--memory", "64MiB", "-v",
			"-Dmapreduce.job.name=" + name, "-Dmapreduce.job.queuename=batch", "-Dfs.s3a.secret.key=" + secret}, slow...)...)
		pid, environment := y.worker(t, name)
		must(t, filepath.WalkDir(fmt.Sprintf("/proc/%d/cwd/", pid), func(path string, file fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			if info, _ := os.Stat(path); bytes.Contains(data, []byte(secret)) &&
				(info.Mode()&0o077 != 0 || file.Name() != "bundle.json" && file.Name() != "hbase-site.xml") {
				t.Errorf("the secret is in %s, of mode %s", path, info.Mode())
			}
			return nil
		}))
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		o := wait().want(t, exitDone, "Status : FAILED", fmt.Sprint("hadoop: ROWS_READ=", fixtureRows))
		f.wantCopy(t, target)
		if got := y.application(t, o); got.Name != name || !strings.HasSuffix(got.Queue, "batch") || o.counter("ROWS_READ") != fixtureRows {
			t.Errorf("got %+v and %s", got, o)
		}
		for _, setting := range []string{"mapreduce_map_memory_mb=1088\n", "mapreduce_job_running_map_limit=2\n"} {
			if !strings.Contains(environment, setting) {
				t.Errorf("the task lacks %s", setting)
			}
		}
		if logs := y.logs(t, o); strings.Contains(o.stderr+environment+logs, secret) || !strings.Contains(logs, "hbmr: working on 1 of") {
			t.Error("the secret is in a log or in the job's configuration, or the tasks have logged nothing")
		}
	}
	tests["speculation"] = func(t *testing.T) {
		y, dir := cluster.own(t), f.hdfsDir(t)
		_, wait := y.start(t, "export", f.table, dir, "--workers", "4", "--rate", "400", "--split-size", "1GB", "-Dmapreduce.job.name=twice",
			"-Dmapreduce.map.speculative=true", "-Dyarn.app.mapreduce.am.job.task.estimator.class=Impatient")
		pid, _ := y.worker(t, "twice")
		must(t, syscall.Kill(pid, syscall.SIGSTOP)) // only a second attempt can finish its task
		o := wait().want(t, exitDone)
		if f.wantExport(t, dir); o.counter("ROWS_READ") != fixtureRows || !strings.Contains(y.logs(t, o), "Scheduling a redundant attempt") {
			t.Errorf("got %s", o)
		}
	}
	tests["Ctrl-C and resuming"] = func(t *testing.T) {
		y, args := cluster.own(t), []string{"rowcounter", f.table, "--json"}
		launcher, wait := y.start(t, append(args, "--rate", "2")...)
		y.worker(t, "hbmr rowcounter "+f.table)
		must(t, launcher.Signal(syscall.SIGINT))
		if got := y.application(t, wait().want(t, exitSignal+int(syscall.SIGINT), "--resume")); got.FinalStatus != "KILLED" {
			t.Errorf("got %+v", got)
		}
		var got struct {
			Command string
			Result  json.RawMessage
		}
		o := y.run(t, append(args, "--resume")...).want(t, exitDone, "resuming")
		if must(t, json.Unmarshal([]byte(o.stdout), &got)); got.Command != "rowcounter" || !strings.Contains(string(got.Result), fmt.Sprint(fixtureRows)) {
			t.Errorf("got %s", o)
		}
	}
	tests["a task's error and starting afresh"] = func(t *testing.T) {
		y, input, target := cluster.own(t), clusterPath(t, c, f.hdfsDir(t)).Join("lines.gz"), c.NewTable(t, []string{"d"})
		must(t, input.WriteFile(t.Context(), []byte("\x1f\x8b\x08 is no gzip file"), 0o600))
		args := []string{"importtsv", target, input.String(), "--columns", "HBASE_ROW_KEY,d:v", "-Dmapreduce.map.maxattempts=1"}
		local := strings.Split(hbmr(t, c, args...).want(t, exitFailed, "lines.gz").stderr, "lines.gz")
		cause, _, _ := strings.Cut(local[len(local)-1], "\n")
		y.run(t, args...).want(t, exitFailed, "lines.gz"+cause+"; see: yarn logs -applicationId")
		must(t, input.Remove(t.Context()))
		y.run(t, args...).want(t, exitFailed, "lines.gz")
	}
	tests["a queue that is missing"] = func(t *testing.T) {
		y, table := cluster.own(t), c.NewTable(t, []string{"d"})
		y.run(t, "rowcounter", table, "-Dmapreduce.job.queuename=absent").want(t, exitFailed, "unknown queue: absent")
		c.Drop(t, table)
		y.run(t, "rowcounter", table).want(t, exitFailed, table)
	}
	tests["a user's program"] = func(t *testing.T) {
		y, table := cluster.own(t), c.NewTable(t, []string{"d"}, []byte("o5"))
		y.program = buildStatic(t, "../../examples/summary")
		var cells []testcluster.Cell
		for i := range 100 {
			for qualifier, value := range map[string]string{"city": fmt.Sprint("c", i%7), "cents": fmt.Sprint(i)} {
				cells = append(cells, testcluster.Cell{Row: fmt.Append(nil, "o", i), Family: "d", Qualifier: []byte(qualifier), Timestamp: 1, Value: []byte(value)})
			}
		}
		c.Write(t, table, cells...)
		target, local := c.TableName(t, ""), c.TableName(t, "")
		y.run(t, table, target).want(t, exitDone, "stage 2")
		localRun := exec.CommandContext(t.Context(), y.program, withCluster(c, []string{table, local, "--work-dir", y.state})...)
		must(t, localRun.Run())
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
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func TestYARNWithKerberos(t *testing.T) {
	if !testcluster.InOwnNetwork(t) {
		return
	}
	c, err := testcluster.Start(t.Context(), testcluster.Options{Kerberos: "authentication", RegionServers: 1})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	y := onYARN{YARN: c.StartYARN(t), c: c, program: buildStatic(t, "../../cmd/hbmr"), state: t.TempDir(), env: []string{"KRB5_CONFIG=" + c.KDC.Conf()}}
	source, target := c.NewTable(t, []string{"d"}), c.NewTable(t, []string{"d"})
	c.Fill(t, source, testcluster.Rows{Family: "d", Count: 100, Columns: 2, ValueSize: 10})

	// Only the shipped copy can serve a task, whose folder has no such name.
	keytab, err := filepath.Rel(t.TempDir(), c.KDC.Keytab(testcluster.Creator))
	must(t, err)
	y.run(t, "copytable", source, "--new.name", target, "--keytab", keytab).want(t, exitDone)
	wantSameCells(t, c, source, testcluster.Scan{}, c, target)
}

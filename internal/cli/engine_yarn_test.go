//go:build yarn

package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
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
	wait = sync.OnceValue(func() outcome {
		_ = command.Wait() // the exit code tells
		t.Log(&stderr)
		return outcome{code: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	})
	t.Cleanup(func() { wait() }) // for the log of a test that has given up
	return command.Process, wait
}

func (y onYARN) run(t *testing.T, args ...string) outcome {
	_, wait := y.start(t, args...)
	return wait()
}

// task is a worker that one of these NodeManagers runs.
type task struct {
	pid         int
	environment string
}

// application is the one that the task is of.
func (k task) application() string {
	return "application" + regexp.MustCompile(`mapreduce_job_id=job(\w+)`).FindStringSubmatch(k.environment)[1]
}

// tasks returns the workers of the job of that name.
func (y onYARN) tasks(name string) (tasks []task) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if program, _ := os.Readlink(process + "/exe"); strings.HasPrefix(program, y.Home) {
			if env, _ := os.ReadFile(process + "/environ"); bytes.Contains(env, []byte("mapreduce_job_name="+name+"\x00")) {
				pid, _ := strconv.Atoi(filepath.Base(process))
				tasks = append(tasks, task{pid, strings.ReplaceAll(string(env), "\x00", "\n")})
			}
		}
	}
	return tasks
}

// atWork waits for a worker of the job of that name, and for YARN to show its status.
func (y onYARN) atWork(t *testing.T, name string) task {
	status := ""
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(500 * time.Millisecond) {
		if tasks := y.tasks(name); len(tasks) > 0 {
			application := tasks[0].application()
			status = y.get(t, "/proxy/"+application+"/ws/v1/mapreduce/jobs/"+strings.Replace(application, "application", "job", 1)+"/tasks")
			if regexp.MustCompile(`"status":"hbmr: (working on|\d+%)`).MatchString(status) {
				return tasks[0]
			}
		} else if status != "" {
			break
		}
	}
	t.Fatalf("no task of %s has shown a status: %s", name, status)
	return task{}
}

// runDisturbed has each stage's first worker killed. The second is frozen, so that
// only a speculative attempt can finish its task.
func (y onYARN) runDisturbed(t *testing.T, args ...string) outcome {
	_, wait := y.start(t, append(args, "-v", "-Dmapreduce.job.name="+t.Name(), "-Dmapreduce.map.speculative=true",
		"-Dyarn.app.mapreduce.am.job.task.estimator.class=Impatient", "-Dmapreduce.job.speculative.retry-after-speculate=1000")...)
	ended := make(chan outcome)
	go func() { ended <- wait() }()
	signals, hit := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}, map[string][]int{}
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			for _, k := range y.tasks(t.Name()) {
				if done := hit[k.application()]; len(done) < len(signals) && !slices.Contains(done, k.pid) && syscall.Kill(k.pid, signals[len(done)]) == nil {
					hit[k.application()] = append(done, k.pid)
				}
			}
		case o := <-ended:
			for _, application := range slices.Compact(applicationName.FindAllString(o.stderr, -1)) {
				if len(hit[application]) < len(signals) || !strings.Contains(y.logs(t, application), "Scheduling a redundant attempt") {
					t.Errorf("%s had no speculation, or the workers %v were too few", application, hit[application])
				}
			}
			return o.want(t, o.code, "Status : FAILED")
		}
	}
}

func (y onYARN) get(t *testing.T, path string) string {
	reply, err := http.Get(y.Web + path)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	return string(body)
}

// wantNowhere fails if a file under a folder of HDFS holds the text.
func wantNowhere(t *testing.T, folder storage.Path, text string) {
	files, _ := folder.List(t.Context()) // other jobs' folders come and go
	for _, file := range files {
		if file.Mode.IsDir() {
			wantNowhere(t, file.Path, text)
		} else if in, err := file.Path.Open(t.Context()); err == nil {
			if data, _ := io.ReadAll(io.NewSectionReader(in, 0, min(in.Size(), 1<<20))); bytes.Contains(data, []byte(text)) {
				t.Errorf("%s holds %s", file.Path, text)
			}
			_ = in.Close()
		}
	}
}

type application struct{ ID, Name, Queue, FinalStatus string }

var applicationName = regexp.MustCompile(`application_\d+_\d+`)

// application asks the ResourceManager about the first that a run has named.
func (y onYARN) application(t *testing.T, o outcome) application {
	var found struct{ App application }
	must(t, json.Unmarshal([]byte(y.get(t, "/ws/v1/cluster/apps/"+applicationName.FindString(o.stderr))), &found))
	return found.App
}

// logs returns what an application's containers have logged.
func (y onYARN) logs(t *testing.T, application string) (text string) {
	files, err := filepath.Glob(filepath.Join(y.Home, "*-logs", application, "*", "*"))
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
	for name, test := range engineJobs(f, func(t *testing.T, args ...string) outcome { return cluster.own(t).runDisturbed(t, args...) }) {
		tests["disturbed "+name] = test
	}
	tests["a task killed amid its writes and the user's keys"] = func(t *testing.T) {
		y, target, name := cluster.own(t), c.TableName(t, ""), `it's "killed", <&> $(x)`
		y.env = []string{"AWS_SECRET_ACCESS_KEY=" + engineSecret}
		_, wait := y.start(t, append([]string{"copytable", f.table, "--new.name", target, "--memory", "64MiB", "-v",
			"-Dmapreduce.job.name=" + name, "-Dmapreduce.job.queuename=batch", "-Dfs.s3a.secret.key=" + engineSecret}, slow...)...)
		k := y.atWork(t, name)
		must(t, filepath.WalkDir(fmt.Sprintf("/proc/%d/cwd/", k.pid), func(path string, file fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			if info, _ := os.Stat(path); bytes.Contains(data, []byte(engineSecret)) &&
				(info.Mode()&0o077 != 0 || file.Name() != "bundle.json" && file.Name() != "hbase-site.xml") {
				t.Errorf("the secret is in %s, of mode %s", path, info.Mode())
			}
			return nil
		}))
		must(t, syscall.Kill(k.pid, syscall.SIGKILL))
		o := wait().want(t, exitDone, "Status : FAILED", fmt.Sprint("hadoop: ROWS_READ=", fixtureRows), " rows/s, ")
		f.wantCopy(t, target)
		if got := y.application(t, o); got.Name != name || !strings.HasSuffix(got.Queue, "batch") || o.counter("ROWS_READ") != fixtureRows {
			t.Errorf("got %+v and %s", got, o)
		}
		for _, setting := range []string{"mapreduce_map_memory_mb=1088\n", "mapreduce_job_running_map_limit=0\n"} {
			if !strings.Contains(k.environment, setting) {
				t.Errorf("the task lacks %s", setting)
			}
		}
		if logs := y.logs(t, k.application()); strings.Contains(o.stderr+k.environment+logs, engineSecret) || !strings.Contains(logs, "hbmr: working on 1 of") {
			t.Error("the secret is in a log or in the job's configuration, or the tasks have logged nothing")
		}
	}
	tests["Ctrl-C and resuming"] = func(t *testing.T) {
		y, args := cluster.own(t), []string{"rowcounter", f.table, "--json"}
		y.env = []string{"AWS_SECRET_ACCESS_KEY=interrupted-" + engineSecret}
		launcher, wait := y.start(t, append(args, "--rate", "2")...)
		if k := y.atWork(t, "hbmr rowcounter "+f.table); !strings.Contains(k.environment, "mapreduce_job_running_map_limit=2\n") {
			t.Error("more tasks than --workers may run at once")
		}
		must(t, launcher.Signal(syscall.SIGINT))
		if got := y.application(t, wait().want(t, exitSignal+int(syscall.SIGINT), "--resume")); got.FinalStatus != "KILLED" {
			t.Errorf("got %+v", got)
		}
		for _, folder := range []string{"/user", y.plans} {
			wantNowhere(t, clusterPath(t, c, folder), "interrupted-"+engineSecret)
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
		y := cluster.own(t)
		y.program = buildStatic(t, "../../examples/summary")
		wantSameSummary(t, c, y.program, func(args ...string) outcome { return y.run(t, args...) })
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
	c, source, target := securedCopy(t)
	y := onYARN{YARN: c.StartYARN(t), c: c, program: buildStatic(t, "../../cmd/hbmr"), state: t.TempDir(), env: []string{"KRB5_CONFIG=" + c.KDC.Conf()}}
	y.run(t, "rowcounter", source).want(t, exitUsage, "give --keytab")

	// Only the shipped copy can serve a task, whose folder has no such name.
	keytab, err := filepath.Rel(t.TempDir(), c.KDC.Keytab(testcluster.Creator))
	must(t, err)
	y.run(t, "copytable", source, "--new.name", target, "--keytab", keytab, "--bulkload").want(t, exitDone)
	wantSameCells(t, c, source, testcluster.Scan{}, c, target)
}

package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestMain(m *testing.M) {
	// No test may find the machine's own cluster or cloud account.
	state, err := os.MkdirTemp("", "hbmr-state-")
	if err != nil {
		panic(err)
	}
	for name, value := range map[string]string{"XDG_STATE_HOME": state, "HBASE_CONF_DIR": "", "HADOOP_CONF_DIR": "", "AWS_EC2_METADATA_DISABLED": "true"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	code := m.Run()
	_ = os.RemoveAll(state)
	if binaryDir != "" {
		_ = os.RemoveAll(binaryDir)
	}
	os.Exit(code)
}

// outcome is a finished command.
type outcome struct {
	code           int
	stdout, stderr string
	peakRSS        int64 // only from hbmrProcess
}

func (o outcome) String() string {
	return fmt.Sprintf("exit %d\nstdout: %.2000s\nstderr: %.2000s", o.code, o.stdout, o.stderr)
}

// counter returns a counter of the block on stderr, or 0 if it is absent.
func (o outcome) counter(name string) int64 {
	match := regexp.MustCompile(`(?m)^\t\t` + regexp.QuoteMeta(name) + `=(\d+)$`).FindStringSubmatch(o.stderr)
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseInt(match[1], 10, 64)
	return n
}

// want fails the test unless the command had that exit code and each text on stderr.
func (o outcome) want(t testing.TB, code int, texts ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("want exit %d, got %s", code, o)
	}
	for _, text := range texts {
		if !strings.Contains(o.stderr, text) {
			t.Fatalf("want %q on stderr, got %s", text, o)
		}
	}
	return o
}

// hbmr runs a command line in this process, against c unless that is nil.
func hbmr(t testing.TB, c *testcluster.Cluster, args ...string) outcome {
	return hbmrWithInput(t, c, "", args...)
}

func hbmrWithInput(t testing.TB, c *testcluster.Cluster, stdin string, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), withCluster(c, args), Streams{In: strings.NewReader(stdin), Out: &stdout, Err: &stderr})
	return outcome{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

func withCluster(c *testcluster.Cluster, args []string) []string {
	if c == nil {
		return args
	}
	return append([]string{"--conf", c.ConfDir}, args...)
}

var binaryDir string

// buildBinary builds the real program, once.
var buildBinary = sync.OnceValues(func() (_ string, err error) {
	if binaryDir, err = os.MkdirTemp("", "hbmr-test-"); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "hbmr")
	if output, err := exec.CommandContext(context.Background(), "go", "build", "-o", path, "../../cmd/hbmr").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// hbmrCommand prepares the real program, with as bare an environment as under cron.
func hbmrCommand(t testing.TB, c *testcluster.Cluster, args ...string) *exec.Cmd {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), path, withCluster(c, args)...)
	command.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "XDG_STATE_HOME=" + os.Getenv("XDG_STATE_HOME")}
	return command
}

// hbmrProcess runs the real program, for its peak memory.
func hbmrProcess(t testing.TB, c *testcluster.Cluster, args ...string) outcome {
	t.Helper()
	command := hbmrCommand(t, c, args...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	peak := watchPeakRSS(command.Process.Pid)
	_ = command.Wait() // the exit code tells
	o := outcome{code: command.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String(), peakRSS: peak()}
	if runtime.GOOS == "darwin" {
		o.peakRSS = command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	}
	return o
}

// watchPeakRSS follows a process's own high-water mark. On Linux, the figure
// that wait returns starts from the parent's.
func watchPeakRSS(pid int) (peak func() int64) {
	var highest int64
	var watcher sync.WaitGroup
	watcher.Go(func() {
		mark := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
		for ; ; time.Sleep(5 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			match := mark.FindSubmatch(status)
			if match == nil {
				return
			}
			kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			highest = kilobytes << 10
		}
	})
	return func() int64 {
		watcher.Wait()
		return highest
	}
}

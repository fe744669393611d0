package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Result is the outcome of a Java program.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
	Wall, CPU      time.Duration
	PeakRSS        int64 // in bytes
}

// Counter returns the last value that the job logged for a counter, such as
// "ROWS" or "Map input records". One that was never raised is 0, as in Hadoop.
func (r Result) Counter(name string) int64 {
	var last int64
	for line := range strings.Lines(r.Stderr) {
		if text, ok := strings.CutPrefix(line, "\t\t"+name+"="); ok {
			if value, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
				last = value
			}
		}
	}
	return last
}

// Tool runs one of HBase's tools, such as "RowCounter", or any class by its
// full name, against the cluster. Jobs run in the local job runner, tuned by
// ConfDir's mapred-site.xml. Local paths must be absolute file:// URLs.
//
// An exit code other than 0 is an error, which comes with the full Result.
func (c *Cluster) Tool(ctx context.Context, class string, args ...string) (Result, error) {
	if !strings.Contains(class, ".") {
		pkg := cmp.Or(map[string]string{
			"VerifyReplication":  "mapreduce.replication",
			"ExportSnapshot":     "snapshot",
			"BulkLoadHFilesTool": "tool",
		}[class], "mapreduce")
		class = "org.apache.hadoop.hbase." + pkg + "." + class
	}
	return c.jvm.run(ctx, c.jvm.tempDir, class, args)
}

// Java runs a Java source file on HBase's and Hadoop's classpath, in the
// current directory. The file declares no package, and its main class has the
// file's name. It is compiled once and cached. Errors are as for Tool.
func Java(ctx context.Context, source string, args ...string) (Result, error) {
	path, err := hbaseClasspath(ctx)
	if err != nil {
		return Result{}, err
	}
	tempDir, err := os.MkdirTemp("", "hbmr-java-")
	if err != nil {
		return Result{}, err
	}
	result, err := jvm{path: path, tempDir: tempDir}.runSource(ctx, source, args)
	return result, errors.Join(err, os.RemoveAll(tempDir))
}

// Java is like the function Java, with HBaseConfiguration.create() finding
// this cluster.
func (c *Cluster) Java(ctx context.Context, source string, args ...string) (Result, error) {
	return c.jvm.runSource(ctx, source, args)
}

func (j jvm) runSource(ctx context.Context, source string, args []string) (Result, error) {
	code, err := os.ReadFile(source)
	if err != nil {
		return Result{}, err
	}
	path, err := hbaseClasspath(ctx) // without a ConfDir, so that all clusters share the classes
	if err != nil {
		return Result{}, err
	}
	name := filepath.Base(source)
	var flags []string
	if j.older {
		flags = append(flags, olderRelease)
	}
	if path, err = compile(ctx, path, map[string][]byte{name: code}, flags...); err != nil {
		return Result{}, err
	}
	j.path = j.path.behind(path[0])
	return j.run(ctx, "", strings.TrimSuffix(name, ".java"), args)
}

func (j jvm) run(ctx context.Context, dir, class string, args []string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := j.command(ctx, []string{"-Xmx4g", "-XX:+UseParallelGC"}, class, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	if cmd.ProcessState == nil {
		return Result{}, fmt.Errorf("start %s: %w", class, err)
	}
	result := Result{
		Stdout:   stdout.String(),
		Stderr:   stderr.String(),
		ExitCode: cmd.ProcessState.ExitCode(),
		Wall:     time.Since(start),
		CPU:      cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(),
		PeakRSS:  peakRSS(cmd),
	}
	if err != nil {
		return result, fmt.Errorf("%s %q: %w\n%s", class, args, cmp.Or(ctx.Err(), err), tail(stderr.Bytes()))
	}
	return result, nil
}

func peakRSS(cmd *exec.Cmd) int64 {
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10 // the others count KiB
}

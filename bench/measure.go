package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
)

const bucket = tests3.Bucket

// libraryJob, in place of a command of hbmr, is the program of that name beside the binary.
const libraryJob = "copyjob"

func (l *lab) expand(command string) string {
	return strings.NewReplacer(clusterKey, l.cluster.Key, localOutput, "file://"+l.cluster.Dir+"/output", s3Output, l.s3.URL()+"/output").Replace(command)
}

// environment leads hbmr to the cluster and to S3.
func (l *lab) environment() []string {
	return []string{
		"HBASE_CONF_DIR=" + l.cluster.ConfDir, "HADOOP_CONF_DIR=" + l.cluster.ConfDir, "XDG_STATE_HOME=" + l.cluster.Dir,
		"AWS_ENDPOINT_URL=" + l.route.s3Endpoint, "AWS_REGION=" + tests3.Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + tests3.AccessKey, "AWS_SECRET_ACCESS_KEY=" + tests3.SecretKey,
	}
}

// runJava runs tools in turn, and measures them as one.
func (l *lab) runJava(ctx context.Context, commands ...string) (total testcluster.Result, err error) {
	for _, command := range commands {
		words := strings.Fields(l.expand(command))
		step, err := l.cluster.Tool(ctx, words[0], slices.Concat(l.route.flags, words[1:])...)
		if err != nil {
			return total, err
		}
		total.Stderr += step.Stderr
		total.Wall += step.Wall
		total.CPU += step.CPU
		total.PeakRSS = max(total.PeakRSS, step.PeakRSS)
	}
	return total, nil
}

// runSource runs an embedded Java program.
func (l *lab) runSource(ctx context.Context, class string, source []byte, args ...string) (testcluster.Result, error) {
	file := filepath.Join(l.cluster.Dir, class+".java")
	if err := os.WriteFile(file, source, 0o600); err != nil {
		return testcluster.Result{}, err
	}
	return l.cluster.Java(ctx, file, args...)
}

// measureArgument has this program run measureChild.
const measureArgument = "measure-child"

// runHbmr measures hbmr from a fresh copy of this program. On Linux a child's
// peak RSS starts at its parent's, and this process may have outgrown hbmr.
func (l *lab) runHbmr(ctx context.Context, command string) (result testcluster.Result, err error) {
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	words := strings.Fields(l.expand(command))
	if words[0] == libraryJob {
		words[0] = filepath.Join(filepath.Dir(l.hbmr), libraryJob)
	} else {
		words = slices.Insert(words, 0, l.hbmr)
	}
	words = slices.Concat(l.route.wrapper, []string{self, measureArgument}, words, l.route.flags)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), l.environment()...)
	cmd.Dir, cmd.Stderr = l.cluster.Dir, os.Stderr
	encoded, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("measure %s: %w", l.hbmr, err)
	}
	if err := json.Unmarshal(encoded, &result); err != nil {
		return result, err
	}
	if result.ExitCode != 0 {
		return result, fmt.Errorf("%s: exit code %d\n%s", command, result.ExitCode, result.Stderr)
	}
	return result, nil
}

// measureChild runs a program, and prints its Result as JSON.
func measureChild(ctx context.Context, program string, args []string) error {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	wall, state := time.Since(start), cmd.ProcessState
	if state == nil {
		return err
	}
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10 // from KiB
	}
	return json.NewEncoder(os.Stdout).Encode(testcluster.Result{
		Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: state.ExitCode(),
		Wall: wall, CPU: state.UserTime() + state.SystemTime(), PeakRSS: peak,
	})
}

package job_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hbmr/hbmr/job"
)

// joiningJob joins each key's values in the order of the input, and calls onLine for each line.
func joiningJob(t *testing.T, onLine func() error) (_ job.Program, out *job.Output, want map[string]string) {
	var text strings.Builder
	out, want = textOutput(t), map[string]string{}
	for i := range 100 {
		key, value := fmt.Sprint("k", i%7), fmt.Sprintf("v%02d", i)
		fmt.Fprintln(&text, key, value)
		want[key] += value
	}
	lines := job.Lines{Paths: writeFile(t, "in.txt", text.String()), Map: func(t *job.Task, line []byte) error {
		return errors.Join(onLine(), emitPair(t, line))
	}}
	j := job.Job{Inputs: []job.Input{lines}, Partition: job.ByHash(3), Outputs: []*job.Output{out}}
	j.Reduce = func(t *job.Task, key []byte, values *job.Values) error {
		var all []byte
		for value := range values.All() {
			all = append(all, value...)
		}
		t.Put(out, key, "d", "v", all)
		return nil
	}
	return job.Program{Usage: "test", Define: func([]string) (job.Job, error) { return j, nil }}, out, want
}

func TestAProgramResumes(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var lines atomic.Int64
	program, out, want := joiningJob(t, func() error {
		if lines.Add(1) == 90 {
			interrupt()
		}
		return nil
	})
	args := []string{"--resume", "--split-size", "35", "-p", "1"}
	var output bytes.Buffer
	job.Run(ctx, program, args, &output, &output)
	wantTexts(t, output.String(), "test run --split-size 35 -p 1 --resume\n")
	wantTexts(t, runProgram(t, program, 0, args...), "Map input records=100\n")
	if got := readText(t, out); !maps.Equal(got, want) || lines.Load() > 110 {
		t.Errorf("%d lines were mapped into %v", lines.Load(), got)
	}
}

func TestWorkersShareAProgram(t *testing.T) {
	program, out, want := joiningJob(t, func() error { return nil })
	dir := t.TempDir()
	runProgram(t, program, 0, "plan", dir, "--workers", "2", "--", "--split-size", "100")
	for _, code := range []int{5, 5, 0} { // map; reduce; write
		runProgram(t, program, 0, "worker", dir, "--shard", "0/2")
		runProgram(t, program, 0, "worker", dir, "--shard", "1/2")
		runProgram(t, program, code, "commit", dir)
	}
	if got := readText(t, out); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

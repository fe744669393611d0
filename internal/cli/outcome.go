package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/mapreduce"
)

// The exit codes are a contract.
const (
	exitDone       = 0
	exitFailed     = 1
	exitUsage      = 2
	exitRejected   = 3 // done, with rejected input
	exitDifference = 4 // a check found a difference
	exitNextStage  = 5 // a planned job has more for its workers
	exitSignal     = 128
)

// Interrupt is the cause with which a signal cancels Run's context.
type Interrupt struct{ Signal syscall.Signal }

func (i Interrupt) Error() string { return "stopped by a signal (" + i.Signal.String() + ")" }

// exitError is an error that chooses the exit code.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

// usage marks an error, if there is one, as the command line's fault.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUsage, err}
}

func usagef(format string, arguments ...any) error { return usage(fmt.Errorf(format, arguments...)) }

// summary is what --json prints. Later releases only add fields.
type summary struct {
	Command  string             `json:"command"`
	ExitCode int                `json:"exit_code"`
	Error    string             `json:"error,omitempty"`
	Resume   string             `json:"resume,omitempty"`
	Seconds  float64            `json:"seconds"`
	DryRun   bool               `json:"dry_run,omitempty"`
	Splits   int                `json:"splits,omitempty"`
	Workers  int                `json:"workers,omitempty"`
	Time     *timing            `json:"time,omitempty"`
	Result   json.RawMessage    `json:"result,omitempty"`
	Counters mapreduce.Counters `json:"counters,omitempty"`
}

// result prints a command's result to stdout or, under --json, puts value in the summary.
func (a *app) result(value any, printText func(io.Writer)) (err error) {
	if a.json {
		a.summary.Result, err = json.Marshal(value)
		return err
	}
	out := bufio.NewWriter(a.Out) // it keeps the first error for Flush
	printText(out)
	if err := out.Flush(); err != nil {
		return fmt.Errorf("print the result: %w", err)
	}
	return nil
}

// finish prints the counters and the error, and returns the exit code.
func (a *app) finish(ctx context.Context, command *cobra.Command, err error) int {
	if failure, found := errors.AsType[*fs.PathError](err); found && failure.Path == os.Stdout.Name() && errors.Is(failure, syscall.EPIPE) {
		return exitSignal + int(syscall.SIGPIPE) // the reader has seen enough, as head does
	}
	code := exitDone
	if err != nil {
		code, err = a.explain(ctx, command, err)
		a.summary.Error = hideStaging(strings.Join(strings.Fields(err.Error()), " "))
	}
	if a.json {
		a.summary.Command, a.summary.ExitCode, a.summary.Seconds = command.Name(), code, time.Since(a.began).Round(time.Millisecond).Seconds()
		out := a.Out
		if a.stdoutIsData {
			out = a.Err
		}
		if printErr := json.NewEncoder(out).Encode(a.summary); printErr != nil && err == nil {
			code, a.summary.Error = exitFailed, "print the summary: "+printErr.Error()
		}
	} else if !a.quiet && len(a.summary.Counters) > 0 {
		a.console.print(a.summary.Time.String())
		if code == exitFailed || code > exitSignal {
			a.console.print("hbmr: these counters cover only the splits that finished\n")
		}
		a.console.print(counterBlock(a.summary.Counters))
	}
	if a.summary.Error != "" {
		a.console.print("hbmr: " + a.summary.Error + "\n")
	}
	if a.summary.Resume != "" {
		a.console.print("hbmr: to resume, run: " + a.summary.Resume + "\n")
	}
	return code
}

func (a *app) explain(ctx context.Context, command *cobra.Command, err error) (int, error) {
	if interrupt, found := errors.AsType[Interrupt](context.Cause(ctx)); found {
		return exitSignal + int(interrupt.Signal), fmt.Errorf("%w; the job is not complete", interrupt)
	}
	code := exitFailed
	if chosen, found := errors.AsType[exitError](err); found {
		code = chosen.code
	} else if !a.started {
		code, err = exitUsage, adviseOnUsage(command, err)
	} else if a.files != nil {
		err = a.adviseOnFiles(command, err)
	}
	if code == exitUsage {
		err = fmt.Errorf("%w (see '%s --help')", err, command.CommandPath())
	}
	return code, err
}

// counterBlock formats counters as Hadoop does, since scripts search for its lines.
func counterBlock(counters mapreduce.Counters) string {
	var block strings.Builder
	fmt.Fprintf(&block, "Counters: %d\n", len(counters))
	group := ""
	for _, counter := range counters.Sorted() {
		if counter.Group != group {
			group = counter.Group
			fmt.Fprintf(&block, "\t%s\n", group)
		}
		fmt.Fprintf(&block, "\t\t%s=%d\n", counter.Name, counters[counter])
	}
	return block.String()
}

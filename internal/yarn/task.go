package yarn

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hbmr/hbmr/internal/wait"
)

// Attempt returns the name of the attempt that this process is, or "" outside Streaming.
func Attempt() string { return os.Getenv("mapreduce_task_attempt_id") }

// WhileWanted returns a context that ends with the task's JVM. That exits once the
// application has given the attempt up, also where no NodeManager is left to kill
// the worker, which must not write on into a later stage.
func WhileWanted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	parent := os.Getppid()
	go func() {
		for wait.Sleep(ctx, 200*time.Millisecond) == nil {
			if os.Getppid() != parent {
				cancel(errors.New("the task's JVM is gone"))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Reporter is a task's stderr. Each message becomes a line of its log, and its status.
type Reporter struct{ Out io.Writer }

func (r Reporter) Write(message []byte) (int, error) {
	// On one line and after a space, no text can pass for an order to Streaming.
	if line := strings.Join(strings.Fields(string(message)), " "); line != "" {
		if _, err := fmt.Fprintf(r.Out, " %s\nreporter:status:%[1]s\n", line); err != nil {
			return 0, err
		}
	}
	return len(message), nil
}

// Count raises one of Hadoop's counters, of which a job may have only 120.
func (r Reporter) Count(group, name string, n int64) error {
	_, err := fmt.Fprintf(r.Out, "reporter:counter:%s,%s,%d\n", group, name, n)
	return err
}

// CheckProgram refuses a program that Linux cannot run, and reports whether it
// needs no libraries there.
func CheckProgram(path string) (static bool, _ error) {
	program, err := elf.Open(path)
	if err == nil {
		defer program.Close()
	}
	if err != nil || program.OSABI != elf.ELFOSABI_NONE && program.OSABI != elf.ELFOSABI_LINUX {
		return false, fmt.Errorf("%s cannot run on YARN's Linux nodes; build it with GOOS=linux CGO_ENABLED=0, and launch the job from a Linux machine", path)
	}
	return !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), nil
}

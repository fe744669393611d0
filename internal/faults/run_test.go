//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// callTimeout makes a frozen server or a lost reply cost seconds, not minutes.
const callTimeout = 3 * time.Second

// run is one job under one fault, from its first start to its last resume.
type run struct {
	*lab
	job
	random *rand.Rand
	// target is also the name of its folders.
	target, local string
	// hold is how long --rate keeps it open, and moment how far into that the fault comes.
	hold, moment time.Duration
	// These follow from its round.
	missedBefore, mayLoseReplies bool
	// wrapper goes before the command while the fault lasts, and flags after it.
	wrapper, flags []string

	processes []*process
	// stopped is the signal that the suite's last act should end it with, or as if by.
	stopped      syscall.Signal
	struck       bool
	emptyStaging bool
	violation    error
}

func (r *run) expand(text string) string {
	return strings.NewReplacer("TARGET", r.target, "LOCAL", r.local, "INPUT", r.dir, "CLUSTER", r.Key,
		"HDFS", "/out/"+r.target, "S3", r.s3.URL()+"/out/"+r.target).Replace(text)
}

func (r *run) last() *process { return r.processes[len(r.processes)-1] }

// model returns the job's unbroken run.
func (r *run) model() *run { return r.unbroken[r.name] }

// workDir must be empty after success. It is the temporary folder too.
func (r *run) workDir() string { return filepath.Join(r.local, "work") }

func (r *run) setUp(ctx context.Context, attributes map[string]string) error {
	if err := os.MkdirAll(r.workDir(), 0o700); err != nil {
		return err
	}
	if r.hasTarget() && !r.creates {
		if err := r.java.CreateTable(schemaOf(r.target, attributes, mergeRow, 3500)); err != nil {
			return err
		}
	}
	if r.prepare == nil {
		return nil
	}
	return r.prepare(ctx, r)
}

// tune draws the settings that must not change the result. An impatient run
// gives up at once, which exercises --resume.
func (r *run) tune() {
	r.flags = []string{fmt.Sprint("--parallel=", 1+r.random.IntN(3)), fmt.Sprint("-Dhbase.rpc.timeout=", callTimeout.Milliseconds())}
	if r.random.IntN(2) == 0 {
		r.flags = append(r.flags, "--resume")
	}
	if r.random.IntN(2) == 0 && !strings.HasPrefix(r.line, "completebulkload") {
		r.flags = append(r.flags, "--checkpoint=400ms")
	}
	if impatient := r.random.IntN(3) == 0; impatient {
		r.flags = append(r.flags, "-Dhbase.client.retries.number=1")
	}
}

func (r *run) command(ctx context.Context, args ...string) *exec.Cmd {
	words := slices.Concat(r.wrapper, []string{r.binary}, args, r.siteFlags())
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env, command.Dir = environment(r.workDir()), r.workDir()
	return command
}

// launch starts the job, held open by --rate.
func (r *run) launch(ctx context.Context, flags ...string) (err error) {
	args := slices.Concat(strings.Fields(r.expand(r.line)), []string{"--json", "-v", "--work-dir", r.workDir()}, r.flags, flags)
	switch {
	case r.hold == 0:
	case r.inBytes:
		args = append(args, fmt.Sprintf("--rate=%.0fB", float64(r.want.Bytes)/r.hold.Seconds()))
	default:
		args = append(args, fmt.Sprintf("--rate=%.0f", sourceRows/r.hold.Seconds()))
	}
	var input []byte
	if r.stdin {
		if input, err = os.ReadFile(filepath.Join(r.dir, "in.stream")); err != nil {
			return err
		}
	}
	p, err := start(r.command(ctx, args...), input, r.hold/2)
	if err == nil {
		r.processes = append(r.processes, p)
	}
	return err
}

// expected is about how long the job takes, if nothing happens.
func (r *run) expected() time.Duration {
	model := r.model().last()
	return r.hold + max(model.ended.Sub(model.began)-r.model().hold, 0)
}

func (r *run) complete() bool { return !r.last().hung && r.last().code() == r.exit }

// noticed reports whether the job failed, retried or slowed down.
func (r *run) noticed() bool {
	return len(r.processes) > 1 || slices.ContainsFunc([]string{"retrying", "slowing down", "repeating", "warning"}, r.logged)
}

func (r *run) logged(text string) bool {
	return len(r.processes) > 0 && strings.Contains(r.processes[0].stderr.String(), text)
}

// conclude resumes a job that has failed, now that the fault is over, and checks the result.
func (r *run) conclude(ctx context.Context) error {
	r.wrapper, r.flags, r.hold = nil, nil, 0
	if !r.complete() {
		if err := r.checkFailure(); err != nil {
			return err
		}
		kept, err := os.ReadDir(r.workDir())
		if err != nil {
			return err
		}
		if err := r.launch(ctx, "--resume"); err != nil {
			return err
		}
		if r.last().await(hangAfter); !r.complete() {
			// A kill in the last instant leaves a whole output, which no new run overwrites.
			if r.stopped == syscall.SIGKILL && len(kept) == 0 && r.checkOutput(ctx) == nil {
				r.struck = false
				return nil
			}
			return errors.New("--resume does not complete the job")
		}
	}
	return errors.Join(r.checkResult(ctx), r.checkLitter(ctx))
}

// checkFailure demands the exit code of what stopped the job, or else 1 and a cause.
func (r *run) checkFailure() error {
	p := r.last()
	switch cause := p.summary().Error; {
	case p.hung:
		return errors.New("it hangs")
	case r.stopped != 0 && p.code() == 128+int(r.stopped):
		return nil
	case p.code() != 1:
		return fmt.Errorf("it exits %d", p.code())
	case cause == "" || strings.Contains(cause, "context canceled") || strings.Contains(cause, "context deadline exceeded"):
		return fmt.Errorf("it fails without a clear cause: %q", cause)
	}
	return nil
}

func (r *run) String() string {
	text := fmt.Sprintf("%s, with the fault at %s", r.name, r.moment.Round(time.Millisecond))
	for _, p := range r.processes {
		text += "\n> " + p.String()
	}
	return text
}

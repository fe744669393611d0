package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/internal/kubernetes"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

func (l *launch) printManifest() error {
	engine := l.flags.engine
	if engine.image == "" || engine.secretDir == "" {
		return usagef("--engine kubernetes needs --image, and --secret-dir for the configuration and credentials that stay out of the manifest")
	}
	if isSet(l.command.Flags(), "resume") {
		return usagef("to go on with a failed Job, delete it and apply the same manifest again")
	}
	for _, name := range []string{"since-file", "rejects", "metrics-file"} {
		if l.a.line.has(name) {
			return usagef("--%s names a local file, which a pod does not keep; leave it out, or use plan, worker and commit", name)
		}
	}
	parallel := cmp.Or(l.flags.Parallel, defaultTaskParallel)
	memory := cmp.Or(l.flags.Memory, mapreduce.DefaultMemory)
	tuning := l.process.without(func(o option) bool { return o.name == "parallel" }).with(option{words: []string{"--parallel", strconv.Itoa(parallel)}})
	job := kubernetes.Job{
		Name: "hbmr-" + l.folder.Base(), Image: engine.image, Pods: l.workers, CPUs: parallel, MemoryMiB: (memory + taskOverhead) >> 20,
		Command: podCommand, Args: slices.Concat([]string{"--bundle", kubernetes.SecretPath, "--", l.folder.String()}, l.job.with(tuning.options...).words()),
		FinalCodes: []int{exitUsage, exitRejected, exitDifference},
	}
	job.Deadline, _ = l.command.Flags().GetDuration("timeout")
	var manifest bytes.Buffer
	if err := job.Write(&manifest); err != nil {
		return usage(err)
	}
	b, err := l.pack()
	if err != nil {
		return err
	}
	if err := os.Mkdir(engine.secretDir, 0o700); err != nil {
		return fmt.Errorf("--secret-dir must be a new folder: %w", err)
	}
	if _, err := b.Write(engine.secretDir); err != nil {
		return errors.Join(err, os.RemoveAll(engine.secretDir))
	}
	l.a.log.Info("before you apply the manifest, run: " + shellLine([]string{"kubectl", "create", "secret", "generic", job.Name, "--from-file", engine.secretDir}))
	type printed struct {
		Name     string `json:"name"`
		Folder   string `json:"folder"`
		Manifest string `json:"manifest"`
	}
	return l.a.result(printed{job.Name, l.folder.String(), manifest.String()}, func(out io.Writer) { fmt.Fprint(out, &manifest) })
}

// pod is one index of a Job. All pods work on their shard in each round, and the
// first also plans and commits between rounds. Empty files make the barrier: a
// round is open, a pod has finished it, the job has ended. A pod that takes
// another's place passes over what that had finished, so no worker runs during a commit.
type pod struct {
	a        *app
	shard    shard
	folder   storage.Path
	own, job []string
}

const (
	barrierName, endName = "barrier", "_ENDED"
	barrierInterval      = 500 * time.Millisecond
	// patience is how many looks at a file pass between two lines in the log.
	patience = 120
)

func newKubernetesPod(a *app) *cobra.Command {
	p, bundleDir := &pod{a: a}, ""
	command := &cobra.Command{
		Use: podCommand + " DIR COMMAND...", Short: "Be a pod of a manifest from --engine kubernetes", Hidden: true, Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if p.own, p.folder, err = a.unpack(bundleDir, args[0]); err != nil {
				return err
			}
			p.job, a.log = args[1:], slog.New(&lineHandler{console: a.console})
			return p.run(command.Context())
		},
	}
	p.shard.register(command.Flags())
	nameFlag(command.Flags(), &bundleDir, "bundle", "where the job's Secret is mounted (`DIR`)")
	command.MarkFlagsOneRequired("shard")
	return command
}

func (p *pod) opened(round int) storage.Path {
	return p.folder.Join(barrierName, fmt.Sprint("open-", round))
}

func (p *pod) finished(round, index int) storage.Path {
	return p.folder.Join(barrierName, fmt.Sprint("finished-", round, "-", index))
}

func (p *pod) run(ctx context.Context) error {
	if err := makePrivateFolder(ctx, p.folder); err != nil {
		return err
	}
	for round, last := 1, 0; ; round++ {
		if isOpen, err := exists(ctx, p.opened(round)); err != nil {
			return err
		} else if !isOpen && p.shard.index == 0 {
			stage, err := p.lead(ctx, round-1)
			if stage == nil {
				return err
			} else if stage.Stage == last {
				return fmt.Errorf("all pods have finished, but %w", openStage{*stage})
			}
			last = stage.Stage
			p.a.log.Info(fmt.Sprintf("stage %d has %d splits", stage.Stage, stage.Total))
			if err := mark(ctx, p.opened(round)); err != nil {
				return err
			}
		}
		if isOpen, err := p.await(ctx, p.opened(round), "pod 0 to open a stage or end the job"); !isOpen {
			return err
		}
		if err := p.work(ctx, round); err != nil {
			return err
		}
	}
}

func (p *pod) work(ctx context.Context, round int) error {
	finished := p.finished(round, p.shard.index)
	if isFinished, err := exists(ctx, finished); isFinished || err != nil {
		return err
	}
	shard := fmt.Sprintf("--shard=%d/%d", p.shard.index, p.shard.of)
	if _, err := p.a.call(ctx, "", slices.Concat([]string{"worker", shard}, p.own, []string{"--", p.folder.Join(planName).String()})...); err != nil {
		return err
	}
	return mark(ctx, finished)
}

// lead waits until every pod has finished a round, and then is [app.lead].
func (p *pod) lead(ctx context.Context, round int) (*plannedStage, error) {
	for index := 0; round > 0 && index < p.shard.of; index++ {
		if _, err := p.await(ctx, p.finished(round, index), fmt.Sprint("pod ", index, " to finish its splits")); err != nil {
			return nil, err
		}
	}
	// A job writes its rejects into the current folder, which ends with the pod.
	scratch, err := os.MkdirTemp("", "hbmr-pod-")
	if err != nil {
		return nil, err
	}
	if err := os.Chdir(scratch); err != nil {
		return nil, err
	}
	stage, outcome := p.a.lead(ctx, p.folder, p.shard.of, p.own, p.job)
	if err := p.save(ctx, scratch); err != nil {
		return nil, errors.Join(err, outcome)
	}
	if stage != nil || outcome != nil && !isVerdict(outcome) {
		return stage, outcome
	}
	if err := mark(ctx, p.folder.Join(endName)); err != nil {
		return nil, err
	}
	return nil, outcome
}

// save copies the files of a local folder into the job's.
func (p *pod) save(ctx context.Context, dir string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if err == nil && file.Type().IsRegular() {
			target := p.folder.Join(strings.TrimPrefix(filepath.Base(dir), "hbmr-pod-") + "-" + file.Name())
			if err = upload(ctx, filepath.Join(dir, file.Name()), target); err == nil {
				p.a.log.Warn(file.Name() + " is saved as " + target.String())
			}
		}
	}
	return err
}

func upload(ctx context.Context, name string, target storage.Path) error {
	in, err := os.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := target.Create(ctx, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(out, in); err != nil {
		out.Abort()
		return err
	}
	return out.Commit()
}

// await reports true once a file is there, and false if the job ends without it.
func (p *pod) await(ctx context.Context, file storage.Path, what string) (bool, error) {
	for looks := 1; ; looks++ {
		if found, err := exists(ctx, file); found || err != nil {
			return found, err
		}
		if ended, err := exists(ctx, p.folder.Join(endName)); ended || err != nil {
			return false, err
		}
		if looks%patience == 1 {
			p.a.log.Info("waiting for " + what)
		}
		if err := wait.Sleep(ctx, barrierInterval); err != nil {
			return false, err
		}
	}
}

func exists(ctx context.Context, file storage.Path) (bool, error) {
	_, err := file.Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func mark(ctx context.Context, file storage.Path) error {
	if err := file.WriteFile(ctx, nil, 0o600); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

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
// first also plans and commits between rounds. Empty files make the barrier, so
// that no worker runs during a commit: a round is open, a pod has joined it, a pod
// has finished it, the job has ended. A pod that takes another's place passes over
// what that had finished.
//
// A cluster may lack room for all pods at once, so the first takes the shards of
// those that have not joined. Each side leaves its file before it looks for the
// other's: either the late pod stays out, or the first waits for it.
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

// What the barrier records of a shard in a round.
const shardJoined, shardTaken, shardFinished = "joined", "taken", "finished"

func (p *pod) sign(event string, round, index int) storage.Path {
	return p.folder.Join(barrierName, fmt.Sprint(event, "-", round, "-", index))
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
		if err := p.join(ctx, round); err != nil {
			return err
		}
	}
}

// join does this pod's part in a round.
func (p *pod) join(ctx context.Context, round int) error {
	finished := p.sign(shardFinished, round, p.shard.index)
	if isFinished, err := exists(ctx, finished); isFinished || err != nil {
		return err
	}
	if err := mark(ctx, p.sign(shardJoined, round, p.shard.index)); err != nil {
		return err
	}
	isTaken, err := exists(ctx, p.sign(shardTaken, round, p.shard.index))
	if err == nil && !isTaken {
		err = p.work(ctx, p.shard.index)
	}
	if err != nil {
		return err
	}
	return mark(ctx, finished)
}

func (p *pod) work(ctx context.Context, index int) error {
	shard := fmt.Sprintf("--shard=%d/%d", index, p.shard.of)
	_, err := p.a.call(ctx, "", slices.Concat([]string{"worker", shard}, p.own, []string{"--", p.folder.Join(planName).String()})...)
	return err
}

// standIn works on the shard of a pod that has not joined a round.
func (p *pod) standIn(ctx context.Context, round, index int) error {
	taken, done := p.sign(shardTaken, round, index), p.sign(shardTaken+"-"+shardFinished, round, index)
	hasJoined, joinedErr := exists(ctx, p.sign(shardJoined, round, index))
	isTaken, takenErr := exists(ctx, taken) // by a pod whose place this one has
	isDone, err := exists(ctx, done)
	if err = cmp.Or(joinedErr, takenErr, err); err != nil || isDone || hasJoined && !isTaken {
		return err
	}
	p.a.log.Info(fmt.Sprintf("pod %d is not running yet, so this one takes its splits", index))
	if err := mark(ctx, taken); err != nil {
		return err
	}
	if err := p.work(ctx, index); err != nil {
		return err
	}
	return mark(ctx, done)
}

// endRound returns once every shard is done, and no pod is at work.
func (p *pod) endRound(ctx context.Context, round int) error {
	for index := 1; index < p.shard.of; index++ {
		if err := p.standIn(ctx, round, index); err != nil {
			return err
		}
	}
	for index := 1; index < p.shard.of; index++ {
		hasJoined, err := exists(ctx, p.sign(shardJoined, round, index))
		if hasJoined {
			_, err = p.await(ctx, p.sign(shardFinished, round, index), fmt.Sprint("pod ", index, " to finish its splits"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lead ends a round, if there was one, and then is [app.lead].
func (p *pod) lead(ctx context.Context, round int) (*plannedStage, error) {
	if round > 0 {
		if err := p.endRound(ctx, round); err != nil {
			return nil, err
		}
	}
	// A job writes its rejects into the current folder, which ends with the pod.
	scratch, err := os.MkdirTemp("", "hbmr-pod-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chdir(scratch); err != nil {
		return nil, err
	}
	defer os.Chdir(filepath.Dir(scratch)) //nolint:errcheck // nothing else writes there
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

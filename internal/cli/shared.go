package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

const (
	// The journal has the number of the stage that is open, and the plan's --workers.
	stageName, workersName = "stage", "workers"
	// exitCodeName is all that stays of a finished job's folder.
	exitCodeName = "_EXIT_CODE"
)

// sharedJob is one process's part in a job that several run.
type sharedJob struct {
	folder storage.Path
	share  mapreduce.Share
	// command is plan, worker or commit.
	command string
	// own are that command's options, which apply to this process alone.
	own commandLine
}

func newPlan(a *app) *cobra.Command {
	var workers int
	command := &cobra.Command{
		Use:   "plan DIR [--workers N] -- COMMAND...",
		Short: "Plan a job for workers on several machines",
		Long: `Write a job's plan into a new folder on shared storage, and print the splits of its first stage.
What follows -- is the job. It is stored, so give secrets and this machine's own settings before the --.`,
		Example: `  hbmr plan hdfs:///tmp/job1 --workers 20 -- copytable shop:orders --new.name copy --direct --bulkload`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := newSharedJob(a, command, args[0])
			if err != nil {
				return err
			}
			if len(args) == 1 && a.program == nil {
				return usagef("give the job after --")
			}
			j, err := journal.Create(command.Context(), s.folder, a.now, a.log)
			if err != nil {
				return err
			}
			s.share.Workers = workers
			return s.rerun(a, j, args[1:])
		},
	}
	a.registerOwnFlags(command.Flags())
	numberFlag(command.Flags(), &workers, "workers", "", 1, "plan for `N` worker processes at once, and divide --rate among them")
	return command
}

func newCommit(a *app) *cobra.Command {
	var abort bool
	command := &cobra.Command{
		Use:   "commit DIR",
		Short: "End a planned job's stage, and finish the job or open the next",
		Long: `Check that workers have finished every split of the stage. If that was the last, finish the job as its own command would.
Otherwise print the next stage's splits and exit 5. If splits are missing, print those and exit 1.`,
		Example: `  hbmr commit hdfs:///tmp/job1
  hbmr commit hdfs:///tmp/job1 --abort`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, j, err := openSharedJob(a, command, args[0], journal.Continue)
			if err != nil || j == nil {
				return err
			}
			s.share.Abort = abort
			return s.rerun(a, j, j.Options())
		},
	}
	command.Flags().BoolVar(&abort, "abort", false, "give the job up, and remove its unfinished output, staging folder and snapshot")
	a.registerOwnFlags(command.Flags())
	return command
}

// registerOwnFlags accepts the job's flags that may suit only one machine.
func (a *app) registerOwnFlags(flags *pflag.FlagSet) {
	flags.StringP("parallel", "p", "", "work on `N` splits at once in this process")
	flags.String("memory", "", "this process's budget for sorting (`SIZE`)")
	flags.String("work-dir", "", "keep this process's spills in the local `DIR` (default the system's temporary folder)")
	flags.String("timeout", "", "stop after this `DURATION`")
	for name := range strings.FieldsSeq("rate allow max-errors peer.keytab peer.principal " + otherConfFlags) {
		flags.String(name, "", "this process's `VALUE` for the job's flag of that name")
	}
	if a.program != nil && a.program.Flags != nil {
		a.program.Flags.VisitAll(func(own *flag.Flag) {
			if (option{name: own.Name}).isSecret() { // no plan stores it
				flags.String(own.Name, "", own.Usage)
				flags.Lookup(own.Name).NoOptDefVal = pflag.PFlagFromGoFlag(own).NoOptDefVal
			}
		})
	}
}

func newSharedJob(a *app, command *cobra.Command, url string) (*sharedJob, error) {
	folder, err := a.files.Resolve(url)
	own := parseCommandLine(command, a.args).without(func(o option) bool { return o.name == "workers" || o.name == "shard" || o.name == "abort" })
	return &sharedJob{folder: folder, command: command.Name(), own: own}, usage(err)
}

// openSharedJob returns no journal if the job is finished.
func openSharedJob(a *app, command *cobra.Command, url string, open journalOpener) (*sharedJob, *journal.Journal, error) {
	ctx := command.Context()
	s, err := newSharedJob(a, command, url)
	if err != nil {
		return nil, nil, err
	}
	j, err := open(ctx, s.folder, a.log)
	if errors.Is(err, journal.ErrNoJob) {
		return nil, nil, s.repeatEnd(ctx, a, err)
	} else if err != nil {
		return nil, nil, err
	}
	s.share.Workers, _, err = journal.Get[int](j.Context(ctx), workersName)
	return s, j, err
}

// repeatEnd has a commit that is repeated end as the last one did.
func (s *sharedJob) repeatEnd(ctx context.Context, a *app, noJob error) error {
	file, err := s.folder.Join(exitCodeName).Open(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return noJob
	} else if err != nil {
		return err
	}
	defer file.Close()
	var code int
	if _, err := fmt.Fscan(io.NewSectionReader(file, 0, file.Size()), &code); err != nil {
		return fmt.Errorf("read %s: %w", s.folder.Join(exitCodeName), err)
	}
	over := fmt.Errorf("the job in %s has ended already, with exit code %d", s.folder, code)
	if code != exitDone && s.command == "commit" {
		return exitError{code, over}
	}
	a.log.Info(over.Error())
	return nil
}

// rerun has the job's command line read, with this process's own options.
func (s *sharedJob) rerun(a *app, j *journal.Journal, args []string) error {
	root := newRoot(&app{Streams: a.Streams, program: a.program})
	args = normalize(root, a.program.withCommand(root, args))
	end := slices.Index(append(slices.Clip(args), "--"), "--")
	own := commandLine{options: s.own.options}.words()
	return &rerun{args: slices.Concat(args[:end], own, args[end:]), journal: j, shared: s}
}

// check refuses a job that cannot be planned, and else records it.
func (s *sharedJob) check(ctx context.Context, line commandLine, command *cobra.Command) error {
	if s.command != "plan" {
		return nil
	}
	flags := command.Flags()
	line.options = line.options[:len(line.options)-len(s.own.options)]
	switch i := slices.IndexFunc(line.options, option.isSecret); {
	case flags.Lookup("split-size") == nil:
		return usagef("%s is not a job that workers can share", command.Name())
	case usesPipe(line, flags):
		return usagef("workers cannot share a pipe; give files")
	case isSet(flags, "dry-run"):
		return usagef("a dry run needs no plan; run it by itself")
	case line.has("rate") && s.share.Workers == 0:
		return usagef("give plan --workers, so that --rate can be divided among them")
	case i >= 0:
		return usagef("a plan stores no secret; give %s before the --, and to each worker and commit", line.options[i].name)
	}
	defer journal.Set(ctx, workersName, s.share.Workers)
	return journal.Begin(ctx, line.words())
}

// end closes the journal, and makes the outcome of the job's command that of this one.
func (s *sharedJob) end(ctx context.Context, a *app, err error) error {
	ctx = a.journal.Context(context.WithoutCancel(ctx))
	pending, isPending := errors.AsType[*mapreduce.Pending](err)
	if isPending || s.command == "worker" {
		a.metrics = "" // they are for the whole job
	}
	switch aborted := errors.Is(err, mapreduce.ErrAborted); {
	case errors.Is(err, mapreduce.ErrWorked):
		return nil
	case s.command == "worker" && (err == nil || isVerdict(err) || errors.Is(err, mapreduce.ErrStageOver) || errors.Is(err, journal.ErrNoJob)):
		a.log.Info("the stage is over, so this worker has nothing to add")
		a.summary.Counters = nil
		return nil
	case isPending:
		return s.announce(ctx, a, pending)
	case err != nil && !isVerdict(err) && !aborted:
		a.journal.Close(ctx, err)
		return err
	case aborted:
		a.journal.Close(ctx, nil)
		a.summary.Counters = nil
		return s.recordEnd(ctx, exitFailed)
	}
	a.journal.Close(ctx, nil)
	chosen, _ := errors.AsType[exitError](err)
	if err := s.recordEnd(ctx, chosen.code); err != nil {
		a.log.Warn(err.Error())
	}
	return err
}

func (s *sharedJob) recordEnd(ctx context.Context, code int) error {
	return s.folder.Join(exitCodeName).WriteFile(ctx, fmt.Appendln(nil, code), 0o600)
}

// plannedStage is the result of plan, and of a commit that does not finish the job.
type plannedStage struct {
	Stage   int `json:"stage"`
	Workers int `json:"workers,omitempty"`
	// Total counts the stage's splits, and Splits are those that are still to do.
	Total  int          `json:"total"`
	Splits []namedSplit `json:"splits"`
}

type namedSplit struct {
	Name string `json:"name"`
	plannedSplit
}

// announce prints the splits that workers are to do, once those can find them.
func (s *sharedJob) announce(ctx context.Context, a *app, pending *mapreduce.Pending) error {
	stage, _, err := journal.Get[int](ctx, stageName)
	if pending.New {
		stage++
		journal.Set(ctx, stageName, stage)
	}
	err = errors.Join(err, journal.Flush(ctx))
	if a.journal.Close(ctx, pending); err != nil {
		return err
	}
	a.summary.Counters, a.summary.Splits, a.summary.Workers = nil, len(pending.Splits), 0
	result := plannedStage{Stage: stage, Workers: s.share.Workers, Total: len(pending.Splits), Splits: []namedSplit{}}
	all := planOf(mapreduce.Report{Splits: pending.Splits})
	for _, index := range pending.Missing {
		result.Splits = append(result.Splits, namedSplit{splitName(stage, index), all[index]})
	}
	if a.called {
		return openStage{result}
	}
	err = a.result(result, func(out io.Writer) {
		for _, split := range result.Splits {
			fmt.Fprintln(out, split.Name)
		}
	})
	ready := fmt.Errorf("stage %d has %d splits; run workers on them, and then commit", stage, result.Total)
	switch {
	case err != nil:
		return err
	case !pending.New:
		return missingError(result)
	case s.command == "commit":
		return exitError{exitNextStage, ready}
	}
	a.log.Info(ready.Error())
	return nil
}

func missingError(stage plannedStage) error {
	const shown = 3
	var names []string
	for _, split := range stage.Splits[:min(len(stage.Splits), shown)] {
		names = append(names, fmt.Sprintf("%s (%s)", split.Name, split.Input))
	}
	if len(stage.Splits) > shown {
		names = append(names, "and so on")
	}
	return fmt.Errorf("no worker has finished %d of the %d splits: %s; run workers on them, and commit again", len(stage.Splits), stage.Total, strings.Join(names, ", "))
}

// splitName is STAGE.SPLIT, so that a worker that comes late does not take it for
// one of the next stage's.
func splitName(stage, index int) string { return strconv.Itoa(stage) + "." + strconv.Itoa(index) }

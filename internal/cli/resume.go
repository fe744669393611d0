package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/journal"
)

// registerResume gives a command a journal, and a bound on its time.
func registerResume(flags *pflag.FlagSet, workDir *string) {
	flags.Bool("resume", false, "go on where a failed run of this job stopped, or start if there is none")
	flags.StringVar(workDir, "work-dir", "", "keep checkpoints and a sort's spills in `DIR` (default hbmr in the user's state folder)")
	flags.Var(new(duration), "timeout", "stop after this `DURATION`, such as 90m or 8h, and keep the progress")
}

// rerun ends a command that has found its job's journal. The job's own command
// line is then read, at the job's time, which the meaning of an age depends on.
type rerun struct {
	args    []string
	journal *journal.Journal
	shared  *sharedJob // nil unless several processes run the job
}

func (*rerun) Error() string { return "the job's command line is to be read" }

// timedOut is the cause with which --timeout ends a job.
type timedOut time.Duration

func (t timedOut) Error() string { return fmt.Sprintf("stopped by --timeout %s", time.Duration(t)) }

// beginJob gives a job's context its journal and its deadline.
func (a *app) beginJob(command *cobra.Command) (err error) {
	flags, ctx := command.Flags(), command.Context()
	if flags.Lookup("resume") == nil {
		if a.shared != nil {
			return usagef("%s is not a job that workers can share", command.Name())
		}
		return nil
	}
	a.line = parseCommandLine(command, a.args)
	if err := a.line.checkPaths(); err != nil {
		return err
	}
	if a.program != nil {
		a.program.parsed = true
	}
	if err := a.chooseEngine(command); err != nil {
		return err
	}
	if a.shared != nil {
		ctx, err = a.shared.share.Context(ctx), a.shared.check(a.journal.Context(ctx), a.line, command)
	} else if a.journal == nil && a.engine != kubernetesEngine {
		err = a.openJournal(ctx, command)
	}
	if err != nil {
		return err
	}
	if timeout, _ := flags.GetDuration("timeout"); timeout > 0 {
		ctx, a.stopClock = context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
	}
	command.SetContext(a.journal.Context(ctx))
	return nil
}

func isSet(flags *pflag.FlagSet, name string) bool {
	set, _ := flags.GetBool(name) // a command may lack the flag
	return set
}

func usesPipe(line commandLine, flags *pflag.FlagSet) bool {
	return slices.Contains(line.positionals, "-") || isSet(flags, "print")
}

func (a *app) openJournal(ctx context.Context, command *cobra.Command) (err error) {
	flags := command.Flags()
	options := journal.Options{Resume: isSet(flags, "resume"), Now: a.now, Log: a.log}
	if isPipe := usesPipe(a.line, flags); isPipe || isSet(flags, "dry-run") {
		if isPipe && options.Resume {
			a.log.Warn("a job that reads or writes a pipe cannot be resumed, and starts from the beginning")
		}
		return nil
	}
	options.Dir, _ = flags.GetString("work-dir")
	options.Subject, options.Options = a.identify(command)
	if a.journal, err = journal.Open(ctx, options); a.journal != nil && !a.journal.Now().Equal(a.now) {
		a.log.Info("resuming the run of " + a.journal.Now().UTC().Format(time.RFC3339))
		return &rerun{args: a.args, journal: a.journal}
	}
	if errors.Is(err, journal.ErrRunning) && !options.Resume && a.engine == "" && onlyReads(command, a.line) {
		a.log.Info("the same job is running already, so this run saves no progress")
		return nil
	}
	return err
}

// onlyReads reports whether a job leaves nothing but its printed result.
func onlyReads(command *cobra.Command, line commandLine) bool {
	// A direct read takes a snapshot, which only its journal would remember.
	if flags := command.Flags(); isSet(flags, "repair") || isSet(flags, "direct") || isSet(flags, "peer.direct") {
		return false
	}
	switch command.Name() {
	case "rowcounter", "verify", "verifyrep":
		return true
	case "cellcounter":
		return len(line.positionals) == 1
	}
	return false
}

// endJob closes the journal, and notes how the job can be resumed.
func (a *app) endJob(ctx context.Context, command *cobra.Command, err error) error {
	if cause, found := errors.AsType[timedOut](context.Cause(cmp.Or(command.Context(), ctx))); found && err != nil && !isVerdict(err) {
		err = fmt.Errorf("%w; the job is not complete", cause)
	}
	if a.shared != nil {
		return a.shared.end(ctx, a, err)
	}
	failure := err
	if isVerdict(err) {
		failure = nil
	}
	if a.journal.Close(ctx, failure) && !strings.Contains(err.Error(), journal.Afresh) {
		a.summary.Resume = a.resumeCommand(command)
	}
	return err
}

// isVerdict reports whether an error is the finding of a job that is complete.
func isVerdict(err error) bool {
	chosen, found := errors.AsType[exitError](err)
	return found && (chosen.code == exitRejected || chosen.code == exitDifference)
}

func (a *app) resumeCommand(command *cobra.Command) string {
	line := a.line.without(func(o option) bool { return o.isSecret() || o.name == "resume" }).with(option{words: []string{"--resume"}})
	text := shellLine(append([]string{command.Root().Name()}, line.words()...))
	if folder := a.folderThatMatters(); folder != "" {
		text = shellLine([]string{"cd", folder}) + " && " + text
	}
	var secrets []string
	for _, o := range a.line.options {
		if o.isSecret() {
			secrets = append(secrets, o.name)
		}
	}
	if len(secrets) > 0 {
		text += " # and the value of " + strings.Join(secrets, ", ")
	}
	return text
}

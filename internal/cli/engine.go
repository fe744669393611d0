package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/bundle"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

const (
	localEngine, yarnEngine, kubernetesEngine = "local", "yarn", "kubernetes"

	defaultWorkers = 16
	// defaultTaskParallel is modest, since every worker calls the same servers.
	defaultTaskParallel = 2
	// taskOverhead is what a container needs beside a sort's budget.
	taskOverhead = 1 << 30
	// planName is the folder of plan, worker and commit within a launched job's.
	planName = "plan"

	// launchFlags are for the launcher alone.
	launchFlags = "engine workers plan-dir image secret-dir resume timeout metrics-file"
	// machineFlags mean something only here. Other machines get a bundle in their place.
	machineFlags = "conf zk bootstrap fs keytab principal peer.keytab peer.principal work-dir json quiet verbose " + otherConfFlags
	// otherConfFlags name the site files of further clusters.
	otherConfFlags = "peer.conf source.conf target.conf"
	// processFlags stay out of the plan, so that a resumed job can change them.
	processFlags = "parallel memory rate allow max-errors rpc-compression"
	// pathFlags name files that workers read or write.
	pathFlags = "hfile-output rootdir peer.rootdir copy-to copy-from"
)

// engineFlags say where a job runs.
type engineFlags struct {
	name, planDir, image, secretDir string
	workers                         int
}

// engineFlag is --engine, by which a command's other jobFlags are found.
type engineFlag struct{ *jobFlags }

func (f engineFlag) String() string { return f.engine.name }
func (f engineFlag) Type() string   { return "string" }

func (f engineFlag) Set(name string) error {
	if f.engine.name = name; name != localEngine && name != yarnEngine && name != kubernetesEngine {
		return errors.New("write local, yarn or kubernetes")
	}
	return nil
}

func (f *jobFlags) registerEngine(flags *pflag.FlagSet) {
	flags.Var(engineFlag{f}, "engine", "run the job on `ENGINE`: local (default), yarn, or kubernetes, which prints a manifest")
	numberFlag(flags, &f.engine.workers, "workers", "", 1, "with --engine, run `N` tasks or pods at once (default 16)")
	nameFlag(flags, &f.engine.planDir, "plan-dir", "with --engine, keep the plan and a sort's runs under this shared `URL` (default .hbmr in your HDFS home)")
	nameFlag(flags, &f.engine.image, "image", "with --engine kubernetes, the `IMAGE` whose entry point is this program")
	nameFlag(flags, &f.engine.secretDir, "secret-dir", "with --engine kubernetes, write the files of the job's Secret into this new local `DIR`")
}

// chooseEngine has the engine, if one is named, take the place of the command's own work.
func (a *app) chooseEngine(command *cobra.Command) error {
	flag := command.Flag("engine")
	if flag == nil {
		return nil
	}
	f := flag.Value.(engineFlag).jobFlags
	name, line := cmp.Or(f.engine.name, localEngine), a.line
	switch {
	case name != kubernetesEngine && (line.has("image") || line.has("secret-dir")):
		return usagef("--image and --secret-dir are for --engine kubernetes")
	case name == localEngine && (line.has("workers") || line.has("plan-dir")):
		return usagef("--workers and --plan-dir are for --engine yarn or kubernetes; on one machine use --parallel")
	case name == localEngine:
		return nil
	case a.shared != nil:
		return usagef("a plan is for workers that you start; leave out --engine, or plan")
	case usesPipe(line, command.Flags()):
		return usagef("workers cannot share a pipe; give files")
	case f.DryRun:
		return nil
	}
	a.engine = name
	command.RunE = func(command *cobra.Command, _ []string) error {
		l, err := newLaunch(a, command, f)
		if err != nil {
			return err
		} else if name == yarnEngine {
			return l.onYARN(command.Context())
		}
		return l.printManifest()
	}
	return nil
}

// launch is a job on its way to other machines.
type launch struct {
	a       *app
	command *cobra.Command
	flags   *jobFlags
	// job is for the plan. machine and process are options for each process.
	job, machine, process commandLine
	workers               int
	// folder is new, and on shared storage.
	folder storage.Path
}

func among(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

func newLaunch(a *app, command *cobra.Command, flags *jobFlags) (*launch, error) {
	l := &launch{a: a, command: command, flags: flags, job: commandLine{path: a.line.path, positionals: a.line.positionals}}
	for _, o := range a.line.options {
		key, isKey := strings.CutPrefix(o.name, "-D")
		switch {
		case among(launchFlags, o.name):
		case among(machineFlags, o.name) || o.isSecret() || isKey && (bundle.NamesFile(key) || matchesKey(commonKeys(), key)):
			l.machine = l.machine.with(o)
		case among(processFlags, o.name):
			l.process = l.process.with(o)
		case !isKey || !a.isForYARN(command, key):
			l.job = l.job.with(o)
		}
	}
	limit, err := a.config.Int(mapLimitKey, 0)
	if err != nil {
		return nil, usage(err)
	}
	if l.workers = cmp.Or(flags.engine.workers, int(max(limit, 0)), defaultWorkers); max(l.workers, flags.Parallel) > maxParallel {
		return nil, usagef("%d workers are more than the limit of %d", max(l.workers, flags.Parallel), maxParallel)
	}
	parent, err := a.files.Resolve(cmp.Or(flags.engine.planDir, ".hbmr"))
	if err != nil {
		return nil, usage(err)
	}
	if parent.Scheme() == "file" && flags.engine.planDir == "" {
		return nil, usagef("fs.defaultFS is this machine's disk; give --plan-dir a URL that all machines share")
	}
	l.folder = parent.Join(a.now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]))
	return l, l.checkPaths()
}

// checkPaths refuses paths that would lead each worker to a disk of its own. A
// plan on local disk says that the machines have one in common.
func (l *launch) checkPaths() error {
	paths := slices.Clone(l.job.positionals)
	for _, o := range l.job.options {
		if among(pathFlags, o.name) || strings.HasPrefix(o.name, "-D") && strings.HasSuffix(o.name, ".output") {
			paths = append(paths, o.value)
		}
	}
	bare, err := l.a.files.Resolve("/")
	isBareLocal := err == nil && bare.Scheme() == "file"
	for _, path := range commaList(strings.Join(paths, ",")) {
		first, _, hasSlash := strings.Cut(path, "/")
		isBare := isBareLocal && hasSlash && !strings.HasSuffix(first, ":")
		isLocal := isBare || hasSlash && strings.EqualFold(first, "file:")
		if first == "." || first == ".." || isBare && first != "" || isLocal && l.folder.Scheme() != "file" {
			return usagef("other machines cannot reach %s; give a URL on HDFS or S3 or, on a disk that all of them mount, a full path and a --plan-dir there", path)
		}
	}
	return nil
}

// title names the job for others to see, and so holds no text but a table's name.
func (l *launch) title() string {
	title := strings.TrimSuffix(l.command.CommandPath(), " "+programCommand)
	if len(l.job.positionals) > 0 {
		if _, err := tableArgument(l.job.positionals[0]); err == nil {
			title += " " + l.job.positionals[0]
		}
	}
	return title
}

// pack gathers what other machines need in place of l.machine.
func (l *launch) pack() (*bundle.Bundle, error) {
	if err := needKeytab(l.a.config); err != nil {
		return nil, err
	}
	b, err := bundle.New(l.a.config)
	if err != nil {
		return nil, err
	}
	others := map[string]*conf.Config{}
	for _, o := range l.machine.options {
		switch {
		case among(otherConfFlags, o.name):
			others[o.name] = cmp.Or(others[o.name], &conf.Config{})
			err = others[o.name].Add(o.value)
		case o.name == "peer.keytab":
			err = b.AddKeytab(o.name, o.value)
		case among("peer.principal verbose", o.name) || o.isSecret() && !strings.HasPrefix(o.name, "-D"):
			b.AddArgs(o.words...)
		}
		if err != nil {
			return nil, err
		}
	}
	for flag, config := range others {
		if !l.machine.has("peer.keytab") && l.a.config.Get(auth.KeytabKey, "") == "" {
			err = needKeytab(config)
		}
		if err = cmp.Or(err, b.AddConfig(flag, config)); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func needKeytab(config *conf.Config) error {
	onHBase, err := auth.HBaseEnabled(config)
	onHadoop, hadoopErr := auth.Enabled(config, "hadoop.security.authentication", onHBase)
	if err = cmp.Or(err, hadoopErr); err != nil || !onHBase && !onHadoop {
		return err
	}
	keytab := config.Get(auth.KeytabKey, "")
	if keytab == "" {
		return usagef("the cluster uses Kerberos, and other machines cannot log in with your ticket cache; give --keytab FILE, or run the job here without --engine")
	}
	if _, err := os.ReadFile(keytab); err != nil {
		return fmt.Errorf("read the keytab: %w", err)
	}
	return nil
}

// call runs plan, worker or commit in this process. It prints a finished job's
// result, and returns the rest.
func (a *app) call(ctx context.Context, input string, args ...string) (summary, error) {
	inner := &app{Streams: a.Streams, program: a.program, now: time.Now(), began: a.began, console: a.console, called: true}
	inner.In = strings.NewReader(input)
	inner, _, err := inner.perform(journal.Without(ctx), args)
	return inner.summary, err
}

// openStage ends a plan or commit that was called, if there is work for workers.
type openStage struct{ plannedStage }

func (s openStage) Error() string { return missingError(s.plannedStage).Error() }

// lead plans a job or, if that is done, commits it. It returns the stage that is
// then open, or else nil and the job's outcome.
func (a *app) lead(ctx context.Context, folder storage.Path, workers int, own, job []string) (*plannedStage, error) {
	plan := folder.Join(planName)
	files, err := plan.List(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	args := slices.Concat([]string{"commit"}, own, []string{"--", plan.String()})
	if len(files) == 0 {
		args = slices.Concat([]string{"plan", "--workers", strconv.Itoa(workers)}, args[1:], job)
	}
	outcome, err := a.call(ctx, "", args...)
	if open, isOpen := errors.AsType[openStage](err); isOpen {
		return &open.plannedStage, nil
	}
	a.summary.Result, a.summary.Counters, a.summary.Splits = outcome.Result, outcome.Counters, outcome.Splits
	return nil, err
}

// makePrivateFolder leaves missing parents open, since others may share them.
func makePrivateFolder(ctx context.Context, folder storage.Path) error {
	if err := folder.Dir().MkdirAll(ctx, 0o777); err != nil {
		return err
	}
	return folder.MkdirAll(ctx, 0o700)
}

// upload copies a local file, and closes the copy to other users.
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

// Package cli is hbmr's command line: flags, Java-style arguments, progress,
// reports and exit codes. Each command turns its arguments into one tool's
// Options.
package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// Streams are a process's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is the state of one invocation.
type app struct {
	Streams
	// program, if set, is a user's job, in place of the tools.
	program *Program
	// now is fixed once, for ages such as 24h and for default timestamps.
	now time.Time
	// began is when this process started, for its metrics.
	began time.Time

	cluster              clusterFlags
	json, quiet, verbose bool
	metrics              metricsFile
	// stdoutIsData moves the --json summary to stderr.
	stdoutIsData bool

	// These are set before a command's RunE.
	config  *conf.Config
	files   *storage.Resolver
	console *console
	log     *slog.Logger

	// args are normalized, and line is a job's args once they are accepted.
	args []string
	line commandLine
	// journal is nil unless the command is a job that can be resumed.
	journal   *journal.Journal
	shared    *sharedJob
	stopClock context.CancelFunc
	// engine is set if the job runs on other machines, and called in the commands that it runs for that.
	engine string
	called bool

	javaKeys  map[*cobra.Command]javaKeys
	clients   []*hbase.Client
	resolvers []*storage.Resolver
	started   bool // the arguments were accepted
	summary   summary
	times     mapreduce.Times
}

// Run executes a command line, without the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	return run(ctx, args, streams, nil)
}

func run(ctx context.Context, args []string, streams Streams, program *Program) int {
	a := &app{Streams: streams, program: program, now: time.Now(), began: time.Now()}
	a.console = &console{out: streams.Err}
	return a.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	job, command, err := a.perform(ctx, args)
	if job.stopClock != nil {
		defer job.stopClock() // the summary's writes heed it too
	}
	code := job.finish(ctx, command, err)
	job.writeMetrics(command, code)
	return code
}

// perform runs a command line, and returns the app that has its summary.
func (a *app) perform(ctx context.Context, args []string) (*app, *cobra.Command, error) {
	defer a.close()
	root := newRoot(a)
	a.args = normalize(root, a.program.withCommand(root, args))
	root.SetArgs(a.args)
	if len(a.args) > 0 && strings.HasPrefix(a.args[0], cobra.ShellCompRequestCmd) {
		a.addCompletions(root)
	}
	command, err := root.ExecuteContextC(ctx)
	if next, found := errors.AsType[*rerun](err); found {
		job := &app{
			Streams: a.Streams, program: a.program, now: next.journal.Now(), began: a.began, console: a.console,
			log: a.log, journal: next.journal, shared: next.shared, called: a.called,
		}
		return job.perform(ctx, next.args)
	}
	err = a.endJob(ctx, command, err)
	a.account(command.Flags())
	return a, command, err
}

func newRoot(a *app) *cobra.Command {
	a.javaKeys = map[*cobra.Command]javaKeys{}
	root := &cobra.Command{
		Use:   "hbmr",
		Short: "Count, copy, export and load HBase tables",
		Example: `  hbmr doctor --zk zk1:2181
  hbmr rowcounter shop:orders
  hbmr copytable shop:orders --peer.adr zk2:2181:/hbase --verify
  hbmr export --help`,
		Long: `Replace "hbase org.apache.hadoop.hbase.mapreduce.X" by "hbmr X" in a script, and keep its arguments.

Exit codes: 0 done; 1 failed; 2 wrong usage; 3 done, with rejected input;
4 a check found a difference; 5 a planned job has another stage;
128 + signal when interrupted.`,
		Version:       thisBuild().String(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return a.start(command) },
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	flags := root.PersistentFlags()
	a.cluster.register(flags)
	flags.BoolVar(&a.json, "json", false, "print one JSON summary in place of the result and the counters")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only the result, warnings and errors")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "also log retries and slow splits")
	nameFlag(flags, (*string)(&a.metrics), "metrics-file", "write Prometheus text about the run to `FILE`, for the node exporter")
	root.SetHelpFunc(printHelp)
	root.AddCommand(newYARNTask(a), newKubernetesPod(a))
	if a.program != nil {
		a.program.install(a, root)
	} else {
		addGroup(root, "Count", newRowCounter(a), newCellCounter(a))
		addGroup(root, "Copy and back up", newCopyTable(a), newExport(a), newExportSnapshot(a))
		addGroup(root, "Load", newImport(a), newImportTSV(a), newCompleteBulkLoad(a), newWALPlayer(a))
		addGroup(root, "Compare and repair", newVerify(a), newHashTable(a), newSyncTable(a), newVerifyRep(a))
		addGroup(root, "Inspect", newTables(a), newHFile(a), newDoctor(a), newVersion(a))
	}
	addGroup(root, "Share a job among machines", newPlan(a), newWorker(a), newCommit(a))
	return root
}

func (a *app) start(command *cobra.Command) (err error) {
	if err := command.ValidateFlagGroups(); err != nil {
		return err
	}
	a.started = true
	if !readsConfiguration(command) {
		return nil
	}
	if err := a.metrics.check(); err != nil {
		a.metrics = ""
		return err
	}
	level := slog.LevelInfo
	if a.verbose {
		level = slog.LevelDebug
	} else if a.quiet {
		level = slog.LevelWarn
	}
	a.log = slog.New(&lineHandler{console: a.console, level: level})
	if a.config, err = a.cluster.load(); err != nil {
		return err
	}
	a.files = storage.NewResolver(a.config)
	a.resolvers = append(a.resolvers, a.files)
	if name := command.Name(); a.shared == nil && (name == "plan" || name == "worker" || name == "commit") {
		return nil // the job's own command judges the keys
	}
	if err := a.beginJob(command); err != nil {
		return err
	}
	a.Out = &stoppable{ctx: command.Context(), out: a.Out}
	return a.checkJavaKeys(command)
}

// readsConfiguration is false for version and cobra's own commands, which have to work
// while the site files are broken.
func readsConfiguration(command *cobra.Command) bool {
	name := strings.Fields(command.CommandPath())[1]
	return !isCobraCommand(name) && name != "version"
}

func isCobraCommand(name string) bool {
	return name == "help" || name == "completion" || strings.HasPrefix(name, cobra.ShellCompRequestCmd)
}

func (a *app) close() {
	for _, client := range a.clients {
		client.Close()
	}
	for _, resolver := range a.resolvers {
		_ = resolver.Close() // every file has been closed, and checked, by then
	}
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/internal/yarn"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

const (
	containerKey = "mapreduce.map.memory.mb"
	coresKey     = "mapreduce.map.cpu.vcores"
	jobNameKey   = "mapreduce.job.name"
	// taskJVM only feeds a pipe, and its address space counts against the container's.
	taskJVM = "-Xmx128m -XX:CompressedClassSpaceSize=64m -XX:ReservedCodeCacheSize=32m"
	// leastOverhead is that JVM, and a worker without a sort.
	leastOverhead = 512 << 20
	// tasksPerWorker lets quick nodes take more, and bounds what a failed task repeats.
	tasksPerWorker = 4
	shippedProgram = "hbmr-program"

	// The launcher's own journal holds these two, and says whether there is a plan.
	heldFolder, heldApplication = "a YARN job's folder", "a YARN application"
	plannedName                 = "planned"
)

// isForYARN reports whether a -D key goes to Hadoop, and not to the job.
func (a *app) isForYARN(command *cobra.Command, key string) bool {
	return a.engine == yarnEngine && matchesKey([]string{"mapreduce.", "mapred.", "yarn."}, key) && !matchesKey(a.javaKeys[command].used, key)
}

// yarnLaunch runs each stage as one application, and plans and commits here.
type yarnLaunch struct {
	*launch
	client *yarn.Client
	// template is what the applications have in common.
	template yarn.Job
	// shipped names the files in its Dir that tasks need.
	shipped  []string
	parallel int
}

func (l *launch) onYARN(ctx context.Context) (err error) {
	y := &yarnLaunch{launch: l, template: yarn.Job{Mapper: "./" + shippedProgram + " " + taskCommand, Log: l.a.log}}
	if err := yarn.CheckURL(l.folder.String()); err != nil {
		return usagef("%w; give another --plan-dir", err)
	}
	if y.template.Dir, err = os.MkdirTemp("", "hbmr-yarn-"); err != nil {
		return err
	}
	defer os.RemoveAll(y.template.Dir)
	if err := yarn.CheckURL(y.template.Dir); err != nil && l.folder.Scheme() != "hdfs" {
		return usagef("%w; set another TMPDIR", err)
	}
	if err := y.prepare(ctx); err != nil {
		return err
	}
	if err := y.takeFolder(ctx); err != nil {
		return err
	}
	err = y.runStages(ctx)
	ctx = context.WithoutCancel(ctx)
	if err == nil || isVerdict(err) {
		l.a.summary.Workers = l.workers
		y.remove(ctx, y.folder)
	} else if !journal.Has(ctx, plannedName) || !journal.Saving(ctx) {
		y.giveUp(ctx, y.folder)
	}
	return err
}

// prepare finds Hadoop, and fills the folder of files to ship.
func (y *yarnLaunch) prepare(ctx context.Context) error {
	taskArgs, err := y.configure()
	if err != nil {
		return err
	}
	b, err := y.pack()
	if err != nil {
		return err
	}
	b.AddArgs(slices.Concat(y.process.words(), taskArgs)...)
	if y.shipped, err = b.Write(y.template.Dir); err != nil {
		return err
	}
	if y.client, err = yarn.Find(); err != nil {
		return err
	}
	for _, path := range y.a.cluster.paths {
		if _, err := os.Stat(filepath.Join(path, "yarn-site.xml")); err == nil {
			y.client.Env = append(y.client.Env, "HADOOP_CONF_DIR="+path)
		}
	}
	if keytab := y.a.config.Get(auth.KeytabKey, ""); keytab != "" {
		login, err := auth.NewLogin(ctx, y.a.config, y.a.log)
		if err != nil {
			return err
		}
		y.client.Env = append(y.client.Env, "KRB5KEYTAB="+keytab, "KRB5PRINCIPAL="+login.String())
	}
	return y.copyProgram()
}

// copyProgram lets all stages run one program, even if it is upgraded meanwhile.
func (y *yarnLaunch) copyProgram() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	if static, err := yarn.CheckProgram(path); err != nil {
		return err
	} else if !static {
		y.a.log.Warn("this program needs its C library on every node; build it with CGO_ENABLED=0 if tasks cannot start")
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	y.shipped = append(y.shipped, shippedProgram)
	return os.WriteFile(filepath.Join(y.template.Dir, shippedProgram), program, 0o700)
}

// configure sets the applications' properties, and returns the workers' flags that suit them.
func (y *yarnLaunch) configure() (taskArgs []string, _ error) {
	properties := &conf.Config{}
	properties.Set(jobNameKey, y.title())
	properties.Set("mapreduce.map.speculative", "false") // a second attempt doubles the load on a server that is slow already
	properties.Set("mapreduce.map.java.opts", taskJVM)
	for _, key := range y.a.config.Keys() {
		if o := (option{name: "-D" + key}); y.a.isForYARN(y.command, key) && y.a.line.has(o.name) && !o.isSecret() {
			properties.Set(key, y.a.config.Get(key, ""))
		}
	}
	cores, coresErr := properties.Int(coresKey, 0)
	mebibytes, err := properties.Int(containerKey, 0)
	if err = cmp.Or(err, coresErr); err != nil {
		return nil, usage(err)
	}
	container, memory := min(max(mebibytes, 0), 1<<31)<<20, cmp.Or(y.flags.Memory, mapreduce.DefaultMemory)
	if container == 0 {
		container = memory + taskOverhead
	} else if y.flags.Memory == 0 {
		memory = max(container-taskOverhead, container/8)
	}
	if container-memory < leastOverhead {
		return nil, usagef("-D%s leaves no room for a sort's %s and %s beside it; raise it, or leave it out",
			containerKey, humanize.IBytes(uint64(memory)), humanize.IBytes(leastOverhead))
	}
	properties.Set(containerKey, strconv.FormatInt(container>>20, 10))
	y.template.Properties, y.parallel = properties, cmp.Or(y.flags.Parallel, max(int(cores), defaultTaskParallel))
	return []string{"--parallel", strconv.Itoa(y.parallel), "--memory", strconv.FormatInt(memory, 10), "--work-dir", "."}, nil
}

// takeFolder ends what an earlier run of the job has left running, and then goes
// on with its folder or clears that away.
func (y *yarnLaunch) takeFolder(ctx context.Context) error {
	application, _, err := journal.Held[string](ctx, heldApplication)
	if application != "" {
		y.a.log.Info("making sure that " + application + " is over")
		err = y.client.Kill(ctx, application)
	}
	if err != nil {
		return err
	}
	journal.Release(ctx, heldApplication)
	url, holder, err := journal.Held[string](ctx, heldFolder)
	if err != nil {
		return err
	}
	if holder != journal.Nobody {
		earlier, err := y.a.files.Resolve(url)
		if err != nil || holder == journal.ThisJob {
			y.folder = earlier
			return err
		}
		y.giveUp(ctx, earlier)
	}
	return journal.Hold(ctx, heldFolder, y.folder.String())
}

func (y *yarnLaunch) ownWords() []string { return y.machine.with(y.process.options...).words() }

func (y *yarnLaunch) giveUp(ctx context.Context, folder storage.Path) {
	_, err := y.a.call(ctx, "", slices.Concat([]string{"commit", "--abort"}, y.ownWords(), []string{"--", folder.Join(planName).String()})...)
	if err != nil && !errors.Is(err, journal.ErrNoJob) {
		y.a.log.Warn("the unfinished job may have left output or a snapshot behind: " + err.Error())
	}
	y.remove(ctx, folder)
}

func (y *yarnLaunch) remove(ctx context.Context, folder storage.Path) {
	if err := folder.RemoveAll(ctx); err != nil {
		y.a.log.Warn("the job's folder is left behind: " + err.Error())
	}
	journal.Release(ctx, heldFolder)
}

func (y *yarnLaunch) runStages(ctx context.Context) error {
	if journal.Has(ctx, plannedName) { // a new plan would meet the old one's output
		if _, err := y.folder.Join(planName).Stat(ctx); err != nil {
			return fmt.Errorf("%w; if the plan is gone, %s", err, journal.Afresh)
		}
	} else if err := makePrivateFolder(ctx, y.folder); err != nil {
		return err
	}
	for last := 0; ; {
		stage, err := y.a.lead(ctx, y.folder, y.workers, y.ownWords(), y.job.words())
		if stage == nil {
			return err
		} else if stage.Stage == last {
			return fmt.Errorf("YARN reports success, but %w", openStage{*stage})
		}
		last = stage.Stage
		journal.Set(ctx, plannedName, true)
		journal.Keep(ctx)
		if err := journal.Flush(ctx); err != nil {
			return err
		}
		if len(stage.Splits) > 0 {
			if err := y.runStage(ctx, stage); err != nil {
				return err
			}
		}
	}
}

// ship returns the URLs of the tasks' files. Hadoop would copy local ones into its
// staging folder, where a killed application leaves them, keytab and all. So on
// HDFS they go into a folder that we remove.
func (y *yarnLaunch) ship(ctx context.Context, folder storage.Path) (urls []string, _ error) {
	for _, name := range y.shipped {
		local := filepath.Join(y.template.Dir, name)
		if folder.Scheme() != "hdfs" {
			urls = append(urls, "file://"+local)
			continue
		}
		if err := upload(ctx, local, folder.Join(name)); err != nil {
			return nil, err
		}
		urls = append(urls, folder.Join(name).String())
	}
	return urls, nil
}

func (y *yarnLaunch) runStage(ctx context.Context, stage *plannedStage) (err error) {
	round := &round{folder: y.folder.Join("round-" + rand.Text()), stage: stage}
	defer func() {
		if err := round.folder.RemoveAll(context.WithoutCancel(ctx)); err != nil {
			y.a.log.Warn("the tasks' credentials are left behind: " + err.Error())
		}
	}()
	tasks := make([][]string, min((len(stage.Splits)+y.parallel-1)/y.parallel, tasksPerWorker*stage.Workers))
	for i, split := range stage.Splits {
		tasks[i%len(tasks)] = append(tasks[i%len(tasks)], split.Name)
	}
	input := round.folder.Join("tasks")
	if err := input.WriteFile(ctx, round.input(tasks), 0o600); err != nil {
		return err
	}
	job := y.template
	if job.Files, err = y.ship(ctx, round.folder.Join("files")); err != nil {
		return err
	}
	job.Input, job.Output, job.Properties = input.String(), round.folder.Join("output").String(), job.Properties.Clone()
	// --rate is divided among so many. But given a limit that all tasks fit in, Hadoop
	// can drop the container of a further attempt, and then waits for it for ever.
	job.Properties.Set(mapLimitKey, "0")
	if len(tasks) > stage.Workers {
		job.Properties.Set(mapLimitKey, strconv.Itoa(stage.Workers))
	}
	job.Submitted = func(application string) error { return journal.Hold(ctx, heldApplication, application) }
	y.a.log.Info(fmt.Sprintf("stage %d: %d of %d splits to do, in %d tasks on YARN", stage.Stage, len(stage.Splits), stage.Total, len(tasks)))

	stop := func() {}
	if !y.a.quiet {
		stop = round.show(ctx, y.a.console)
	}
	err = y.client.Run(ctx, job)
	if stop(); err == nil {
		journal.Release(ctx, heldApplication)
	} else if failure, found := errors.AsType[*yarn.Failure](err); found {
		failure.Reason = cmp.Or(round.failure(ctx), strings.TrimSuffix(failure.Reason, "."))
	}
	return err
}

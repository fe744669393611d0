package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/importtsv"
	"github.com/hbmr/hbmr/internal/bundle"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/internal/yarn"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

const (
	taskCommand, podCommand = "yarn-task", "kubernetes-pod"
	reportsName             = "reports"
	reportInterval          = 2 * time.Second
)

// taskReport is what an attempt leaves for its launcher, since Streaming carries
// neither a task's error nor its true progress. No result depends on it.
type taskReport struct {
	Splits      []string
	Rows, Bytes int64
	Error       string
}

func newYARNTask(a *app) *cobra.Command {
	return &cobra.Command{
		Use: taskCommand, Short: "Be a worker that --engine yarn has started", Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if yarn.Attempt() == "" {
				return usagef("only Hadoop Streaming runs this; use --engine yarn")
			}
			reporter := yarn.Reporter{Out: a.Err}
			a.console.out = reporter
			ctx, stop := yarn.WhileWanted(command.Context())
			defer stop()
			return a.runTask(ctx, reporter)
		},
	}
}

// unpack opens a bundle, and resolves a URL by its configuration.
func (a *app) unpack(dir, url string) (own []string, folder storage.Path, err error) {
	if own, err = bundle.Open(dir); err != nil {
		return nil, folder, err
	}
	config, err := conf.Load(dir)
	if err != nil {
		return nil, folder, err
	}
	files := storage.NewResolver(config)
	a.resolvers = append(a.resolvers, files)
	folder, err = files.Resolve(url)
	return own, folder, err
}

func (a *app) runTask(ctx context.Context, reporter yarn.Reporter) error {
	line, err := io.ReadAll(a.In)
	if err != nil {
		return err
	}
	names, url, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), " ")
	own, round, err := a.unpack(".", url)
	if err != nil {
		return err
	}
	report := taskReport{Splits: commaList(names)}
	outcome, failure := a.call(ctx, strings.Join(report.Splits, "\n"), slices.Concat([]string{"worker"}, own, []string{"--", round.Dir().Join(planName).String()})...)
	if ctx.Err() != nil { // YARN has no more use for this attempt
		return failure
	} else if failure != nil {
		report.Error = failure.Error()
	}
	report.Rows, report.Bytes = outcome.Counters.Get(mapreduce.Group, mapreduce.RowsRead), outcome.Counters.Get(mapreduce.Group, mapreduce.BytesRead)
	encoded, err := json.Marshal(report)
	if err = cmp.Or(err, round.Join(reportsName, yarn.Attempt()).WriteFile(ctx, encoded, 0o600)); err != nil {
		a.console.print("hbmr: warning: " + err.Error())
	}
	for counter, n := range outcome.Counters {
		// Other groups have a counter for each of the user's names, and too many would fail the job.
		if slices.Contains([]string{mapreduce.Group, source.ScanGroup, importtsv.Group}, counter.Group) || strings.HasPrefix(counter.Group, "org.apache.hadoop.hbase.") {
			failure = cmp.Or(failure, reporter.Count(counter.Group, counter.Name, n))
		}
	}
	return failure
}

// round is one application's attempt at a stage, as its tasks report it.
type round struct {
	folder storage.Path
	stage  *plannedStage

	mu      sync.Mutex
	reports map[string]taskReport // by attempt
}

// input returns a line for each task.
func (r *round) input(tasks [][]string) (lines []byte) {
	for _, splits := range tasks {
		lines = fmt.Appendln(lines, strings.Join(splits, ","), r.folder)
	}
	return lines
}

// refresh reads the new reports, or else leaves them for the next time.
func (r *round) refresh(ctx context.Context) {
	files, _ := r.folder.Join(reportsName).List(ctx)
	reports := map[string]taskReport{}
	for _, file := range files {
		report, isKnown := r.reports[file.Path.Base()]
		if isKnown || !file.Path.Hidden() && readReport(ctx, file.Path, &report) == nil && len(report.Splits) > 0 {
			reports[file.Path.Base()] = report
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(reports) > len(r.reports) {
		r.reports = reports
	}
}

func readReport(ctx context.Context, path storage.Path, report *taskReport) error {
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	return errors.Join(json.NewDecoder(io.NewSectionReader(file, 0, file.Size())).Decode(report), file.Close())
}

// finished returns one report for each task that has succeeded, by its first split.
func (r *round) finished() map[string]taskReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	tasks := map[string]taskReport{}
	for _, report := range r.reports {
		if report.Error == "" {
			tasks[report.Splits[0]] = report
		}
	}
	return tasks
}

// Status is for the progress display.
func (r *round) Status() mapreduce.Status {
	share := 1 / float64(r.stage.Total)
	status := mapreduce.Status{Stage: r.stage.Stage, Resumed: float64(r.stage.Total-len(r.stage.Splits)) * share}
	status.Fraction = status.Resumed
	for _, report := range r.finished() {
		status.Fraction += float64(len(report.Splits)) * share
		status.Rows, status.Bytes = status.Rows+report.Rows, status.Bytes+report.Bytes
	}
	return status
}

func (r *round) show(ctx context.Context, c *console) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for wait.Sleep(ctx, reportInterval) == nil {
			r.refresh(ctx)
		}
	})
	hide := c.showProgress(r)
	return func() {
		cancel()
		reader.Wait()
		hide()
	}
}

// failure returns the latest error of a task that never succeeded, or "".
func (r *round) failure(ctx context.Context) string {
	r.refresh(ctx)
	finished := r.finished()
	for _, attempt := range slices.Backward(slices.Sorted(maps.Keys(r.reports))) {
		if report := r.reports[attempt]; finished[report.Splits[0]].Splits == nil {
			return report.Error
		}
	}
	return ""
}

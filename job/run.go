package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/internal/cli"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// Hadoop's counters of a job's records.
const (
	frameworkGroup = "Map-Reduce Framework"
	mapInput       = "Map input records"
	mapOutput      = "Map output records"
	combineOutput  = "Combine output records"
	reduceGroups   = "Reduce input groups"
	reduceInput    = "Reduce input records"
)

// run is a job with its inputs, look-ups and outputs opened. Tasks only read it.
type run struct {
	Job
	session *cli.Session
	log     *slog.Logger
	// group holds the job's own counters, and now is its timestamp.
	group string
	now   int64
	// maxRow is MaxRow, but in tests.
	maxRow int

	// scanned are the tables that inputs and look-ups read as they are now.
	scanned []source.Table
	lookups []openLookup
	outputs []openOutput
	// sink takes the cells of all outputs.
	sink mapreduce.Sink
	// tree, if set, is the folder that holds the HFiles of several tables.
	tree *storage.Path
	// protects says that the ACLs and labels of what is read must reach the outputs.
	protects bool
}

func (j *Job) check() error {
	switch {
	case len(j.Inputs) == 0:
		return errors.New("the job has no Inputs")
	case slices.Contains(j.Inputs, nil) || slices.Contains(j.Lookups, nil) || slices.Contains(j.Outputs, nil):
		return errors.New("one of the job's Inputs, Lookups or Outputs is nil")
	case len(j.Outputs) > maxParts:
		return fmt.Errorf("the job has %d Outputs; the limit is %d", len(j.Outputs), maxParts)
	case j.Reduce == nil && (j.Combine != nil || j.Partition.kind != evenRanges):
		return errors.New("the job has a Combine or a Partition, and no Reduce")
	case j.Stream && (len(j.Outputs) != 1 || j.Outputs[0].Table == ""):
		return errors.New("a job with Stream needs one Output, which is a table")
	}
	return nil
}

func (r *run) execute(ctx context.Context) error {
	if err := r.check(); err != nil {
		return err
	}
	if err := r.session.CheckProgram(ctx); err != nil {
		return err
	}
	r.protects = len(r.Outputs) > 0 && !r.session.Allow().Has(loss.Labels)
	mappers, err := r.openInputs(ctx)
	if err != nil {
		return err
	}
	if err := r.openLookups(ctx); err != nil {
		return err
	}
	if r.sink, err = r.openOutputs(ctx); err != nil {
		return err
	}
	var report mapreduce.Report
	err = r.session.RunJob(func(settings mapreduce.Settings) (_ mapreduce.Report, err error) {
		if r.Reduce == nil {
			report, err = mapreduce.Run(ctx, mappers, r.sink, settings)
		} else {
			report, err = r.mapAndReduce(ctx, mappers, settings)
		}
		return report, err
	})
	if err != nil || r.Result == nil || r.session.Settings.DryRun {
		return err
	}
	return r.printResult(report.Counters)
}

// mapAndReduce sorts the mappers' pairs, and makes the reducers the source of a second run.
func (r *run) mapAndReduce(ctx context.Context, mappers *mappers, settings mapreduce.Settings) (_ mapreduce.Report, err error) {
	partitions, err := r.partitions(ctx)
	if err != nil {
		return mapreduce.Report{}, err
	}
	if settings.DryRun {
		report, err := mapreduce.Run(ctx, mappers, r.sink, settings)
		report.Sorts = true
		return report, err
	}
	if len(r.outputs) > 0 { // two sorts are alive at once
		settings.Memory = cmp.Or(settings.Memory, mapreduce.DefaultMemory) / 2
		if err := settings.Check(); err != nil {
			return mapreduce.Report{}, fmt.Errorf("a job that reduces and writes divides --memory between two sorts, so it needs twice this: %w", err)
		}
	}
	pairs, report, err := mapreduce.Gather(ctx, mappers, settings)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, pairs.Close()) }()
	reduced, err := mapreduce.Run(ctx, reducers{r, pairs.Part(nil, r.traits(), partitions)}, r.sink, settings)
	maps.DeleteFunc(reduced.Counters, func(counter mapreduce.Counter, _ int64) bool { return counter.CountsInput() })
	report.Counters.Merge(reduced.Counters)
	return report, err
}

func (r *run) printResult(counters mapreduce.Counters) error {
	own := map[string]int64{}
	for counter, n := range counters {
		if counter.Group == r.group {
			own[counter.Name] = n
		}
	}
	var text string
	if err := r.guard(func() error { text = r.Result(own); return nil }); err != nil {
		return fmt.Errorf("the job is complete, but its Result failed: %w", err)
	}
	return r.session.Result(text)
}

// guard calls the user's code, and makes an error of its panic.
func (r *run) guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.log.Debug("a panic's stack:\n" + string(debug.Stack()))
			err = fmt.Errorf("panic: %v (at %s; --verbose prints the stack)", cause, panicSite())
		}
	}()
	return call()
}

// panicSite returns the innermost line of a panicking stack that is in neither
// Go's library nor hbmr's.
func panicSite() string {
	const module = "github.com/hbmr/hbmr/"
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		root, _, isNested := strings.Cut(frame.Function, "/")
		ours := strings.HasPrefix(frame.Function, module+"job.") || strings.HasPrefix(frame.Function, module+"cell.")
		if strings.HasPrefix(root, "main.") || isNested && strings.Contains(root, ".") && !ours {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
	return "an unknown line"
}

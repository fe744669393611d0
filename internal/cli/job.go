package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/mapreduce"
)

// Hadoop's keys for what jobFlags set.
const (
	mapLimitKey = "mapreduce.job.running.map.limit"
	compressKey = "mapreduce.map.output.compress"
	codecKey    = "mapreduce.map.output.compress.codec"
)

// maxParallel keeps a mistyped -p from exhausting memory.
const maxParallel = 4096

// jobFlags tune the engine.
type jobFlags struct {
	mapreduce.Settings
	engine engineFlags
}

func (f *jobFlags) register(command *cobra.Command) {
	flags := command.Flags()
	numberFlag(flags, &f.Parallel, "parallel", "p", 1, "run `N` workers (default 4 per region server up to 32, or one per processor for files)")
	sizeFlag(flags, &f.SplitSize, "split-size", "cut regions and files above `SIZE` (default follows the input's size)")
	sizeFlag(flags, &f.Memory, "memory", "a sort's memory budget (`SIZE`, default 1GiB or a third of a container's limit)")
	flags.StringVar(&f.MapOutputCodec, "map-output-codec", "", "compress a sort's spills with `CODEC`: snappy (default), lz4, zstd, gzip or none")
	registerResume(flags, &f.WorkDir)
	f.registerEngine(flags)
	flags.DurationVar(&f.Checkpoint, "checkpoint", 0, "save the progress once per `DURATION`, whatever that costs (default follows the job's length)")
	rateFlag(flags, &f.Rate, "move at most `N|SIZE` a second: 5000 is rows, 50MB is bytes")
	flags.BoolVar(&f.DryRun, "dry-run", false, "check everything, show the plan and write nothing")
}

// settings completes the flags from Hadoop's keys.
func (f *jobFlags) settings(a *app) (mapreduce.Settings, error) {
	settings := f.Settings
	settings.Log = a.log
	if settings.DryRun { // it touches no cluster's data
		settings.Rate = mapreduce.Rate{}
	}
	limit, err := a.config.Int(mapLimitKey, 0)
	if err != nil {
		return settings, usage(err)
	}
	if settings.Parallel = cmp.Or(settings.Parallel, int(max(limit, 0))); settings.Parallel > maxParallel {
		return settings, usagef("%d workers are more than the limit of %d", settings.Parallel, maxParallel)
	}
	if settings.MapOutputCodec == "" && !a.config.Bool(compressKey, true) {
		settings.MapOutputCodec = "none"
	}
	settings.MapOutputCodec = cmp.Or(settings.MapOutputCodec, a.config.Get(codecKey, ""))
	fitContainer(&settings)
	return settings, usage(settings.Check())
}

// runJob runs a tool under a progress display, and keeps its report for the
// summary, also after a failure. After a dry run it prints the plan. A tool that
// has a result gives it to a.result afterwards.
func (a *app) runJob(settings mapreduce.Settings, run func(mapreduce.Settings) (mapreduce.Report, error)) error {
	settings.Progress = &mapreduce.Progress{}
	stop := func() {}
	if !a.quiet {
		stop = a.console.showProgress(settings.Progress)
	}
	report, err := run(settings)
	stop()
	a.times = settings.Progress.Times()
	a.summary.Splits, a.summary.Workers, a.summary.DryRun = len(report.Splits), report.Workers, settings.DryRun
	if !settings.DryRun {
		a.summary.Counters = report.Counters
	}
	if err != nil || !settings.DryRun {
		return err
	}
	return a.result(planOf(report), func(out io.Writer) { printPlan(out, report) })
}

type plannedSplit struct {
	Input  string `json:"input"`
	Server string `json:"server,omitempty"`
	Bytes  int64  `json:"estimated_bytes"`
}

func planOf(report mapreduce.Report) []plannedSplit {
	plan := make([]plannedSplit, len(report.Splits))
	for i, split := range report.Splits {
		plan[i] = plannedSplit{Input: split.String(), Server: split.Server, Bytes: split.Size}
	}
	return plan
}

func printPlan(out io.Writer, report mapreduce.Report) {
	var total int64
	for _, split := range planOf(report) {
		total += split.Bytes
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("%s  %s  %s", split.Input, byteSize(split.Bytes), split.Server)))
	}
	sort := ""
	if report.Sorts {
		sort = ", through a sort"
	}
	fmt.Fprintf(out, "Dry run: %d splits, about %s, on %d workers%s. Nothing was written.\n",
		len(report.Splits), byteSize(total), report.Workers, sort)
}

// Package walplayer replays write-ahead logs into tables.
package walplayer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/internal/jsonl"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Options says what to replay, and how to write it.
type Options struct {
	From source.WALOptions
	// To says how every target is written. Its name comes from From.Tables, and
	// it must exist, since logs hold no schema.
	To sink.Table
	// Layout places the tables under To.HFileOutput.
	Layout   Layout
	Settings mapreduce.Settings
}

// Result is a run's report, and the tables that the logs hold.
type Result struct {
	mapreduce.Report
	// Tables is set once the logs have been read, even if the run then fails.
	Tables []source.WALTable
}

// Run reads all logs once and checks every target. Only then does it write, one
// table after another. A dry run ends before that.
func Run(ctx context.Context, options Options) (result Result, err error) {
	// A wrong name should not cost a reading of the logs.
	for _, name := range options.targetNames(nil) {
		if _, err := options.sink(name).Check(ctx, mapreduce.Traits{Families: []string{}}); err != nil {
			return result, err
		}
	}
	logs, err := source.OpenWAL(ctx, options.From, options.Settings)
	if err != nil {
		return result, err
	}
	var sorted source.SortedWAL
	if options.Settings.DryRun {
		result.Report, err = logs.Inspect(ctx, options.Settings, nil)
	} else if sorted, result.Report, err = logs.Sort(ctx, options.Settings); err == nil {
		defer func() { err = errors.Join(err, sorted.Close()) }()
	}
	if err != nil {
		return result, err
	}
	if err := options.review(logs.Survey(), &result); err != nil {
		return result, err
	}
	targets, err := options.checkTargets(ctx, logs.Survey())
	if err != nil || options.Settings.DryRun {
		return result, err
	}
	return result, options.write(ctx, sorted, targets, result.Counters)
}

// Print writes the chosen cells as JSON Lines, log by log. It needs no cluster:
// of options.To it reads only Allow.
func Print(ctx context.Context, options Options, out io.Writer) (result Result, err error) {
	logs, err := source.OpenWAL(ctx, options.From, options.Settings)
	if err != nil {
		return result, err
	}
	lines, err := jsonl.NewWriter(out, nil)
	if err != nil {
		return result, err
	}
	result.Report, err = logs.Inspect(ctx, options.Settings, func(edit *wal.Entry) error {
		for c := range edit.Cells.Cells() {
			if err := lines.WriteEdit(c, edit.Table, edit.WriteTime); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, lines.Close()); err != nil {
		return result, err
	}
	err = options.review(logs.Survey(), &result)
	return result, err
}

// review adds the survey to the result, and says what the logs lack.
func (o *Options) review(survey *source.WALSurvey, result *Result) error {
	result.Tables = survey.Tables()
	counters := survey.Counters()
	addCounters(counters, result.Counters)
	result.Counters = counters
	o.warnOfNoEdits(result.Tables, o.Settings.Logger())
	return survey.Check(o.To.Allow, o.Settings.Logger())
}

// addCounters leaves out the engine's counts of its input, for which WALPlayer has its own.
func addCounters(total, more mapreduce.Counters) {
	for counter, n := range more {
		if !counter.CountsInput() {
			total[counter] += n
		}
	}
}

func (o *Options) warnOfNoEdits(tables []source.WALTable, log *slog.Logger) {
	var held, unmatched []string
	matched := map[schema.TableName]bool{}
	for _, table := range tables {
		held = append(held, fmt.Sprintf("%s (%s)", table.Name, table.Held))
		if isReplayed(table) {
			matched[table.Name] = true
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(o.From.Tables), byName) {
		if !matched[name] {
			unmatched = append(unmatched, name.String())
		}
	}
	if len(held) == 0 {
		held = []string{"no edits"}
	}
	if len(matched) == 0 {
		log.Warn("no edit matched; the logs hold " + strings.Join(held, ", "))
	} else if len(unmatched) > 0 {
		log.Warn(fmt.Sprintf("no edit of %s matched; the logs hold %s", strings.Join(unmatched, ", "), strings.Join(held, ", ")))
	}
}

func isReplayed(table source.WALTable) bool { return table.Chosen.Edits > 0 || table.LoadedFiles > 0 }

func byName(a, b schema.TableName) int { return strings.Compare(a.String(), b.String()) }

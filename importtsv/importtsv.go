// Package importtsv loads CSV and TSV files into a table.
package importtsv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// The counter of rejected lines, as Java names it.
const (
	Group    = "ImportTsv"
	BadLines = "Bad Lines"
)

const (
	// CellLimitKey bounds the cells that a client may send, unless it is 0 or less.
	CellLimitKey     = "hbase.client.keyvalue.maxsize"
	defaultCellLimit = 10 << 20
	// loggedBadLines is how many bad lines the log names, unless it names all.
	loggedBadLines = 10
)

// Options says what to load, and where to.
type Options struct {
	From source.TextOptions
	To   sink.Table
	// Rejects is the local file for bad lines, which must not exist. If it is
	// empty they go to TABLE-TIME-PID.rejects.csv or .tsv in the current folder, or
	// after a dry run nowhere.
	Rejects string
	// LogBadLines logs every bad line, with its text.
	LogBadLines bool
	// Settings.DryRun reads and checks all input.
	Settings mapreduce.Settings
}

// Report says what a run did.
type Report struct {
	mapreduce.Report
	// GoodLines gave cells, and BadLines did not.
	GoodLines, BadLines int64
	// FirstFault says where the first bad line is, and why it is bad.
	FirstFault string
	// Rejects names the files that hold the bad lines: one, unless the input's
	// headers or formats differ. Reasons says where each line was and why it is bad.
	Rejects []string
	Reasons string
	// Preview holds the first rows of a dry run, in the input's order.
	Preview cell.Block
}

// Run loads the good lines and saves the bad ones, which are no error unless
// they are all there is. It writes nothing before it has read all input. Of
// cells with equal keys, that of the last line wins.
func Run(ctx context.Context, options Options) (Report, error) {
	if options.Settings.DryRun {
		ctx = journal.Without(ctx)
	}
	if err := removeEarlierRejects(ctx); err != nil {
		return Report{}, err
	}
	if options.Rejects != "" && !journal.InWorker(ctx) {
		if err := checkRejectsPath(options.Rejects); err != nil {
			return Report{}, err
		}
	}
	if isLive := !options.To.Bulkload && options.To.HFileOutput == nil; isLive && options.From.MaxCellSize == 0 {
		limit, err := options.To.Client.Config().Int(CellLimitKey, defaultCellLimit)
		if err != nil {
			return Report{}, err
		}
		options.From.MaxCellSize = max(limit, 0)
	}
	var err error
	if options.From.Security, err = options.To.Client.Security(ctx); err != nil {
		return Report{}, err
	}
	text, err := source.NewText(options.From)
	if err != nil {
		return Report{}, err
	}
	defer text.Close()

	j := job{Options: options, text: text, rejects: newRejectsWriter(&options, time.Now())}
	table := options.To.Sink(options.Settings)
	if options.Settings.DryRun {
		err = j.rehearse(ctx, table)
	} else {
		j.report.Report, err = mapreduce.Run(ctx, text, &gate{Sink: table, admit: j.settle}, options.Settings)
	}
	if err != nil {
		j.rejects.remove()
		journal.Release(ctx, rejectsHold)
		return Report{}, err
	}
	journal.Finally(ctx, func() { journal.Release(ctx, rejectsHold) })
	j.report.Counters.Add(Group, BadLines, j.report.BadLines)
	return j.report, nil
}

type job struct {
	Options
	text    *source.Text
	rejects *rejectsWriter
	report  Report
}

func (j *job) rehearse(ctx context.Context, table mapreduce.Sink) (err error) {
	settings := j.Settings
	settings.DryRun = false // the engine's would stop before reading
	rehearsal := &rehearsal{table: table}
	if j.report.Report, err = mapreduce.Run(ctx, j.text, rehearsal, settings); err != nil {
		return err
	}
	j.report.Preview = rehearsal.preview()
	return j.settle(ctx)
}

// settle deals with the bad lines, once all input has been read.
func (j *job) settle(ctx context.Context) (err error) {
	if journal.InWorker(ctx) {
		return nil
	}
	if j.report.GoodLines, j.report.BadLines = j.text.Lines(); j.report.GoodLines+j.report.BadLines == 0 {
		j.Settings.Logger().Warn("the input has no lines of data")
	}
	defer func() {
		var closeErr error
		j.report.Rejects, j.report.Reasons, closeErr = j.rejects.close(ctx)
		if err == nil {
			err = rejectsError(closeErr)
		}
	}()
	saves, logged := j.Rejects != "" || !j.Settings.DryRun, 0
	for line, err := range j.text.BadLines(ctx) {
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if logged == 0 {
			j.report.FirstFault = describe(line)
		}
		if j.report.GoodLines == 0 {
			return fmt.Errorf("no line of the input fits the columns, so nothing was loaded; %s", j.report.FirstFault)
		}
		if logged++; j.LogBadLines {
			j.Settings.Logger().Warn(describe(line) + ": " + cell.Escape([]byte(strings.TrimRight(string(line.Text), "\r\n"))))
		} else if logged <= loggedBadLines {
			j.Settings.Logger().Warn(describe(line))
		} else if !saves {
			break
		}
		if saves {
			if err := j.rejects.add(ctx, line); err != nil {
				return rejectsError(err)
			}
		}
	}
	return nil
}

// gate calls admit after the last line has been read, and before the table is touched.
type gate struct {
	mapreduce.Sink
	admit    func(context.Context) error
	admitted bool
}

// Check asks for a sort in any case, since that is what puts Prepare after the reading.
func (g *gate) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	needs, err := g.Sink.Check(ctx, traits)
	needs.Sorted = true
	return needs, err
}

func (g *gate) Prepare(ctx context.Context, traits mapreduce.Traits) error {
	if err := g.admit(ctx); err != nil {
		return err
	}
	g.admitted = true
	return g.Sink.Prepare(ctx, traits)
}

func (g *gate) Discard(ctx context.Context) error {
	if !g.admitted {
		return nil
	}
	return g.Sink.Discard(ctx)
}

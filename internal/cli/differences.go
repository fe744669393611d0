package cli

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/verify"
)

// maxRowsInJSON keeps the summary small, however many rows differ.
const maxRowsInJSON = 1000

// differences prints the rows that a check found, and gives its verdict.
type differences struct {
	app *app
	out *bufio.Writer
	// held takes the rows of a planned job. Each of its processes finds those of the
	// finished stages again, and only the last may print more than splits.
	held *os.File
	// result is what --json shows.
	result struct {
		Rows      []differingRow `json:"rows"`
		Truncated bool           `json:"truncated,omitempty"`
	}
}

type differingRow struct {
	Kind      string `json:"kind"`
	Row       string `json:"row"`
	Missing   int64  `json:"missing_cells"`
	Extra     int64  `json:"extra_cells"`
	Different int64  `json:"different_cells"`
	Outcome   string `json:"outcome,omitempty"`
}

func newDifferences(a *app) *differences {
	d := &differences{app: a, out: bufio.NewWriter(a.Out)}
	d.result.Rows = []differingRow{}
	return d
}

func (d *differences) add(found verify.Row) (err error) {
	row := differingRow{found.Kind.String(), cell.Escape(found.Key), found.Cells.Missing, found.Cells.Extra, found.Cells.Different, found.Outcome.String()}
	if d.app.json {
		if d.result.Truncated = len(d.result.Rows) == maxRowsInJSON; !d.result.Truncated {
			d.result.Rows = append(d.result.Rows, row)
		}
		return nil
	}
	if row.Outcome != "" {
		row.Outcome = "\t" + row.Outcome
	}
	if d.app.shared != nil && d.held == nil {
		if d.held, err = os.CreateTemp("", "hbmr-rows-"); err != nil {
			return err
		}
		d.out.Reset(d.held)
		_ = os.Remove(d.held.Name()) // it lasts while it is open
	}
	_, err = fmt.Fprintf(d.out, "%s\t%s\tmissing=%d extra=%d different=%d%s\n", row.Kind, row.Row, row.Missing, row.Extra, row.Different, row.Outcome)
	return err
}

func (d *differences) flush(failure error) error {
	err := d.out.Flush()
	if d.held == nil {
		return err
	}
	defer d.held.Close()
	if err == nil && failure == nil && !d.app.isWorker() {
		_, err = io.Copy(d.app.Out, io.NewSectionReader(d.held, 0, math.MaxInt64))
	}
	return err
}

// conclude turns a job's failure, or else what it found, into the command's error.
func (d *differences) conclude(failure error) error {
	a := d.app
	if err := d.flush(failure); err != nil && failure == nil {
		return fmt.Errorf("print the result: %w", err)
	}
	if failure != nil || a.summary.DryRun {
		return failure
	}
	if err := a.result(d.result, func(io.Writer) {}); err != nil {
		return err
	}
	rows, repaired := verify.CountsOf(a.summary.Counters).Rows, a.summary.Counters.Get(mapreduce.Group, verify.RowsRepaired)
	_, repairs := a.summary.Counters[mapreduce.Counter{Group: mapreduce.Group, Name: verify.RowsRepaired}]
	switch left := rows.Differences() - repaired; {
	case left > 0 && repairs:
		return exitError{exitDifference, fmt.Errorf("%d of %d differing rows could not be repaired: extra cells need --delete, "+
			"and a cell under a newer delete marker needs a major compaction first", left, rows.Differences())}
	case left > 0:
		return exitError{exitDifference, fmt.Errorf("%d of %d rows differ: %d missing, %d extra, %d different",
			left, left+rows.Equal, rows.Missing, rows.Extra, rows.Different)}
	case repaired > 0:
		a.log.Info(fmt.Sprintf("all %d differing rows are repaired", repaired))
	default:
		a.log.Info(fmt.Sprintf("no difference in %d rows", rows.Equal))
	}
	return nil
}

// verifyFlag is --verify, of a command that fills a table.
type verifyFlag struct{ on bool }

// register comes after that of targetFlags.
func (f *verifyFlag) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "verify", false, "read the target back, print each row in which a cell does not show as written, and exit 4 if there is one")
	command.MarkFlagsMutuallyExclusive("verify", "hfile-output")
}

// runJob is app.runJob for a tool that takes a receiver of differing rows, which is nil without --verify.
func (f *verifyFlag) runJob(a *app, settings mapreduce.Settings, run func(mapreduce.Settings, func(verify.Row) error) (mapreduce.Report, error)) error {
	var onRow func(verify.Row) error
	rows := newDifferences(a)
	if f.on {
		onRow = rows.add
	}
	err := a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) { return run(settings, onRow) })
	if !f.on {
		return err
	}
	return rows.conclude(err)
}

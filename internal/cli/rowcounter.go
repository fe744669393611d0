package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/rowcounter"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

const expectedCountKey = "org.apache.hadoop.hbase.mapreduce.RowCounter.expected_count"

type rowCounterCommand struct {
	cells                 selectionFlags
	job                   jobFlags
	expected, least, most int64
}

func newRowCounter(a *app) *cobra.Command {
	c := &rowCounterCommand{expected: -1, most: math.MaxInt64}
	command := &cobra.Command{
		Use:   "rowcounter TABLE [COLUMN...]",
		Short: "Count a table's rows",
		Long:  "Count the rows that have any of the columns (FAMILY or FAMILY:QUALIFIER), and print that number.",
		Example: `  hbmr rowcounter shop:orders
  hbmr rowcounter shop:orders --direct
  hbmr rowcounter shop:orders d:paid --range 'a,c;x,'
  hbmr rowcounter shop:orders --starttime 24h --min 1 --quiet`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args) },
	}
	flags := command.Flags()
	c.cells.register(a, flags)
	c.job.register(command)
	flags.Func("range", "only rows in these ranges (`[START],[STOP];...`)", c.setRanges)
	flags.BoolVar(&c.cells.Raw, "countDeleteMarkers", false, "also count deleted rows, and each kind of delete marker")
	numberFlag(flags, &c.expected, "expectedCount", "", math.MinInt64, "exit 4 unless there are exactly `N` rows")
	numberFlag(flags, &c.least, "min", "", 0, "exit 4 if there are fewer than `N` rows")
	numberFlag(flags, &c.most, "max", "", 0, "exit 4 if there are more than `N` rows")
	for _, name := range []string{"range", "starttime", "endtime", "expectedCount"} {
		flags.Lookup(name).Annotations = map[string][]string{firstWins: {}}
	}
	a.acceptKeys(command, javaKeys{used: []string{expectedCountKey, walDirKey}})
	return command
}

func (c *rowCounterCommand) setRanges(text string) error {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' }) {
		first, last, found := strings.Cut(entry, ",")
		if !found || strings.Contains(last, ",") {
			return fmt.Errorf(`'%s' is not START,STOP; in a key, write a comma as \x2C and a semicolon as \x3B`, entry)
		}
		start, err := parseKey(first)
		if err != nil {
			return err
		}
		stop, err := parseKey(last)
		if err != nil {
			return err
		}
		rows, err := rowRange(start, stop)
		if err != nil {
			return err
		}
		c.cells.Ranges = append(c.cells.Ranges, rows)
	}
	return nil
}

func (c *rowCounterCommand) run(ctx context.Context, a *app, args []string) (err error) {
	for _, text := range args[1:] {
		family, qualifier, _ := strings.Cut(text, ":")
		column := schema.Column{Family: family}
		if strings.TrimSpace(qualifier) != "" {
			column.Qualifier = []byte(qualifier)
		}
		c.cells.Columns = append(c.cells.Columns, column)
	}
	if c.expected < 0 {
		if c.expected, err = a.config.Int(expectedCountKey, -1); err != nil {
			return usage(err)
		}
	}
	if c.least > c.most {
		return usagef("--min %d is above --max %d", c.least, c.most)
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	var table source.Table
	if table, err = a.sourceTable(ctx, args[0], &c.cells); err != nil {
		return err
	}
	defer table.Close()

	var result rowcounter.Result
	err = a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		result, err = rowcounter.Run(ctx, rowcounter.Options{Table: table, Settings: settings})
		return result.Report, err
	})
	if err != nil || settings.DryRun {
		return err
	}
	count := struct {
		Rows int64 `json:"rows"`
	}{result.Rows}
	if err := a.result(count, func(out io.Writer) { fmt.Fprintln(out, result.Rows) }); err != nil {
		return err
	}
	return c.check(table.Name, result.Rows)
}

func (c *rowCounterCommand) check(table schema.TableName, rows int64) error {
	var wanted string
	switch {
	case c.expected >= 0 && rows != c.expected:
		wanted = fmt.Sprintf("not the expected %d", c.expected)
	case rows < c.least:
		wanted = fmt.Sprintf("fewer than --min %d", c.least)
	case rows > c.most:
		wanted = fmt.Sprintf("more than --max %d", c.most)
	default:
		return nil
	}
	return exitError{exitDifference, fmt.Errorf("counted %d rows in %s, %s", rows, table, wanted)}
}

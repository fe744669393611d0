package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/cellcounter"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

type cellCounterCommand struct {
	cells selectionFlags
	job   jobFlags
	top   int
}

func newCellCounter(a *app) *cobra.Command {
	c := &cellCounterCommand{top: 5}
	command := &cobra.Command{
		Use:   "cellcounter TABLE [DIR [SEPARATOR [PREFIX|^REGEX]]]",
		Short: "Measure a table by family, column and region",
		Long: `Print a table's rows, cells, versions and bytes by family and column, its bytes
by region, and its largest rows and cells.
With DIR, write the report of Java's CellCounter there instead.`,
		Example: `  hbmr cellcounter shop:orders --top 10
  hbmr cellcounter shop:orders --sample 1% --json
  hbmr cellcounter shop:orders /reports/orders ';' 2026- --starttime 24h`,
		Args: cobra.RangeArgs(1, 4),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 && command.Flags().Changed("top") {
				return usagef("--top belongs to the printed profile; leave out either it or DIR")
			}
			return c.run(command.Context(), a, args)
		},
	}
	flags := command.Flags()
	numberFlag(flags, &c.top, "top", "", 0, "list the `N` largest rows and cells (default 5)")
	c.cells.register(a, flags)
	c.job.register(command)
	flags.Lookup("memory").Usage = "the memory budget for sorting the report (`SIZE`, default 96MiB)"
	a.acceptKeys(command, javaKeys{
		used: []string{
			scanRowStartKey, scanRowStopKey, scanColumnsKey, scanFamiliesKey, walDirKey,
			scanTimestampKey, scanTimeStartKey, scanTimeEndKey, scanVersionsKey, outputCompressKey, oldOutputCompressKey,
		},
		refused: []string{"mapreduce.output.textoutputformat.separator", "mapred.textoutputformat.separator", "mapreduce.output.basename"},
	})
	return command
}

func (c *cellCounterCommand) run(ctx context.Context, a *app, args []string) error {
	options, err := c.options(a, args)
	if err != nil {
		return err
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	if options.Table, err = a.sourceTable(ctx, args[0], &c.cells); err != nil {
		return err
	}
	defer options.Table.Close()
	var result cellcounter.Result
	err = a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		result, err = cellcounter.Run(ctx, options)
		return result.Report, err
	})
	if err != nil || settings.DryRun {
		return err
	}
	if options.Dir == nil {
		return a.result(result.Profile, func(out io.Writer) { printProfile(out, &result.Profile) })
	}
	written := struct {
		Report string `json:"report"`
		cellcounter.Profile
	}{options.Dir.Join(cellcounter.ReportName).String(), result.Profile}
	a.log.Info("wrote " + written.Report)
	return a.result(written, func(io.Writer) {})
}

// options reads what follows the table's name, and the -D keys.
func (c *cellCounterCommand) options(a *app, args []string) (cellcounter.Options, error) {
	options := cellcounter.Options{Top: c.top}
	if c.top > cellcounter.MaxTop {
		return options, usagef("--top %d is above the limit of %d", c.top, cellcounter.MaxTop)
	}
	if len(args) > 1 {
		dir, err := a.files.Resolve(args[1])
		if err != nil {
			return options, usage(err)
		}
		options.Dir, options.Top = &dir, 0
		for _, key := range []string{outputCompressKey, oldOutputCompressKey} {
			if a.config.Bool(key, false) {
				return options, usagef("the report cannot be compressed; pass -D%s=false", key)
			}
		}
	}
	if len(args) > 2 {
		options.Separator = args[2]
	}
	if len(args) > 3 {
		if err := c.cells.setRowArgument(args[3]); err != nil {
			return options, err
		}
	}
	return options, usage(c.cells.readScanKeys(a))
}

// readScanKeys takes from TableInputFormat's keys what no flag has set.
func (f *selectionFlags) readScanKeys(a *app) (err error) {
	config := a.config
	for key, row := range map[string]*[]byte{scanRowStartKey: &f.startRow, scanRowStopKey: &f.stopRow} {
		if len(*row) > 0 {
			continue
		}
		if *row, err = parseKey(a.untrimmed(key)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if text := config.Get(scanVersionsKey, ""); text != "" && f.Versions == 0 {
		if err := f.setVersions(text); err != nil {
			return fmt.Errorf("%s: %w", scanVersionsKey, err)
		}
	}
	if len(f.families) == 0 {
		f.Columns = scanColumns(config)
	}
	if f.Time == (cell.TimeRange{}) {
		f.Time, err = scanTime(config)
	}
	return err
}

// scanColumns follows Java's Scan, where naming a family replaces its columns,
// and naming a column replaces its whole family.
func scanColumns(config *conf.Config) (columns []schema.Column) {
	for _, text := range append(strings.Fields(config.Get(scanColumnsKey, "")), commaList(config.Get(scanFamiliesKey, ""))...) {
		family, qualifier, isColumn := strings.Cut(text, ":")
		columns = slices.DeleteFunc(columns, func(c schema.Column) bool { return c.Family == family && (!isColumn || c.Qualifier == nil) })
		column := schema.Column{Family: family}
		if isColumn {
			column.Qualifier = []byte(qualifier)
		}
		columns = append(columns, column)
	}
	return columns
}

// scanTime prefers a range to a single timestamp, as Java does.
func scanTime(config *conf.Config) (cell.TimeRange, error) {
	const unset = -1
	var times [3]int64
	for i, key := range []string{scanTimestampKey, scanTimeStartKey, scanTimeEndKey} {
		var err error
		if times[i], err = config.Int(key, unset); err != nil {
			return cell.TimeRange{}, err
		} else if times[i] < 0 && config.Get(key, "") != "" {
			return cell.TimeRange{}, fmt.Errorf("%s is negative; write epoch milliseconds", key)
		}
	}
	switch at, start, end := times[0], times[1], times[2]; {
	case end == 0:
		return cell.TimeRange{}, fmt.Errorf("%s=0 leaves no cells; leave it out for an open end", scanTimeEndKey)
	case start != unset || end != unset || at == unset:
		return cell.TimeRange{Start: max(start, 0), End: max(end, 0)}, nil
	default:
		return cell.TimeRange{Start: at, End: min(at, cell.Latest-1) + 1}, nil
	}
}

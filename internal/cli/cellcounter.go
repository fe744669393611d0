package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cellcounter"
	"github.com/hbmr/hbmr/mapreduce"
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

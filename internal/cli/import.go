package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	importer "github.com/hbmr/hbmr/import"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
)

const importOutputKey = "import.bulk.output"

type importCommand struct {
	cells   selectionFlags
	target  targetFlags
	verify  verifyFlag
	job     jobFlags
	columns column.List
}

func newImport(a *app) *cobra.Command {
	c := &importCommand{}
	command := &cobra.Command{
		Use:   "import TABLE DIR...|-",
		Short: "Load exports into a table",
		Long: `Load a full export and its increments, oldest first, whether hbmr or Java's Export wrote them.
The format is found from the files. A missing table is created from the manifest.`,
		Example: `  hbmr import shop:orders s3://backups/orders/full s3://backups/orders/day1
  hbmr import shop:orders hdfs:///exports/orders --bulkload
  hbmr export a - --format jsonl | jq -c 'select(.family == "d")' | hbmr import b -`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), a, args[0], args[1:])
		},
	}
	flags := command.Flags()
	flags.Func("columns", "the `LIST` that describes an export with one record per row and no manifest", func(text string) (err error) {
		if c.columns, err = column.Parse(text); err != nil {
			return err
		}
		return c.columns.CheckRecord()
	})
	c.cells.registerOnly(a, flags, cellFlagNames)
	flags.Lookup("all.cells").Usage = "changes nothing: an export's delete markers are always applied"
	c.target.register(a, command)
	c.verify.register(command)
	c.job.register(command)
	acceptImportKeys(a, command)
	a.acceptKeys(command, javaKeys{
		// The sort takes rows of any size, and each record shows whether it is from 0.94.
		used:    []string{importOutputKey, recursiveKey, "import.bulk.hasLargeResult", "hbase.import.version"},
		refused: []string{"mapreduce.input.pathFilter.class"},
	})
	return command
}

func (c *importCommand) run(ctx context.Context, a *app, table string, inputs []string) error {
	name, err := tableArgument(table)
	if err != nil {
		return err
	}
	keys, err := readImportKeys(a)
	if err != nil {
		return err
	}
	options := importer.Options{Renames: keys.renames}
	if options.From, err = c.input(a, inputs); err != nil {
		return err
	}
	if options.Selection, err = c.cells.selection(); err != nil {
		return err
	}
	options.Selection.Filter = filter.And(options.Selection.Filter, keys.filter)
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}

	client, err := a.connect(ctx, a.config)
	if err != nil {
		return err
	}
	c.target.hfileOutput = cmp.Or(c.target.hfileOutput, a.config.Get(importOutputKey, ""))
	if options.To, err = c.target.table(a, client, name); err != nil {
		return err
	}
	keys.apply(&options.To)
	return c.verify.runJob(a, settings, func(settings mapreduce.Settings, onRow func(verify.Row) error) (mapreduce.Report, error) {
		options.Settings, options.Verify = settings, onRow
		return importer.Run(ctx, options)
	})
}

func (c *importCommand) input(a *app, inputs []string) (from source.ExportOptions, err error) {
	from = source.ExportOptions{
		Resolver: a.files, Recursive: a.config.Bool(recursiveKey, false),
		Columns: c.columns, Timestamp: a.now.UnixMilli(), Allow: c.target.allow,
	}
	if slices.Contains(inputs, "-") {
		if len(inputs) > 1 {
			return from, usagef("standard input cannot be read together with files: give - alone")
		}
		from.Stdin = a.In
		return from, nil
	}
	from.Paths, err = a.resolveAll(inputs)
	return from, err
}

package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/hashtable"
	"github.com/hbmr/hbmr/mapreduce"
)

type hashTableCommand struct {
	cells   selectionFlags
	job     jobFlags
	options hashtable.Options
}

func newHashTable(a *app) *cobra.Command {
	c := &hashTableCommand{}
	command := &cobra.Command{
		Use:   "hashtable TABLE DIR",
		Short: "Hash a table in batches of rows, for synctable",
		Long: `Hash a table in batches of rows, into a folder that synctable and Java's SyncTable read.
As in Java, only the newest version of a column counts unless --versions is given, and row keys are in hex.`,
		Example: `  hbmr hashtable shop:orders hdfs:///hashes/orders
  hbmr hashtable shop:orders s3://ops/hashes/orders --direct --versions 10 --batchsize 32000`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args) },
	}
	flags := command.Flags()
	c.cells.registerJavaScan(a, flags)
	c.cells.files.register(flags)
	c.job.register(command)
	flags.Lookup("split-size").Usage = "cut regions above `SIZE` (default never, which gives Java's very hashes)"
	hexKeyFlag(flags, &c.cells.startRow, "startrow", "the first row (`HEX`)")
	hexKeyFlag(flags, &c.cells.stopRow, "stoprow", "the row to stop before (`HEX`)")
	numberFlag(flags, &c.options.BatchSize, "batchsize", "", 1, "end a batch with the row that reaches `BYTES` (default 8000)")
	numberFlag(flags, &c.options.Files, "numhashfiles", "", 0, "write `N` hash files, at most one per region (default one per 100 regions)")
	numberFlag(flags, &c.options.ScanBatch, "scanbatch", "", math.MinInt32, "have Java's SyncTable read at most `N` cells per result")
	javaSwitch(flags, &c.cells.Raw, "rawScan", "also hash delete markers and the cells that they hide")
	javaSwitch(flags, &c.options.IgnoreTimestamps, "ignoreTimestamps", "leave timestamps out; give synctable the same flag")
	allowFlag(flags, &c.options.Allow)
	a.acceptKeys(command, javaKeys{used: []string{walDirKey}})
	return command
}

func (c *hashTableCommand) run(ctx context.Context, a *app, args []string) (err error) {
	options := c.options
	options.ScanBatch = min(max(options.ScanBatch, 0), math.MaxInt32)
	options.Scan = hashtable.Scan{Families: c.cells.families, Time: c.cells.Time, Versions: c.cells.Versions, Raw: c.cells.Raw}
	if options.Scan.Rows, err = rowRange(c.cells.startRow, c.cells.stopRow); err != nil {
		return usage(err)
	}
	if options.To, err = a.files.Resolve(args[1]); err != nil {
		return usage(err)
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	if options.Table, err = a.sourceTable(ctx, args[0], &c.cells); err != nil {
		return err
	}
	defer options.Table.Close()
	return a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		return hashtable.Run(ctx, options)
	})
}

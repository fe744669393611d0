package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/walplayer"
)

// The keys of Java's WALPlayer.
const (
	walStartKey      = "wal.start.time"
	walEndKey        = "wal.end.time"
	walOutputKey     = "wal.bulk.output"
	walMultiKey      = "wal.multi.tables.support"
	walSeparatorKey  = "wal.input.separator"
	walMissingKey    = "wal.input.ignore.missing.files"
	walTablesKey     = "wal.input.tables"
	walMappingsKey   = "wal.input.tablesmap"
	walDurableKey    = "hbase.mapreduce.multitableoutputformat.wal"
	walNamespacesKey = "hbase.hfileoutputformat.tablename.namespace.inclusive"
)

type walPlayerCommand struct {
	flags  *pflag.FlagSet
	cells  selectionFlags
	target targetFlags
	job    jobFlags
	print  bool
}

func newWALPlayer(a *app) *cobra.Command {
	c := &walPlayerCommand{}
	command := &cobra.Command{
		Use:   "walplayer PATHS [TABLES [MAPPINGS]]",
		Short: "Replay write-ahead logs into tables",
		Long: `Replay the edits of write-ahead logs, deletes included, into tables that exist.
PATHS, TABLES and MAPPINGS are comma lists. Without TABLES, every table but HBase's own is replayed.
Times are the edits' write times, and both ends are included. Nothing is written until every log has been read.`,
		Example: `  hbmr walplayer /hbase/WALs,/hbase/oldWALs --dry-run
  hbmr walplayer /hbase/WALs,/hbase/oldWALs shop:orders --starttime 2h --print | grep '"type":"Delete'
  hbmr walplayer /hbase/WALs,/hbase/oldWALs shop:orders shop:restored --endtime 2026-03-01T11:59:59.999Z --bulkload`,
		Args: cobra.RangeArgs(1, 3),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args) },
	}
	c.flags = command.Flags()
	c.flags.BoolVar(&c.print, "print", false, "print the edits as JSON Lines, with table and write time, and write nothing")
	c.cells.registerOnly(a, c.flags, rowFlagNames)
	c.flags.Lookup("starttime").Usage = "only edits written at `TIME` or later: epoch ms, an ISO date or time (UTC by default), or an age such as 24h"
	c.flags.Lookup("endtime").Usage = "only edits written at `TIME` or earlier"
	c.target.register(a, command)
	c.job.register(command)
	c.flags.Lookup("dry-run").Usage = "read the logs, check the targets, show each table's edits and write nothing"
	c.flags.Lookup("split-size").Hidden = true // a log cannot be cut
	for _, other := range []string{"dry-run", "bulkload", "hfile-output"} {
		command.MarkFlagsMutuallyExclusive("print", other)
	}
	a.acceptKeys(command, javaKeys{
		used: []string{
			walStartKey, walEndKey, walOutputKey, walMultiKey, walSeparatorKey, walMissingKey,
			walTablesKey, walMappingsKey, walDurableKey, walNamespacesKey,
		},
		refused: []string{"wal."},
	})
	return command
}

func (c *walPlayerCommand) run(ctx context.Context, a *app, args []string) (err error) {
	a.stdoutIsData = c.print
	var options walplayer.Options
	if options.From, err = c.input(ctx, a, args); err != nil {
		return err
	}
	if options.Settings, err = c.job.settings(a); err != nil {
		return err
	}
	if options.To.Allow = c.target.allow; !c.print {
		if err := c.output(ctx, a, &options); err != nil {
			return err
		}
	}

	// A dry run reads all logs, so it has counters and a result of its own.
	shown := options.Settings
	shown.DryRun = false
	var result walplayer.Result
	err = a.runJob(shown, func(settings mapreduce.Settings) (_ mapreduce.Report, err error) {
		options.Settings.Progress = settings.Progress
		if c.print {
			result, err = walplayer.Print(ctx, options, a.Out)
		} else {
			result, err = walplayer.Run(ctx, options)
		}
		return result.Report, err
	})
	if a.summary.DryRun = c.job.DryRun; !c.job.DryRun || err != nil && result.Tables == nil {
		return err
	}
	return cmp.Or(err, a.result(loggedTables(result.Tables), func(out io.Writer) { printLoggedTables(out, result.Tables) }))
}

func (c *walPlayerCommand) output(ctx context.Context, a *app, options *walplayer.Options) error {
	client, err := a.connect(ctx, a.config)
	if err != nil {
		return err
	}
	c.target.hfileOutput = cmp.Or(c.target.hfileOutput, a.config.Get(walOutputKey, ""))
	if options.To, err = c.target.table(a, client, schema.TableName{}); err != nil {
		return err
	}
	if !a.config.Bool(walDurableKey, true) {
		options.To.Write.Durability = hbase.SkipWAL
	}
	if a.config.Bool(walMultiKey, false) {
		options.Layout = walplayer.ByTable
		if a.config.Bool(walNamespacesKey, false) {
			options.Layout = walplayer.ByNamespace
		}
	}
	return nil
}

// loggedTable is one table in the result of a dry run.
type loggedTable struct {
	Table       string      `json:"table"`
	Target      string      `json:"target,omitempty"`
	Held        source.Span `json:"in_logs"`
	Chosen      source.Span `json:"chosen"`
	LoadedFiles int64       `json:"bulk_loaded_files"`
}

func loggedTables(tables []source.WALTable) []loggedTable {
	logged := make([]loggedTable, len(tables))
	for i, table := range tables {
		logged[i] = loggedTable{Table: table.Name.String(), Held: table.Held, Chosen: table.Chosen, LoadedFiles: table.LoadedFiles}
		if table.Target != nil {
			logged[i].Target = table.Target.String()
		}
	}
	return logged
}

func printLoggedTables(out io.Writer, tables []source.WALTable) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "TABLE\tTARGET\tTO REPLAY\tIN THE LOGS")
	for _, table := range loggedTables(tables) {
		chosen := table.Chosen.String()
		if table.LoadedFiles > 0 {
			chosen += fmt.Sprintf(" and %d bulk-loaded files", table.LoadedFiles)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", table.Table, cmp.Or(table.Target, "-"), chosen, table.Held)
	}
	fmt.Fprintln(columns, "Dry run: nothing was written.")
	_ = columns.Flush() // out keeps its first error
}

package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/copytable"
	"github.com/hbmr/hbmr/internal/moment"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/verify"
)

type copyTableCommand struct {
	cells     selectionFlags
	target    targetFlags
	verify    verifyFlag
	peer      peerFlags
	job       jobFlags
	since     sinceFlags
	newName   string
	timestamp *int64
}

func newCopyTable(a *app) *cobra.Command {
	c := &copyTableCommand{}
	command := &cobra.Command{
		Use:   "copytable TABLE",
		Short: "Copy a table, within a cluster or to another",
		Long: `Copy every visible version of a table's cells, with timestamps and tags.
A missing target is created. Nothing is deleted on the target unless --all.cells or --since-file copies delete markers.`,
		Example: `  hbmr copytable shop:orders --new.name shop:orders_copy
  hbmr copytable shop:orders --peer.adr zk1,zk2:2181:/hbase --since-file orders.since
  hbmr copytable orders-monday --snapshot --new.name shop:orders_monday --bulkload
  hbmr copytable shop:orders --new.name archive --families d:old --dry-run`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args[0]) },
	}
	flags := command.Flags()
	nameFlag(flags, &c.newName, "new.name", "the target `TABLE` (default the source's name)")
	flags.Func("timestamp", "copy only each column's newest version, and give it this `TIME`, or now", func(text string) error {
		if text == "now" {
			text = "0s"
		}
		timestamp, err := moment.Parse(text, a.now)
		c.timestamp = &timestamp
		return err
	})
	c.peer.register(flags)
	c.cells.register(a, flags)
	flags.Lookup("families").Usage = "only these families; OLD:NEW renames one (`A,B:C`)"
	c.target.register(a, command)
	c.verify.register(command)
	c.job.register(command)
	c.since.register(flags)
	command.MarkFlagsMutuallyExclusive("since-file", "timestamp")
	unusedFlags(flags, "batch", "cacheRow")
	unusedSwitches(flags, "shuffle")
	acceptImportKeys(a, command)
	a.acceptKeys(command, javaKeys{used: []string{outputPrefix, walDirKey}})
	return command
}

func (c *copyTableCommand) run(ctx context.Context, a *app, table string) error {
	keys, err := readImportKeys(a)
	if err != nil {
		return err
	}
	for i, entry := range c.cells.families {
		from, to, renamed := strings.Cut(entry, ":")
		if c.cells.families[i] = from; renamed && to != "" {
			if err := addRename(keys.renames, from, to); err != nil {
				return usagef("--families: %w", err)
			}
		}
	}
	peer, err := c.peer.load(a)
	if err != nil {
		return err
	}
	if peer == nil && c.newName == "" && c.target.hfileOutput == "" {
		return usagef("name the target with --new.name, --peer.adr or both")
	}
	var newName schema.TableName
	if c.newName != "" {
		if newName, err = tableArgument(c.newName); err != nil {
			return err
		}
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}

	if err := c.since.narrow(ctx, a, &c.cells); err != nil {
		return err
	}
	options := copytable.Options{Keep: keys.filter, Renames: keys.renames, Timestamp: c.timestamp}
	if options.From, err = a.sourceTable(ctx, table, &c.cells); err != nil {
		return err
	}
	defer options.From.Close()
	client := options.From.Client
	if peer != nil || client == nil {
		if client, err = a.connect(ctx, cmp.Or(peer, a.config)); err != nil {
			return err
		}
	}
	if options.To, err = c.target.table(a, client, cmp.Or(newName, options.From.Name)); err != nil {
		return err
	}
	keys.apply(&options.To)
	if err := c.since.beginCopy(ctx, a, options); err != nil {
		return err
	}
	return c.since.advance(ctx, a, c.verify.runJob(a, settings, func(settings mapreduce.Settings, onRow func(verify.Row) error) (mapreduce.Report, error) {
		options.Settings, options.Verify = settings, onRow
		return copytable.Run(ctx, options)
	}))
}

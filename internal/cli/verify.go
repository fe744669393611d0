package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/internal/moment"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
)

type verifyCommand struct {
	cells     selectionFlags
	peer      peerFlags
	peerFiles fileFlags
	job       jobFlags
	options   verify.Options

	export, peerExport bool
}

func newVerify(a *app) *cobra.Command {
	c := &verifyCommand{options: verify.Options{Recheck: verify.Recheck{Tries: 3, Delay: time.Second}}}
	command := &cobra.Command{
		Use:   "verify TABLE OTHER",
		Short: "Compare two tables, and repair the second",
		Long: `Compare two tables cell by cell, with versions, timestamps and tags. Print each row that differs, and exit 4 if there is one.
A row is "missing" from OTHER, "extra" in it, or "different". Either side may be a snapshot, a direct read or an export.`,
		Example: `  hbmr verify shop:orders shop:orders --peer.adr zk1,zk2:2181:/hbase
  hbmr verify shop:orders shop:orders_copy --repair --delete
  hbmr verify --snapshot orders-monday --peer.snapshot copy-monday
  hbmr verify --export s3://backups/orders/full,s3://backups/orders/day1 shop:orders`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), a, args[0], args[1])
		},
	}
	flags := command.Flags()
	flags.BoolVar(&c.options.Repair, "repair", false, "write what OTHER lacks or has wrong, and check those rows again")
	flags.BoolVar(&c.options.Delete, "delete", false, "with --repair, also delete what only OTHER has")
	flags.BoolVar(&c.options.IgnoreTimestamps, "ignore-timestamps", false, "pair a column's versions by their order, not by their timestamps")
	flags.BoolVar(&c.options.IgnoreTags, "ignore-tags", false, "leave out cell TTLs, ACLs and labels, which Java's tools do not copy")
	numberFlag(flags, &c.options.Recheck.Tries, "rechecks", "", 0, "read a row that differs up to `N` more times while it keeps changing (default 3)")
	flags.Func("recheck-delay", "wait this long before that, for replication to catch up (`DURATION`, default 1s)", func(text string) error {
		var ok bool
		if c.options.Recheck.Delay, ok = moment.ParseAge(text); !ok {
			return errors.New("write a duration such as 0s, 30s or 2m")
		}
		return nil
	})
	allowFlag(flags, &c.options.Allow)
	c.cells.register(a, flags)
	flags.BoolVar(&c.export, "export", false, "TABLE names an export's folder, or a full export and its increments with commas between")
	c.peer.register(flags)
	c.peerFiles.all = flags
	flags.BoolVar(&c.peerFiles.direct, "peer.direct", false, "as --direct, for OTHER")
	flags.BoolVar(&c.peerFiles.snapshot, "peer.snapshot", false, "as --snapshot, for OTHER")
	nameFlag(flags, &c.peerFiles.root, "peer.rootdir", "as --rootdir, for OTHER (`URL`)")
	flags.BoolVar(&c.peerExport, "peer.export", false, "as --export, for OTHER")
	for _, name := range []string{"direct", "snapshot", "rootdir"} {
		command.MarkFlagsMutuallyExclusive("export", name)
		command.MarkFlagsMutuallyExclusive("peer.export", "peer."+name)
	}
	c.job.register(command)
	a.acceptKeys(command, javaKeys{used: []string{outputPrefix, walDirKey}})
	return command
}

func (c *verifyCommand) run(ctx context.Context, a *app, table, other string) (err error) {
	options := c.options
	if options.Selection, err = c.cells.selection(); err != nil {
		return err
	}
	peer, err := c.peer.load(a)
	if err != nil {
		return err
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}

	if options.Source, err = a.verifySide(ctx, table, c.cells, c.export, options.Allow); err != nil {
		return err
	}
	defer options.Source.Table.Close()
	peerCells := c.cells
	peerCells.files = c.peerFiles
	err = a.onPeer(peer, func() (err error) {
		options.Target, err = a.verifySide(ctx, other, peerCells, c.peerExport, options.Allow)
		return err
	})
	if err != nil {
		return err
	}
	defer options.Target.Table.Close()
	if err := options.Check(); err != nil {
		return usage(err)
	}

	rows := newDifferences(a)
	options.OnRow = rows.add
	return rows.conclude(a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		return verify.Run(ctx, options)
	}))
}

// verifySide opens one side. The caller closes its Table.
func (a *app) verifySide(ctx context.Context, name string, cells selectionFlags, export bool, allowed loss.Allowed) (side verify.Side, err error) {
	if !export {
		side.Table, err = a.sourceTable(ctx, name, &cells)
		return side, err
	}
	from := source.ExportOptions{Resolver: a.files, Timestamp: a.now.UnixMilli(), Allow: allowed}
	if from.Paths, err = a.resolveAll(commaList(name)); err != nil {
		return side, err
	}
	side.Export, err = source.OpenExport(ctx, from)
	return side, err
}

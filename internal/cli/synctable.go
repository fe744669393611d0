package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/synctable"
)

// Java's keys for --sourcezkcluster and --targetzkcluster.
const (
	syncSourceKey = "sync.table.source.zk.cluster"
	syncTargetKey = "sync.table.target.zk.cluster"
)

type syncTableCommand struct {
	source, target peerFlags
	job            jobFlags
	countOnly      bool
	options        synctable.Options
}

func newSyncTable(a *app) *cobra.Command {
	c := &syncTableCommand{options: synctable.Options{Puts: true, Deletes: true}}
	command := &cobra.Command{
		Use:   "synctable HASHDIR SOURCE TARGET",
		Short: "Make a table equal to another, given the other's hashes",
		Long: `Hash TARGET, and compare it with SOURCE only where the hashes that hashtable wrote for SOURCE differ.
As in Java, it writes what TARGET lacks and DELETES what only TARGET has. It exits 4 if rows still differ at the end.`,
		Example: `  hbmr synctable hdfs://nn1/hashes/orders shop:orders shop:orders --sourcezkcluster zk1:2181:/hbase --dryrun
  hbmr synctable s3://ops/hashes/orders shop:orders shop:orders_copy --doDeletes=false`,
		Args: cobra.ExactArgs(3),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args) },
	}
	flags := command.Flags()
	for side, peer := range map[string]*peerFlags{"source": &c.source, "target": &c.target} {
		nameFlag(flags, &peer.key, side+"zkcluster", "the "+side+" cluster's ZooKeeper, as `HOST:PORT[:/ZNODE]` (default the local cluster)")
		peer.registerBootstrap(flags, side)
		flags.StringArrayVar(&peer.paths, side+".conf", nil, "the "+side+" cluster's site files (`DIR|FILE`)")
	}
	javaSwitch(flags, &c.countOnly, "dryrun", "compare and count, but write nothing")
	javaSwitch(flags, &c.options.Puts, "doPuts", "write what the target lacks or has wrong (default true)")
	javaSwitch(flags, &c.options.Deletes, "doDeletes", "delete what only the target has (default true)")
	javaSwitch(flags, &c.options.IgnoreTimestamps, "ignoreTimestamps", "compare without timestamps, and write with the current time")
	allowFlag(flags, &c.options.Allow)
	c.job.register(command)
	a.acceptKeys(command, javaKeys{used: []string{syncSourceKey, syncTargetKey, outputPrefix}, refused: []string{"sync.table."}})
	return command
}

func (c *syncTableCommand) run(ctx context.Context, a *app, args []string) (err error) {
	options := c.options
	options.Timestamp = a.now.UnixMilli()
	if c.countOnly {
		options.Puts, options.Deletes = false, false
	}
	if options.Hashes, err = a.files.Resolve(args[0]); err != nil {
		return usage(err)
	}
	if options.Source.Name, err = tableArgument(args[1]); err != nil {
		return err
	}
	if options.Target.Name, err = tableArgument(args[2]); err != nil {
		return err
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	c.source.key = cmp.Or(c.source.key, a.config.Get(syncSourceKey, ""))
	if options.Source.Client, err = a.connectPeer(ctx, &c.source, "--sourcezkcluster", ""); err != nil {
		return err
	}
	c.target.key = cmp.Or(c.target.key, a.config.Get(syncTargetKey, ""))
	if options.Target.Client, err = a.connectPeer(ctx, &c.target, "--targetzkcluster", outputPrefix); err != nil {
		return err
	}

	var result synctable.Result
	err = a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		result, err = synctable.Run(ctx, options)
		return result.Report, err
	})
	if err != nil || settings.DryRun {
		return err
	}
	rows := struct {
		Differing int64 `json:"rows_differing"`
		Repaired  int64 `json:"rows_repaired"`
	}{result.Differing, result.Repaired}
	err = a.result(rows, func(out io.Writer) {
		fmt.Fprintf(out, "%d rows differed, %d repaired\n", rows.Differing, rows.Repaired)
	})
	if left := rows.Differing - rows.Repaired; err == nil && left > 0 {
		return exitError{exitDifference, fmt.Errorf("%d rows of %s differ from the source; hbmr verify lists them", left, options.Target.Name)}
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/exportsnapshot"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// These prefixes mark the properties that apply to one side of an export.
const (
	exportFromPrefix = "exportsnapshot.from."
	exportToPrefix   = "exportsnapshot.to."
)

type exportSnapshotCommand struct {
	options         exportsnapshot.Options
	job             jobFlags
	from, to, table string
	mappers         int
	mebibytes       int64
}

func newExportSnapshot(a *app) *cobra.Command {
	c := &exportSnapshotCommand{}
	command := &cobra.Command{
		Use:   "exportsnapshot --snapshot NAME|--table TABLE --copy-to ROOT",
		Short: "Copy a snapshot and its files to another root directory",
		Long: `Copy a snapshot and its HFiles to a root directory on any store, in the layout that HBase restores from, and print its name.
Files that are there and intact are skipped. The snapshot appears only when it is whole.`,
		Example: `  hbmr exportsnapshot --snapshot orders-monday --copy-to hdfs://backup:8020/hbase
  hbmr exportsnapshot --table shop:orders --copy-to s3://backups/hbase --bandwidth 200
  hbmr exportsnapshot --snapshot orders-monday --copy-from s3://backups/hbase --copy-to hdfs:///hbase`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context(), a) },
	}
	flags, options := command.Flags(), &c.options
	flags.StringVar(&options.Snapshot, "snapshot", "", "the snapshot's `NAME`")
	flags.StringVar(&c.table, "table", "", "flush this `TABLE` and export a temporary snapshot of it")
	flags.StringVar(&c.to, "copy-to", "", "the target's root directory (`ROOT`)")
	flags.StringVar(&c.from, "copy-from", "", "the source's root directory (`ROOT`), which needs no cluster (default hbase.rootdir)")
	flags.StringVar(&options.Target, "target", "", "the copy's `NAME` (default the snapshot's, or the table's and the time)")
	flags.BoolVar(&options.Overwrite, "overwrite", false, "replace a snapshot of that name, once the new one is whole")
	flags.BoolVar(&options.ResetTTL, "reset-ttl", false, "make a copy that never expires")
	flags.BoolVar(&options.SkipChecksums, "no-checksum-verify", false, "compare files by their lengths alone")
	flags.BoolVar(&options.SkipSourceCheck, "no-source-verify", false, "accept a snapshot that has expired or lacks MOB files")
	flags.BoolVar(&options.SkipTargetCheck, "no-target-verify", false, "accept an expired copy, and leave out the last look for each file")
	numberFlag(flags, &c.mappers, "mappers", "", 0, "copy `N` files at a time, each with its own --bandwidth")
	numberFlag(flags, &c.mebibytes, "bandwidth", "", 1, "copy at most `N` MiB a second in all, or for each of --mappers")
	flags.Func("chmod", "the files' octal `MODE` (default the source's)", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 9)
		if options.Mode = fs.FileMode(mode); err != nil {
			return errors.New("write an octal mode such as 640")
		}
		return nil
	})
	flags.StringVar(&options.Owner.User, "chuser", "", "give the files and new folders to this `USER`")
	flags.StringVar(&options.Owner.Group, "chgroup", "", "give the files and new folders to this `GROUP`")
	unusedFlags(flags, "custom-file-grouper", "file-location-resolver")
	c.job.register(command)
	flags.Lookup("parallel").Usage = "copy `N` files at a time (default 4)"
	for _, name := range []string{"split-size", "memory", "map-output-codec", "work-dir"} {
		flags.Lookup(name).Hidden = true
	}
	command.MarkFlagsMutuallyExclusive("snapshot", "table")
	a.acceptKeys(command, javaKeys{used: []string{exportFromPrefix, exportToPrefix}})
	return command
}

func (c *exportSnapshotCommand) run(ctx context.Context, a *app) (err error) {
	options := &c.options
	if options.Snapshot == "" && c.table == "" {
		return usagef("name the snapshot with --snapshot, or have one taken with --table")
	}
	if c.to == "" {
		return usagef("name the target's root directory with --copy-to")
	}
	if options.To, err = a.filesOfSide(exportToPrefix).Resolve(c.to); err != nil {
		return usage(err)
	}
	if c.job.Rate.Rows > 0 {
		return refuseRateInRows()
	}
	c.job.Parallel = cmp.Or(c.job.Parallel, c.mappers)
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	options.Bandwidth = min(c.mebibytes, math.MaxInt32) << 20 * int64(min(max(c.mappers, 1), maxParallel/2))

	files := a.filesOfSide(exportFromPrefix)
	if c.table == "" {
		options.Target = cmp.Or(options.Target, options.Snapshot)
		if err := cmp.Or(snapshot.CheckName(options.Snapshot), snapshot.CheckName(options.Target)); err != nil {
			return usage(err)
		}
		if options.From, _, err = a.snapshotRoot(ctx, files, c.from); err != nil {
			return err
		}
		return c.export(ctx, a, settings)
	}
	return c.exportTable(ctx, a, files, settings)
}

func (c *exportSnapshotCommand) exportTable(ctx context.Context, a *app, files *storage.Resolver, settings mapreduce.Settings) error {
	options := &c.options
	table, err := tableArgument(c.table)
	if err != nil {
		return err
	}
	options.Target = cmp.Or(options.Target, hbase.SnapshotName(table, a.now))
	if err := snapshot.CheckName(options.Target); err != nil {
		return usage(err)
	}
	client, err := a.connect(ctx, a.config)
	if err != nil {
		return err
	}
	if options.From, err = clusterRoot(ctx, client, files, c.from); err != nil {
		return err
	}
	if err := options.CheckTarget(ctx); err != nil {
		return err
	}
	if settings.DryRun {
		a.log.Info("a dry run takes no snapshot, so it cannot list the files")
		return a.runJob(settings, func(mapreduce.Settings) (mapreduce.Report, error) {
			_, err := client.Describe(ctx, table)
			return mapreduce.Report{}, err
		})
	}
	temporary, err := client.TakeTemporarySnapshot(ctx, table, a.log)
	if err != nil {
		return err
	}
	defer temporary.Remove()
	options.Snapshot, options.ResetTTL = temporary.Name, true
	return c.export(ctx, a, settings)
}

func (c *exportSnapshotCommand) export(ctx context.Context, a *app, settings mapreduce.Settings) error {
	err := a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		c.options.Settings = settings
		return exportsnapshot.Run(ctx, c.options)
	})
	if err != nil || settings.DryRun {
		return err
	}
	exported := struct {
		Snapshot string `json:"snapshot"`
		Root     string `json:"root"`
	}{c.options.Target, c.options.To.String()}
	return a.result(exported, func(out io.Writer) { fmt.Fprintln(out, exported.Snapshot) })
}

// filesOfSide returns the stores as the properties under prefix describe them.
func (a *app) filesOfSide(prefix string) *storage.Resolver {
	config := a.config.Clone()
	for _, key := range a.config.Keys() {
		if rest, found := strings.CutPrefix(key, prefix); found {
			config.Set(rest, a.config.Get(key, ""))
		}
	}
	return a.filesOf(config)
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/completebulkload"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
)

// The keys of Java's loader.
const (
	loadCopyKey    = "always.copy.files"
	loadThreadsKey = "hbase.loadincremental.threads.max"
	loadNoCutsKey  = "hbase.loadincremental.fail.if.need.split.hfile"
)

type completeBulkLoadCommand struct {
	load     sink.LoadOptions
	allow    loss.Allowed
	byRegion bool
}

func newCompleteBulkLoad(a *app) *cobra.Command {
	c := &completeBulkLoadCommand{}
	command := &cobra.Command{
		Use:     "completebulkload DIR TABLE",
		Aliases: []string{"BulkLoadHFilesTool", "LoadIncrementalHFiles"},
		Short:   "Load a folder of HFiles into a table",
		Long: `Load DIR/FAMILY/FILE into a table, which is created if it is missing.
Files on the cluster's HDFS are moved; others are copied. A file that was not loaded is never deleted.
After a failure, each file's state is printed.`,
		Example: `  hbmr completebulkload hdfs:///staging/orders shop:orders
  hbmr completebulkload -Dalways.copy.files=true hdfs:///rescued/orders shop:orders -loadTable`,
		// As in Java, any third argument means -loadTable.
		Args: cobra.RangeArgs(2, 3),
		RunE: func(command *cobra.Command, args []string) error {
			c.byRegion = c.byRegion || len(args) == 3
			return c.run(command.Context(), a, args[0], args[1])
		},
	}
	flags := command.Flags()
	flags.BoolVar(&c.byRegion, "loadTable", false, "DIR is a table's folder, with REGION/FAMILY/FILE; the table must exist")
	flags.BoolVar(&c.load.DryRun, "dry-run", false, "check the files and the table, and load nothing")
	numberFlag(flags, &c.load.Parallel, "parallel", "p", 1, "load `N` regions at once (default 64, and 10 per region server)")
	rateFlag(flags, &c.load.Rate, "load at most `SIZE` of files a second")
	allowFlag(flags, &c.allow)
	registerResume(flags, new(string))
	a.acceptKeys(command, javaKeys{used: append(sink.HFileKeys(), createTableKey, loadCopyKey, loadThreadsKey, loadNoCutsKey)})
	return command
}

func (c *completeBulkLoadCommand) run(ctx context.Context, a *app, folder, table string) (err error) {
	options := completebulkload.Options{ByRegion: c.byRegion, Load: c.load, To: sink.Table{Create: sink.CreateNever, Allow: c.allow, Files: a.files}}
	if c.load.Rate.Rows > 0 {
		return refuseRateInRows()
	}
	if options.To.Name, err = tableArgument(table); err != nil {
		return err
	}
	if options.Folder, err = a.files.Resolve(folder); err != nil {
		return usage(err)
	}
	threads, err := a.config.Int(loadThreadsKey, 0)
	if err != nil {
		return usage(err)
	}
	options.Load.Parallel, options.Load.Log = cmp.Or(c.load.Parallel, int(threads)), a.log
	options.Load.Copy, options.Load.RefuseCuts = a.config.Bool(loadCopyKey, false), a.config.Bool(loadNoCutsKey, false)
	if !c.byRegion {
		options.To.Create = a.creation()
	}
	if options.To.Client, err = a.connect(ctx, a.config); err != nil {
		return err
	}
	report, err := completebulkload.Run(ctx, options)
	a.summary.DryRun = c.load.DryRun
	return a.reportLoad(report, err)
}

type loadedFile struct {
	Path  string         `json:"path"`
	State sink.LoadState `json:"state"`
}

// reportLoad counts the files and, unless all were loaded, lists them.
func (a *app) reportLoad(report completebulkload.Report, failure error) error {
	if len(report.Files) == 0 {
		return failure
	}
	files := make([]loadedFile, len(report.Files))
	var loaded, size int64
	for i, file := range report.Files {
		if files[i] = (loadedFile{file.Path.String(), file.State}); file.State == sink.Loaded {
			loaded, size = loaded+1, size+file.Size
		}
	}
	a.summary.Counters = mapreduce.Counters{}
	for name, n := range map[string]int64{
		"HFILES_LOADED": loaded, "HFILE_BYTES_LOADED": size, "EMPTY_HFILES_SKIPPED": int64(report.Empty), "HIDDEN_NAMES_SKIPPED": int64(report.Hidden),
	} {
		a.summary.Counters.Add(mapreduce.Group, name, n)
	}
	if failure != nil {
		failure = fmt.Errorf("%w; %d of %d files are wholly loaded", failure, loaded, len(files))
	}
	return cmp.Or(failure, a.result(files, func(out io.Writer) {
		if loaded < int64(len(files)) {
			for _, file := range files {
				fmt.Fprintf(out, "%s\t%s\n", file.State, file.Path)
			}
		}
	}))
}

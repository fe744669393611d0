package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/export"
	"github.com/hbmr/hbmr/mapreduce"
)

// The keys of Java's Export.
const (
	exportRawKey    = "hbase.mapreduce.include.deleted.rows"
	exportLabelsKey = "hbase.export.visibility.labels"

	outputCompressKey, oldOutputCompressKey = "mapreduce.output.fileoutputformat.compress", "mapred.output.compress"
	outputCodecKey, oldOutputCodecKey       = outputCompressKey + ".codec", "mapred.output.compression.codec"
	outputTypeKey, oldOutputTypeKey         = outputCompressKey + ".type", "mapred.output.compression.type"
)

type exportCommand struct {
	cells   selectionFlags
	job     jobFlags
	since   sinceFlags
	options export.Options
}

func newExport(a *app) *cobra.Command {
	c := &exportCommand{}
	command := &cobra.Command{
		Use:   "export TABLE DIR|- [VERSIONS [STARTTIME [ENDTIME [^REGEX|PREFIX]]]]",
		Short: "Write a table to files",
		Long: `Write every visible version of a table's cells, with timestamps and tags, to a new folder or to standard output.
The default format is that of Java's Export. A manifest records the schema, the time window and checksums.`,
		Example: `  hbmr export shop:orders s3://backups/orders/full
  hbmr export shop:orders s3://backups/orders/$(date +%F) --since-file orders.since
  hbmr export shop:orders ./orders --format parquet --columns 'HBASE_ROW_KEY,d:name,d:n=long'
  hbmr export shop:orders - --format jsonl --prefix a17 | jq .value`,
		Args: cobra.RangeArgs(2, 6),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), a, command.Flags(), args)
		},
	}
	flags, format := command.Flags(), &c.options.Format
	flags.StringVar(&format.Name, "format", "seq", "the files' `FORMAT`: seq, jsonl, parquet, csv or tsv")
	flags.StringVar(&format.Compression, "compress", "", "the `CODEC`: snappy, lz4, zstd, gzip, zlib or none (default snappy, and none for text)")
	flags.StringVar(&format.Columns, "columns", "", "write one record per row, with the newest values of this `LIST`, such as HBASE_ROW_KEY,d:name,d:n=long")
	c.cells.register(a, flags)
	allowFlag(flags, &c.options.Allow)
	c.job.register(command)
	c.since.register(flags)
	command.MarkFlagsMutuallyExclusive("since-file", "columns")
	a.acceptKeys(command, javaKeys{
		used: []string{
			scanRowStartKey, scanRowStopKey, scanFamiliesKey, exportRawKey, exportLabelsKey, walDirKey,
			outputCompressKey, outputCodecKey, outputTypeKey, oldOutputCompressKey, oldOutputCodecKey, oldOutputTypeKey,
		},
		refused: []string{"mapreduce.output.basename"},
	})
	return command
}

func (c *exportCommand) run(ctx context.Context, a *app, flags *pflag.FlagSet, args []string) (err error) {
	options := &c.options
	if a.stdoutIsData = args[1] == "-"; a.stdoutIsData {
		options.Stream = a.Out
	} else if options.Dir, err = a.files.Resolve(args[1]); err != nil {
		return usage(err)
	}
	if a.stdoutIsData && c.since.path != "" {
		return usagef("--since-file cannot tell whether a pipe's reader succeeded; export to a folder")
	}
	if err := cmp.Or(c.readJavaSelection(a, flags, args[2:]), c.readJavaCompression(a), c.since.narrow(ctx, a, &c.cells)); err != nil {
		return err
	}
	options.From.Selection = c.cells.Selection
	if err := options.Check(); err != nil {
		return usage(err)
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	if options.From, err = a.sourceTable(ctx, args[0], &c.cells); err != nil {
		return err
	}
	defer options.From.Close()
	if err := c.since.begin(a, options.From, ""); err != nil {
		return err
	}
	return c.since.advance(ctx, a, a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		return export.Run(ctx, *options)
	}))
}

// readJavaSelection gives Java's positionals and keys to the flags of the same meaning.
func (c *exportCommand) readJavaSelection(a *app, flags *pflag.FlagSet, positionals []string) error {
	for i, name := range []string{"versions", "starttime", "endtime"}[:min(len(positionals), 3)] {
		if flags.Changed(name) {
			return usagef("--%s and the argument %q say the same thing; give one of the two", name, positionals[i])
		}
		if err := flags.Set(name, positionals[i]); err != nil {
			return usage(err)
		}
	}
	if len(positionals) > 3 {
		if err := c.cells.setRowArgument(positionals[3]); err != nil {
			return err
		}
	}
	for _, pair := range [][2]string{{"startrow", scanRowStartKey}, {"stoprow", scanRowStopKey}, {"families", scanFamiliesKey}} {
		if value := a.untrimmed(pair[1]); value != "" && !flags.Changed(pair[0]) {
			if err := flags.Set(pair[0], value); err != nil {
				return usagef("%s: %w", pair[1], err)
			}
		}
	}
	c.cells.Raw = c.cells.Raw || a.config.Bool(exportRawKey, false)
	if c.cells.Authorizations == nil {
		c.cells.Authorizations = commaList(a.config.Get(exportLabelsKey, ""))
	}
	return nil
}

// readJavaCompression follows Hadoop's keys, with Hadoop's defaults, once they
// turn compression on or off.
func (c *exportCommand) readJavaCompression(a *app) error {
	get := func(key, oldKey, fallback string) string { return a.config.Get(key, a.config.Get(oldKey, fallback)) }
	format, compress := &c.options.Format, get(outputCompressKey, oldOutputCompressKey, "")
	if format.Name != "seq" || format.Compression != "" || compress == "" {
		return nil
	}
	kind := get(outputTypeKey, oldOutputTypeKey, "RECORD")
	switch kind = strings.ToUpper(kind); {
	case !strings.EqualFold(compress, "true") || kind == "NONE":
		format.Compression = "none"
	case kind == "RECORD" || kind == "BLOCK":
		format.Compression, format.PerRecord = get(outputCodecKey, oldOutputCodecKey, "zlib"), kind == "RECORD"
	default:
		return usagef("%s is %q; write NONE, RECORD or BLOCK", outputTypeKey, kind)
	}
	return nil
}

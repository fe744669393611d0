package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/importtsv"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/rowkey"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
)

// The -D keys of Java's ImportTsv.
const (
	tsvColumnsKey    = "importtsv.columns"
	tsvSeparatorKey  = "importtsv.separator"
	tsvTimestampKey  = "importtsv.timestamp"
	tsvBulkOutputKey = "importtsv.bulk.output"
	tsvSkipBadKey    = "importtsv.skip.bad.lines"
	tsvLogBadKey     = "importtsv.log.bad.lines"
	tsvSkipEmptyKey  = "importtsv.skip.empty.columns"
	tsvDryRunKey     = "importtsv.dry.run"
	tsvMapperKey     = "importtsv.mapper.class"
	tsvTerminatorKey = "textinputformat.record.delimiter"
)

// unstated stands for a number that no flag gave.
const unstated = -1

type importTSVCommand struct {
	text    source.TextOptions
	rejects string
	target  targetFlags
	job     jobFlags
}

func newImportTSV(a *app) *cobra.Command {
	c := &importTSVCommand{text: source.TextOptions{Timestamp: unstated, MaxBadLines: unstated}}
	command := &cobra.Command{
		Use:   "importtsv TABLE PATH...|-",
		Short: "Load CSV or TSV files into a table",
		Long: `Load CSV or TSV from files, folders, patterns or standard input, plain or compressed.
A missing table is created. Nothing is written until all input has been read; of lines with one key, the last wins.
Bad lines are saved to a file, ready to load again, and the run exits 3.`,
		Example: `  hbmr importtsv users ./users.csv --family d --dry-run
  hbmr importtsv users ./users.csv --header --columns d:name,d:age=int
  hbmr importtsv events '/logs/*.csv.gz' --family d --key '{md5(id):2}|{id}|{ts:long}' --bulkload
  hbmr importtsv -Dimporttsv.columns=HBASE_ROW_KEY,d:name,d:age users /data/users`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), a, args[0], args[1:])
		},
	}
	c.registerText(a, command.Flags())
	c.target.register(a, command)
	c.job.register(command)
	command.Flags().Lookup("dry-run").Usage = "show how the first rows would be stored, check the rest and write nothing"
	a.acceptKeys(command, javaKeys{
		used: []string{
			tsvColumnsKey, tsvSeparatorKey, tsvTimestampKey, tsvBulkOutputKey, tsvSkipBadKey, tsvLogBadKey, tsvSkipEmptyKey,
			tsvDryRunKey, tsvMapperKey, createTableKey, tsvTerminatorKey, recursiveKey, importtsv.CellLimitKey,
		},
		refused: []string{"importtsv.", outputPrefix, "mapreduce.input.linerecordreader.line.maxlength", "mapreduce.input.pathFilter.class"},
	})
	return command
}

func (c *importTSVCommand) registerText(a *app, flags *pflag.FlagSet) {
	o := &c.text
	flags.Func("columns", "what the fields hold, as a `LIST` such as HBASE_ROW_KEY,d:name,-,d:age=int,HBASE_TS_KEY", func(text string) (err error) {
		o.Columns, err = column.Parse(text)
		return err
	})
	flags.BoolFunc("header", "match fields to --columns by the names in each file's header", func(text string) error {
		has, err := strconv.ParseBool(text)
		if o.Header = source.NoHeader; has {
			o.Header = source.WithHeader
		}
		return err
	})
	flags.StringVar(&o.Family, "family", "", "store each field of the header in this `FAMILY`; the first is the row key")
	flags.Func("key", "make row keys by a `TEMPLATE` such as '{md5(id):2}|{id}|{ts:long}'", func(text string) (err error) {
		o.Key, err = rowkey.Parse(text)
		return err
	})
	flags.Func("format", "the `FORMAT`: csv, where quotes enclose fields, or tsv, where they are data (default by the file's name)",
		oneOf(&o.Format, map[string]source.TextFormat{"csv": source.CSV, "tsv": source.TSV}))
	flags.Func("separator", "the `CHARACTER` between fields, or \\t or \\xHH; implies csv (default a tab in TSV, and found in CSV)", func(text string) (err error) {
		o.Separator, err = parseSeparator(text)
		return err
	})
	flags.StringVar(&o.Encoding, "encoding", "", "convert from this `ENCODING` to UTF-8, such as windows-1252 (default: store the bytes)")
	timeFlag(flags, &o.Timestamp, a.now, "timestamp", "the `TIME` of cells whose line has none: epoch ms, or an ISO date or time (default now)")
	flags.Func("date-order", "the `ORDER` of a timestamp such as 01/02/2024: dmy or mdy",
		oneOf(&o.DateOrder, map[string]source.DateOrder{"dmy": source.DayFirst, "mdy": source.MonthFirst}))
	flags.BoolVar(&o.SkipEmpty, "skip-empty", false, "store no cell for an empty field")
	flags.StringVar(&c.rejects, "rejects", "", "save bad lines to this new local `FILE` (default a name in the current folder)")
	numberFlag(flags, &o.MaxBadLines, "max-errors", "", 0, "stop, before any write, at more than `N` bad lines (default no limit)")
}

func parseSeparator(text string) (byte, error) {
	if text == `\t` || strings.EqualFold(text, "tab") {
		return '\t', nil
	}
	separator, err := cell.Unescape(text)
	if err != nil || len(separator) != 1 || separator[0] == 0 {
		return 0, errors.New(`write one ASCII character, \t for a tab, or \xHH for any byte but zero`)
	}
	return separator[0], nil
}

func (c *importTSVCommand) run(ctx context.Context, a *app, table string, paths []string) error {
	name, err := tableArgument(table)
	if err != nil {
		return err
	}
	c.readBadLineKeys(a)
	if err := cmp.Or(c.readJavaKeys(a), c.resolve(a, paths)); err != nil {
		return usage(err)
	}
	if err := c.text.Check(); err != nil {
		return usage(err)
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	client, err := a.connect(ctx, a.config)
	if err != nil {
		return err
	}
	c.text.Allow = c.target.allow
	options := importtsv.Options{From: c.text, Rejects: c.rejects, LogBadLines: a.config.Bool(tsvLogBadKey, false)}
	if options.To, err = c.target.table(a, client, name); err != nil {
		return err
	}
	options.To.Create = a.creation()

	// This dry run reads all input, so it has counters and a result of its own.
	dryRun := settings.DryRun || a.config.Bool(tsvDryRunKey, false)
	settings.DryRun = false
	var report importtsv.Report
	err = a.runJob(settings, func(settings mapreduce.Settings) (_ mapreduce.Report, err error) {
		options.Settings, options.Settings.DryRun = settings, dryRun
		report, err = importtsv.Run(ctx, options)
		return report.Report, err
	})
	if err != nil {
		return err
	}
	a.summary.DryRun = dryRun
	return reportImportTSV(a, &report, c.text.AnyShape)
}

// readJavaKeys fills in what no flag gave.
func (c *importTSVCommand) readJavaKeys(a *app) (err error) {
	o := &c.text
	if list := a.config.Get(tsvColumnsKey, ""); list != "" && o.Columns == nil {
		if o.Columns, err = column.ParseJava(list); err != nil {
			return fmt.Errorf("%s: %w", tsvColumnsKey, err)
		}
		o.Java = true
	}
	if separator := a.untrimmed(tsvSeparatorKey); separator != "" && o.Separator == 0 {
		if o.Separator, err = parseSeparator(separator); err != nil {
			return fmt.Errorf("%s: %w", tsvSeparatorKey, err)
		}
		o.Format = cmp.Or(o.Format, source.TSV)
	}
	if o.Timestamp == unstated {
		if o.Timestamp, err = a.config.Int(tsvTimestampKey, cell.Latest); err != nil {
			return err
		}
	}
	if o.Timestamp == cell.Latest {
		o.Timestamp = a.now.UnixMilli()
	}
	const stock = "org.apache.hadoop.hbase.mapreduce.TsvImporter"
	if class := a.config.Get(tsvMapperKey, stock+"Mapper"); class != stock+"Mapper" && class != stock+"TextMapper" {
		return fmt.Errorf("%s: hbmr cannot run the Java class %s; --key and typed --columns may do its work", tsvMapperKey, class)
	}
	o.Terminator, o.Recursive = a.untrimmed(tsvTerminatorKey), a.config.Bool(recursiveKey, false)
	o.SkipEmpty = o.SkipEmpty || a.config.Bool(tsvSkipEmptyKey, false)
	c.target.hfileOutput = cmp.Or(c.target.hfileOutput, a.config.Get(tsvBulkOutputKey, ""))
	return nil
}

// readBadLineKeys tells Java's default of skipping bad lines from a request to.
func (c *importTSVCommand) readBadLineKeys(a *app) {
	c.text.AnyShape = a.config.Bool(tsvSkipBadKey, false)
	if c.text.MaxBadLines == unstated {
		if c.text.MaxBadLines = 0; a.config.Bool(tsvSkipBadKey, true) {
			c.text.MaxBadLines = math.MaxInt64
		}
	}
}

func (c *importTSVCommand) resolve(a *app, paths []string) error {
	c.text.Resolver = a.files
	for _, text := range paths {
		if text == "-" {
			c.text.Stdin = a.In
			continue
		}
		path, err := a.files.Resolve(text)
		if err != nil {
			return err
		}
		c.text.Paths = append(c.text.Paths, path)
	}
	if c.rejects = strings.TrimPrefix(c.rejects, "file://"); strings.Contains(c.rejects, "://") {
		return errors.New("--rejects takes a local file")
	}
	return nil
}

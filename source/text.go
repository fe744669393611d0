package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/text/encoding"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/rowkey"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// TextFormat says whether quotes enclose fields.
type TextFormat int

const (
	// TextByName is CSV for a .csv file, with a Separator, and for text that
	// holds no tab. The rest is TSV.
	TextByName TextFormat = iota
	// TSV takes quotes as data, as Java does.
	TSV
	// CSV reads quotes as RFC 4180 does.
	CSV
)

// TextHeader says whether files start with the names of their fields.
type TextHeader int

const (
	// HeaderUnstated is NoHeader, but stops at a first line that looks like one.
	HeaderUnstated TextHeader = iota
	// WithHeader matches the columns to each file's fields by name.
	WithHeader
	// NoHeader matches them by position.
	NoHeader
)

// TextOptions describes delimited text and the cells to make of it.
type TextOptions struct {
	Resolver *storage.Resolver
	// Paths are files, folders and patterns; a file of an hbmr export is read as
	// its manifest says. Stdin, if set, is read instead.
	Paths     []storage.Path
	Stdin     io.Reader
	Recursive bool

	Format TextFormat
	// Separator divides fields. If it is 0, TSV has tabs, and each CSV file is
	// examined for commas, semicolons, tabs and bars.
	Separator byte
	// Terminator, if set, ends a line of TSV in place of LF, CRLF and CR.
	Terminator string
	// Encoding names the text's encoding, to be stored as UTF-8. If it is empty
	// the bytes are stored as they are. A byte order mark overrides both.
	Encoding string
	// Java keeps to Java's ImportTsv wherever leniency would change the cells.
	Java bool

	Header TextHeader
	// Columns may be nil with a Family, or with a header of FAMILY:QUALIFIER names.
	Columns column.List
	// Family takes the fields of the header that Columns does not name.
	Family string
	// Key, if set, makes the row key in place of HBASE_ROW_KEY.
	Key *rowkey.Template
	// Timestamp is the version of cells whose line has none.
	Timestamp int64
	DateOrder DateOrder
	// SkipEmpty makes no cell of an empty field.
	SkipEmpty bool

	// MaxCellSize makes a line with a larger cell bad; 0 is cell.MaxSize.
	MaxCellSize int64
	// MaxBadLines is how many bad lines are set aside; one more fails the job.
	MaxBadLines int64
	// AnyShape goes on even if a file starts with nothing but bad lines.
	AnyShape bool
	// Allow may accept an export with a part that is missing or has shrunk.
	Allow loss.Allowed
	// Security is the target's. A line with a visibility label that it lacks is bad.
	Security hbase.Security

	// export is the format of a file that an export's manifest lists, or "". Such
	// a file has a header and a guard before formulas, and an empty field in it
	// is no cell unless it is CSV's "".
	export manifest.Format
}

// SkippedLines counts blank lines, titles and headers, in [mapreduce.Group].
const SkippedLines = "SKIPPED_LINES"

// stdinURL stands for standard input in a split.
const stdinURL = "-"

// Text is a source of CSV or TSV files, for one job. Its cells are Unordered;
// those of one line are in HBase's order. Close it when the job is over.
type Text struct {
	options  TextOptions
	encoding encoding.Encoding // nil leaves the bytes alone
	log      *slog.Logger
	families []string
	buffers  sync.Pool // of *textBuffers
	rejects  textRejects

	mu       sync.Mutex
	exports  map[storage.Path]*textExport // by folder; nil for a foreign one
	noticed  map[string]bool              // by format string
	keyField *textKeyField
}

// NewText returns a source, or the error of [TextOptions.Check].
func NewText(options TextOptions) (*Text, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	if options.Family != "" {
		options.Header = WithHeader
	}
	t := &Text{
		options: options, log: slog.New(slog.DiscardHandler),
		exports: map[storage.Path]*textExport{}, noticed: map[string]bool{},
	}
	t.buffers.New = func() any { return &textBuffers{} }
	var err error
	t.encoding, err = textEncoding(options.Encoding)
	return t, err
}

// Check finds the errors of usage, which take no file to see.
func (o *TextOptions) Check() error {
	if _, err := textEncoding(o.Encoding); err != nil {
		return err
	}
	byName := o.Header == WithHeader || o.Family != ""
	switch {
	case o.Stdin != nil && len(o.Paths) > 0:
		return errors.New("standard input cannot be read together with files: give - alone")
	case o.Stdin == nil && len(o.Paths) == 0:
		return errors.New("there is no input: give files, folders or patterns, or - for standard input")
	case o.Separator == '\n' || o.Separator == '\r' || o.Separator == '"' && o.Format != TSV:
		return fmt.Errorf("%q cannot separate fields: choose another separator", o.Separator)
	case o.Terminator != "" && (o.Format == CSV || o.Format == TextByName && o.Separator != 0):
		return errors.New("textinputformat.record.delimiter does not go with CSV: leave it out, or add --format tsv")
	case o.Timestamp < 0 || o.Timestamp == cell.Latest:
		return fmt.Errorf("the timestamp %d is out of range: give milliseconds since 1970", o.Timestamp)
	case o.Columns == nil && !byName:
		return errNoColumns
	case o.Family != "" && o.Header == NoHeader:
		return errors.New("--family takes its columns from a header: leave out --header=false")
	}
	if o.Family != "" {
		if err := schema.CheckFamilyName(o.Family); err != nil {
			return err
		}
	}
	if o.Columns != nil && o.Family == "" && o.Columns.Index(column.Data) < 0 {
		return errors.New("the columns make no cells: list at least one FAMILY:QUALIFIER")
	}
	if !byName {
		_, err := o.layoutByPosition()
		return err
	}
	return nil
}

// Plan lists the files, and cuts large ones exactly at the starts of records.
func (t *Text) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	t.log, t.rejects.files.Dir = settings.Logger(), settings.WorkDir
	if t.options.Columns != nil || t.options.Family != "" {
		t.families = textFamilies(t.options.Columns, t.options.Family)
	}
	plan := mapreduce.Plan{Traits: mapreduce.Traits{Order: mapreduce.Unordered, Versions: 1}}
	if t.options.Columns.Index(column.Timestamp) >= 0 {
		plan.Traits.Versions = 0
	}
	if plan.Traits.Once = t.options.Stdin != nil; plan.Traits.Once {
		plan.Splits = []mapreduce.Split{{Files: []mapreduce.FileRange{{URL: stdinURL}}}}
	} else {
		var err error
		if plan.Splits, err = t.planFiles(ctx, settings); err != nil {
			return mapreduce.Plan{}, err
		}
	}
	plan.Traits.Families, plan.Collect = t.families, t.collect
	return plan, nil
}

func textFamilies(columns column.List, family string) []string {
	var families []string
	if family != "" {
		families = append(families, family)
	}
	for _, c := range columns {
		if c.Role == column.Data {
			families = append(families, string(c.Family))
		}
	}
	slices.Sort(families)
	return slices.Compact(families)
}

func (t *Text) planFiles(ctx context.Context, settings mapreduce.Settings) ([]mapreduce.Split, error) {
	files, err := listFiles(ctx, t.options.Paths, t.options.Recursive)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no input files in %s: check the path; names that start with _ or a dot are left out", t.options.Paths[0])
	}
	for i := 0; t.families == nil && i < len(files); i++ { // only a header can name them
		shape, err := t.shapeOf(ctx, files[i].Path.String(), files[i].Size)
		if err != nil {
			return nil, err
		}
		if shape.layout != nil {
			t.families = textFamilies(shape.layout.list, "")
		}
	}

	// Text is always sorted, so small splits cost nothing, and a resume repeats less.
	const finer = 8
	if settings.SplitSize == 0 {
		var total int64
		for _, file := range files {
			total += file.Size
		}
		settings.SplitSize = settings.SplitSizeFor(total, finer*settings.Workers(0))
	}
	shapes := map[string]*textShape{}
	splits := splitFiles(files, func(file storage.Info) bool {
		url := file.Path.String()
		if err != nil || textCompression(url) != nil {
			return false
		}
		shapes[url], err = t.shapeOf(ctx, url, file.Size)
		return err == nil && shapes[url].splittable
	}, settings)
	if err != nil {
		return nil, err
	}
	return t.alignSplits(ctx, splits, shapes, settings.Workers(0))
}

// alignSplits moves the cuts in each file to the starts of records, and drops
// what that leaves empty.
func (t *Text) alignSplits(ctx context.Context, splits []mapreduce.Split, shapes map[string]*textShape, workers int) ([]mapreduce.Split, error) {
	var pieces []*mapreduce.FileRange // of one file
	for _, split := range splits {
		for i := range split.Files {
			part := &split.Files[i]
			if pieces = append(pieces, part); part.End < part.FileSize {
				continue
			}
			if len(pieces) > 1 {
				if err := t.alignPieces(ctx, pieces, shapes[part.URL], workers); err != nil {
					return nil, err
				}
			}
			pieces = pieces[:0]
		}
	}
	var aligned []mapreduce.Split
	for _, split := range splits {
		var kept mapreduce.Split
		for _, part := range split.Files {
			if part.Start < part.End || part.FileSize == 0 {
				kept.Files, kept.Size = append(kept.Files, part), kept.Size+part.End-part.Start
			}
		}
		if len(kept.Files) > 0 {
			aligned = append(aligned, kept)
		}
	}
	return aligned, nil
}

func (t *Text) alignPieces(ctx context.Context, pieces []*mapreduce.FileRange, shape *textShape, workers int) error {
	file, err := openFile(ctx, t.options.Resolver, *pieces[0])
	if err != nil {
		return err
	}
	defer file.Close()
	cuts := make([]int64, len(pieces)-1)
	for i := range cuts {
		// Decoding never shortens a text that can be cut, so this is past the header.
		cuts[i] = max(pieces[i].End, shape.markSize+int64(shape.preambleSize))
	}
	borders, err := delimited.Borders(ctx, file.Stream, shape.dialect, shape.markSize, file.Size(), cuts, workers)
	for i, border := range borders {
		pieces[i].End, pieces[i+1].Start = border, border
	}
	return err
}

// notice tells the operator about the first file that something is true of.
func (t *Text) notice(level slog.Level, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.noticed[format] {
		t.noticed[format] = true
		t.log.Log(context.Background(), level, fmt.Sprintf(format, args...))
	}
}

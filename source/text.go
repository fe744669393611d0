package source

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/text/encoding"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// SkippedLines counts blank lines, titles and headers, in [mapreduce.Group].
const SkippedLines = "SKIPPED_LINES"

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
		plan.Workers = workersAt(ctx, t.options.Paths[0])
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

package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/hbmr/hbmr/internal/delimited"
)

// csvSeparators are the separators that a CSV file is examined for.
const csvSeparators = ",;\t|"

// quotedTSVHeader starts a table from R, where quotes cannot be meant as data.
var quotedTSVHeader = regexp.MustCompile(`^"[^"\t\r\n]*"\t"`)

// textShape is what a file's head says about all of it. It depends on nothing
// but that head and the options, so every split of the file finds the same.
type textShape struct {
	url string
	// decoded says that the text is not the stored bytes, and markSize is the
	// length of a UTF-8 byte order mark before it.
	decoded    bool
	markSize   int64
	splittable bool

	dialect  delimited.Dialect
	exported bool
	// preambleSize is the length of the text above the data, and header the
	// last line of that if it names the fields.
	preambleSize int
	header       string
	// layout is nil for a file that has no rows.
	layout *textLayout
}

func (s *textShape) name() string {
	if s.url == stdinURL {
		return "standard input"
	}
	return s.url
}

// reading is one way to understand a file's head.
type reading struct {
	sample delimited.Sample
	layout *textLayout
	header int // its row in the sample, or -1
	err    error
	fits   bool
}

// examine fills in a file's shape from its head.
func (t *Text) examine(ctx context.Context, shape *textShape, size int64, head []byte) error {
	options := t.options
	if options.Format == onlyLines {
		shape.dialect = delimited.Dialect{Separator: '\n'}
		return nil
	}
	export, err := t.exportOf(ctx, shape.url, size)
	if err != nil {
		return err
	}
	if export != nil {
		if options.export, options.Header = export.format, WithHeader; options.Columns == nil {
			options.Columns = export.columns
		}
	}
	separators, dialect := options.dialects(shape.url, head)
	if declared, size := delimited.DeclaredSeparator(head); size > 0 && dialect.Quotes {
		separators, shape.preambleSize = string([]byte{cmp.Or(options.Separator, declared)}), size
	}
	best, err := options.bestReading(head, shape.preambleSize, separators, dialect)
	if err != nil {
		return fmt.Errorf("%s: %w", shape.name(), err)
	}
	shape.dialect, shape.layout, shape.exported = best.sample.Dialect, best.layout, export != nil
	if best.header >= 0 {
		row := best.sample.Rows[best.header]
		shape.preambleSize, shape.header = row.End, string(head[row.Start:row.End])
	}
	if shape.layout == nil {
		shape.splittable = false
		return nil
	}
	if err := t.checkLayout(shape, &options, best); err != nil {
		return fmt.Errorf("%s: %w", shape.name(), err)
	}
	return t.checkFirstLines(shape, head)
}

// dialects returns the separators that a file may have, and the rest of its dialect.
func (o *TextOptions) dialects(url string, head []byte) (separators string, dialect delimited.Dialect) {
	hasTabs := bytes.IndexByte(head, '\t') >= 0
	switch {
	case o.export != "":
		dialect = exportDialect(o.export)
		return string(dialect.Separator), dialect
	case o.Format == CSV:
		dialect.Quotes = true
	case o.Format == TSV || o.Terminator != "":
		dialect.Terminator = o.Terminator
	case o.Java: // whatever the name, Java reads tabs
		dialect.Quotes = o.Separator != 0 || textExtension(url) == ".csv" && !hasTabs
	default:
		dialect.Quotes = o.Separator != 0 || textExtension(url) == ".csv" || !hasTabs && bytes.ContainsAny(head, csvSeparators) ||
			o.Header == WithHeader && quotedTSVHeader.Match(head[:min(len(head), 1<<10)])
	}
	switch {
	case o.Separator != 0:
		return string([]byte{o.Separator}), dialect
	case dialect.Quotes:
		return csvSeparators, dialect
	}
	return "\t", dialect
}

// bestReading tries each separator. One under which the options fit beats one
// under which they do not; then the one that more rows agree on wins.
func (o *TextOptions) bestReading(head []byte, skip int, separators string, dialect delimited.Dialect) (reading, error) {
	var best, rival *reading
	for _, dialect.Separator = range []byte(separators) {
		if best != nil && bytes.IndexByte(head, dialect.Separator) < 0 {
			continue
		}
		r := o.read(head, skip, dialect)
		if best == nil || r.rank() > best.rank() {
			best, rival = &r, nil
		} else if r.fits && r.rank() == best.rank() && r.sample.Width > 1 {
			rival = &r
		}
	}
	if rival != nil {
		return *best, fmt.Errorf("both %q and %q could be the separator: choose one with --separator",
			best.sample.Dialect.Separator, rival.sample.Dialect.Separator)
	}
	return *best, best.err
}

func (r *reading) rank() int {
	rank := 0
	if r.sample.Width > 1 {
		rank = r.sample.Agreeing
	}
	if r.fits {
		rank += delimited.HeadSize // more than can agree
	}
	return rank
}

// read applies the options to a head under one dialect, past its first skip bytes.
func (o *TextOptions) read(head []byte, skip int, dialect delimited.Dialect) reading {
	// Without quotes or a header nothing suggests that spaces are not data.
	mayPad := !o.Java && o.export == "" && dialect.Separator != ' ' && (dialect.Quotes || o.Header == WithHeader)
	r := reading{header: -1}
	if dialect.Padded = mayPad && bytes.Contains(head, []byte{dialect.Separator, ' '}); dialect.Padded {
		r.sample = delimited.TakeSample(head, skip, dialect)
		dialect.Padded = r.sample.Padded()
	}
	if !dialect.Padded {
		r.sample = delimited.TakeSample(head, skip, dialect)
	}
	if o.export != "" && len(r.sample.Rows) > 0 {
		for i, name := range r.sample.Rows[0].Fields {
			r.sample.Rows[0].Fields[i] = string(delimited.Unguard([]byte(name)))
		}
	}
	switch {
	case o.Header == WithHeader && len(r.sample.Rows) == 0 && len(head) < delimited.HeadSize:
		return r
	case o.Header == WithHeader:
		r.layout, r.header, r.err = o.layoutByHeader(&r.sample, len(head) == delimited.HeadSize)
		r.fits = r.err == nil
	default:
		r.layout, r.err = o.layoutByPosition()
		r.fits = r.sample.Width >= len(o.Columns) && r.sample.Used() <= len(o.Columns)
	}
	if r.err != nil {
		return r
	}
	// A field too many may mean that a separator in a value has shifted the
	// rest, so empty ones are let through only as far as the file's rows have them.
	if !o.Java && r.sample.Used() <= r.layout.fields {
		r.layout.maxFields = max(r.layout.maxFields, r.sample.Width)
	}
	if !dialect.Quotes && o.Header != WithHeader {
		r.layout.allowShortLines()
	}
	return r
}

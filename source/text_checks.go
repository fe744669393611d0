package source

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
)

// wrongShapeLines is how many bad lines at the start of a file, with no
// good one, show that the options do not describe it.
const wrongShapeLines = 100

var (
	// Where decimals follow a comma, a point groups thousands.
	decimalComma   = regexp.MustCompile(`^[-+]?[\d.]*\d,\d+$`)
	thousandsPoint = regexp.MustCompile(`^[-+]?\d{1,3}\.\d{3}$`)
)

// checkLayout looks for signs that a file is about to be misread, and reports
// what was inferred from it.
func (t *Text) checkLayout(shape *textShape, options *TextOptions, r reading) error {
	for _, family := range textFamilies(shape.layout.list, "") {
		if t.families != nil && !slices.Contains(t.families, family) {
			return fmt.Errorf("its header has the family %s, which the first file's lacks: load it apart, or give --columns", family)
		}
	}
	if name := shape.layout.guessedKey; name != nil {
		if err := t.agreeOnKey(textKeyField{*name, shape.name()}); err != nil {
			return err
		}
	}
	if options.Header == HeaderUnstated {
		if row := headerLikeRow(&r.sample, options.Columns); row != nil && (!options.Java || !valuesAreNames(&r.sample, options.Columns)) {
			return fmt.Errorf("line %d repeats the column names: add --header, or --header=false if it is data", row.Line)
		}
	}
	if err := t.checkNumbers(shape, r.sample.Rows[r.header+1:]); err != nil {
		return err
	}
	if r.header > 0 {
		t.notice(slog.LevelInfo, "%s: the header is line %d; the lines above it are not loaded", shape.name(), r.sample.Rows[r.header].Line)
	}
	if len(shape.layout.unused) > 0 {
		t.notice(slog.LevelInfo, "%s: no column takes the fields %s", shape.name(), quoteNames(shape.layout.unused))
	}
	if options.Format == TextByName && !shape.dialect.Quotes && !options.Java && !shape.exported {
		if i := slices.IndexFunc(r.sample.Rows, hasQuotedField); i >= 0 {
			t.notice(slog.LevelWarn, "%s: line %d has a field in quotes, which are stored; if a spreadsheet put them there, add --format csv", shape.name(), r.sample.Rows[i].Line)
		}
	}
	if shape.dialect.Padded {
		t.notice(slog.LevelInfo, "%s: a space follows each separator, and is not stored", shape.name())
	}
	return nil
}

func hasQuotedField(row delimited.Row) bool {
	return slices.ContainsFunc(row.Fields, func(field string) bool { return len(field) > 1 && field[0] == '"' && field[len(field)-1] == '"' })
}

// checkNumbers looks for values that are valid, but likely to mean something else.
func (t *Text) checkNumbers(shape *textShape, rows []delimited.Row) error {
	find := func(field int, matches func(string) bool) (line int64, value string) {
		for _, row := range rows {
			if field < len(row.Fields) && matches(row.Fields[field]) {
				return row.Line, row.Fields[field]
			}
		}
		return 0, ""
	}
	for i, c := range shape.layout.list {
		switch {
		case c.Type == column.Float || c.Type == column.Double || c.Type == column.Decimal:
			if _, comma := find(i, decimalComma.MatchString); comma == "" {
				continue
			} else if line, point := find(i, thousandsPoint.MatchString); line > 0 {
				return fmt.Errorf("the point of %s in line %d may group thousands, since the column also has %s: "+
					"write numbers with a decimal point alone", point, line, column.Quote([]byte(comma)))
			}
		case c.Role == column.Timestamp && !t.options.Java:
			if line, value := find(i, looksLikeOtherUnit); line > 0 {
				t.notice(slog.LevelWarn, "%s, line %d: the timestamp %s is taken as milliseconds, so it is before 1974; "+
					"write seconds or a spreadsheet's day numbers as dates", shape.name(), line, value)
			}
		}
	}
	return nil
}

// looksLikeOtherUnit reports whether a timestamp could well be a spreadsheet's
// number of a day, a date such as 20240131, or seconds.
func looksLikeOtherUnit(timestamp string) bool {
	n, err := strconv.ParseInt(timestamp, 10, 64)
	return err == nil && n > 20_000 && n < 1e11
}

// textKeyField is the field that --family took as the row key, and where.
type textKeyField struct{ name, file string }

func (t *Text) agreeOnKey(field textKeyField) error {
	t.notice(slog.LevelInfo, "the row key is the first field, %s; --key chooses another", quoteNames([]string{field.name}))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keyField = cmp.Or(t.keyField, &field); !strings.EqualFold(t.keyField.name, field.name) {
		return fmt.Errorf("its first field is not that of %s: name the row key with --key '{NAME}'", t.keyField.file)
	}
	return nil
}

// checkFirstLines stops at a file whose first wrongShapeLines lines are all bad.
func (t *Text) checkFirstLines(shape *textShape, head []byte) error {
	if t.options.AnyShape || t.options.MaxBadLines == 0 {
		return nil
	}
	var records delimited.Reader
	records.ResetText(head, shape.dialect)
	lines := newTextLines(&t.options, shape)
	var first error
	for bad, at := 0, 0; bad < wrongShapeLines; {
		record, err := records.Next()
		if err != nil {
			return nil //nolint:nilerr // a head in memory can only end
		}
		if at += len(record.Raw); at <= shape.preambleSize {
			continue
		}
		_, err = lines.append(nil, record)
		if _, fatal := errors.AsType[fatalLineError](err); err == nil || fatal {
			return nil
		}
		if !errors.Is(err, errNotData) {
			bad++
			first = cmp.Or(first, fmt.Errorf("line %d: %w", record.Line+1, err))
		}
	}
	return fmt.Errorf("%s does not fit the columns, as its first %d lines are all bad; %w", shape.name(), wrongShapeLines, first)
}

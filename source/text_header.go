package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
)

// findColumn returns the position of the field that a header names for c.
func findColumn(names []string, c column.Column) (int, error) {
	switch {
	case c.Role == column.Skip:
		return absentField, nil
	case c.Role != column.Data:
		return findName(names, c.Name(), column.List{c}.String())
	case len(c.Qualifier) == 0:
		return findName(names, c.Name(), column.List{c}.String(), string(c.Family))
	}
	return findName(names, c.Name(), column.List{c}.String(), string(c.Qualifier))
}

// missingColumns returns the data columns for which names has no field.
func missingColumns(names []string, columns column.List) (missing []string) {
	for _, c := range columns {
		if i, _ := findColumn(names, c); c.Role == column.Data && i == absentField {
			missing = append(missing, c.Name())
		}
	}
	return missing
}

// headerLikeRow returns a row that names all data columns, up to the first row
// that has a field for each column; or nil.
func headerLikeRow(sample *delimited.Sample, columns column.List) *delimited.Row {
	for _, row := range sample.Rows {
		if missingColumns(row.Fields, columns) == nil {
			return &row
		}
		if row.Filled >= len(columns) || row.Used == sample.Used() {
			break
		}
	}
	return nil
}

// valuesAreNames reports whether every row names the data columns and none
// names a key, as in the example of HBase's guide. No row stands out as a header then.
func valuesAreNames(sample *delimited.Sample, columns column.List) bool {
	return !slices.ContainsFunc(sample.Rows, func(row delimited.Row) bool {
		return missingColumns(row.Fields, columns) != nil || slices.ContainsFunc(row.Fields, isKeyName)
	})
}

// findHeader returns the sample's row that names the fields.
func (o *TextOptions) findHeader(sample *delimited.Sample) (int, error) {
	start := sample.TableStart()
	if o.Columns.Index(column.Data) < 0 {
		return start, nil
	}
	best, fewest := start, missingColumns(sample.Rows[start].Fields, o.Columns)
	for i := 0; i < len(sample.Rows) && fewest != nil; i++ {
		if missing := missingColumns(sample.Rows[i].Fields, o.Columns); len(missing) < len(fewest) {
			best, fewest = i, missing
		}
	}
	header := sample.Rows[best]
	if fewest != nil {
		return 0, fmt.Errorf("the header in line %d has the fields %s, and none for %s: %s",
			header.Line, quoteNames(header.Fields[:header.Used]), strings.Join(fewest, ", "), headerAdvice(sample.Dialect, header))
	}
	for _, row := range sample.Rows[min(start, best):best] {
		if row.Filled >= header.Filled {
			return 0, fmt.Errorf("line %d looks like data but is above the header in line %d: move the header up, or remove the line", row.Line, header.Line)
		}
	}
	return best, nil
}

func headerAdvice(dialect delimited.Dialect, header delimited.Row) string {
	if len(header.Fields) == 1 {
		return "give the file's separator with --separator, and its encoding with --encoding"
	}
	if !dialect.Quotes && isQuoted(header) {
		return "quotes are data in TSV, so add --format csv"
	}
	return "correct --columns, or match fields by position with --header=false"
}

func isQuoted(header delimited.Row) bool {
	return !slices.ContainsFunc(header.Fields, func(name string) bool {
		return name != "" && (name[0] != '"' || name[len(name)-1] != '"')
	})
}

// layoutByHeader matches columns to fields by name, and returns the header's row.
// cut says that the text goes on beyond the head that was sampled.
func (o *TextOptions) layoutByHeader(sample *delimited.Sample, cut bool) (*textLayout, int, error) {
	if len(sample.Rows) == 0 || cut && sample.Rows[0].End == delimited.HeadSize {
		return nil, 0, fmt.Errorf("no header ends within the first %d KiB: check the line ends, or list the columns by position", delimited.HeadSize>>10)
	}
	row, err := o.findHeader(sample)
	if err != nil {
		return nil, 0, err
	}
	header := sample.Rows[row]
	for i, above := range sample.Rows[:row+1] {
		if above.Fault != nil && (i == row || above.Lines > 1) { // it may have swallowed data
			return nil, 0, fmt.Errorf("line %d, above the data: %w", above.Line, above.Fault)
		}
	}
	if !sample.Dialect.Quotes && isQuoted(header) {
		return nil, 0, fmt.Errorf("the header in line %d is in quotes: %s", header.Line, headerAdvice(sample.Dialect, header))
	}
	m := headerMatch{options: o, columns: o.Columns, names: header.Fields[:header.Used]}
	layout, err := m.layout()
	if err != nil {
		return nil, 0, fmt.Errorf("the header in line %d: %w", header.Line, err)
	}
	layout.maxFields = len(header.Fields)
	return layout, row, nil
}

// headerMatch gives each field of a header its column.
type headerMatch struct {
	options *TextOptions
	columns column.List
	names   []string

	list column.List // by field; Skip until a column takes it
	// inPlace says that each column found so far is at its place in the list.
	inPlace    bool
	guessedKey *string
}

func (m *headerMatch) layout() (*textLayout, error) {
	if m.columns == nil && m.options.Family == "" {
		var err error
		m.columns, err = column.Parse(strings.Join(m.names, ","))
		if err != nil || slices.ContainsFunc(m.names[1:], func(name string) bool { return !strings.Contains(name, ":") && !strings.HasPrefix(name, "HBASE_") }) {
			return nil, fmt.Errorf("its names %s are not FAMILY:QUALIFIER: add --family FAMILY, or --columns", quoteNames(m.names))
		}
		if !strings.Contains(m.names[0], ":") && m.columns[0].Role == column.Data {
			m.columns = m.columns[1:] // the row key, under a name of its own
		}
	}
	unnamed, err := m.placeByName()
	if err != nil {
		return nil, err
	}
	if err := m.placeLeftOver(unnamed); err != nil {
		return nil, err
	}
	if err := m.placeInFamily(); err != nil {
		return nil, err
	}
	key, err := m.options.bindKey(m.list, m.names)
	if err != nil {
		return nil, err
	}
	layout, err := newTextLayout(m.list, m.names, key)
	if err == nil {
		layout.guessedKey = m.guessedKey
	}
	return layout, err
}

// placeByName returns the special columns that the header does not name.
func (m *headerMatch) placeByName() (unnamed column.List, err error) {
	m.list = slices.Repeat(column.List{{Role: column.Skip}}, len(m.names))
	m.inPlace = len(m.columns) == len(m.names)
	columns := m.columns
	if columns.Index(column.RowKey) < 0 && m.options.Key == nil {
		columns, m.inPlace = append(slices.Clip(columns), column.Column{Role: column.RowKey}), false
	}
	for place, c := range columns {
		i, err := findColumn(m.names, c)
		switch {
		case err != nil:
			return nil, err
		case i == absentField:
			unnamed = append(unnamed, c)
		case m.list[i].Role != column.Skip:
			return nil, fmt.Errorf("the field %s fits both %s and %s: name fields FAMILY:QUALIFIER", quoteNames(m.names[i:i+1]), m.list[i].Name(), c.Name())
		default:
			m.list[i], m.inPlace = c, m.inPlace && i == place
		}
	}
	return unnamed, nil
}

// placeLeftOver gives fields to the special columns where there is one way to.
func (m *headerMatch) placeLeftOver(unnamed column.List) error {
	var keyFields []int
	if key, err := m.options.bindKey(m.list, m.names); key != nil && err == nil { // an error recurs later
		keyFields = key.Fields()
		unnamed = slices.DeleteFunc(unnamed, func(c column.Column) bool { return c.Role == column.RowKey })
	}
	if unnamed = m.placeTimestamp(unnamed, keyFields); m.inPlace {
		m.list = slices.Clone(m.columns)
		return nil
	}
	if unnamed = slices.DeleteFunc(unnamed, func(c column.Column) bool { return c.Role == column.Skip }); len(unnamed) == 0 {
		return nil
	}
	var left []int
	var leftNames []string
	for i, c := range m.list {
		if c.Role == column.Skip && !slices.Contains(keyFields, i) {
			left, leftNames = append(left, i), append(leftNames, m.names[i])
		}
	}
	onlyKey := len(unnamed) == 1 && unnamed[0].Role == column.RowKey
	switch {
	case len(left) == 0:
		return fmt.Errorf("no field is left over for %s: list a column less, or give --key '{NAME}'", unnamed)
	case len(unnamed) == 1 && len(left) == 1:
	case onlyKey && m.options.Family != "" && !hasLikelierKey(leftNames):
		m.guessedKey = &leftNames[0]
	case onlyKey:
		return fmt.Errorf("any of the fields %s could be the row key: choose one with --key '{NAME}'", quoteNames(leftNames))
	default:
		return fmt.Errorf("the fields %s are left over for %s: name the row key with --key '{NAME}', "+
			"or list a column or - for each field in the header's order", quoteNames(leftNames), unnamed)
	}
	m.list[left[0]] = unnamed[0]
	return nil
}

// placeTimestamp gives HBASE_TS_KEY the one free field that is named as a
// timestamp, and returns the columns that still lack a field.
func (m *headerMatch) placeTimestamp(unnamed column.List, keyFields []int) column.List {
	var found []int
	for i, name := range m.names {
		if m.list[i].Role == column.Skip && !slices.Contains(keyFields, i) && (strings.EqualFold(name, "ts") || strings.EqualFold(name, "timestamp")) {
			found = append(found, i)
		}
	}
	// A list with an entry for each field stands, unless it would swap key and timestamp.
	at := unnamed.Index(column.Timestamp)
	if at < 0 || len(found) != 1 || m.inPlace && m.columns[found[0]].Role != column.RowKey {
		return unnamed
	}
	m.list[found[0]], m.inPlace = unnamed[at], false
	return slices.Delete(unnamed, at, at+1)
}

func isKeyName(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "id") || strings.HasSuffix(name, "key")
}

// hasLikelierKey reports whether a later field is named as a key, and the first is not.
func hasLikelierKey(names []string) bool {
	return !isKeyName(names[0]) && slices.ContainsFunc(names[1:], func(name string) bool {
		return slices.Contains([]string{"id", "rowkey", "row_key"}, strings.ToLower(name))
	})
}

// placeInFamily makes columns of the fields that have none, unless the list has
// an entry for every field.
func (m *headerMatch) placeInFamily() error {
	family := m.options.Family
	for i, name := range m.names {
		if family == "" || m.inPlace || m.list[i].Role != column.Skip {
			continue
		}
		if special, err := column.ParseJava(name); err == nil && len(special) == 1 && special[0].Role != column.Data {
			m.list[i] = special[0]
		} else if name != "" {
			m.list[i] = column.Column{Family: []byte(family), Qualifier: []byte(strings.TrimPrefix(name, family+":"))}
		} else {
			return fmt.Errorf("field %d has no name: give it one or, if the line is a heading above the header, remove it", i+1)
		}
	}
	return nil
}

package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/rowkey"
)

var errNoColumns = errors.New("nothing names the columns: give --columns HBASE_ROW_KEY,FAMILY:QUALIFIER,..., " +
	"--family FAMILY to take them from a header, or --header alone for an export")

// absentField is the position of a field that a file does not have.
const absentField = -1

// textLayout says what becomes of each field of one file's lines.
type textLayout struct {
	// list has a column for each field, up to the last that has a name or a use.
	list column.List
	// names holds the header's names for those fields; it is nil without one.
	names []string
	// A line has from minFields to maxFields fields; those beyond fields are empty.
	minFields, fields, maxFields int

	key                        *rowkey.Key
	timestamp, ttl, visibility int
	// data holds the positions of the data columns, as HBase sorts them.
	data []int

	// guessedKey is the name of a field that is the row key only for being first.
	guessedKey *string
	unused     []string
}

// newTextLayout completes a layout whose key, if not nil, comes from a template.
func newTextLayout(list column.List, names []string, key *rowkey.Key) (*textLayout, error) {
	l := &textLayout{
		list: list, names: names, minFields: len(list), fields: len(list), maxFields: len(list),
		key: key, timestamp: list.Index(column.Timestamp), ttl: list.Index(column.TTL), visibility: list.Index(column.Visibility),
	}
	if i := list.Index(column.RowKey); key == nil && i >= 0 {
		l.key = rowkey.Field(strconv.Itoa(i+1), i, list[i].Type)
	} else if key == nil {
		return nil, errors.New("the columns have no row key: list HBASE_ROW_KEY, or give --key or --header")
	}
	keyFields := l.key.Fields()
	for i, c := range list {
		if c.Role == column.Data {
			l.data = append(l.data, i)
		} else if c.Role == column.Skip && names != nil && !slices.Contains(keyFields, i) {
			l.unused = append(l.unused, names[i])
		}
	}
	slices.SortFunc(l.data, func(i, j int) int { return compareTextColumns(list[i], list[j]) })
	for n := 1; n < len(l.data); n++ {
		if c := list[l.data[n]]; compareTextColumns(c, list[l.data[n-1]]) == 0 {
			return nil, fmt.Errorf("two fields would be stored as %s: rename one", c.Name())
		}
	}
	if len(l.data) == 0 {
		return nil, errors.New("the header has no field besides the row key: check the separator, or give it with --separator")
	}
	return l, nil
}

func compareTextColumns(a, b column.Column) int {
	return cmp.Or(bytes.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier))
}

// allowShortLines lets a line end after its last special field, as Java does.
func (l *textLayout) allowShortLines() {
	l.minFields = max(min(2, l.fields), slices.Max(l.key.Fields())+1, l.timestamp+1, l.ttl+1, l.visibility+1, l.list.Index(column.Attributes)+1)
}

// layoutByPosition gives the nth field to the nth column.
func (o *TextOptions) layoutByPosition() (*textLayout, error) {
	key, err := o.bindKey(o.Columns, nil)
	if err != nil {
		return nil, err
	}
	return newTextLayout(o.Columns, nil, key)
}

// bindKey finds the template's fields among the header's names, then among the
// columns, then by number. It returns nil if there is no template.
func (o *TextOptions) bindKey(list column.List, names []string) (*rowkey.Key, error) {
	if o.Key == nil {
		return nil, nil
	}
	columnNames, qualifiers := make([]string, len(list)), make([]string, len(list))
	for i, c := range list {
		columnNames[i], qualifiers[i] = c.Name(), string(c.Qualifier)
	}
	return o.Key.Bind(func(name string) (int, error) {
		for _, among := range [][]string{names, columnNames, qualifiers} {
			if i, err := findName(among, name); i != absentField || err != nil {
				return i, err
			}
		}
		if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(list) {
			return n - 1, nil
		}
		if names == nil {
			names = columnNames
		}
		return 0, fmt.Errorf("--key has the field {%s}, which is none of %s: use such a name, or a field's number from 1", name, quoteNames(names))
	})
}

// findName returns the position of the first spelling that names has, or
// absentField. Case counts only where it decides between names.
func findName(names []string, spellings ...string) (int, error) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, spelling := range spellings {
			matches := func(name string) bool { return name != "" && equal(name, spelling) }
			if i := slices.IndexFunc(names, matches); i >= 0 && slices.ContainsFunc(names[i+1:], matches) {
				return i, fmt.Errorf("more than one field is called %s: rename the others", quoteNames(names[i:i+1]))
			} else if i >= 0 {
				return i, nil
			}
		}
	}
	return absentField, nil
}

// quoteNames lists the first of some names from a file in a message.
func quoteNames(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, column.Quote([]byte(name)))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

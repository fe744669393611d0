package cellcounter

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/hbmr/hbmr/cell"
)

// A profile names the first MaxColumns qualifiers of a family, in key order,
// that have at most MaxQualifier bytes. Each split can tell exactly what it
// holds of those, which is not true of the largest or the most frequent.
const (
	MaxColumns   = 100
	MaxQualifier = 256
)

// Profile describes a table's cells. It does not depend on how they were split.
type Profile struct {
	Totals
	// Families holds those that have cells, by name.
	Families []Family `json:"families"`
	Regions  []Region `json:"regions"`
	// The largest come first, and equal sizes are in key order.
	LargestRows  []Row  `json:"largest_rows"`
	LargestCells []Cell `json:"largest_cells"`
}

// Totals sums up some cells.
type Totals struct {
	// Rows counts the rows that have any of the cells.
	Rows  int64 `json:"rows"`
	Cells int64 `json:"cells"`
	// MaxVersions is the most cells of one column in one row.
	MaxVersions int64 `json:"max_versions"`
	// Bytes is the cells' size as KeyValues, with tags and uncompressed.
	Bytes int64 `json:"bytes"`
}

// Family describes a column family.
type Family struct {
	Name Name `json:"name"`
	Totals
	Columns []Column `json:"columns"`
	// Other sums up the columns that are not named. A row counts once for each.
	Other Totals `json:"other_columns,omitzero"`
}

// Column describes one qualifier of a family.
type Column struct {
	Qualifier Name `json:"qualifier"`
	Totals
}

// Region describes the rows from Start up to the next region's.
type Region struct {
	Start Name `json:"start"`
	Totals
}

// Row is the size of one row.
type Row struct {
	Key   Name  `json:"key"`
	Cells int64 `json:"cells"`
	Bytes int64 `json:"bytes"`
}

// Cell is the size of one cell.
type Cell struct {
	Row       Name  `json:"row"`
	Family    Name  `json:"family"`
	Qualifier Name  `json:"qualifier"`
	Timestamp int64 `json:"timestamp"`
	Bytes     int64 `json:"bytes"`
}

// Name is a row key, family or qualifier. As text it is escaped as in HBase.
type Name []byte

func (n Name) String() string { return cell.Escape(n) }

// MarshalText escapes the name.
func (n Name) MarshalText() ([]byte, error) { return cell.AppendEscaped(nil, n), nil }

// UnmarshalText reverses MarshalText.
func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = cell.Unescape(string(text))
	return err
}

// newProfile returns the profile of an empty table with these region borders.
func newProfile(borders [][]byte) Profile {
	p := Profile{Families: []Family{}, Regions: []Region{{}}, LargestRows: []Row{}, LargestCells: []Cell{}}
	for _, border := range borders {
		p.Regions = append(p.Regions, Region{Start: border})
	}
	return p
}

// add includes the profile of other rows, whose regions start at any of their rows.
func (p *Profile) add(part *Profile, top int) {
	p.Totals.add(part.Totals)
	for _, region := range part.Regions {
		after := sort.Search(len(p.Regions), func(i int) bool { return bytes.Compare(p.Regions[i].Start, region.Start) > 0 })
		p.Regions[after-1].add(region.Totals)
	}
	for _, from := range part.Families {
		to := p.family(from.Name)
		to.add(from.Totals)
		to.Other.add(from.Other)
		for _, column := range from.Columns {
			to.addColumn(column.Qualifier, column.Totals)
		}
	}
	for _, row := range part.LargestRows {
		p.LargestRows = rank(p.LargestRows, top, row)
	}
	for _, c := range part.LargestCells {
		p.LargestCells = rank(p.LargestCells, top, c)
	}
}

func (t *Totals) add(other Totals) {
	t.Rows += other.Rows
	t.Cells += other.Cells
	t.MaxVersions = max(t.MaxVersions, other.MaxVersions)
	t.Bytes += other.Bytes
}

// family finds or adds a family. Adding one moves the others.
func (p *Profile) family(name []byte) *Family {
	at := sort.Search(len(p.Families), func(i int) bool { return bytes.Compare(p.Families[i].Name, name) >= 0 })
	if at == len(p.Families) || !bytes.Equal(p.Families[at].Name, name) {
		p.Families = slices.Insert(p.Families, at, Family{Name: bytes.Clone(name), Columns: []Column{}})
	}
	return &p.Families[at]
}

func (f *Family) addColumn(qualifier []byte, totals Totals) {
	at := sort.Search(len(f.Columns), func(i int) bool { return bytes.Compare(f.Columns[i].Qualifier, qualifier) >= 0 })
	if at == MaxColumns || len(qualifier) > MaxQualifier {
		f.Other.add(totals)
		return
	}
	if at == len(f.Columns) || !bytes.Equal(f.Columns[at].Qualifier, qualifier) {
		if len(f.Columns) == MaxColumns {
			f.Other.add(f.Columns[MaxColumns-1].Totals)
			f.Columns = f.Columns[:MaxColumns-1]
		}
		f.Columns = slices.Insert(f.Columns, at, Column{Qualifier: append(Name(nil), qualifier...)})
	}
	f.Columns[at].add(totals)
}

// ranked is what a list of the largest holds.
type ranked[T any] interface {
	outranks(T) bool
	clone() T
}

// rank adds a copy of candidate to a list of the top largest, if it is one.
func rank[T ranked[T]](list []T, top int, candidate T) []T {
	if top == 0 || len(list) == top && !candidate.outranks(list[top-1]) {
		return list
	}
	list = list[:min(len(list), top-1)]
	at := sort.Search(len(list), func(i int) bool { return candidate.outranks(list[i]) })
	return slices.Insert(list, at, candidate.clone())
}

func (r Row) outranks(other Row) bool {
	return r.Bytes > other.Bytes || r.Bytes == other.Bytes && bytes.Compare(r.Key, other.Key) < 0
}

func (r Row) clone() Row {
	r.Key = bytes.Clone(r.Key)
	return r
}

func (c Cell) outranks(other Cell) bool {
	return cmp.Or(cmp.Compare(other.Bytes, c.Bytes), bytes.Compare(c.Row, other.Row), bytes.Compare(c.Family, other.Family),
		bytes.Compare(c.Qualifier, other.Qualifier), cmp.Compare(other.Timestamp, c.Timestamp)) < 0
}

func (c Cell) clone() Cell {
	c.Row, c.Family, c.Qualifier = bytes.Clone(c.Row), bytes.Clone(c.Family), append(Name(nil), c.Qualifier...)
	return c
}

// Package source holds the engine's inputs: tables, snapshots, exports, text and
// write-ahead logs, and the mappers that wrap them.
package source

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// Selection chooses cells, alike in every reader. The zero value chooses every
// visible version.
type Selection struct {
	// Ranges form a union. Nil is every row; empty but not nil is none.
	Ranges []cell.Range
	// Columns are the families and columns to read; none is all.
	Columns []schema.Column
	Time    cell.TimeRange
	// Versions is the most versions of a column; 0 is all.
	Versions int
	// Raw also reads a table's delete markers and the cells that they hide.
	Raw    bool
	Filter *hbase.Filter
	// Sample is the share of rows to keep, chosen by a hash of the key; 0 is all.
	Sample float64
	// Authorizations are the visibility labels to read a table with; nil is the user's own.
	Authorizations []string
}

// Within narrows the selection to rows.
func (s *Selection) Within(rows cell.Range) {
	narrowed := []cell.Range{}
	for _, r := range s.rows() {
		if r = r.Intersect(rows); !r.Empty() {
			narrowed = append(narrowed, r)
		}
	}
	s.Ranges = narrowed
}

// CheckMarkersKept refuses, for a job that stores what it reads, a selection
// that could leave out a delete marker and keep a cell that it hides.
func (s *Selection) CheckMarkersKept(allowed loss.Allowed) error {
	if !s.Raw || s.Filter.ChoosesByKey() && !s.namesColumns() {
		return nil
	}
	return allowed.Check(loss.Deleted, "the input has delete markers, and a filter or a choice of columns that drops one brings deleted cells back, "+
		"as a choice of row keys or of whole families does not")
}

func (s *Selection) namesColumns() bool {
	return slices.ContainsFunc(s.Columns, func(c schema.Column) bool { return c.Qualifier != nil })
}

// rows returns the selected ranges, ascending and disjoint.
func (s *Selection) rows() []cell.Range {
	if s.Ranges == nil {
		return []cell.Range{{}}
	}
	return cell.Union(s.Ranges)
}

// narrow cuts traits down to what the selection lets through.
func (s *Selection) narrow(traits *mapreduce.Traits) error {
	if s.Versions > 0 && (traits.Versions == 0 || s.Versions < traits.Versions) {
		traits.Versions = s.Versions
	}
	traits.LabelsDropped = traits.LabelsDropped || s.Filter.DropsTags() && traits.Labels.InUse()
	if len(s.Columns) == 0 {
		return nil
	}
	var families []string
	for _, column := range s.Columns {
		if err := checkFamily(traits, column.Family); err != nil {
			return err
		}
		families = append(families, column.Family)
	}
	slices.Sort(families)
	traits.Families = slices.Compact(families)
	if traits.Schema != nil {
		table := *traits.Schema
		table.Families = slices.DeleteFunc(slices.Clone(table.Families), func(f schema.Family) bool {
			return !slices.Contains(traits.Families, f.Name)
		})
		traits.Schema = &table
	}
	return nil
}

func checkFamily(traits *mapreduce.Traits, family string) error {
	if traits.Families == nil || slices.Contains(traits.Families, family) {
		return nil
	}
	input := "the input"
	if traits.Schema != nil {
		input = "table " + traits.Schema.Name.String()
	}
	return fmt.Errorf("%s has no family %q; it has %q", input, family, traits.Families)
}

// checkRaw refuses a raw scan that names columns, as a server does.
func (s *Selection) checkRaw() error {
	if s.Raw && s.namesColumns() {
		return errors.New("HBase reads delete markers by family only; name families, not columns")
	}
	return nil
}

// Scope describes the selected part of a table, apart from times and versions,
// as manifests and since-files record it.
func (s *Selection) Scope() (scope manifest.Scope) {
	for _, rows := range cell.Union(s.Ranges) {
		scope.Rows = append(scope.Rows, manifest.Range{Start: manifest.Bytes(rows.Start), Stop: manifest.Bytes(rows.Stop)})
	}
	for _, column := range s.Columns {
		name := column.Family
		if column.Qualifier != nil {
			name += ":" + string(column.Qualifier)
		}
		scope.Columns = append(scope.Columns, manifest.Bytes(name))
	}
	slices.Sort(scope.Columns)

	var narrowed []string
	if s.Ranges != nil && scope.Rows == nil {
		narrowed = append(narrowed, "no rows")
	}
	if s.Filter != nil {
		narrowed = append(narrowed, s.Filter.String())
	}
	if s.Sample > 0 {
		narrowed = append(narrowed, fmt.Sprintf("a sample of %g", s.Sample))
	}
	if s.Authorizations != nil {
		narrowed = append(narrowed, "the labels "+strings.Join(s.Authorizations, ","))
	}
	scope.Filter = manifest.Bytes(strings.Join(narrowed, "; "))
	return scope
}

// rangesWithin returns the parts of ascending ranges that lie within rows.
func rangesWithin(ranges []cell.Range, rows cell.Range) (parts []cell.Range) {
	from := sort.Search(len(ranges), func(i int) bool { return ranges[i].StopsAfter(rows.Start) })
	for _, r := range ranges[from:] {
		if r = r.Intersect(rows); r.Empty() {
			break
		}
		parts = append(parts, r)
	}
	return parts
}

package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/manifest"
)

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

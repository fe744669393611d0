package store

import (
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
)

// labelledMarkers are a row's delete markers that have visibility labels. Where
// labels are enforced, a marker hides only cells with the very same ones.
type labelledMarkers struct {
	// family reaches all columns, and column the current one.
	family, column cell.Block
}

func (m *labelledMarkers) add(marker cell.Cell) {
	if marker.Type().CoversFamily() {
		m.family = m.family.AppendCell(marker)
	} else {
		m.column = m.column.AppendCell(marker)
	}
}

func (m *labelledMarkers) hide(c cell.Cell) bool {
	return slices.ContainsFunc([]cell.Block{m.family, m.column}, func(markers cell.Block) bool {
		for marker := range markers.Cells() {
			reachesBack := marker.Type() == cell.DeleteFamily || marker.Type() == cell.DeleteColumn
			if age := marker.Timestamp() - c.Timestamp(); (age == 0 || age > 0 && reachesBack) && visibility.Same(marker.Tags(), c.Tags()) {
				return true
			}
		}
		return false
	})
}

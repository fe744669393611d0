package hbase

import (
	"testing"

	"github.com/hbmr/hbmr/cell"
)

func TestProtectorGroupsCellsAndAllocatesNothing(t *testing.T) {
	var row cell.Block
	for i, label := range []string{"a", "a", "b", "a"} {
		tags := cell.Tags{}.Append(cell.TagACL, []byte("users")).Append(cell.TagExpression, []byte(label))
		row = row.Append(&cell.Fields{Row: []byte("r"), Qualifier: []byte{byte(i)}, Type: cell.Put, Tags: tags})
	}
	p, m := newProtector(Security{ACLs: true, Visibility: true}), new(multi)
	if allocations := testing.AllocsPerRun(10, func() {
		m.cells, m.actions = m.cells[:0], m.actions[:0]
		if added := p.addRow(m, row); added != len(row) || len(m.actions) != 3 || len(m.cells.First().Tags()) > 0 {
			t.Fatalf("took %d of %d bytes, as %+v", added, len(row), m.actions)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

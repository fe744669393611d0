package hbase

import (
	"bytes"

	"github.com/hbmr/hbmr/cell"
)

// versionLimit takes a scan's version limit over from the servers, where theirs
// could bring deleted cells back.
//
// A family's delete markers lie among the versions of its empty qualifier. A
// server that skips the rest of that column can skip them too, and then returns
// the cells that they hide in the other columns.
type versionLimit struct {
	versions int
	emit     cell.Emit

	sawEmpty, sawNamed bool // qualifiers

	column []byte // of the last cell
	count  int
	kept   cell.Block
}

func (v *versionLimit) ours() bool { return v.sawEmpty && v.sawNamed }

// takesOver reports, once, that a reply cannot be trusted. The scan must read it
// again without a limit.
func (v *versionLimit) takesOver(reply cell.Block) bool {
	if v.ours() {
		return false
	}
	for c := range reply.Cells() {
		if len(c.Qualifier()) == 0 {
			v.sawEmpty = true
		} else {
			v.sawNamed = true
		}
	}
	return v.ours()
}

func (v *versionLimit) write(batch cell.Batch) error {
	// The limit may become ours in the middle of a huge row, so those are always counted.
	if !v.ours() && !batch.Partial {
		return v.emit(batch)
	}
	v.kept = v.kept[:0]
	for c := range batch.Cells.Cells() {
		if column := c.Key().Column(); !bytes.Equal(column, v.column) {
			v.column, v.count = append(v.column[:0], column...), 0
		}
		if v.count++; v.count <= v.versions {
			v.kept = v.kept.AppendCell(c)
		}
	}
	if len(v.kept) == 0 {
		return nil
	}
	return v.emit(cell.Batch{Cells: v.kept, Partial: batch.Partial})
}

package verify

import (
	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
)

// Mender turns differing cells into the writes that remove the difference. Give
// its Cell method to [Comparison.OnCell], and call Flush at the end.
type Mender struct {
	// Puts writes the source's cell where the target lacks it or has another.
	Puts bool
	// Deletes hides each value that only the target has, by its exact version.
	Deletes bool
	// Timestamp, unless 0, replaces that of the cells that are put.
	Timestamp int64
	// Emit receives the writes, in the order of the differences.
	Emit cell.Emit

	out cell.Batcher
	row []byte
}

// Cell queues the write for one difference, if it calls for one.
func (m *Mender) Cell(kind Kind, source, target cell.Cell) error {
	var fields cell.Fields
	switch {
	case kind != Extra && m.Puts:
		if fields = source.Fields(); m.Timestamp != 0 {
			fields.Timestamp = m.Timestamp
		}
	case kind == Extra && m.Deletes && target.Type() == cell.Put: // nothing removes a marker
		fields = target.Fields()
		fields.Type, fields.Value = cell.Delete, nil
		fields.Tags, _ = visibility.Split(fields.Tags, nil, nil) // a marker only hides a value with the same labels
	default:
		return nil
	}
	m.out.Emit = m.Emit
	if string(fields.Row) != string(m.row) {
		m.row = append(m.row[:0], fields.Row...)
		if err := m.out.EndRow(); err != nil {
			return err
		}
	}
	m.out.Cells = m.out.Cells.Append(&fields)
	return m.out.EndCell()
}

// Flush emits the writes that are still queued.
func (m *Mender) Flush() error { return m.out.Flush() }

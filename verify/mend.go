package verify

import (
	"cmp"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
)

// mender batches a repair's writes, which come in key order. It ends with Flush.
type mender struct {
	cell.Batcher
	row []byte
}

func newMender(emit cell.Emit) *mender { return &mender{Emit: emit} }

// put writes a cell of the source, at timestamp unless that is 0.
func (m *mender) put(c cell.Cell, timestamp int64) error {
	fields := c.Fields()
	fields.Timestamp = cmp.Or(timestamp, fields.Timestamp)
	return m.add(&fields)
}

// delete hides a value of the target, by its exact version.
func (m *mender) delete(c cell.Cell) error {
	if c.Type() != cell.Put { // nothing removes a marker
		return nil
	}
	fields := c.Fields()
	fields.Type, fields.Value = cell.Delete, nil
	fields.Tags, _ = visibility.Split(fields.Tags, nil, nil) // a marker only hides a value with the same labels
	return m.add(&fields)
}

func (m *mender) add(fields *cell.Fields) error {
	if string(fields.Row) != string(m.row) {
		m.row = append(m.row[:0], fields.Row...)
		if err := m.EndRow(); err != nil {
			return err
		}
	}
	m.Cells = m.Cells.Append(fields)
	return m.EndCell()
}

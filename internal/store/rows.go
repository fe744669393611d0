package store

import (
	"bytes"
	"encoding/binary"

	"github.com/hbmr/hbmr/cell"
)

// ReadRows emits the rows of a region, given a scanner for each of its families
// in the order of their names.
func ReadRows(families []*Scanner, emit cell.Emit) error {
	out := cell.Batcher{Emit: emit}
	return eachRow(families, &out, func(holders []*Scanner) error {
		for _, s := range holders {
			for more := true; more; more = s.take(&out, len(families) == 1) {
				// Asking before a cell, not after it, ends every row in a whole batch.
				if err := out.EndCell(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// ReadRowKeys is like [ReadRows], but emits only the key of each row's first cell.
func ReadRowKeys(families []*Scanner, emit cell.Emit) error {
	out := cell.Batcher{Emit: emit}
	return eachRow(families, &out, func(holders []*Scanner) error {
		out.Cells = appendKey(out.Cells, holders[0].cell.Key())
		for _, s := range holders {
			s.nextRow()
		}
		return nil
	})
}

// appendKey adds a cell that has no value.
func appendKey(b cell.Block, key cell.Key) cell.Block {
	b = binary.BigEndian.AppendUint32(b, uint32(8+len(key)))
	return append(binary.BigEndian.AppendUint64(b, uint64(len(key))<<32), key...)
}

// eachRow calls take with the scanners that stand at the least row, which it must
// move past that row.
func eachRow(families []*Scanner, out *cell.Batcher, take func(holders []*Scanner) error) error {
	holders := make([]*Scanner, 0, len(families))
	for {
		holders = holders[:0]
		for _, s := range families {
			switch {
			case s.files.err != nil:
				return s.files.err
			case s.cell == nil:
			case len(holders) == 0 || bytes.Equal(s.row(), holders[0].row()):
				holders = append(holders, s)
			case bytes.Compare(s.row(), holders[0].row()) < 0:
				holders = append(holders[:0], s)
			}
		}
		if len(holders) == 0 {
			return out.Flush()
		}
		// The row before ends only here, once it is known that no error cut it short.
		if err := out.EndRow(); err != nil {
			return err
		}
		if err := take(holders); err != nil {
			return err
		}
	}
}

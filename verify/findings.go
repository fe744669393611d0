package verify

import (
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// finding is a row that differs, with what a later reading needs to know.
type finding struct {
	Row
	// position is how many bytes into its split the row ends.
	position int64
	// fingerprint sums up the cells that differ, to show whether they change.
	fingerprint uint64
}

func fingerprint(source, target cell.Cell) uint64 {
	return xxhash.Sum64(source) + 3*xxhash.Sum64(target)
}

// appendTo stores the finding as a cell of its row.
func (f *finding) appendTo(block cell.Block) cell.Block {
	value := make([]byte, 0, 64)
	for _, n := range [...]int64{f.Cells.Equal, f.Cells.Missing, f.Cells.Extra, f.Cells.Different, f.position, int64(f.fingerprint), int64(f.Outcome)} {
		value = binary.BigEndian.AppendUint64(value, uint64(n))
	}
	return block.Append(&cell.Fields{Row: f.Key, Type: cell.Put, Value: value})
}

func findingOf(c cell.Cell) finding {
	value := c.Value()
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(value[8*i:])) }
	cells := Tally{field(0), field(1), field(2), field(3)}
	return finding{Row{c.Row(), cells.kindOfRow(), cells, Outcome(field(6))}, field(4), uint64(field(5))}
}

func (w *spoolWriter) addFinding(f *finding) error {
	w.pending = f.appendTo(w.pending)
	return w.flushFull()
}

// list gives onRow the findings of all receipts, in their order.
func list(ctx context.Context, receipts []mapreduce.Receipt, onRow func(Row) error) error {
	for _, receipt := range receipts {
		findings, err := mapreduce.DecodeOutput[spool](receipt)
		if err != nil {
			return err
		}
		if err := findings.list(ctx, onRow); err != nil {
			return err
		}
	}
	return nil
}

// list gives onRow the findings in a spool.
func (s spool) list(ctx context.Context, onRow func(Row) error) error {
	return s.read(ctx, func(batch cell.Batch) error {
		for c := range batch.Cells.Cells() {
			if err := onRow(findingOf(c).Row); err != nil {
				return err
			}
		}
		return nil
	})
}

package mapreduce

import (
	"bytes"
	"errors"

	"github.com/hbmr/hbmr/cell"
)

// errUnsorted ends a run whose PresumedSorted input proves not to be.
var errUnsorted = errors.New("the input is not sorted")

// orderCheck follows one split's cells.
type orderCheck struct {
	firstRow []byte
	last     cell.Key
}

func (o *orderCheck) add(cells cell.Block) error {
	previous := o.last
	for c := range cells.Cells() {
		key := c.Key()
		if previous == nil {
			o.firstRow = bytes.Clone(key.Row())
		} else if cell.Compare(previous, key) >= 0 {
			return errUnsorted
		}
		previous = key
	}
	o.last = append(o.last[:0], previous...)
	return nil
}

// rows returns the span of the rows added, or nil if there were none.
func (o *orderCheck) rows() *cell.Range {
	if o.last == nil {
		return nil
	}
	return &cell.Range{Start: o.firstRow, Stop: cell.RowRange(o.last.Row()).Stop}
}

// checkDisjoint reports errUnsorted if two splits can have a row in common.
func checkDisjoint(receipts []Receipt) error {
	var spans []cell.Range
	for _, receipt := range receipts {
		if receipt.Rows != nil {
			spans = append(spans, *receipt.Rows)
		}
	}
	if _, found := firstOverlap(spans); found {
		return errUnsorted
	}
	return nil
}

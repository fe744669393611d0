package extsort

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Read emits the cells of a sealed sorter within keys, in order, and returns
// how many it left out for a later cell with the same key, also if emit fails. Reads may run
// concurrently, and be repeated.
func (s *Sorter) Read(ctx context.Context, keys cell.Range, emit cell.Emit) (superseded int64, err error) {
	space, err := s.borrow(ctx)
	if err != nil {
		return 0, err
	}
	u := unpacker{order: s.order(), keepEqual: s.keepEqual, batcher: cell.Batcher{Emit: emit, Cells: space.batch[:0]}}
	defer func() {
		space.batch = u.batcher.Cells
		s.idle <- space
	}()
	if err := space.merger.merge(ctx, s, s.runs(), keys, u.take); err != nil {
		return u.superseded, err
	}
	return u.superseded, u.batcher.Flush()
}

// runs returns all runs of a sealed sorter. Those on disk come first, so that
// the same few cursors of a merger hold blocks each time.
func (s *Sorter) runs() []*run { return slices.Concat(s.spilled, s.resident) }

// unpacker turns merged records into batches.
type unpacker struct {
	order     order
	keepEqual bool
	batcher   cell.Batcher
	// last is the key of the last cell kept. It lies in the batch, whose bytes
	// stay as they are until the next cell is added.
	last       cell.Key
	lastTagged bool
	superseded int64
}

func (u *unpacker) take(c *cursor, cells []byte) error {
	row := c.row
	inRow := u.last != nil && bytes.Equal(u.last.Row(), row)
	var p packed
	for len(cells) > 0 {
		p.decode(cells)
		atHand := min(p.size, len(cells))
		payload := cells[p.payloadAt:atHand]
		cells = cells[atHand:]
		timestamp := p.age + u.order.epoch
		switch {
		case u.order.origins[p.origin].aborted:
			continue
		case !inRow:
			if err := u.batcher.EndRow(); err != nil {
				return err
			}
			inRow = true
		case u.last.Timestamp() == timestamp && u.last.Type() == p.kind &&
			bytes.Equal(u.last.Column()[rowLengthSize+len(row):], p.column) && !u.keepEqual &&
			(p.kind == cell.Put || p.tagsSize == 0 && !u.lastTagged): // markers with other visibility labels hide other cells
			u.superseded++
			continue
		default:
			if err := u.batcher.EndCell(); err != nil {
				return err
			}
		}

		keySize := rowLengthSize + len(row) + len(p.column) + keyTailSize
		payloadSize := p.size - p.payloadAt
		start, size := len(u.batcher.Cells), 4+lengthsSize+keySize+payloadSize
		u.batcher.Cells = slices.Grow(u.batcher.Cells, size)[:start+size]
		out := u.batcher.Cells[start:]
		binary.BigEndian.PutUint32(out, uint32(size-4))
		binary.BigEndian.PutUint32(out[4:], uint32(keySize))
		binary.BigEndian.PutUint32(out[8:], uint32(payloadSize-p.tagsSize))
		key, out := out[4+lengthsSize:][:keySize], out[4+lengthsSize+keySize:]
		binary.BigEndian.PutUint16(key, uint16(len(row)))
		copy(key[rowLengthSize:], row)
		copy(key[rowLengthSize+len(row):], p.column)
		binary.BigEndian.PutUint64(key[keySize-keyTailSize:], uint64(timestamp))
		key[keySize-1] = byte(p.kind)
		copy(out, payload)
		u.last, u.lastTagged = cell.Key(key), p.tagsSize > 0
		if c.lacking > 0 {
			return copyLacking(out, c)
		}
	}
	return nil
}

func copyLacking(payload []byte, c *cursor) error {
	return c.stream(func(part []byte) error {
		payload = payload[copy(payload, part):]
		return nil
	})
}

package extsort

import (
	"bytes"
	"context"

	"github.com/hbmr/hbmr/cell"
)

const noOrigin = -1

// Writer adds the cells of one attempt at a split. Finish or Abort ends it.
// Writers take turns at the same buffers, so small splits share runs.
type Writer struct {
	ctx     context.Context
	sorter  *Sorter
	space   *workspace
	split   int
	origins []int

	// The buffer's last record may take more cells if row is set. last is its
	// final cell.
	row               []byte
	recordAt, cellsAt int
	last              packed
}

// NewWriter waits for a free workspace. Of equal keys, the one from the
// highest split wins, and within a split the one added last.
func (s *Sorter) NewWriter(ctx context.Context, split int) (*Writer, error) {
	space, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	return &Writer{ctx: ctx, sorter: s, space: space, split: split, last: packed{origin: noOrigin}}, nil
}

// Add copies well-formed cells, which may be in any order.
func (w *Writer) Add(cells cell.Block) error {
	if len(cells) == 0 {
		return nil
	}
	s, b := w.sorter, &w.space.buffer
	s.adding.RLock()
	defer s.adding.RUnlock()
	if len(b.entries) == 0 { // a save may have emptied it
		w.row, w.last.origin = nil, noOrigin
	}
	s.setEpoch.Do(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.epoch = cells.First().Timestamp()
	})
	if err := b.allocate(s.limits.buffer); err != nil {
		return err
	}
	var p packed
	for len(cells) > 0 {
		var c cell.Cell
		c, cells = cells.Cut()
		// A record's header is shorter than the lengths in a cell.
		most := len(c) + maxCellHeader
		if most > cap(b.records)-len(b.records) || len(b.entries) == s.limits.entries {
			if err := s.flush(w.ctx, w.space); err != nil {
				return err
			}
			w.row, w.last.origin = nil, noOrigin
		}
		if w.last.origin == noOrigin {
			w.last.origin = s.newOrigin(w.split)
			w.origins = append(w.origins, w.last.origin)
		}
		p.origin = w.last.origin
		row, payload := p.split(c, s.epoch)
		if most > cap(b.records) {
			if err := s.addAlone(w.ctx, w.space, row, &p, payload); err != nil {
				return err
			}
			w.last.origin = noOrigin
			continue
		}

		if w.row == nil || len(b.records)-w.cellsAt+most > s.limits.record ||
			!bytes.Equal(row, w.row) || compareKeys(&w.last, &p, s.epoch) >= 0 {
			w.startRecord(row)
			if most > s.limits.record {
				b.slack += recordHeaderSize + len(row)
			}
		}
		b.records = p.appendHead(b.records, len(payload))
		w.last.column, w.last.age, w.last.kind = b.records[len(b.records)-len(p.column):], p.age, p.kind
		b.records = append(b.records, payload...)
		setCellsLength(b.records[w.recordAt:], len(b.records)-w.cellsAt)
		b.cellBytes += int64(len(c))
	}
	return nil
}

func (w *Writer) startRecord(row []byte) {
	b := &w.space.buffer
	w.recordAt = len(b.records)
	b.entries = append(b.entries, entry{at: uint32(w.recordAt)})
	b.records = appendRecordHeader(b.records, row)
	w.cellsAt = len(b.records)
	w.row = b.records[w.cellsAt-len(row):]
}

// Finish keeps the attempt's cells.
func (w *Writer) Finish() {
	w.sorter.idle <- w.space
	w.space = nil
}

// Abort withdraws the attempt's cells.
func (w *Writer) Abort() {
	w.sorter.mu.Lock()
	for _, origin := range w.origins {
		w.sorter.origins[origin].aborted = true
	}
	w.sorter.mu.Unlock()
	w.Finish()
}

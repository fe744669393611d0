package store

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
)

// cursor stands at a cell of one file.
type cursor struct {
	*hfile.Scanner
	url  string
	rank rank
}

func (c *cursor) sequenceID() int64 {
	if c.rank.bulkLoaded {
		return c.rank.sequenceID
	}
	return c.SequenceID()
}

// before orders cursors by key, and the later write first.
func (c *cursor) before(other *cursor) bool {
	if order := cell.Compare(c.Cell().Key(), other.Cell().Key()); order != 0 {
		return order < 0
	}
	return cmp.Or(cmp.Compare(c.sequenceID(), other.sequenceID()), c.rank.compare(other.rank)) > 0
}

// merge yields the cells of several files in order.
type merge struct {
	// heap holds the cursors that have a cell, the least first. An error empties it.
	heap []*cursor
	err  error
}

// add takes a cursor that has not moved yet.
func (m *merge) add(c *cursor) {
	if m.err != nil {
		return
	}
	if !c.Next() {
		m.fail(c, c.Err())
		return
	}
	m.heap = append(m.heap, c)
	for i := len(m.heap) - 1; i > 0 && c.before(m.heap[(i-1)/2]); i = (i - 1) / 2 {
		m.heap[i], m.heap[(i-1)/2] = m.heap[(i-1)/2], c
	}
}

// next leaves the least cell.
func (m *merge) next() {
	if more := m.heap[0].Next(); !more || len(m.heap) > 1 {
		m.settle(more)
	}
}

// sharesRow reports whether a second file stands in row, which is that of the least cell.
func (m *merge) sharesRow(row []byte) bool {
	for _, rival := range m.heap[1:min(3, len(m.heap))] {
		if bytes.Equal(rival.Cell().Row(), row) {
			return true
		}
	}
	return false
}

// skipRow leaves all cells of row, which is that of the least.
func (m *merge) skipRow(row []byte) {
	for {
		more := m.heap[0].NextRow()
		if more && len(m.heap) == 1 {
			return
		}
		if m.settle(more); len(m.heap) == 0 || !bytes.Equal(m.heap[0].Cell().Row(), row) {
			return
		}
	}
}

// settle restores the heap after its first cursor has moved, or has ended.
func (m *merge) settle(more bool) {
	if !more {
		ended, last := m.heap[0], len(m.heap)-1
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
		m.fail(ended, ended.Err())
	}
	for i, child := 0, 1; child < len(m.heap); i, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.heap[child+1].before(m.heap[child]) {
			child++
		}
		if !m.heap[child].before(m.heap[i]) {
			return
		}
		m.heap[i], m.heap[child] = m.heap[child], m.heap[i]
	}
}

// fail ends the merge, unless err is nil.
func (m *merge) fail(c *cursor, err error) {
	if err != nil {
		m.heap, m.err = nil, fmt.Errorf("store file %s: %w", c.url, err)
	}
}

package extsort

import (
	"bytes"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// merger interleaves runs with a tree of losers: each node holds the cursor
// that lost the match there, so a new record climbs one path. Most matches are
// decided by the prefixes in the nodes.
type merger struct {
	order   order
	keys    cell.Range
	blocks  blockReader
	cursors []cursor
	// Node n's parent is n/2, and cursor i is the leaf len(cursors)+i.
	tree []contender
}

type contender struct {
	prefix uint64
	cursor int
}

// finished is the prefix of a cursor at its end. No row has it.
const finished = math.MaxUint64

// merge passes the cells of runs within keys to take, in order: a whole record
// at a time, or one cell where several runs have the row.
func (m *merger) merge(ctx context.Context, s *Sorter, runs []*run, keys cell.Range, take func(*cursor, []byte) error) error {
	if len(runs) == 0 {
		return nil
	}
	m.order, m.keys = s.order(), keys
	m.order.shared = max(m.order.shared, cell.SharedPrefix(keys.Start, keys.Stop))
	m.blocks.dir, m.blocks.codec = s.dir, s.codec
	m.cursors = slices.Grow(m.cursors[:0], len(runs))[:len(runs)]
	m.tree = slices.Grow(m.tree[:0], len(runs))[:len(runs)]
	for i, r := range runs {
		if err := m.cursors[i].open(r, keys.Start, &m.blocks, s.limits.block); err != nil {
			return err
		}
	}

	const stepsPerCheck = 1024
	for winner, step := m.play(1), 0; winner.prefix != finished; step++ {
		if step%stepsPerCheck == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c := &m.cursors[winner.cursor]
		cells := c.cells
		if m.sharesRow(winner) {
			cells = cells[:min(c.firstCell().size, len(cells))]
		}
		if err := take(c, cells); err != nil {
			return err
		}
		if c.cells, c.isDecoded = c.cells[len(cells):], false; len(c.cells) == 0 {
			if err := c.next(); err != nil {
				return err
			}
			winner.prefix = m.prefix(c)
		}
		winner = m.replay(winner)
	}
	return nil
}

func (m *merger) prefix(c *cursor) uint64 {
	if c.row == nil || !m.keys.StopsAfter(c.row) {
		return finished
	}
	return prefix(c.row[m.order.shared:])
}

// play fills the tree below node, and returns the winner.
func (m *merger) play(node int) contender {
	if i := node - len(m.cursors); i >= 0 {
		return contender{m.prefix(&m.cursors[i]), i}
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && m.winsTie(loser, winner) {
		winner, loser = loser, winner
	}
	m.tree[node] = loser
	return winner
}

// replay repeats the matches of a winner that has moved on.
func (m *merger) replay(winner contender) contender {
	tree := m.tree
	for node := (len(tree) + winner.cursor) / 2; node > 0; node /= 2 {
		rival := tree[node]
		_, swap := bits.Sub64(rival.prefix, winner.prefix, 0)
		if rival.prefix == winner.prefix && m.winsTie(rival, winner) {
			swap = 1
		}
		// Random keys would mispredict a branch every other time.
		prefixes, cursors := (rival.prefix^winner.prefix)&-swap, (rival.cursor^winner.cursor)&-int(swap)
		tree[node] = contender{rival.prefix ^ prefixes, rival.cursor ^ cursors}
		winner = contender{winner.prefix ^ prefixes, winner.cursor ^ cursors}
	}
	return winner
}

// winsTie reports whether a comes before b, which has the same prefix.
func (m *merger) winsTie(a, b contender) bool {
	if a.prefix == finished {
		return false
	}
	if c := m.compareRows(a, b); c != 0 {
		return c < 0
	}
	return m.order.compare(m.cursors[a.cursor].firstCell(), m.cursors[b.cursor].firstCell()) < 0
}

// compareRows orders two cursors that have the same prefix.
func (m *merger) compareRows(a, b contender) int {
	if isWhole(a.prefix) {
		return 0
	}
	return bytes.Compare(m.cursors[a.cursor].row[m.order.shared:], m.cursors[b.cursor].row[m.order.shared:])
}

// sharesRow reports whether another cursor is at the winner's row. If any is,
// the runner-up is, and that lost to the winner itself.
func (m *merger) sharesRow(winner contender) bool {
	tree := m.tree
	for node := (len(tree) + winner.cursor) / 2; node > 0; node /= 2 {
		if tree[node].prefix == winner.prefix && m.compareRows(tree[node], winner) == 0 {
			return true
		}
	}
	return false
}

package filter

import (
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// group is what AND and OR share.
type group []machine

// keeps asks every operand, even one of an OR that did not pass the cell.
func (g group) keeps(c cell.Cell) bool {
	return !slices.ContainsFunc(g, func(m machine) bool { return !m.keeps(c) })
}

func (g group) reset() {
	for _, m := range g {
		m.reset()
	}
}

// all is AND.
type all struct {
	group
	seeks []bool // by operand
}

func newAll(operands group, exprs []*Expr) *all {
	a := &all{group: operands}
	for _, e := range exprs {
		a.seeks = append(a.seeks, e.seeks())
	}
	return a
}

// rejectsKey leaves the row to judge while an operand might seek from it.
func (a *all) rejectsKey(row []byte) bool {
	rejected, maySeek := false, false
	for i, m := range a.group {
		switch {
		case m.done():
			return true
		case m.rejectsKey(row):
			rejected = true
		case a.seeks[i]:
			maySeek = true
		}
	}
	return rejected && !maySeek
}

// judge stops at the first operand that rejects the cell. Later ones are asked
// only for hints, and the furthest hint replaces any other reach.
func (a *all) judge(c *cursor) verdict {
	result := verdict{pass: true}
	for i, m := range a.group {
		var v verdict
		switch {
		case result.pass && m.done():
			v.reach = nextFamily
		case result.pass:
			v = m.judge(c)
		case a.seeks[i]:
			if v = m.judge(c); v.reach != nextHint {
				continue
			}
		}
		result.pass = result.pass && v.pass
		result.reach = max(result.reach, v.reach)
		if v.hint != nil && !m.done() && (result.hint == nil || result.hint.before(v.hint)) {
			result.hint = v.hint
		}
	}
	return result
}

func (a *all) transform(c *cursor) {
	for _, m := range a.group {
		m.transform(c)
	}
}

func (a *all) rejectsRow() bool { return slices.ContainsFunc(a.group, machine.rejectsRow) }
func (a *all) done() bool       { return slices.ContainsFunc(a.group, machine.done) }

// either is OR. An operand is not shown the cells that it asked to skip.
type either struct {
	group
	last []ruling // by operand
}

func (e *either) rejectsKey(row []byte) bool {
	rejected := true
	for _, m := range e.group {
		if !m.done() && !m.rejectsKey(row) {
			rejected = false
		}
	}
	return rejected
}

// judge skips only as far as every operand would.
func (e *either) judge(c *cursor) verdict {
	var result verdict
	asked, blind := false, false
	for i, m := range e.group {
		last := &e.last[i]
		last.pass = false
		if m.done() {
			continue
		}
		if !last.skips(c) {
			*last = ruling{m.judge(c), c.place}
		}
		result.pass = result.pass || last.pass
		switch {
		case !asked:
			result.reach, asked = last.reach, true
		case (result.reach == nextHint) != (last.reach == nextHint):
			result.reach = nextCell
		default:
			result.reach = min(result.reach, last.reach)
		}
		switch {
		case last.reach != nextHint || m.done():
		case last.hint == nil:
			blind = true
		case result.hint == nil || last.hint.before(result.hint):
			result.hint = last.hint
		}
	}
	if blind || result.reach != nextHint {
		result.hint = nil
	}
	return result
}

func (e *either) transform(c *cursor) {
	for i, m := range e.group {
		if e.last[i].pass {
			m.transform(c)
		}
	}
}

func (e *either) rejectsRow() bool {
	return !slices.ContainsFunc(e.group, func(m machine) bool { return !m.rejectsRow() })
}

func (e *either) done() bool {
	return !slices.ContainsFunc(e.group, func(m machine) bool { return !m.done() })
}

func (e *either) reset() {
	e.group.reset()
	clear(e.last)
}

// watch judges a cell for SKIP and WHILE. They take all but a plain pass as a
// failure, and hand on no hint.
func watch(operand machine, c *cursor, failed *bool) verdict {
	v := operand.judge(c)
	*failed = *failed || !v.pass || v.reach != nextCell
	v.hint = nil
	return v
}

// skipping is SKIP. Its operand sees cells alone: no keys and no whole rows.
type skipping struct {
	neutral
	operand machine
	failed  bool
}

func (s *skipping) judge(c *cursor) verdict { return watch(s.operand, c, &s.failed) }
func (s *skipping) transform(c *cursor)     { s.operand.transform(c) }
func (s *skipping) rejectsRow() bool        { return s.failed }

func (s *skipping) reset() {
	s.operand.reset()
	s.failed = false
}

// whileMatching is WHILE. Its operand cannot take cells out of a whole row.
type whileMatching struct {
	neutral
	operand machine
	failed  bool
}

func (w *whileMatching) judge(c *cursor) verdict { return watch(w.operand, c, &w.failed) }
func (w *whileMatching) transform(c *cursor)     { w.operand.transform(c) }
func (w *whileMatching) reset()                  { w.operand.reset() }
func (w *whileMatching) done() bool              { return w.failed || w.operand.done() }

func (w *whileMatching) rejectsKey(row []byte) bool {
	if w.done() {
		return true
	}
	w.failed = w.operand.rejectsKey(row)
	return w.failed
}

func (w *whileMatching) rejectsRow() bool {
	rejected := w.operand.rejectsRow()
	w.failed = w.failed || rejected
	return rejected
}

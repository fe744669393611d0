package filter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// passOr passes a cell, or rejects it with a reach.
func passOr(pass bool, otherwise reach) verdict {
	if pass {
		return verdict{pass: true}
	}
	return verdict{reach: otherwise}
}

type rowMachine struct {
	neutral
	test     predicate
	rejected bool
}

func (m *rowMachine) rejectsKey(row []byte) bool {
	m.rejected = !m.test(row)
	return m.rejected
}

func (m *rowMachine) judge(*cursor) verdict { return passOr(!m.rejected, nextFamily) }
func (m *rowMachine) rejectsRow() bool      { return m.rejected }
func (m *rowMachine) reset()                { m.rejected = false }

type prefixMachine struct {
	neutral
	start                 hint
	before, within, after bool
}

func (m *prefixMachine) rejectsKey(row []byte) bool {
	order := bytes.Compare(row[:min(len(row), len(m.start.key))], m.start.key)
	m.before, m.within, m.after = order < 0, order == 0, order > 0
	return m.after
}

func (m *prefixMachine) judge(*cursor) verdict {
	if m.before {
		return seek(&m.start)
	}
	return passOr(m.within, nextFamily)
}

func (m *prefixMachine) rejectsRow() bool { return !m.within }
func (m *prefixMachine) reset()           { m.within = false }
func (m *prefixMachine) done() bool       { return m.after }

type stopMachine struct {
	neutral
	test  predicate
	after bool
}

func (m *stopMachine) rejectsKey(row []byte) bool {
	m.after = !m.test(row)
	return m.after
}

func (m *stopMachine) judge(*cursor) verdict { return passOr(!m.after, nextFamily) }
func (m *stopMachine) done() bool            { return m.after }

type pageMachine struct {
	neutral
	limit, rows int64
}

func (m *pageMachine) rejectsRow() bool {
	m.rows++
	return m.rows > m.limit
}

func (m *pageMachine) done() bool { return m.rows >= m.limit }

type familyMachine struct {
	neutral
	test predicate
}

func (m familyMachine) judge(c *cursor) verdict { return passOr(m.test(c.Family), nextFamily) }

type qualifierMachine struct {
	neutral
	test predicate
}

func (m qualifierMachine) judge(c *cursor) verdict { return verdict{pass: m.test(c.Qualifier)} }

type valueMachine struct {
	neutral
	test predicate
}

func (m valueMachine) judge(c *cursor) verdict { return verdict{pass: m.test(c.Value)} }

type timestampsMachine struct {
	neutral
	timestamps []int64
}

func (m *timestampsMachine) judge(c *cursor) verdict {
	older, found := slices.BinarySearch(m.timestamps, c.Timestamp)
	if older == 0 {
		return passOr(found, nextColumn)
	}
	return verdict{pass: found}
}

type columnPrefixMachine struct {
	neutral
	prefixes []hint
}

func newColumnPrefixMachine(prefixes [][]byte) machine {
	if len(prefixes) == 0 {
		return neutral{}
	}
	m := &columnPrefixMachine{}
	for _, prefix := range prefixes {
		m.prefixes = append(m.prefixes, hint{key: prefix})
	}
	return m
}

// judge tries only the nearest prefix, as HBase does: 'a' with 'ab' misses 'ac'.
func (m *columnPrefixMachine) judge(c *cursor) verdict {
	next, found := slices.BinarySearchFunc(m.prefixes, c.Qualifier, func(h hint, q []byte) int { return bytes.Compare(h.key, q) })
	switch {
	case found || next > 0 && bytes.HasPrefix(c.Qualifier, m.prefixes[next-1].key):
		return verdict{pass: true}
	case next < len(m.prefixes):
		return seek(&m.prefixes[next])
	}
	return verdict{reach: nextFamily}
}

type columnRangeMachine struct {
	neutral
	from, to bound
	start    hint
}

func (m *columnRangeMachine) judge(c *cursor) verdict {
	switch order := bytes.Compare(c.Qualifier, m.from.key); {
	case order < 0:
		return seek(&m.start)
	case order == 0 && m.from.key != nil && !m.from.inclusive:
		return verdict{reach: nextColumn}
	}
	order := bytes.Compare(c.Qualifier, m.to.key)
	return passOr(m.to.key == nil || order < 0 || order == 0 && m.to.inclusive, nextFamily)
}

type keyOnlyMachine struct {
	neutral
	lengthAsValue bool
}

func (m keyOnlyMachine) transform(c *cursor) {
	length := len(c.Value)
	c.Value, c.Tags, c.transformed = nil, nil, true
	if m.lengthAsValue {
		c.Value = binary.BigEndian.AppendUint32(c.length[:0], uint32(length))
	}
}

type firstKeyMachine struct {
	neutral
	seen bool
}

func (m *firstKeyMachine) judge(*cursor) verdict {
	first := !m.seen
	m.seen = true
	return passOr(first, nextFamily)
}

func (m *firstKeyMachine) reset() { m.seen = false }

// columnCountMachine is done within a row, and yet starts again with the next.
type columnCountMachine struct {
	neutral
	limit, columns int64
}

func (m *columnCountMachine) judge(*cursor) verdict {
	m.columns++
	return verdict{pass: !m.done(), reach: nextColumn}
}

func (m *columnCountMachine) reset()     { m.columns = 0 }
func (m *columnCountMachine) done() bool { return m.columns > m.limit }

type paginationMachine struct {
	neutral
	limit, offset, columns int64
}

func (m *paginationMachine) judge(*cursor) verdict {
	if m.columns >= m.offset+m.limit {
		return verdict{reach: nextFamily}
	}
	m.columns++
	return verdict{pass: m.columns > m.offset, reach: nextColumn}
}

func (m *paginationMachine) reset() { m.columns = 0 }

// columnTest is the base of the filters that test one column's values.
type columnTest struct {
	neutral
	family, qualifier []byte
	test              predicate
}

func (t *columnTest) names(family, qualifier []byte) bool {
	return bytes.Equal(qualifier, t.qualifier) && bytes.Equal(family, t.family)
}

type columnValueMachine struct {
	columnTest
	found bool
}

func (m *columnValueMachine) judge(c *cursor) verdict {
	switch {
	case m.names(c.Family, c.Qualifier):
		m.found = true
		return verdict{pass: m.test(c.Value)}
	case m.found:
		return verdict{reach: nextFamily}
	}
	return verdict{reach: nextColumn}
}

func (m *columnValueMachine) reset() { m.found = false }

type singleColumnMachine struct {
	columnTest
	dropIfMissing, latestOnly, exclude bool
	found, matched                     bool
}

func (m *singleColumnMachine) judge(c *cursor) verdict {
	if !m.matched && !m.failed() && m.names(c.Family, c.Qualifier) {
		m.found, m.matched = true, m.test(c.Value)
	}
	return passOr(!m.failed(), nextFamily)
}

func (m *singleColumnMachine) failed() bool { return m.latestOnly && m.found && !m.matched }

func (m *singleColumnMachine) keeps(c cell.Cell) bool {
	return !m.exclude || !m.names(c.Family(), c.Qualifier())
}

func (m *singleColumnMachine) rejectsRow() bool { return !m.matched && (m.found || m.dropIfMissing) }
func (m *singleColumnMachine) reset()           { m.found, m.matched = false, false }

type dependentMachine struct {
	columnTest
	drop       bool
	timestamps []int64 // complemented, so that they arrive in ascending order
}

func (m *dependentMachine) judge(c *cursor) verdict {
	if !m.names(c.Family, c.Qualifier) {
		return verdict{pass: true}
	}
	if m.test != nil && !m.test(c.Value) {
		return verdict{}
	}
	m.timestamps = append(m.timestamps, ^c.Timestamp)
	return verdict{pass: !m.drop}
}

func (m *dependentMachine) keeps(c cell.Cell) bool {
	_, found := slices.BinarySearch(m.timestamps, ^c.Timestamp())
	return found
}

func (m *dependentMachine) reset() { m.timestamps = m.timestamps[:0] }

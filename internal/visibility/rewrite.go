package visibility

import (
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// Memo remembers what was made of a few thousand expressions, since a table has
// many cells and few of those. It belongs to one goroutine.
type Memo[T any] struct {
	Make  func([]byte) (T, error)
	known map[string]T
}

// Get returns Make's result for key.
func (m *Memo[T]) Get(key []byte) (T, error) {
	const most = 4096
	value, found := m.known[string(key)]
	if found {
		return value, nil
	}
	value, err := m.Make(key)
	if err == nil {
		if m.known == nil || len(m.known) == most {
			m.known = map[string]T{}
		}
		m.known[string(key)] = value
	}
	return value, err
}

// Split appends a cell's visibility tags to labels, and its other tags to others.
func Split(tags, labels, others cell.Tags) (_, _ cell.Tags) {
	for kind, payload := range tags.All() {
		if kind == cell.TagVisibility || kind == cell.TagVisibilityFormat || kind == cell.TagExpression {
			labels = labels.Append(kind, payload)
		} else {
			others = others.Append(kind, payload)
		}
	}
	return labels, others
}

// Rewriter replaces the visibility tags of cells. It belongs to one goroutine.
type Rewriter struct {
	replacements   Memo[cell.Tags]
	labels, others cell.Tags
	out            cell.Block
}

// NewRewriter returns a rewriter that asks replace once for each expression.
func NewRewriter(replace func(labels cell.Tags) (cell.Tags, error)) *Rewriter {
	return &Rewriter{replacements: Memo[cell.Tags]{Make: func(labels []byte) (cell.Tags, error) {
		tags, err := replace(labels)
		return slices.Clone(tags), err
	}}}
}

// Rewrite returns the cells with their new tags, which come last, as on a
// server. The result is valid until the next call.
func (r *Rewriter) Rewrite(cells cell.Block) (cell.Block, error) {
	r.out = r.out[:0]
	untouched := cells
	for rest := cells; len(rest) > 0; {
		c, after := rest.Cut()
		if r.labels, r.others = Split(c.Tags(), r.labels[:0], r.others[:0]); len(r.labels) > 0 {
			labels, err := r.replacements.Get(r.labels)
			if r.others = append(r.others, labels...); len(r.others) > cell.MaxTagsLength {
				err = errTooLong
			}
			if err != nil {
				return nil, fmt.Errorf("cell %s: %w", c.Key(), err)
			}
			fields := c.Fields()
			fields.Tags = r.others
			r.out, untouched = append(r.out, untouched[:len(untouched)-len(rest)]...).Append(&fields), after
		}
		rest = after
	}
	if len(r.out) == 0 {
		return cells, nil
	}
	r.out = append(r.out, untouched...)
	return r.out, nil
}

// Same reports whether two cells have the same clauses, in any order. Only then
// does the one, as a delete marker, hide the other.
func Same(a, b cell.Tags) bool { return covers(a, b) && covers(b, a) }

func covers(a, b cell.Tags) bool {
	count := 0
	for kind := range a.All() {
		if kind == cell.TagVisibility {
			count++
		}
	}
	for kind, payload := range b.All() {
		if kind == cell.TagVisibility {
			if count--; !hasClause(a, payload) {
				return false
			}
		}
	}
	return count == 0
}

func hasClause(tags cell.Tags, clause []byte) bool {
	for kind, payload := range tags.All() {
		if kind == cell.TagVisibility && string(payload) == string(clause) {
			return true
		}
	}
	return false
}

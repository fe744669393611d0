// Package visibility reads and writes the visibility labels of cells: as the
// expressions that users write, and as the tags of numbers that HBase stores.
package visibility

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
)

// Expression says who sees a cell: a reader who meets any of its clauses.
type Expression []clause

// clause is met by a reader who meets all of its terms. HBase stores it as one tag.
type clause []term

type term struct {
	label   string
	negated bool
}

// sortedNumbers is the payload of a [cell.TagVisibilityFormat].
const sortedNumbers = 1

// ErrUnnamed says that a cell has a label whose name is unknown.
var ErrUnnamed = errors.New("the name of its visibility label is unknown")

// Decode returns the expression in a cell's tags, or nil if there is none.
func Decode(tags cell.Tags, labels cell.Labels) (Expression, error) {
	var e Expression
	for kind, payload := range tags.All() {
		if kind == cell.TagExpression && !tags.Has(cell.TagVisibility) {
			return Parse(string(payload))
		}
		if kind != cell.TagVisibility {
			continue
		}
		var terms clause
		for number := range Numbers(payload) {
			name := labels[max(number, -number)]
			if name == "" {
				return nil, fmt.Errorf("%w (number %d)", ErrUnnamed, max(number, -number))
			}
			terms = append(terms, term{name, number < 0})
		}
		if terms == nil {
			return nil, errors.New("its visibility tag is empty")
		}
		e = append(e, terms)
	}
	return e, nil
}

// Numbers yields the labels in the payload of a [cell.TagVisibility]. A negative
// one must be absent. Malformed bytes yield 0, which is no label's number.
func Numbers(payload []byte) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for rest := payload; len(rest) > 0; {
			number, size := binary.Uvarint(rest)
			if size <= 0 || number > math.MaxUint32 {
				number, size = 0, len(rest)
			}
			if rest = rest[size:]; !yield(int32(number)) {
				return
			}
		}
	}
}

// Encode returns the tags that a cluster with these labels stores for e.
func (e Expression) Encode(labels cell.Labels) (cell.Tags, error) {
	tags := cell.Tags{}.Append(cell.TagVisibilityFormat, []byte{sortedNumbers})
	for _, terms := range e {
		numbers := make([]int32, len(terms))
		for i, t := range terms {
			if numbers[i] = labels.Number(t.label); numbers[i] == 0 {
				return nil, fmt.Errorf("the target has no visibility label %q: create it there with add_labels", t.label)
			}
			if t.negated {
				numbers[i] = -numbers[i]
			}
		}
		slices.Sort(numbers) // a delete marker finds its cells by comparing these bytes
		var payload []byte
		for _, number := range numbers {
			payload = binary.AppendUvarint(payload, uint64(uint32(number)))
		}
		if len(payload) >= cell.MaxTagsLength {
			return nil, errTooLong
		}
		tags = tags.Append(cell.TagVisibility, payload)
	}
	return tags, nil
}

// Named returns a tag that holds e as text, which means the same on any cluster.
func (e Expression) Named() (cell.Tags, error) {
	text := e.String()
	if len(text) >= cell.MaxTagsLength {
		return nil, errTooLong
	}
	return cell.Tags{}.Append(cell.TagExpression, []byte(text)), nil
}

// String writes e so that HBase parses it into the same clauses, in the same order.
func (e Expression) String() string {
	clauses := make([]string, len(e))
	for i, terms := range e {
		if clauses[i] = terms.String(); len(e) > 1 && len(terms) > 1 {
			clauses[i] = "(" + clauses[i] + ")"
		}
	}
	return strings.Join(clauses, "|")
}

func (c clause) String() string {
	terms := make([]string, len(c))
	for i, t := range c {
		if terms[i] = t.label; strings.Trim(t.label, plainCharacters) != "" {
			terms[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(t.label) + `"`
		}
		if t.negated {
			terms[i] = "!" + terms[i]
		}
	}
	return strings.Join(terms, "&")
}

// Sort gives e the one order that all expressions share which HBase takes as equal.
func (e Expression) Sort() {
	byText := func(a, b term) int { return cmp.Compare(clause{a}.String(), clause{b}.String()) }
	for _, terms := range e {
		slices.SortFunc(terms, byText)
	}
	slices.SortFunc(e, func(a, b clause) int { return slices.CompareFunc(a, b, byText) })
}

// Admits reports whether a reader with these labels sees a cell that has e.
func (e Expression) Admits(authorizations []string) bool {
	unmet := func(t term) bool { return slices.Contains(authorizations, t.label) == t.negated }
	return len(e) == 0 || slices.ContainsFunc(e, func(terms clause) bool { return !slices.ContainsFunc(terms, unmet) })
}

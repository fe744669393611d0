package filter

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// newFilter gives one filter's arguments their meaning. closing is the token
// after them.
func newFilter(name token, args []token, closing token) (*Expr, error) {
	e := &Expr{kind: kind(name.text)}
	a := arguments{filter: name.text, rest: args, closing: closing}
	switch e.kind {
	case firstKeyOnly:
	case keyOnly:
		e.lengthAsValue = a.more() && a.boolean()
	case rowPrefix:
		e.test = &comparison{equal, binaryPrefix, a.bytes("a prefix")}
	case inclusiveStop:
		e.test = &comparison{lessOrEqual, binaryWhole, a.bytes("a row key")}
	case columnPrefix:
		e.prefixes = [][]byte{a.bytes("a prefix")}
	case multipleColumnPrefix:
		e.prefixes = a.distinctPrefixes()
	case page:
		e.limit = a.number("a number of rows", math.MaxInt64)
	case columnCountGet:
		e.limit = a.number("a number of columns", math.MaxInt32)
	case columnPagination:
		e.limit = a.number("a number of columns", math.MaxInt32)
		e.offset = a.number("an offset", math.MaxInt32-e.limit) // HBase passes nothing if the sum overflows
	case timestamps:
		for a.more() {
			e.timestamps = append(e.timestamps, a.number("a timestamp", math.MaxInt64))
		}
		slices.Sort(e.timestamps)
	case rowCompare, familyCompare, qualifierCompare, valueCompare:
		e.test = a.comparison()
	case columnRange:
		e.from, e.to = a.bound(), a.bound()
	case columnValue:
		e.family, e.qualifier = a.column()
		e.test = a.comparison()
	case singleColumnValue, singleColumnValueExclude:
		e.family, e.qualifier = a.column()
		e.test, e.latestOnly = a.comparison(), true
		if a.more() {
			e.dropIfMissing, e.latestOnly = a.boolean(), a.boolean()
		}
	case dependentColumn:
		e.family, e.qualifier = a.column()
		e.dropColumn = a.more() && a.boolean()
		if a.more() {
			e.test = a.comparison()
		}
	default:
		return nil, name.expected("one of the filters of HBase's filter language")
	}
	if a.more() {
		a.fail(a.rest[0], "no more arguments")
	}
	if a.err != nil {
		return nil, a.err
	}
	e.arguments = a.written
	return e, nil
}

// arguments reads a filter's arguments in order, and keeps the first error.
type arguments struct {
	filter  string
	rest    []token
	closing token
	written []string
	err     error
}

func (a *arguments) more() bool { return len(a.rest) > 0 && a.err == nil }

func (a *arguments) fail(t token, what string) {
	if a.err == nil {
		a.err = t.expected(what + " for " + a.filter)
	}
}

func (a *arguments) take(want form, what string) token {
	if len(a.rest) == 0 {
		a.fail(a.closing, what)
		return a.closing
	}
	t := a.rest[0]
	a.rest = a.rest[1:]
	if t.form != want && t.form != untyped {
		a.fail(t, what)
	}
	if want == quoted {
		a.written = append(a.written, quote(t.text))
	} else {
		a.written = append(a.written, t.text)
	}
	return t
}

func (a *arguments) bytes(what string) []byte {
	return []byte(a.take(quoted, what+" in single quotes").text)
}

func (a *arguments) column() (family, qualifier []byte) {
	return a.bytes("a family"), a.bytes("a qualifier")
}

func (a *arguments) boolean() bool {
	const what = "true or false"
	t := a.take(bare, what)
	word := strings.ToLower(t.text)
	if word != "true" && word != "false" {
		a.fail(t, what)
	}
	return word == "true"
}

func (a *arguments) number(what string, limit int64) int64 {
	t := a.take(bare, what)
	n, err := strconv.ParseUint(t.text, 10, 63)
	if err != nil || int64(n) > limit {
		a.fail(t, fmt.Sprintf("%s from 0 to %d", what, limit))
	}
	return int64(n)
}

func (a *arguments) bound() bound {
	b := bound{a.bytes("a qualifier"), a.boolean()}
	if len(b.key) == 0 {
		b.key = nil
	}
	return b
}

func (a *arguments) distinctPrefixes() [][]byte {
	var prefixes [][]byte
	seen := map[string]bool{}
	for a.more() {
		if seen[a.rest[0].text] {
			a.fail(a.rest[0], "a different prefix")
		}
		seen[a.rest[0].text] = true
		prefixes = append(prefixes, a.bytes("a prefix"))
	}
	slices.SortFunc(prefixes, bytes.Compare)
	return prefixes
}

func (a *arguments) comparison() *comparison {
	const (
		anOperator  = "one of < <= = != >= >"
		aComparator = "a comparator ('binary:', 'binaryprefix:', 'substring:', 'regexstring:' or 'regexstringnocase:', then a value)"
	)
	first := a.take(bare, anOperator)
	if _, known := operator(first.text).proto(); !known {
		a.fail(first, anOperator)
	}
	second := a.take(quoted, aComparator)
	name, value, found := strings.Cut(second.text, ":")
	c := &comparison{operator(first.text), comparator(name), []byte(value)}
	switch {
	case !found:
		a.fail(second, aComparator)
	case c.comparator == substring || c.comparator == regex || c.comparator == regexNoCase:
		if c.operator != equal && c.operator != notEqual {
			a.fail(first, "= or != with "+name)
		}
		c.value = appendDecoded(nil, c.value)
	case c.comparator != binaryWhole && c.comparator != binaryPrefix:
		a.fail(second, aComparator)
	}
	return c
}

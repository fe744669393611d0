package filter

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/hbmr/hbmr/cell"
)

type operator string

const (
	less           operator = "<"
	lessOrEqual    operator = "<="
	equal          operator = "="
	notEqual       operator = "!="
	greaterOrEqual operator = ">="
	greater        operator = ">"
)

type comparator string

const (
	binaryWhole  comparator = "binary"
	binaryPrefix comparator = "binaryprefix"
	substring    comparator = "substring"
	regex        comparator = "regexstring"
	regexNoCase  comparator = "regexstringnocase"
)

// comparison is a test of one field of a cell.
type comparison struct {
	operator   operator
	comparator comparator
	value      []byte
}

// predicate is a compiled comparison. It may own a buffer, so it serves one
// goroutine.
type predicate func(field []byte) bool

func (c *comparison) compile() (predicate, error) {
	if c.comparator == binaryWhole || c.comparator == binaryPrefix {
		return c.ordering(), nil
	}
	search, err := c.search()
	if err != nil {
		return nil, fmt.Errorf("filter '%s:%s': %w", c.comparator, cell.Escape(c.value), err)
	}
	want := c.operator == equal
	var decoded []byte
	return func(field []byte) bool {
		if !utf8.Valid(field) {
			decoded = appendDecoded(decoded[:0], field)
			field = decoded
		}
		return search(field) == want
	}, nil
}

func (c *comparison) ordering() predicate {
	op, value, cut := c.operator, c.value, c.comparator == binaryPrefix
	passes := [3]bool{
		op == less || op == lessOrEqual || op == notEqual,
		op == lessOrEqual || op == equal || op == greaterOrEqual,
		op == greater || op == greaterOrEqual || op == notEqual,
	}
	return func(field []byte) bool {
		if cut {
			field = field[:min(len(field), len(value))]
		}
		return passes[bytes.Compare(field, value)+1]
	}
}

// search returns a test of valid UTF-8.
func (c *comparison) search() (predicate, error) {
	if c.comparator != substring {
		return compileRegex(string(c.value), c.comparator == regexNoCase)
	}
	needle := appendLower(nil, c.value)
	if bytes.ContainsAny(needle, "σς") {
		return nil, errors.New("only a server can ignore the case of a Greek sigma, which depends on word breaks; use regexstring with [Σσς]")
	}
	var lower []byte
	return func(text []byte) bool {
		lower = appendLower(lower[:0], text)
		return bytes.Contains(lower, needle)
	}, nil
}

// appendLower follows Java's toLowerCase in the root locale, but for sigma.
func appendLower(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
		if r == 'İ' {
			dst = utf8.AppendRune(dst, '\u0307') // keeps its dot
		}
		text = text[size:]
	}
	return dst
}

// appendDecoded repairs UTF-8 as Java does. Go reads each bad byte as one
// U+FFFD, but Java reads a whole broken sequence as one.
func appendDecoded(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = brokenSize(text)
		}
		dst = utf8.AppendRune(dst, r)
		text = text[size:]
	}
	return dst
}

// brokenSize measures the invalid sequence that starts text: the longest start
// of a valid one, or of an encoded surrogate.
func brokenSize(text []byte) int {
	var start [utf8.UTFMax]byte
	length := copy(start[:], text)
	if start[0] == 0xED {
		start[0] = 0xEE // the same length, without surrogates
	}
	size := 1
	for size < length && !utf8.FullRune(start[:size+1]) {
		size++
	}
	if _, whole := utf8.DecodeRune(start[:length]); whole > size {
		return whole
	}
	return size
}

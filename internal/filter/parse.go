package filter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hbmr/hbmr/cell"
)

const (
	maxLength = 1 << 20
	maxDepth  = 64

	javaPackage = "org.apache.hadoop.hbase.filter."

	spaces    = " \t\r\n"
	operators = "<=>!"
	// punctuation ends a word.
	punctuation = "(),'" + operators
)

// Parse reads an expression of the filter language:
//
//	or      = and {"OR" and}
//	and     = operand {"AND" operand}
//	operand = "SKIP" operand | "WHILE" operand | "(" or ")" | name "(" [argument {"," argument}] ")"
//
// A string stands between single quotes, and holds a quote as two.
func Parse(text string) (*Expr, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the filter has %d bytes; the limit is %d", len(text), maxLength)
	}
	p := parser{text: text}
	p.advance()
	e, err := p.list(opOr, 0)
	if err != nil {
		return nil, err
	}
	if p.next.form != end {
		return nil, p.next.expected("AND, OR or the end")
	}
	return e, nil
}

// FromClass returns the filter that Import's import.filter.class and
// import.filter.args describe. The arguments have no quotes.
func FromClass(class string, args []string) (*Expr, error) {
	name := token{form: bare, text: strings.TrimPrefix(class, javaPackage), place: "class"}
	tokens := make([]token, len(args))
	for i, arg := range args {
		tokens[i] = token{form: untyped, text: arg, place: "argument", position: i + 1}
	}
	e, err := newFilter(name, tokens, token{form: end, place: "argument", position: len(args) + 1})
	if err == nil && len(e.String()) > maxLength {
		return nil, errors.New("the filter's arguments exceed the limit of 1 MiB")
	}
	return e, err
}

// form says how a token was written.
type form uint8

const (
	end      form = iota
	bare          // a word, a number, an operator or punctuation
	quoted        // a string
	unclosed      // a string that lacks its last quote
	untyped       // an argument of FromClass, which may stand for either
)

type token struct {
	form     form
	text     string
	place    string // what position counts
	position int    // from 1
}

func (t token) is(text string) bool { return t.form == bare && t.text == text }

func (t token) expected(what string) error {
	const shown = 60
	found := "'" + cell.Escape([]byte(t.text[:min(shown, len(t.text))])) + "'"
	switch t.form {
	case end:
		found = "the end"
	case quoted:
		found = "the string " + found
	case unclosed:
		found = "a string with no closing quote"
	}
	place := t.place
	if t.position > 0 {
		place = fmt.Sprint(place, " ", t.position)
	}
	return fmt.Errorf("filter %s: expected %s, found %s", place, what, found)
}

type parser struct {
	text   string
	offset int // of what follows next
	next   token
}

// advance returns the next token and reads the one after it.
func (p *parser) advance() token {
	taken := p.next
	rest := strings.TrimLeft(p.text[p.offset:], spaces)
	start, size := len(p.text)-len(rest), 0
	p.next = token{form: bare, place: "position", position: start + 1}
	switch {
	case rest == "":
		p.next.form = end
	case rest[0] == '\'':
		size = stringSize(rest)
		if size < 0 {
			p.next.form, size = unclosed, len(rest)
			break
		}
		p.next.form, p.next.text = quoted, strings.ReplaceAll(rest[1:size-1], "''", "'")
	case strings.IndexByte(operators, rest[0]) >= 0:
		size = len(rest) - len(strings.TrimLeft(rest, operators))
	default:
		if size = strings.IndexAny(rest, spaces+punctuation); size < 0 {
			size = len(rest)
		}
		size = max(size, 1)
	}
	if p.next.form == bare {
		p.next.text = rest[:size]
	}
	p.offset = start + size
	return taken
}

// stringSize measures the string that starts text, or returns -1 if it is open.
func stringSize(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == '\'' {
			if i++; i == len(text) || text[i] != '\'' {
				return i
			}
		}
	}
	return -1
}

func (p *parser) accept(text string) bool {
	found := p.next.is(text)
	if found {
		p.advance()
	}
	return found
}

// list reads operands that AND or OR joins.
func (p *parser) list(operator kind, depth int) (*Expr, error) {
	var operands []*Expr
	for more := true; more; more = p.accept(string(operator)) {
		var operand *Expr
		var err error
		if operator == opOr {
			operand, err = p.list(opAnd, depth)
		} else {
			operand, err = p.operand(depth)
		}
		if err != nil {
			return nil, err
		}
		operands = append(operands, operand)
	}
	return list(operator, operands), nil
}

func (p *parser) operand(depth int) (*Expr, error) {
	first := p.advance()
	switch {
	case depth > maxDepth:
		return nil, first.expected(fmt.Sprintf("at most %d levels of nesting", maxDepth))
	case first.is(string(opSkip)), first.is(string(opWhile)):
		operand, err := p.operand(depth + 1)
		if err != nil {
			return nil, err
		}
		return &Expr{kind: kind(first.text), operands: []*Expr{operand}}, nil
	case first.is("("):
		e, err := p.list(opOr, depth+1)
		if err == nil && !p.accept(")") {
			return nil, p.next.expected(fmt.Sprintf("AND, OR or a ')' for the '(' at position %d", first.position))
		}
		return e, err
	case first.form != bare || strings.ContainsAny(first.text, punctuation):
		return nil, first.expected("a filter such as PrefixFilter('a')")
	case !p.accept("("):
		return nil, p.next.expected("'(' after a filter's name")
	}
	var args []token
	for !p.next.is(")") {
		if len(args) > 0 && !p.accept(",") {
			return nil, p.next.expected("',' or ')'")
		}
		if p.next.form == end || p.next.form == unclosed || p.next.is(",") || p.next.is(")") {
			return nil, p.next.expected("an argument")
		}
		args = append(args, p.advance())
	}
	return newFilter(first, args, p.advance())
}

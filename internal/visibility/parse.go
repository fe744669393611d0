package visibility

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
)

const (
	// plainCharacters make up a label that needs no quotes.
	plainCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-:./"
	// maxTerms bounds an expression once it is multiplied out.
	maxTerms = 4096
)

var (
	errTooLong  = fmt.Errorf("the visibility expression is longer than the limit of %d labels or 64 KiB", maxTerms)
	errNegation = errors.New("HBase fails on this ! before brackets, or changes its meaning: put a ! before each label instead")
)

// Parse reads an expression such as `(secret|"top secret")&!intern`. As in
// HBase, & and | have no precedence and apply from left to right.
func Parse(text string) (Expression, error) {
	if len(text) >= cell.MaxTagsLength {
		return nil, errTooLong
	}
	p := parser{rest: trim(text)}
	e, err := p.chain()
	switch {
	case err != nil:
		return nil, err
	case p.rest != "":
		return nil, p.expected("& or |")
	case p.negatedGroup && p.operatorsAfter:
		return nil, errNegation
	}
	return e, nil
}

// trim removes what Java's trim does.
func trim(text string) string { return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }) }

type parser struct {
	rest string
	// HBase multiplies out a negated group only if that is the whole expression.
	operators, negations         int
	negatedGroup, operatorsAfter bool
}

func (p *parser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " "), token)
	return found
}

func (p *parser) expected(what string) error {
	return fmt.Errorf("the visibility expression needs %s before %.20q", what, p.rest)
}

func (p *parser) chain() (Expression, error) {
	left, err := p.operand()
	for err == nil {
		combine := and
		if p.take("|") {
			combine = or
		} else if !p.take("&") {
			break
		}
		p.operators++
		p.operatorsAfter = p.negatedGroup
		var right Expression
		if right, err = p.operand(); err == nil {
			left, err = combine(left, right)
		}
	}
	return left, err
}

func (p *parser) operand() (Expression, error) {
	if !p.take("!") {
		return p.primary()
	}
	operators, negations := p.operators, p.negations
	e, err := p.primary()
	if err != nil {
		return nil, err
	}
	if p.operators > operators || p.negations > negations {
		if operators > 0 || p.negatedGroup {
			return nil, errNegation
		}
		p.negatedGroup = true
	}
	p.negations++
	return not(e)
}

func (p *parser) primary() (Expression, error) {
	if p.take("(") {
		e, err := p.chain()
		if err == nil && !p.take(")") {
			err = p.expected("a )")
		}
		return e, err
	}
	label := p.label()
	if label == "" {
		return nil, p.expected("a label")
	}
	return Expression{{{label: label}}}, nil
}

// label returns "" if there is none, or if its quotes are malformed.
func (p *parser) label() string {
	if !p.take(`"`) {
		text := p.rest
		p.rest = strings.TrimLeft(text, plainCharacters)
		return text[:len(text)-len(p.rest)]
	}
	var label []byte
	for i := 0; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '"':
			p.rest = p.rest[i+1:]
			return trim(string(label))
		case '\\':
			if i++; i == len(p.rest) || p.rest[i] != '"' && p.rest[i] != '\\' {
				return ""
			}
		}
		label = append(label, p.rest[i])
	}
	return ""
}

func (e Expression) terms() (count int) {
	for _, terms := range e {
		count += len(terms)
	}
	return count
}

// or orders the clauses as HBase does, which adds a lone one to the longer side.
func or(left, right Expression) (Expression, error) {
	if left.terms()+right.terms() > maxTerms {
		return nil, errTooLong
	}
	if len(left) == 1 && len(right) > 1 {
		left, right = right, left
	}
	return append(left, right...), nil
}

func and(left, right Expression) (Expression, error) {
	if left.terms()*len(right)+right.terms()*len(left) > maxTerms {
		return nil, errTooLong
	}
	var product Expression
	for _, a := range left {
		for _, b := range right {
			product = append(product, slices.Concat(a, b))
		}
	}
	return product, nil
}

// not negates the two shapes that HBase gets right: a|b|c and a&b.
func not(e Expression) (Expression, error) {
	terms := slices.Concat(e...)
	for i := range terms {
		terms[i].negated = !terms[i].negated
	}
	switch {
	case len(terms) == len(e):
		return Expression{terms}, nil
	case len(terms) == 2:
		return Expression{terms[:1], terms[1:]}, nil
	}
	return nil, errNegation
}

// Package rowkey builds row keys from the fields of a record, by a template
// such as "{md5(id):2}|{id}|{ts:long}".
//
//	{NAME}         the field's bytes
//	{NAME:TYPE}    the field as a stored value of that type
//	{md5(NAME)}    the MD5 of the field's bytes, in lower-case hex
//	{md5(NAME):N}  its first N digits
//
// Other text stands for itself, with \xHH for any byte, braces included.
package rowkey

import (
	"crypto/md5" // it spreads keys, and protects nothing
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
)

const hashDigits = 2 * md5.Size

// Template is a parsed template, whose fields are known by name.
type Template struct {
	parts  []part
	suffix []byte
}

// part is one pair of braces and the text before it.
type part struct {
	prefix []byte
	name   string
	field  int
	kind   column.Type
	digits int // of the hash; 0 is the field itself
}

// Parse reads a template.
func Parse(text string) (*Template, error) {
	t, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("key template %s: %w", column.Quote([]byte(text)), err)
	}
	return t, nil
}

func parse(text string) (*Template, error) {
	t := &Template{}
	for {
		literal, rest, opened := strings.Cut(text, "{")
		inner, rest, closed := strings.Cut(rest, "}")
		if opened != closed || strings.Contains(literal, "}") || strings.Contains(inner, "{") {
			return nil, errors.New(`its braces do not pair up: write a literal one as \x7B or \x7D`)
		}
		plain, err := cell.Unescape(literal)
		if err != nil {
			return nil, err
		}
		if !opened {
			if t.suffix = plain; len(t.parts) == 0 {
				return nil, errors.New("it names no field, so all lines would share one row: write a field as {NAME}")
			}
			return t, nil
		}
		p, err := parsePart(strings.TrimSpace(inner))
		if err != nil {
			return nil, err
		}
		p.prefix = plain
		t.parts, text = append(t.parts, p), rest
	}
}

func parsePart(text string) (p part, err error) {
	p.name = text
	name, option, hasOption := text, "", false
	if i := strings.LastIndexByte(text, ':'); i >= 0 && !strings.HasSuffix(text, ")") {
		name, option, hasOption = text[:i], text[i+1:], true
	}
	if argument, isHash := strings.CutPrefix(name, "md5("); isHash && strings.HasSuffix(argument, ")") {
		p.name, p.digits = strings.TrimSuffix(argument, ")"), hashDigits
		if hasOption {
			if p.digits, err = strconv.Atoi(option); err != nil || p.digits < 1 || p.digits > hashDigits {
				return p, fmt.Errorf("{%s} must end in a number of hex digits from 1 to %d", text, hashDigits)
			}
		}
	} else if kind, err := column.ParseType(option); err == nil { // else the colon is part of a name
		p.name, p.kind = name, kind
	}
	if p.name = strings.TrimSpace(p.name); p.name == "" {
		return p, fmt.Errorf("{%s} names no field: write {NAME}", text)
	}
	return p, nil
}

// Key is a template whose fields are known by position.
type Key Template

// Field returns the key that is one field, as a stored value of a type.
func Field(name string, position int, kind column.Type) *Key {
	return &Key{parts: []part{{name: name, field: position, kind: kind}}}
}

// Bind asks position where each of the template's fields is.
func (t *Template) Bind(position func(name string) (int, error)) (*Key, error) {
	key := &Key{parts: slices.Clone(t.parts), suffix: t.suffix}
	for i := range key.parts {
		var err error
		if key.parts[i].field, err = position(key.parts[i].name); err != nil {
			return nil, err
		}
	}
	return key, nil
}

// Fields returns the positions that the key reads.
func (k *Key) Fields() []int {
	fields := make([]int, len(k.parts))
	for i, p := range k.parts {
		fields[i] = p.field
	}
	return fields
}

// Append adds the key of a record that reaches all of [Key.Fields]. An empty
// field is an error, since records that lack it would fall into one row.
func (k *Key) Append(dst []byte, record [][]byte) ([]byte, error) {
	start := len(dst)
	for i := range k.parts {
		p := &k.parts[i]
		text := record[p.field]
		if len(text) == 0 {
			return dst, fmt.Errorf("the row key's field %s is empty", p.name)
		}
		dst = append(dst, p.prefix...)
		if p.digits > 0 {
			sum := md5.Sum(text)
			dst = hex.AppendEncode(dst, sum[:])[:len(dst)+p.digits]
			continue
		}
		var err error
		if dst, err = p.kind.AppendStored(dst, text); err != nil {
			return dst, fmt.Errorf("the row key's field %s: %w", p.name, err)
		}
	}
	dst = append(dst, k.suffix...)
	if size := len(dst) - start; size == 0 || size > cell.MaxRowLength {
		return dst, fmt.Errorf("the row key has %d bytes; HBase takes 1 to %d", size, cell.MaxRowLength)
	}
	return dst, nil
}

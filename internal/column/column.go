// Package column ties the fields of a record to HBase columns: it parses a
// column list, converts typed values between text and the bytes of Java's
// Bytes class, and turns rows of cells into records and back.
package column

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbmr/hbmr/cell"
)

// Role says what a field of a record holds.
type Role uint8

// Every role but Data is written as a fixed name.
const (
	Data       Role = iota // family:qualifier
	RowKey                 // HBASE_ROW_KEY
	Timestamp              // HBASE_TS_KEY
	TTL                    // HBASE_CELL_TTL
	Visibility             // HBASE_CELL_VISIBILITY
	Attributes             // HBASE_ATTRIBUTES_KEY
	Skip                   // -
)

var roleNames = [...]string{
	RowKey: "HBASE_ROW_KEY", Timestamp: "HBASE_TS_KEY", TTL: "HBASE_CELL_TTL",
	Visibility: "HBASE_CELL_VISIBILITY", Attributes: "HBASE_ATTRIBUTES_KEY", Skip: "-",
}

// Column describes one field of a record.
type Column struct {
	Role Role
	// Family and Qualifier are set for Data alone.
	Family, Qualifier []byte
	Type              Type
}

// Name returns the column as [Parse] reads it, without its type. It is valid
// UTF-8, and is the field's name in a header, a JSON object or a Parquet schema.
func (c Column) Name() string {
	if c.Role != Data {
		return roleNames[c.Role]
	}
	return escapeName(c.Family) + ":" + escapeName(c.Qualifier)
}

// escapeName keeps readable text, and writes the rest and the list's own
// punctuation as \xHH.
func escapeName(name []byte) string {
	var out []byte
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		trimmed := r == ' ' && (len(out) == 0 || len(name) == 1)
		if trimmed || r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(`\,=`, r) {
			size = 1
			out = fmt.Appendf(out, `\x%02X`, name[0])
		} else {
			out = append(out, name[:size]...)
		}
		name = name[size:]
	}
	return string(out)
}

// Wrap names the column in an error about one of its values.
func (c Column) Wrap(err error) error { return fmt.Errorf("column %s: %w", c.Name(), err) }

// List is the fields of a record, in order. No column but Skip occurs twice.
// A list need not have a row key, which may come from elsewhere.
type List []Column

// Parse reads a list such as "HBASE_ROW_KEY,d:name,-,d:n=long". A bare family
// stands for its empty qualifier, and \xHH in a name for that byte.
func Parse(text string) (List, error) { return parseList(text, parseColumn) }

// ParseJava reads a list as Java's importtsv.columns, which has no types, no
// escapes and no skipped fields: '=', '\' and '-' are parts of names.
func ParseJava(text string) (List, error) { return parseList(text, parseJavaColumn) }

func parseList(text string, parse func(entry string) (Column, error)) (List, error) {
	var list List
	seen := map[string]bool{}
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			return nil, fmt.Errorf("entry %d of the column list is empty: write a list such as HBASE_ROW_KEY,d:name", len(list)+1)
		}
		c, err := parse(entry)
		if err == nil && c.Role == Data {
			err = checkFamily(c.Family)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", Quote([]byte(entry)), err)
		}
		name := c.Name()
		if seen[name] {
			return nil, fmt.Errorf("column %s is listed twice: list it once", name)
		}
		seen[name] = c.Role != Skip
		list = append(list, c)
	}
	return list, nil
}

func parseColumn(entry string) (Column, error) {
	name, typeName, typed := strings.Cut(entry, "=")
	c := named(strings.TrimSpace(name))
	var err error
	if c.Family, err = cell.Unescape(string(c.Family)); err != nil {
		return c, err
	}
	if c.Qualifier, err = cell.Unescape(string(c.Qualifier)); err != nil || !typed {
		return c, err
	}
	if c.Role != Data && c.Role != RowKey {
		return c, errors.New("only the row key and data columns take a type: remove it")
	}
	if c.Type, err = ParseType(strings.TrimSpace(typeName)); err != nil {
		return c, fmt.Errorf(`%w (an = in a name is written \x3D)`, err)
	}
	return c, nil
}

func parseJavaColumn(entry string) (Column, error) {
	if c := named(entry); c.Role != Skip {
		return c, nil
	}
	return Column{Family: []byte(entry)}, nil
}

func named(name string) Column {
	if role := slices.Index(roleNames[:], name); role > 0 {
		return Column{Role: Role(role)}
	}
	family, qualifier, _ := strings.Cut(name, ":")
	return Column{Family: []byte(family), Qualifier: []byte(qualifier)}
}

func checkFamily(family []byte) error {
	switch {
	case len(family) == 0:
		return errors.New("the family name is empty: give one, as in d:name")
	case len(family) > cell.MaxFamilyLength:
		return fmt.Errorf("the family name has %d bytes; the limit is %d", len(family), cell.MaxFamilyLength)
	case bytes.IndexByte(family, ':') >= 0:
		return errors.New("a family name cannot hold a colon")
	}
	return nil
}

// String returns the list as [Parse] reads it.
func (l List) String() string {
	entries := make([]string, len(l))
	for i, c := range l {
		entries[i] = c.Name()
		if c.Type != String {
			entries[i] += "=" + c.Type.String()
		}
	}
	return strings.Join(entries, ",")
}

// Index returns the position of the first column with the role, or -1.
func (l List) Index(role Role) int {
	return slices.IndexFunc(l, func(c Column) bool { return c.Role == role })
}

// Quote shows a user's bytes in an error: escaped, in quotes, and cut short.
func Quote(b []byte) string {
	const most = 64
	if len(b) > most {
		return fmt.Sprintf("'%s...' (%d bytes)", cell.Escape(b[:most]), len(b))
	}
	return "'" + cell.Escape(b) + "'"
}

package schema

import (
	"fmt"
	"strings"
	"unicode"
)

// DefaultNamespace holds the tables whose names have no namespace.
const DefaultNamespace = "default"

// TableName names a table. Get one from [ParseTableName].
type TableName struct {
	Namespace, Qualifier string
}

// ParseTableName reads "table" or "namespace:table".
func ParseTableName(text string) (TableName, error) {
	name := TableName{Namespace: DefaultNamespace, Qualifier: text}
	if namespace, qualifier, found := strings.Cut(text, ":"); found {
		name = TableName{Namespace: namespace, Qualifier: qualifier}
	}
	if !madeOf(name.Namespace, "_") || !madeOf(name.Qualifier, "_-.") || strings.ContainsAny(name.Qualifier[:1], "-.") {
		return TableName{}, fmt.Errorf("%q is not a table name: write TABLE or NAMESPACE:TABLE, in letters, digits, '_', '-' and '.'", text)
	}
	return name, nil
}

func madeOf(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Nl, unicode.Other_Alphabetic) && !strings.ContainsRune(punctuation, r)
	})
}

// String returns the name as HBase prints it, without the default namespace.
func (n TableName) String() string {
	if n.Namespace == DefaultNamespace {
		return n.Qualifier
	}
	return n.Namespace + ":" + n.Qualifier
}

// System reports whether the table is one of HBase's own.
func (n TableName) System() bool { return n.Namespace == "hbase" }

// CheckFamilyName reports whether HBase allows a family of this name.
func CheckFamilyName(name string) error {
	const maxLength = 127
	illegal := func(r rune) bool { return r < ' ' || r == 0x7F || strings.ContainsRune(`:\/`, r) }
	if name == "" || len(name) > maxLength || name[0] == '.' || name == "recovered.edits" || strings.ContainsFunc(name, illegal) {
		return fmt.Errorf(`%q is not a family name: it takes 1 to %d bytes, no leading '.', and no ':', '\', '/' or control character`, name, maxLength)
	}
	return nil
}

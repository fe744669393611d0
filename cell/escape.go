package cell

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// AppendEscaped adds b as HBase prints it: printable ASCII as it is, and the
// backslash and every other byte as \xHH.
func AppendEscaped(dst, b []byte) []byte {
	const digits = "0123456789ABCDEF"
	plain := 0
	for i, c := range b {
		if c < ' ' || c > '~' || c == '\\' {
			dst = append(append(dst, b[plain:i]...), '\\', 'x', digits[c>>4], digits[c&15])
			plain = i + 1
		}
	}
	return append(dst, b[plain:]...)
}

// Escape returns b as HBase prints it.
func Escape(b []byte) string { return string(AppendEscaped(nil, b)) }

// Unescape reverses [Escape]. Hex digits may have either case, and other text
// stands for its UTF-8 bytes. As in HBase, a backslash that no x follows is
// itself.
func Unescape(text string) ([]byte, error) {
	var out []byte
	for rest := text; ; {
		plain, escaped, found := strings.Cut(rest, `\x`)
		out = append(out, plain...)
		if !found {
			return out, nil
		}
		digits := escaped[:min(2, len(escaped))]
		var err error
		if out, err = hex.AppendDecode(out, []byte(digits)); err != nil || digits == "" {
			return nil, fmt.Errorf(`bad escape \x%s in '%s': write a byte as \x and two hex digits, a backslash as \x5C`, digits, text)
		}
		rest = escaped[2:]
	}
}

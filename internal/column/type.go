package column

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Type says how a value is stored, which is as by Java's Bytes.toBytes, and how
// it is written as text.
type Type uint8

// The types. Numbers are big-endian.
const (
	String  Type = iota // the bytes themselves
	Short               // 2 bytes
	Int                 // 4 bytes
	Long                // 8 bytes
	Float               // 4 bytes
	Double              // 8 bytes
	Bool                // 0x00 or 0xFF
	Decimal             // int32 scale, then the unscaled value in two's complement
	Hex                 // any bytes, written in hex
	Base64              // any bytes, written in base64
)

var (
	typeNames = [...]string{"string", "short", "int", "long", "float", "double", "bool", "decimal", "hex", "base64"}
	widths    = [len(typeNames)]int{Short: 2, Int: 4, Long: 8, Float: 4, Double: 8, Bool: 1}
)

// ParseType returns the type with this name, in any case.
func ParseType(name string) (Type, error) {
	t := slices.Index(typeNames[:], strings.ToLower(name))
	if t < 0 {
		return 0, fmt.Errorf("unknown type %s: use one of %s", Quote([]byte(name)), strings.Join(typeNames[:], ", "))
	}
	return Type(t), nil
}

// String returns the type's name.
func (t Type) String() string { return typeNames[t] }

// Check reports whether stored is a value of the type. A string must be UTF-8.
func (t Type) Check(stored []byte) error {
	switch {
	case t == String && !utf8.Valid(stored):
		return fmt.Errorf("the value %s is not UTF-8 text: give the column its type, or =hex or =base64", Quote(stored))
	case t == Decimal:
		return checkDecimal(stored)
	case widths[t] != 0 && len(stored) != widths[t]:
		return t.mismatch(stored, fmt.Sprintf("its length is %d, not %d", len(stored), widths[t]))
	case t == Bool && stored[0] > 1 && stored[0] != 0xFF:
		// Java takes every byte but zero as true, even the text "0".
		return t.mismatch(stored, `it is none of \x00, \x01 and \xFF`)
	}
	return nil
}

func (t Type) mismatch(stored []byte, why string) error {
	return fmt.Errorf("the value %s is not a stored %s, since %s: give the column its real type, =string for text, or =hex", Quote(stored), t, why)
}

// AppendText adds the text of a stored value that passes [Type.Check], and
// otherwise returns that error.
func (t Type) AppendText(dst, stored []byte) ([]byte, error) {
	if err := t.Check(stored); err != nil {
		return dst, err
	}
	switch t {
	case Short, Int, Long:
		return strconv.AppendInt(dst, Integer(stored), 10), nil
	case Float:
		return appendFloatText(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(stored))), 32), nil
	case Double:
		return appendFloatText(dst, math.Float64frombits(binary.BigEndian.Uint64(stored)), 64), nil
	case Bool:
		return strconv.AppendBool(dst, stored[0] != 0), nil
	case Decimal:
		return appendDecimalText(dst, stored), nil
	case Hex:
		return hex.AppendEncode(dst, stored), nil
	case Base64:
		return base64.StdEncoding.AppendEncode(dst, stored), nil
	}
	return append(dst, stored...), nil
}

// AppendStored adds the bytes that text stands for. A string is taken as it
// is; other types ignore spaces around the text. Empty text is an error for
// numbers and bool.
func (t Type) AppendStored(dst, text []byte) ([]byte, error) {
	if t == String {
		return append(dst, text...), nil
	}
	text = bytes.TrimSpace(text)
	switch t {
	case Short, Int, Long:
		return t.appendStoredInteger(dst, text)
	case Float, Double:
		return t.appendStoredFloat(dst, text)
	case Decimal:
		return appendStoredDecimal(dst, text)
	case Bool:
		return appendStoredBool(dst, text)
	case Hex:
		out, err := hex.AppendDecode(dst, text)
		if err != nil {
			return dst, t.unreadable(text, "write two hex digits for each byte")
		}
		return out, nil
	}
	out, err := base64.StdEncoding.AppendDecode(dst, text)
	if err != nil {
		return dst, t.unreadable(text, "write standard base64, padded with =")
	}
	return out, nil
}

func (t Type) unreadable(text []byte, fix string) error {
	return fmt.Errorf("%s is not a valid %s: %s", Quote(text), t, fix)
}

func appendStoredBool(dst, text []byte) ([]byte, error) {
	switch {
	case bytes.EqualFold(text, []byte("true")) || string(text) == "1":
		return append(dst, 0xFF), nil
	case bytes.EqualFold(text, []byte("false")) || string(text) == "0":
		return append(dst, 0), nil
	}
	return dst, Bool.unreadable(text, "write true, false, 1 or 0")
}

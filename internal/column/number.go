package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Integer returns the value of one to eight bytes in big-endian two's complement.
func Integer(stored []byte) int64 {
	n := int64(int8(stored[0]))
	for _, b := range stored[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// appendInteger adds the last width bytes of n.
func appendInteger(dst []byte, n int64, width int) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(n))
	return append(dst, all[8-width:]...)
}

func (t Type) appendStoredInteger(dst, text []byte) ([]byte, error) {
	bits := 8 * widths[t]
	n, err := strconv.ParseInt(string(text), 10, bits)
	switch {
	case err == nil:
		return appendInteger(dst, n, widths[t]), nil
	case errors.Is(err, strconv.ErrRange):
		most := int64(math.MaxInt64 >> (64 - bits))
		return dst, t.unreadable(text, fmt.Sprintf("its range is %d to %d; use a wider type, up to =decimal", ^most, most))
	}
	return dst, t.unreadable(text, "write digits alone, with no point, exponent or thousands separator, or use another type")
}

// numeral is a number in decimal notation, taken apart.
type numeral struct {
	negative        bool
	whole, fraction []byte // digits
	exponent        []byte // with its sign; empty if there is none
}

const numeralAdvice = "write a number such as -1234.5, with a decimal point and no thousands separator"

// parseNumeral accepts what Java's BigDecimal does, in ASCII.
func parseNumeral(text []byte) (n numeral, ok bool) {
	n.negative = len(text) > 0 && text[0] == '-'
	n.whole, text = cutDigits(trimSign(text))
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && (text[0] == 'e' || text[0] == 'E') {
		n.exponent = text[1:]
		var digits []byte
		if digits, text = cutDigits(trimSign(n.exponent)); len(digits) == 0 {
			return n, false
		}
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// IsNumeral reports whether text is a number in decimal notation and nothing else.
func IsNumeral(text []byte) bool {
	_, ok := parseNumeral(text)
	return ok
}

func trimSign(text []byte) []byte {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

// significant returns the digits before and after the point, without leading zeros.
func (n numeral) significant() (whole, fraction []byte) {
	if whole = bytes.TrimLeft(n.whole, "0"); len(whole) > 0 {
		return whole, n.fraction
	}
	return nil, bytes.TrimLeft(n.fraction, "0")
}

func (t Type) appendStoredFloat(dst, text []byte) ([]byte, error) {
	f, err := strconv.ParseFloat(string(text), 8*widths[t])
	n, isNumeral := parseNumeral(text)
	whole, fraction := n.significant()
	switch {
	case !isNumeral && (err != nil || finite(f)): // ParseFloat also takes hex and underscores
		return dst, t.unreadable(text, numeralAdvice)
	case err != nil || f == 0 && len(whole)+len(fraction) > 0:
		return dst, t.unreadable(text, "it is out of range; use a wider type, up to =decimal")
	case math.IsNaN(f) && t == Float:
		return binary.BigEndian.AppendUint32(dst, 0x7FC00000), nil // Float.NaN
	case math.IsNaN(f):
		return binary.BigEndian.AppendUint64(dst, 0x7FF8000000000000), nil // Double.NaN, which is not Go's
	case t == Float:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), nil
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// appendFloatText adds the shortest text that reads back as f.
func appendFloatText(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

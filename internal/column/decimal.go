package column

import (
	"fmt"
	"math/big"
	"math/bits"
	"strconv"
)

const (
	scaleSize = 4
	// maxUnscaledSize holds every number of maxDigits digits. It bounds the
	// time that a conversion takes.
	maxUnscaledSize = 416
	maxDigits       = 1000
	// maxScale is far beyond real numbers, and far below what the first four
	// bytes of any text would mean as a scale.
	maxScale = 10_000
	// maxLeadingZeros is how many zeros may follow the point before an exponent
	// takes their place.
	maxLeadingZeros = 38
)

func checkDecimal(stored []byte) error {
	if len(stored) <= scaleSize || len(stored) > scaleSize+maxUnscaledSize {
		return Decimal.mismatch(stored, fmt.Sprintf("its length is %d, not %d to %d", len(stored), scaleSize+1, scaleSize+maxUnscaledSize))
	}
	if scale := Integer(stored[:scaleSize]); scale < -maxScale || scale > maxScale {
		return Decimal.mismatch(stored, fmt.Sprintf("its scale would be %d, and the limit is %d", scale, maxScale))
	}
	if padded(stored[scaleSize:]) {
		return Decimal.mismatch(stored, "its digits are padded, which Java never does")
	}
	return nil
}

// padded reports whether the first byte only repeats the sign.
func padded(unscaled []byte) bool {
	return len(unscaled) > 1 && int8(unscaled[0]) == int8(unscaled[1])>>7
}

// AppendDecimal adds the stored form of a decimal whose unscaled value is in
// big-endian two's complement.
func AppendDecimal(dst []byte, scale int32, unscaled []byte) ([]byte, error) {
	for padded(unscaled) {
		unscaled = unscaled[1:]
	}
	out := append(appendInteger(dst, int64(scale), scaleSize), unscaled...)
	return out, checkDecimal(out[len(dst):])
}

// appendDecimalText keeps the scale: 1.50 is not 1.5, and 1E+3 is not 1000.
func appendDecimalText(dst, stored []byte) []byte {
	var room [20]byte
	digits := appendUnscaledText(room[:0], stored[scaleSize:])
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	scale := int(Integer(stored[:scaleSize]))
	point := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale < 0:
		return strconv.AppendInt(append(append(dst, digits...), "E+"...), int64(-scale), 10)
	case point < -maxLeadingZeros:
		return strconv.AppendInt(append(append(dst, digits...), 'E'), int64(-scale), 10)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	dst = append(dst, "0."...)
	for range -point {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendUnscaledText(dst, unscaled []byte) []byte {
	if len(unscaled) <= 8 {
		return strconv.AppendInt(dst, Integer(unscaled), 10)
	}
	n := new(big.Int).SetBytes(unscaled)
	if int8(unscaled[0]) < 0 {
		n.Sub(n, twoToThe(8*len(unscaled)))
	}
	return n.Append(dst, 10)
}

func twoToThe(power int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(power)) }

func appendStoredDecimal(dst, text []byte) ([]byte, error) {
	n, ok := parseNumeral(text)
	if !ok {
		return dst, Decimal.unreadable(text, numeralAdvice)
	}
	scale := int64(len(n.fraction))
	if len(n.exponent) > 0 {
		// An exponent out of range comes back as the nearest int32, which is refused below.
		exponent, _ := strconv.ParseInt(string(n.exponent), 10, 32)
		scale -= exponent
	}
	whole, fraction := n.significant()
	// Two more digits may still fit, and whatever is stored must read back.
	if scale >= -maxScale && scale <= maxScale && len(whole)+len(fraction) <= maxDigits+2 {
		out := appendUnscaled(appendInteger(dst, scale, scaleSize), n.negative, whole, fraction)
		if len(out)-len(dst) <= scaleSize+maxUnscaledSize {
			return out, nil
		}
	}
	return dst, Decimal.unreadable(text, fmt.Sprintf("the limits are %d digits and a scale of %d; use =string", maxDigits, maxScale))
}

// appendUnscaled adds the digits of whole and fraction as one integer, in the
// fewest bytes that hold it and its sign.
func appendUnscaled(dst []byte, negative bool, whole, fraction []byte) []byte {
	if len(whole)+len(fraction) <= 18 {
		var n int64
		for _, digits := range [][]byte{whole, fraction} {
			for _, digit := range digits {
				n = 10*n + int64(digit-'0')
			}
		}
		if negative {
			n = -n
		}
		return appendInteger(dst, n, bits.Len64(uint64(n^n>>63))/8+1)
	}
	n, _ := new(big.Int).SetString(string(whole)+string(fraction), 10) // digits alone
	size := n.BitLen()/8 + 1
	if negative {
		size = new(big.Int).Not(n.Neg(n)).BitLen()/8 + 1
		n.Add(n, twoToThe(8*size))
	}
	return append(dst, n.FillBytes(make([]byte, size))...)
}

package codec

import "math/bits"

// MaxVintSize is the most bytes that a vint takes.
const MaxVintSize = 9

// AppendVint adds n as Hadoop's WritableUtils does. It is not protobuf's
// varint: -112 to 127 take one byte, and otherwise the first byte gives the
// sign and the count of big-endian bytes that follow.
func AppendVint(dst []byte, n int64) []byte {
	if n >= -112 && n <= 127 {
		return append(dst, byte(n))
	}
	first := 0x90
	if n < 0 {
		n, first = ^n, 0x88
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	dst = append(dst, byte(first-size))
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

// Vint reads the vint that src starts with, and returns it and its size. The
// size is 0 if src ends too soon.
func Vint(src []byte) (n int64, size int) {
	if len(src) > 0 && int8(src[0]) >= -112 {
		return int64(int8(src[0])), 1
	}
	return longVint(src)
}

func longVint(src []byte) (n int64, size int) {
	if len(src) == 0 {
		return 0, 0
	}
	size = MaxVintSize - int(src[0]&7)
	if size > len(src) {
		return 0, 0
	}
	for _, b := range src[1:size] {
		n = n<<8 | int64(b)
	}
	if src[0] < 0x88 {
		n = ^n
	}
	return n, size
}

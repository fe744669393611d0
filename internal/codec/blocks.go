package codec

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop's block framing is a series of groups. A group is its raw length, then
// chunks until that length is reached, each after its compressed size. Both
// numbers are int32. A raw length of zero ends the stream.

// chunkSize keeps a chunk, raw or compressed, within Java's 256 KiB buffers.
const chunkSize = 128 << 10

var errFraming = errors.New("its block lengths do not add up")

func appendBlocks(dst, src []byte, encode func(dst, src []byte) ([]byte, error)) ([]byte, error) {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(src)))
	for len(src) > 0 {
		n, sizeAt := min(len(src), chunkSize), len(dst)
		var err error
		if dst, err = encode(append(dst, 0, 0, 0, 0), src[:n]); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[sizeAt:], uint32(len(dst)-sizeAt-4))
		src = src[n:]
	}
	return dst, nil
}

func decodeBlocks(dst, src []byte, limit int, decode func(dst, src []byte, limit int) ([]byte, error)) ([]byte, error) {
	for start := len(dst); ; {
		if len(src) < 4 {
			return nil, errFraming
		}
		raw := int64(binary.BigEndian.Uint32(src))
		src = src[4:]
		if raw > int64(limit-(len(dst)-start)) {
			return nil, errTooLarge
		}
		if raw == 0 && len(src) > 0 {
			return nil, errFraming
		}
		for end := len(dst) + int(raw); len(dst) < end; {
			if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
				return nil, errFraming
			}
			chunkEnd := 4 + int(binary.BigEndian.Uint32(src))
			var err error
			if dst, err = decode(dst, src[4:chunkEnd], end-len(dst)); errors.Is(err, errTooLarge) {
				return nil, errFraming
			} else if err != nil {
				return nil, err
			}
			src = src[chunkEnd:]
		}
		if len(src) == 0 {
			return dst, nil
		}
	}
}

func encodeSnappy(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):], src))], nil
}

// A chunk cannot expand by more than these factors, which bounds what a false
// length can make us allocate.
const (
	maxSnappyRatio = 22
	maxLZ4Ratio    = 255
)

func decodeSnappy(dst, src []byte, limit int) ([]byte, error) {
	n, err := s2.DecodedLen(src)
	if err != nil {
		return nil, err
	}
	if n > min(limit, maxSnappyRatio*len(src)) {
		return nil, errTooLarge
	}
	dst = slices.Grow(dst, n)
	_, err = s2.Decode(dst[len(dst):], src)
	return dst[:len(dst)+n], err
}

func encodeLZ4(dst, src []byte) ([]byte, error) {
	bound := lz4.CompressBlockBound(len(src))
	dst = slices.Grow(dst, bound)
	n, err := lz4.CompressBlock(src, dst[len(dst):len(dst)+bound], nil)
	return dst[:len(dst)+n], err
}

func decodeLZ4(dst, src []byte, limit int) ([]byte, error) {
	room := min(limit, maxLZ4Ratio*len(src))
	dst = slices.Grow(dst, room)
	n, err := lz4.UncompressBlock(src, dst[len(dst):len(dst)+room])
	return dst[:len(dst)+n], err
}

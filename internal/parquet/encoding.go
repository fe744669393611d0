package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// decoder returns a page's next value in plain encoding, where a boolean is the
// byte 0 or 1 and a byte array has no length. It returns nil if the page is
// damaged. Values are decoded one at a time, so no count sizes an allocation.
type decoder func() []byte

// newDecoder returns a decoder of at most count values, or nil if the column's
// type has no such encoding.
func newDecoder(encoding format.Encoding, element *format.SchemaElement, data []byte, count int, dictionary [][]byte) decoder {
	physical, width := element.Type.V, widthOf(element)
	switch {
	case encoding == format.Plain:
		return plainDecoder(element, data)
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // DuckDB and others still write it
		return dictionaryDecoder(data, dictionary)
	case encoding == format.RLE && physical == format.Boolean:
		runs, _ := cutPrefixed(data)
		return dictionaryDecoder(append([]byte{1}, runs...), [][]byte{{0}, {1}})
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		numbers, room := newDeltas(data, count), make([]byte, 8)
		return func() []byte {
			n, ok := numbers.next()
			if !ok {
				return nil
			}
			binary.LittleEndian.PutUint64(room, n)
			return room[:width]
		}
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		return lengthDecoder(data, count)
	case encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		return prefixDecoder(data, count)
	case encoding == format.ByteStreamSplit && width > 0:
		return splitDecoder(data, width)
	}
	return nil
}

// widthOf returns the bytes in each value, or 0 if there is no such number.
func widthOf(element *format.SchemaElement) int {
	switch element.Type.V {
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.FixedLenByteArray:
		return int(element.TypeLength.V)
	}
	return 0
}

// cut returns the first n bytes and the rest, or nil if there are not so many.
func cut(data []byte, n uint64) (first, rest []byte) {
	switch {
	case n > uint64(len(data)):
		return nil, nil
	case n == 0:
		return []byte{}, data
	}
	return data[:n], data[n:]
}

// cutPrefixed is [cut] for bytes that follow their length.
func cutPrefixed(data []byte) (first, rest []byte) {
	if len(data) < 4 {
		return nil, nil
	}
	return cut(data[4:], uint64(binary.LittleEndian.Uint32(data)))
}

func plainDecoder(element *format.SchemaElement, data []byte) decoder {
	switch element.Type.V {
	case format.ByteArray:
		return func() (value []byte) {
			value, data = cutPrefixed(data)
			return value
		}
	case format.Boolean:
		bits, values := packed{data: data, width: 1}, []byte{0, 1}
		return func() []byte {
			if bit, ok := bits.next(); ok {
				return values[bit : bit+1]
			}
			return nil
		}
	}
	width := uint64(widthOf(element))
	return func() (value []byte) {
		value, data = cut(data, width)
		return value
	}
}

func dictionaryDecoder(data []byte, dictionary [][]byte) decoder {
	var indexes hybrid
	if len(data) > 0 && data[0] <= 32 {
		indexes = hybrid{data: data[1:], width: uint64(data[0])}
	}
	return func() []byte {
		if i, ok := indexes.next(); ok && i < uint64(len(dictionary)) {
			return dictionary[i]
		}
		return nil
	}
}

// lengthDecoder reads every value's length, followed by every value's bytes.
func lengthDecoder(data []byte, count int) decoder {
	lengths := newDeltas(data, count)
	data = lengths.after()
	return func() (value []byte) {
		if n, ok := lengths.next(); ok {
			value, data = cut(data, uint64(uint32(n)))
		}
		return value
	}
}

// prefixDecoder reads how much each value shares with the one before it,
// followed by what it does not.
func prefixDecoder(data []byte, count int) decoder {
	prefixes := newDeltas(data, count)
	suffixes, value := lengthDecoder(prefixes.after(), count), []byte{}
	return func() []byte {
		shared, ok := prefixes.next()
		suffix := suffixes()
		if !ok || suffix == nil || uint32(shared) > uint32(len(value)) {
			return nil
		}
		value = append(value[:uint32(shared)], suffix...)
		return value
	}
}

// splitDecoder reads every value's first byte, followed by every value's second, and so on.
func splitDecoder(data []byte, width int) decoder {
	var value []byte
	count, at := len(data)/width, 0
	return func() []byte {
		if at == count {
			return nil
		}
		value = value[:0]
		for i := range width {
			value = append(value, data[i*count+at])
		}
		at++
		return value
	}
}

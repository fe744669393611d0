package codec

import "google.golang.org/protobuf/encoding/protowire"

// Fields walks an encoded protobuf message, and allocates nothing.
type Fields struct {
	// Number is the current field's. Its wire type decides which value is set, if any.
	Number protowire.Number
	Varint uint64
	Bytes  []byte

	rest []byte
}

// FieldsOf stands before a message's first field.
func FieldsOf(message []byte) Fields { return Fields{rest: message} }

// Next moves to the next field. It returns false at the end, and at malformed bytes.
func (f *Fields) Next() bool {
	number, kind, n := protowire.ConsumeTag(f.rest)
	if n < 0 {
		return false
	}
	value := f.rest[n:]
	f.Number, f.Varint, f.Bytes = number, 0, nil
	switch kind {
	case protowire.VarintType:
		f.Varint, n = protowire.ConsumeVarint(value)
	case protowire.BytesType:
		f.Bytes, n = protowire.ConsumeBytes(value)
	default:
		n = protowire.ConsumeFieldValue(number, kind, value)
	}
	if n < 0 {
		return false
	}
	f.rest = value[n:]
	return true
}

// Malformed reports, once Next has returned false, whether it stopped before the end.
func (f *Fields) Malformed() bool { return len(f.rest) > 0 }

// Find moves on to the next field with that number, and reports whether there is one.
func (f *Fields) Find(number protowire.Number) bool {
	for f.Next() {
		if f.Number == number {
			return true
		}
	}
	f.Varint, f.Bytes = 0, nil
	return false
}

// AppendBytesField adds a field of bytes, text or an encoded message.
func AppendBytesField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

// AppendVarintField adds a field of an integer, a boolean or an enum.
func AppendVarintField(dst []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), value)
}

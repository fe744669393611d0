package wal

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one field of a protobuf message: a varint's value, or bytes.
type field struct {
	number uint32
	value  uint64
	bytes  []byte
}

var errMessage = errors.New("a protobuf message is malformed")

// eachField walks a message without allocating, which generated code cannot.
func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMessage
		}
		f := field{number: uint32(number)}
		switch message = message[n:]; kind {
		case protowire.VarintType:
			f.value, n = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		default: // no message of a log has another type
			return errMessage
		}
		if n < 0 {
			return errMessage
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

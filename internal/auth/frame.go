package auth

import (
	"encoding/binary"
	"fmt"
	"io"
)

// AppendFrame appends a message after its length, as KDCs, HBase and Hadoop all send them.
func AppendFrame(buffer, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(buffer, uint32(len(message))), message...)
}

// ReadFrame reads what [AppendFrame] wrote.
func ReadFrame(in io.Reader, limit uint32) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("a reply announces %d bytes, above the limit of %d", size, limit)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(in, message)
	return message, err
}

package manifest

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	// ChunkSize is how much of a file one checksum covers. Chunks let a reader
	// start anywhere, and find damage before it passes any of it on.
	ChunkSize    = 4 << 20
	checksumSize = crc32.Size
)

// Checksums holds the big-endian CRC-32C of each chunk of a file. JSON has it in base64.
type Checksums []byte

func chunks(size int64) int64 { return size/ChunkSize + min(size%ChunkSize, 1) }

func updateChecksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// Write adds the file's next bytes to Size and Checksums. It never fails.
func (f *File) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		filled := int(f.Size % ChunkSize)
		if filled == 0 {
			f.Checksums = append(f.Checksums, make([]byte, checksumSize)...)
		}
		n, sum := min(len(rest), ChunkSize-filled), f.Checksums[len(f.Checksums)-checksumSize:]
		binary.BigEndian.PutUint32(sum, updateChecksum(binary.BigEndian.Uint32(sum), rest[:n]))
		f.Size, rest = f.Size+int64(n), rest[n:]
	}
	return len(data), nil
}

// Matches reports whether chunk is the file's chunk that starts at offset.
func (f *File) Matches(offset int64, chunk []byte) bool {
	return updateChecksum(0, chunk) == binary.BigEndian.Uint32(f.Checksums[offset/ChunkSize*checksumSize:])
}

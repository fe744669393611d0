package hashfolder

import (
	"crypto/md5"
	"encoding/binary"
	"hash"

	"github.com/hbmr/hbmr/cell"
)

// Digest is the hash of a batch of rows.
type Digest [md5.Size]byte

// gatherSize is how much a Hasher gathers, since a call of MD5 costs more than a short field.
const gatherSize = 16 << 10

// Hasher computes digests as Java does: over each cell's row, family, qualifier,
// timestamp (little-endian) and value, with no lengths, type or tags.
type Hasher struct {
	ignoreTimestamps bool
	md5              hash.Hash
	gathered         []byte
	size             int64
}

// NewHasher returns a Hasher at the start of a batch.
func NewHasher(ignoreTimestamps bool) *Hasher {
	return &Hasher{ignoreTimestamps: ignoreTimestamps, md5: md5.New(), gathered: make([]byte, 0, 2*gatherSize)}
}

// Add adds a cell to the batch.
func (h *Hasher) Add(c cell.Cell) {
	f := c.Fields()
	h.size += int64(len(f.Row) + len(f.Family) + len(f.Qualifier) + 8 + len(f.Value))
	b := append(append(append(h.gathered, f.Row...), f.Family...), f.Qualifier...)
	if !h.ignoreTimestamps {
		b = binary.LittleEndian.AppendUint64(b, uint64(f.Timestamp))
	}
	if len(b)+len(f.Value) < gatherSize {
		b = append(b, f.Value...)
	} else {
		h.md5.Write(b)
		h.md5.Write(f.Value)
		b = b[:0]
	}
	h.gathered = b
}

// Size returns the batch's bytes. Timestamps count even when they are ignored.
func (h *Hasher) Size() int64 { return h.size }

// EndBatch returns the batch's digest, and starts the next.
func (h *Hasher) EndBatch() Digest {
	h.md5.Write(h.gathered)
	digest := Digest(h.md5.Sum(h.gathered[:0]))
	h.md5.Reset()
	h.gathered, h.size = h.gathered[:0], 0
	return digest
}

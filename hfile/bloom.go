package hfile

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/hbmr/hbmr/cell"
)

const (
	bloomVersion = 3
	murmurType   = 1
	// maxProbes is far beyond any error rate that a float can ask for.
	maxProbes = 255

	// These give HBase's default error rate of one in a hundred.
	bloomProbes    = 7
	bloomChunkSize = 128 << 10
	bloomChunkKeys = 109_306
	maxBloomFolds  = 7
)

// murmur is 32-bit MurmurHash2 as HBase has it: unlike the original, it extends
// the sign of the last one to three bytes.
func murmur(data []byte, seed int32) int32 {
	const m = 0x5bd1e995
	h := uint32(seed) ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint32(int8(b)) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return int32(h ^ h>>15)
}

// bloomHashes returns a key's first probe and the step to each further one. A
// probe's magnitude, modulo the size of the chunk, is the number of a bit.
func bloomHashes(key []byte) (probe, step int32) {
	probe = murmur(key, 0)
	return probe, murmur(key, probe)
}

func magnitude(n int32) uint32 { return uint32((n ^ n>>31) - n>>31) }

// bloomKey returns what a filter of this type holds for a column. It may use
// scratch.
func bloomKey(t BloomType, prefixLength int, row, qualifier []byte, scratch *[]byte) []byte {
	switch t {
	case RowColBloom:
		*scratch = appendSearchKey((*scratch)[:0], row, qualifier)
		return *scratch
	case RowPrefixBloom:
		return row[:min(len(row), prefixLength)]
	}
	return row
}

// bloomIndex lists the chunks of a filter by their first keys.
type bloomIndex struct {
	kind             BloomType
	probes, hashType int
	chunks           []IndexEntry
}

func parseBloomIndex(content []byte, offset int64, kind BloomType) (*bloomIndex, error) {
	c, x := cursor{rest: content}, &bloomIndex{kind: kind}
	version := c.int32()
	c.int64() // bytes
	x.probes, x.hashType = c.int32(), c.int32()
	c.bytes(8 + 8) // keys and capacity
	count := c.int32()
	c.vintBytes() // the comparator, which follows from the type
	x.chunks = parseRootEntries(&c, int64(count))
	if c.failed || version != bloomVersion || x.probes < 1 || x.probes > maxProbes || kind == RowColBloom && !keysAreWhole(x.chunks) {
		return nil, damage(offset, "a Bloom filter's index is malformed")
	}
	return x, nil
}

func (x *bloomIndex) compare(a, b []byte) int {
	if x.kind == RowColBloom {
		return cell.Compare(a, b)
	}
	return bytes.Compare(a, b)
}

// Bloom consults a file's Bloom filter. It keeps the chunk that it read last, so
// ascending look-ups read each chunk once. It is for one goroutine at a time.
type Bloom struct {
	// index is nil for a file without a filter.
	index        *bloomIndex
	prefixLength int
	blocks       blockReader

	chunk   int
	bits    []byte
	scratch []byte
}

// Bloom returns the file's filter. That of a file without one rules nothing out.
func (r *Reader) Bloom() (*Bloom, error) { return r.newBloom(r.bloom) }

func (r *Reader) newBloom(index *bloomIndex) (*Bloom, error) {
	if index == nil || index.kind == NoBloom {
		return &Bloom{}, nil
	}
	if err := index.kind.check(); err != nil {
		return nil, err
	}
	if index.hashType != murmurType {
		return nil, unsupported("the Bloom filter hash type %d", index.hashType)
	}
	if err := r.requireCellOrder(); err != nil {
		return nil, err
	}
	return &Bloom{index: index, prefixLength: r.info.BloomPrefixLength, blocks: r.blocks}, nil
}

// MayContain reports false only if the file has no cell in this column of this
// row, and no marker that deletes from the row's whole family. Only a
// [RowColBloom] looks at the qualifier.
func (b *Bloom) MayContain(row, qualifier []byte) (bool, error) {
	if b.index == nil {
		return true, nil
	}
	if len(row) > cell.MaxRowLength {
		return false, nil
	}
	found, err := b.holds(b.key(row, qualifier))
	if !found && err == nil && b.index.kind == RowColBloom && len(qualifier) > 0 {
		return b.holds(b.key(row, nil)) // where family markers are
	}
	return found, err
}

func (b *Bloom) key(row, qualifier []byte) []byte {
	return bloomKey(b.index.kind, b.prefixLength, row, qualifier, &b.scratch)
}

func (b *Bloom) holds(key []byte) (bool, error) {
	x := b.index
	chunk := sort.Search(len(x.chunks), func(i int) bool { return x.compare(x.chunks[i].Key, key) > 0 }) - 1
	if chunk < 0 {
		return false, nil
	}
	if len(b.bits) == 0 || chunk != b.chunk {
		var err error
		if b.bits, err = b.blocks.followContent(x.chunks[chunk], bloomChunkBlock); err != nil {
			return false, err
		}
		if b.chunk = chunk; len(b.bits) == 0 {
			return false, damage(x.chunks[chunk].Offset, "a Bloom chunk is empty")
		}
	}
	probe, step := bloomHashes(key)
	for range x.probes {
		if bit := uint64(magnitude(probe)) % (8 * uint64(len(b.bits))); b.bits[bit/8]>>(bit%8)&1 == 0 {
			return false, nil
		}
		probe += step
	}
	return true, nil
}

// bloomWriter builds a filter and writes each chunk as it fills.
type bloomWriter struct {
	blocks *blockWriter
	kind   BloomType

	bits      *[bloomChunkSize]byte
	chunkKeys int
	firstKey  []byte
	lastKey   []byte

	chunks                []IndexEntry
	keys, capacity, bytes int64
}

// add adds a key that is not before the last one.
func (f *bloomWriter) add(key []byte) {
	if bytes.Equal(key, f.lastKey) {
		return
	}
	f.lastKey = append(f.lastKey[:0], key...)
	if f.chunkKeys == bloomChunkKeys {
		f.writeChunk()
	}
	if f.chunkKeys == 0 {
		f.firstKey, f.bits = bytes.Clone(key), new([bloomChunkSize]byte)
	}
	f.chunkKeys++
	probe, step := bloomHashes(key)
	bits := f.bits
	for range bloomProbes {
		bit := magnitude(probe) % (8 * bloomChunkSize)
		bits[bit/8] |= 1 << (bit % 8)
		probe += step
	}
}

func (f *bloomWriter) writeChunk() {
	// A chunk that is less than half full keeps its error rate when folded.
	bits, capacity := f.bits[:], bloomChunkKeys
	for folds := 0; folds < maxBloomFolds && 2*f.chunkKeys < capacity; folds++ {
		half := len(bits) / 2
		for i, b := range bits[half:] {
			bits[i] |= b
		}
		bits, capacity = bits[:half], capacity/2
	}
	entry := f.blocks.write(bloomChunkBlock, bits)
	entry.Key = f.firstKey
	f.chunks = append(f.chunks, entry)
	f.keys += int64(f.chunkKeys)
	f.capacity += int64(capacity)
	f.bytes += int64(len(bits))
	f.chunkKeys = 0
}

// finishChunks writes the last chunk.
func (f *bloomWriter) finishChunks() {
	if f.chunkKeys > 0 {
		f.writeChunk()
	}
}

// writeIndex writes the list of chunks, unless the filter is empty.
func (f *bloomWriter) writeIndex(kind blockKind) {
	if f.keys == 0 {
		return
	}
	var comparator []byte
	if f.kind == RowColBloom {
		comparator = []byte(cellComparator)
	}
	content := appendInt64(appendInt32(nil, bloomVersion), f.bytes)
	content = appendInt32(appendInt32(content, bloomProbes), murmurType)
	content = appendInt32(appendInt64(appendInt64(content, f.keys), f.capacity), len(f.chunks))
	f.blocks.write(kind, appendRootEntries(appendVintBytes(content, comparator), f.chunks))
}

package hfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// blockKind is the magic with which a block starts.
type blockKind string

const (
	plainBlock        blockKind = "DATABLK*"
	encodedBlock      blockKind = "DATABLKE"
	leafBlock         blockKind = "IDXLEAF2"
	bloomChunkBlock   blockKind = "BLMFBLK2"
	metaBlock         blockKind = "METABLKc"
	intermediateBlock blockKind = "IDXINTE2"
	rootBlock         blockKind = "IDXROOT2"
	fileInfoBlock     blockKind = "FILEINF2"
	bloomBlock        blockKind = "BLMFMET2"
	deleteBloomBlock  blockKind = "DFBLMET2"
)

var blockKinds = [...]blockKind{
	plainBlock, encodedBlock, leafBlock, bloomChunkBlock, metaBlock,
	intermediateBlock, rootBlock, fileInfoBlock, bloomBlock, deleteBloomBlock,
}

// kindOf returns the kind that magic names, or "".
func kindOf(magic []byte) blockKind {
	for _, kind := range blockKinds {
		if string(magic) == string(kind) {
			return kind
		}
	}
	return ""
}

const (
	magicSize  = 8
	headerSize = 33
	// maxBlockSize bounds a block, stored or raw.
	maxBlockSize = 2 * cell.MaxSize

	noChecksum       = 0
	crc32Checksum    = 1
	crc32cChecksum   = 2
	bytesPerChecksum = 16 << 10
)

func checksum(kind byte, data []byte) uint32 {
	if kind == crc32Checksum {
		return crc32.ChecksumIEEE(data)
	}
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

func checksumsSize(covered, perChecksum int) int { return 4 * (1 + (covered-1)/perChecksum) }

// block is a block whose checksums are right.
type block struct {
	kind    blockKind
	offset  int64
	size    int // with header and checksums
	rawSize int
	stored  []byte
}

func (b block) end() int64 { return b.offset + int64(b.size) }

// blockReader reads blocks through a window on the file. What it returns is lent
// until its next read.
type blockReader struct {
	file  io.ReaderAt
	codec codec.Codec
	// end is where the blocks end and the trailer starts.
	end int64
	// checksumKind is the file's, once a block has been read. Holding all blocks
	// to it keeps damage from switching a block's checksums off.
	checksumKind  byte
	checksumKnown bool

	window   []byte
	windowAt int64
	raw      []byte
}

// fetch returns n bytes at offset, which lie in the file. If it has to read, it
// goes on to the offset ahead.
func (r *blockReader) fetch(offset int64, n int, ahead int64) ([]byte, error) {
	var kept []byte
	if skip := offset - r.windowAt; skip >= 0 && skip < int64(len(r.window)) {
		if kept = r.window[skip:]; n <= len(kept) {
			return kept[:n], nil
		}
	}
	size := max(n, int(max(0, min(ahead, r.end)-offset)))
	window := slices.Grow(r.window[:0], size)[:size]
	have := copy(window, kept)
	r.window, r.windowAt = window[:0], offset
	if err := readAt(r.file, window[have:], offset+int64(have)); err != nil {
		return nil, err
	}
	r.window = window
	return window[:n], nil
}

func readAt(file io.ReaderAt, dst []byte, offset int64) error {
	n, err := file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return damage(offset+int64(n), "the file ends before its stated size")
	}
	return fmt.Errorf("reading %d bytes at offset %d: %w", len(dst), offset, err)
}

// read returns the block at offset. If it has to read, it goes on to the offset
// ahead.
func (r *blockReader) read(offset, ahead int64) (block, error) {
	if offset < 0 || offset > r.end-headerSize {
		return block{}, damage(offset, "no block fits here")
	}
	header, err := r.fetch(offset, headerSize, ahead)
	if err != nil {
		return block{}, err
	}
	c := cursor{rest: header}
	b := block{kind: kindOf(c.bytes(magicSize)), offset: offset, size: headerSize + c.int32(), rawSize: c.int32()}
	c.int64() // the previous block, for backward scans
	checksumKind, perChecksum, covered := c.byte(), c.int32(), c.int32()
	switch {
	case b.kind == "":
		return block{}, damage(offset, "'%s' is not the magic of a block", cell.Escape(header[:magicSize]))
	case b.size > maxBlockSize || b.rawSize > maxBlockSize:
		return block{}, damage(offset, "a block claims %d bytes; the limit is %d", max(b.size, b.rawSize), maxBlockSize)
	case b.rawSize < 0 || covered < headerSize || perChecksum < 1 || b.end() > r.end ||
		int64(b.size) != int64(covered)+int64(checksumsSize(covered, perChecksum)):
		return block{}, damage(offset, "a block's sizes do not add up")
	case checksumKind > crc32cChecksum || r.checksumKnown && checksumKind != r.checksumKind:
		return block{}, damage(offset, "a block has the wrong checksum type %d", checksumKind)
	}
	r.checksumKind, r.checksumKnown = checksumKind, true
	whole, err := r.fetch(offset, b.size, ahead)
	if err != nil {
		return block{}, err
	}
	for at, sums := 0, whole[covered:]; checksumKind != noChecksum && at < covered; at, sums = at+perChecksum, sums[4:] {
		stored, found := binary.BigEndian.Uint32(sums), checksum(checksumKind, whole[at:min(covered, at+perChecksum)])
		if stored != found {
			return block{}, damage(offset, "the checksum of the bytes from offset %d is %08x, not %08x", offset+int64(at), found, stored)
		}
	}
	b.stored = whole[headerSize:covered:covered]
	return b, nil
}

// content returns the uncompressed content of b, which must be of this kind.
func (r *blockReader) content(b block, kind blockKind) ([]byte, error) {
	if b.kind != kind {
		return nil, damage(b.offset, "a %s block stands where a %s block belongs", b.kind, kind)
	}
	content := b.stored
	if r.codec != codec.None {
		var err error
		if r.raw, err = r.codec.Decompress(r.raw[:0], b.stored, b.rawSize); err != nil {
			return nil, damage(b.offset, "%v", err)
		}
		content = r.raw
	}
	if len(content) != b.rawSize {
		return nil, damage(b.offset, "a block holds %d bytes, not %d", len(content), b.rawSize)
	}
	return content, nil
}

// follow returns the block that an index entry points at, in one read.
func (r *blockReader) follow(e IndexEntry) (block, error) {
	b, err := r.read(e.Offset, e.Offset+int64(e.Size))
	if err == nil && b.size != e.Size {
		err = damage(e.Offset, "a block has %d bytes, but its index says %d", b.size, e.Size)
	}
	return b, err
}

// followContent returns the content of the block that an index entry points at.
func (r *blockReader) followContent(e IndexEntry, kind blockKind) ([]byte, error) {
	b, err := r.follow(e)
	if err != nil {
		return nil, err
	}
	return r.content(b, kind)
}

// blockWriter frames blocks and writes each in one call. After a failure it
// writes nothing more, so its users ask for err only once they are done.
type blockWriter struct {
	out   io.Writer
	codec codec.Codec
	err   error

	offset   int64
	rawBytes int64
	previous map[blockKind]int64
	frame    []byte
}

// write adds a block and returns an index entry for it, without a key.
func (w *blockWriter) write(kind blockKind, content []byte) IndexEntry {
	if w.err != nil {
		return IndexEntry{}
	}
	frame, err := w.codec.Compress(slices.Grow(w.frame[:0], headerSize)[:headerSize], content)
	if err != nil {
		w.err = err
		return IndexEntry{}
	}
	covered := len(frame)
	size := covered + checksumsSize(covered, bytesPerChecksum)
	if max(size, len(content)) > maxBlockSize {
		w.err = fmt.Errorf("a block has %d bytes; the limit is %d", max(size, len(content)), maxBlockSize)
		return IndexEntry{}
	}
	previous, found := w.previous[kind]
	if !found {
		previous = -1
	}
	header := appendInt32(appendInt32(append(frame[:0], kind...), size-headerSize), len(content))
	appendInt32(appendInt32(append(appendInt64(header, previous), crc32cChecksum), bytesPerChecksum), covered)
	for at := 0; at < covered; at += bytesPerChecksum {
		frame = binary.BigEndian.AppendUint32(frame, checksum(crc32cChecksum, frame[at:min(covered, at+bytesPerChecksum)]))
	}
	entry := IndexEntry{Offset: w.offset, Size: size}
	w.frame, w.previous[kind] = frame, w.offset
	w.rawBytes += int64(headerSize + len(content))
	w.emit(frame)
	return entry
}

func (w *blockWriter) emit(data []byte) {
	if w.err != nil {
		return
	}
	if _, err := w.out.Write(data); err != nil {
		w.err = fmt.Errorf("writing at offset %d: %w", w.offset, err)
	}
	w.offset += int64(len(data))
}

package extsort

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/hbmr/hbmr/internal/codec"
)

// A spill file is blocks, each
//
//	uint32 checksum, uint32 compressed length, compressed records
//
// The checksum starts from the block's offset, so it also catches a block in
// the wrong place.
const blockHeaderSize = 4 + 4

func checksum(block []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset), crc32.MakeTable(crc32.Castagnoli), block[4:])
}

// spillFile is the file that one worker appends runs to.
type spillFile struct {
	file    *os.File
	size    int64
	dir     string
	codec   codec.Codec
	scratch []byte
}

// create starts a new file. Unless it is to last it has no name, so it goes with
// the process however that ends.
func (f *spillFile) create(dir string, compression codec.Codec, lasting bool) error {
	f.dir, f.codec, f.size = dir, compression, 0
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return f.cannotWrite(err)
	}
	file, err := os.CreateTemp(dir, "hbmr-spill-")
	if err != nil {
		return f.cannotWrite(err)
	}
	if !lasting {
		if err := os.Remove(file.Name()); err != nil {
			return f.cannotWrite(errors.Join(err, file.Close()))
		}
	}
	f.file = file
	return nil
}

func (f *spillFile) cannotWrite(err error) error {
	return fmt.Errorf("the sort cannot spill to %s: %w; make room there, or name another folder with --work-dir", f.dir, err)
}

// write adds a block to r, which must be the file's last run.
func (f *spillFile) write(r *run, records []byte) error {
	block, err := f.codec.Compress(append(f.scratch[:0], make([]byte, blockHeaderSize)...), records)
	if err != nil {
		return err
	}
	f.scratch = block
	binary.LittleEndian.PutUint32(block[4:], uint32(len(block)-blockHeaderSize))
	binary.LittleEndian.PutUint32(block, checksum(block, f.size))
	if _, err := f.file.WriteAt(block, f.size); err != nil {
		return f.cannotWrite(err)
	}
	f.size += int64(len(block))
	r.end, r.size, r.largestBlock = f.size, r.size+int64(len(records)), max(r.largestBlock, len(block), len(records))
	return nil
}

// blockReader reads blocks for all cursors of one merge.
type blockReader struct {
	dir     string
	codec   codec.Codec
	scratch []byte
}

// read appends the records of r's block at offset to dst, and returns the next
// block's offset.
func (b *blockReader) read(dst []byte, r *run, offset int64) (records []byte, next int64, err error) {
	block, err := b.readChecked(r, offset)
	if err == nil {
		records, err = b.codec.Decompress(dst, block[blockHeaderSize:], r.largestBlock)
	}
	if err != nil {
		// Not wrapped: no caller may take a cut spill for the end of its input.
		return nil, 0, fmt.Errorf("a sort's spill in %s is damaged at byte %d: %s; check that disk, or name another folder with --work-dir",
			b.dir, offset, err.Error())
	}
	return records, offset + int64(len(block)), nil
}

func (b *blockReader) readChecked(r *run, offset int64) ([]byte, error) {
	header := slices.Grow(b.scratch[:0], blockHeaderSize)[:blockHeaderSize]
	if _, err := r.file.ReadAt(header, offset); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(header[4:]))
	if blockHeaderSize+length > min(int64(r.largestBlock), r.end-offset) {
		return nil, errors.New("a block is too long")
	}
	block := slices.Grow(header, int(length))[:blockHeaderSize+length]
	b.scratch = block
	if _, err := r.file.ReadAt(block[blockHeaderSize:], offset+blockHeaderSize); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(block) != checksum(block, offset) {
		return nil, errors.New("a block's checksum is wrong")
	}
	return block, nil
}

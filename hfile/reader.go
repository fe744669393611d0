package hfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/hbmr/hbmr/cell"
)

// firstReadSize is how much of a file's end the first read takes. It holds all that
// Open needs unless the index has over a thousand entries at its root.
const firstReadSize = 64 << 10

// Reader is an open file. Several goroutines may use it at once, each with its
// own [Scanner] or [Bloom], if the underlying io.ReaderAt allows that.
type Reader struct {
	info    Info
	trailer trailer
	// blocks has no buffers, so that each user can take a copy.
	blocks             blockReader
	root               []IndexEntry
	bloom, deleteBloom *bloomIndex
}

// Open reads the trailer, the root of the index and the file info of a file of
// this size. That takes one read, or two for a large index.
func Open(file io.ReaderAt, size int64) (*Reader, error) {
	r := new(Reader)
	if err := r.open(file, size); err != nil {
		return nil, err
	}
	return r, nil
}

// Describe returns the Info that [Open] would give. If the error is
// [errors.ErrUnsupported], as for an encrypted file, the Info still holds what
// the trailer says.
func Describe(file io.ReaderAt, size int64) (Info, error) {
	var r Reader
	err := r.open(file, size)
	return r.info, err
}

// Info describes the file. Its keys and map are shared and must not be changed.
func (r *Reader) Info() Info { return r.info }

func (r *Reader) open(file io.ReaderAt, size int64) error {
	if size < magicSize {
		return ErrNotHFile
	}
	tail := make([]byte, min(size, firstReadSize))
	tailAt := size - int64(len(tail))
	err := readAt(file, tail, tailAt)
	if err != nil {
		return err
	}
	if r.trailer, err = parseTrailer(tail, size); errors.Is(err, ErrNotHFile) {
		return whyNoTrailer(file, size)
	} else if err != nil {
		r.info = Info{Size: size, MajorVersion: r.trailer.major, MinorVersion: r.trailer.minor}
		return err
	}
	if r.info = r.trailer.info(size); r.info.Encrypted {
		return unsupported("encryption")
	}
	if tailAt == 0 {
		file = bytes.NewReader(tail) // a small file needs no second read
	}
	r.blocks = blockReader{file: file, end: r.trailer.offset, window: tail, windowAt: tailAt}
	if r.blocks.codec, err = r.info.Compression.codec(); err != nil {
		return err
	}
	err = r.readOpeningBlocks()
	r.blocks.window, r.blocks.raw = nil, nil
	return err
}

// whyNoTrailer tells an unfinished HFile from a file of another format.
func whyNoTrailer(file io.ReaderAt, size int64) error {
	magic := make([]byte, magicSize)
	if err := readAt(file, magic, 0); err != nil {
		return err
	}
	if kindOf(magic) == "" {
		return ErrNotHFile
	}
	return damage(size, "the trailer is missing: the file was cut short or never finished")
}

// readOpeningBlocks reads the blocks from the root of the index to the trailer.
func (r *Reader) readOpeningBlocks() error {
	const readAhead = 4 << 20
	var root []byte
	required := []blockKind{rootBlock, rootBlock, fileInfoBlock}
	for i, offset := 0, r.trailer.rootOffset; i < len(required) || offset < r.blocks.end; i++ {
		b, err := r.blocks.read(offset, offset+readAhead)
		if err != nil {
			return err
		}
		offset = b.end()
		kind := bloomBlock
		if i < len(required) {
			kind = required[i]
		} else if b.kind == deleteBloomBlock {
			kind = deleteBloomBlock
		}
		content, err := r.blocks.content(b, kind)
		switch {
		case err != nil:
		case i == 0:
			root = bytes.Clone(content)
		case kind == fileInfoBlock:
			err = r.info.parseFileInfo(content, b.offset)
		case kind == bloomBlock:
			r.bloom, err = parseBloomIndex(bytes.Clone(content), b.offset, r.info.Bloom)
		case kind == deleteBloomBlock:
			r.deleteBloom, err = parseBloomIndex(bytes.Clone(content), b.offset, RowBloom)
		}
		if err != nil {
			return err
		}
	}
	return r.parseRoot(root)
}

func (r *Reader) parseRoot(content []byte) error {
	c := cursor{rest: content}
	r.root = parseRootEntries(&c, r.trailer.rootEntries)
	if r.trailer.levels > 1 {
		c.bytes(middleSize)
	}
	if c.failed || len(c.rest) > 0 || !keysAreWhole(r.root) {
		return damage(r.trailer.rootOffset, "the root of the index does not hold the %d entries that the trailer counts", r.trailer.rootEntries)
	}
	if len(r.root) > 0 {
		r.info.FirstKey = cell.Key(bytes.Clone(r.root[0].Key))
	}
	return nil
}

// requireCellOrder refuses a file whose keys we cannot compare.
func (r *Reader) requireCellOrder() error {
	if r.info.Cells > 0 && !inCellOrder(r.info.Comparator) {
		return unsupported("the key order %q", r.info.Comparator)
	}
	return nil
}

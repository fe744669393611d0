package seqfile

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// maxRecordSize bounds a record, and each buffer of a block, stored or expanded.
const maxRecordSize = 2 * cell.MaxSize

// The buffers of a block, in the order of the file.
const (
	keyLengths = iota
	keys
	valueLengths
	values
	bufferCount
)

// records yields a file's keys and values, whatever they hold.
type records struct {
	*header
	in *input
	// at is the offset of the current record or block, and markAt of the last mark.
	at, markAt int64

	buffers [bufferCount][]byte
	unread  [bufferCount][]byte // what is left of buffers
	left    int                 // records in unread
}

// next returns a record that is lent until the next call, or io.EOF.
func (r *records) next() (key, value []byte, err error) {
	if r.left > 0 {
		return r.nextInBlock()
	}
	r.at = r.in.offset
	ahead, err := r.in.peek(len(markEscape))
	if err != nil {
		return nil, nil, err
	}
	if len(ahead) == 0 {
		return nil, nil, io.EOF
	}
	if r.inBlocks() || bytes.HasPrefix(ahead, []byte(markEscape)) {
		if err := r.readMark(); err != nil {
			return nil, nil, err
		}
	}
	if !r.inBlocks() {
		return r.readRecord()
	}
	if err := r.readBlock(); err != nil {
		return nil, nil, err
	}
	return r.nextInBlock()
}

func (r *records) readMark() error {
	r.markAt = r.in.offset
	mark, err := r.in.take(markSize)
	if err == nil && !bytes.Equal(mark, r.mark[:]) {
		return damaged("a sync mark differs from the header's")
	}
	return err
}

func (r *records) readRecord() (key, value []byte, err error) {
	lengths, err := r.in.take(8)
	if err != nil {
		return nil, nil, err
	}
	size, keySize := binary.BigEndian.Uint32(lengths), binary.BigEndian.Uint32(lengths[4:])
	if size > maxRecordSize || keySize > size {
		return nil, nil, damaged("a record of %d bytes with a key of %d, where the limit is %d", size, keySize, maxRecordSize)
	}
	record, err := r.in.take(int(size))
	if err != nil {
		return nil, nil, err
	}
	if key, value = record[:keySize], record[keySize:]; r.Codec == codec.None {
		return key, value, nil
	}
	err = r.expand(values, value)
	return key, r.buffers[values], err
}

func (r *records) expand(buffer int, stored []byte) (err error) {
	if r.buffers[buffer], err = r.Codec.Decompress(r.buffers[buffer][:0], stored, maxRecordSize); err != nil {
		return damaged("%w", err)
	}
	return nil
}

func (r *records) readBlock() (err error) {
	if r.left, err = r.in.length(maxRecordSize); err != nil {
		return err
	}
	if r.left == 0 {
		return damaged("a block has no records")
	}
	for buffer := range bufferCount {
		stored, err := r.in.takeSized(maxRecordSize)
		if err != nil {
			return err
		}
		if err := r.expand(buffer, stored); err != nil {
			return err
		}
	}
	r.unread = r.buffers
	return nil
}

func (r *records) nextInBlock() (key, value []byte, err error) {
	key, hasKey := r.cut(keyLengths, keys)
	value, hasValue := r.cut(valueLengths, values)
	r.left--
	surplus := r.left == 0 && len(r.unread[keyLengths])+len(r.unread[keys])+len(r.unread[valueLengths])+len(r.unread[values]) > 0
	if !hasKey || !hasValue || surplus {
		return nil, nil, damaged("a block's lengths do not add up")
	}
	return key, value, nil
}

// cut takes a length from one of a block's buffers, and that many bytes from another.
func (r *records) cut(lengths, items int) ([]byte, bool) {
	n, size := codec.Vint(r.unread[lengths])
	if size == 0 || uint64(n) > uint64(len(r.unread[items])) {
		return nil, false
	}
	item := r.unread[items][:n]
	r.unread[lengths], r.unread[items] = r.unread[lengths][size:], r.unread[items][n:]
	return item, true
}

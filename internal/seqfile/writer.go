package seqfile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// blockSize is the raw size of a block, and the distance between sync marks.
// It is a quarter of Hadoop's, so that a block stays in the processor's cache.
const blockSize = 256 << 10

// Writer writes an export file, one record per row. A row above
// cell.MaxWholeRow spans records, as it does under Export's scanner batch.
type Writer struct {
	header
	dst     io.Writer
	out     []byte // not yet written
	written int64

	buffers [bufferCount][]byte
	records int // since the last mark

	result, stored []byte // scratch
}

// NewWriter returns a Writer. Nothing reaches dst before Write or Close.
func NewWriter(dst io.Writer, compression Compression) *Writer {
	return newWriter(dst, compression, valueClass)
}

func newWriter(dst io.Writer, compression Compression, valueClass string) *Writer {
	w := &Writer{dst: dst, Compression: compression, keyClass: keyClass, valueClass: valueClass}
	rand.Read(w.mark[copy(w.mark[:], markEscape):])
	w.out = w.appendHeader(nil)
	return w
}

// Write adds a batch.
func (w *Writer) Write(batch cell.Batch) error {
	for rest := batch.Cells; len(rest) > 0; {
		row, result := rest.First().Row(), w.result[:0]
		for before := len(rest); len(rest) > 0 && before-len(rest) <= cell.MaxWholeRow; {
			c, after := rest.Cut()
			if !bytes.Equal(c.Row(), row) {
				break
			}
			result, rest = appendResultCell(result, c), after
		}
		w.result = result
		if err := w.add(row, result); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) add(row, result []byte) error {
	var length [binary.MaxVarintLen64]byte
	return w.addRecord(row, binary.AppendUvarint(length[:0], uint64(len(result))), result)
}

// addRecord adds a record whose value is prefix and then value.
func (w *Writer) addRecord(row, prefix, value []byte) error {
	b := &w.buffers
	valueAt := len(b[values])
	b[keys] = append(binary.BigEndian.AppendUint32(b[keys], uint32(len(row))), row...)
	b[values] = append(append(b[values], prefix...), value...)
	if w.inBlocks() {
		b[keyLengths] = codec.AppendVint(b[keyLengths], int64(4+len(row)))
		b[valueLengths] = codec.AppendVint(b[valueLengths], int64(len(b[values])-valueAt))
	} else if err := w.endRecord(); err != nil {
		return err
	}
	w.records++
	if len(w.out)+len(b[keys])+len(b[values]) < blockSize {
		return nil
	}
	return w.flush()
}

// endRecord moves the one buffered key and value to the output.
func (w *Writer) endRecord() (err error) {
	if w.records == 0 && w.written > 0 {
		w.out = append(w.out, w.mark[:]...)
	}
	key, at := w.buffers[keys], len(w.out)
	w.out = append(binary.BigEndian.AppendUint64(w.out, uint64(len(key))), key...) // both lengths; the first is set below
	if w.out, err = w.Codec.Compress(w.out, w.buffers[values]); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(w.out[at:], uint32(len(w.out)-at-8))
	w.buffers[keys], w.buffers[values] = key[:0], w.buffers[values][:0]
	return nil
}

func (w *Writer) endBlock() (err error) {
	w.out = codec.AppendVint(append(w.out, w.mark[:]...), int64(w.records))
	for i, buffer := range &w.buffers {
		if w.stored, err = w.Codec.Compress(w.stored[:0], buffer); err != nil {
			return err
		}
		w.out = append(codec.AppendVint(w.out, int64(len(w.stored))), w.stored...)
		w.buffers[i] = buffer[:0]
	}
	return nil
}

func (w *Writer) flush() error {
	if w.inBlocks() && w.records > 0 {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	_, err := w.dst.Write(w.out)
	w.out, w.records, w.written = w.out[:0], 0, w.written+int64(len(w.out))
	return err
}

// Close writes what is buffered. It does not close dst.
func (w *Writer) Close() error { return w.flush() }

package hashfolder

import (
	"encoding/binary"
	"io"

	"github.com/hbmr/hbmr/internal/seqfile"
)

// indexInterval is the batches per entry of an index, as in Hadoop.
const indexInterval = 128

// WritePartitions writes the file of partitions.
func WritePartitions(dst io.Writer, rows [][]byte) error {
	w := seqfile.NewPairWriter(dst, seqfile.NoValues)
	for _, row := range rows {
		if err := w.Add(row, nil); err != nil {
			return err
		}
	}
	return w.Close()
}

// Writer writes a hash file.
type Writer struct {
	data, index seqfile.PairWriter
	batches     int64
}

// NewWriter returns a Writer of a hash file's two parts.
func NewWriter(data, index io.Writer) *Writer {
	return &Writer{data: seqfile.NewPairWriter(data, seqfile.ByteValues), index: seqfile.NewPairWriter(index, seqfile.LongValues)}
}

// Add adds the batch that starts at row. Rows must ascend.
func (w *Writer) Add(row []byte, digest Digest) error {
	if w.batches%indexInterval == 0 {
		if err := w.index.Add(row, binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(w.data.Offset()))); err != nil {
			return err
		}
	}
	w.batches++
	return w.data.Add(row, digest[:])
}

// DataSize returns the length of the data so far.
func (w *Writer) DataSize() int64 { return w.data.Offset() }

// Close writes what is buffered. It closes neither part.
func (w *Writer) Close() error {
	if err := w.data.Close(); err != nil {
		return err
	}
	return w.index.Close()
}

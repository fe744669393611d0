package seqfile

import (
	"encoding/binary"
	"io"
)

// Values is the class of the values in a file whose keys are rows.
type Values string

// The classes that HashTable writes.
const (
	NoValues   Values = "org.apache.hadoop.io.NullWritable"
	ByteValues Values = keyClass
	// LongValues are eight bytes, big-endian.
	LongValues Values = "org.apache.hadoop.io.LongWritable"
)

// PairWriter writes rows with a value each, uncompressed.
type PairWriter struct{ file *Writer }

// NewPairWriter returns a PairWriter. It buffers until Close.
func NewPairWriter(dst io.Writer, values Values) PairWriter {
	return PairWriter{newWriter(dst, Compression{}, string(values))}
}

// Offset returns the place at which [PairReader.Continue] finds the next pair.
func (w PairWriter) Offset() int64 { return w.file.written + int64(len(w.file.out)) }

// Add adds a pair.
func (w PairWriter) Add(row, value []byte) error {
	prefix := make([]byte, 0, 4)
	if Values(w.file.valueClass) == ByteValues {
		prefix = binary.BigEndian.AppendUint32(prefix, uint32(len(value)))
	}
	return w.file.addRecord(row, prefix, value)
}

// Close writes what is buffered. It does not close dst.
func (w PairWriter) Close() error { return w.file.Close() }

// PairReader reads rows with a value each, however they are compressed.
type PairReader struct{ file records }

// NewPairReader reads a header, and refuses a file with other values.
func NewPairReader(src io.Reader, values Values) (*PairReader, error) {
	in := &input{src: src}
	h, err := readHeader(in, string(values), "of rows and "+string(values))
	if err != nil {
		return nil, err
	}
	return &PairReader{records{header: h, in: in}}, nil
}

// Continue reads on from src, which starts at an offset that a MapFile's index gave.
func (r *PairReader) Continue(src io.Reader, offset int64) {
	r.file.in, r.file.left = &input{src: src, offset: offset}, 0
}

// Next returns a pair that is lent until the next call, or io.EOF.
func (r *PairReader) Next() (row, value []byte, err error) {
	key, value, err := r.file.next()
	if err == io.EOF { //nolint:errorlint // only the bare value is a clean end
		return nil, nil, err
	}
	values := Values(r.file.valueClass)
	if err == nil && (!isSized(key) || values == ByteValues && !isSized(value) || values == LongValues && len(value) != 8) {
		err = damaged("a key's or a value's length is wrong")
	}
	if err != nil {
		return nil, nil, r.file.locate(err)
	}
	if values == ByteValues {
		value = value[4:]
	}
	return key[4:], value, nil
}

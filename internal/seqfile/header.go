// Package seqfile reads and writes the Hadoop SequenceFiles of HBase's Export
// and HashTable.
//
//	File:   header, then records or blocks
//	Header: "SEQ" 6, key class, value class, compressed, in blocks, [codec class], metadata, sync
//	Mark:   int32 -1, the header's 16 sync bytes
//	Record: [mark], int32 length, int32 key length, key, value (compressed by itself, or not)
//	Block:  mark, vint records, four compressed buffers: key lengths, keys, value lengths, values
//	Key:    int32 length, row
//	Value:  uvarint length, protobuf Result; or, from HBase 0.94, int32 length, cell block
//
// There is no footer, so a file cut exactly between records looks whole.
package seqfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/internal/codec"
)

// Magic starts every SequenceFile.
const Magic = "SEQ"

const (
	version    = 6
	keyClass   = "org.apache.hadoop.hbase.io.ImmutableBytesWritable"
	valueClass = "org.apache.hadoop.hbase.client.Result"

	markEscape = "\xFF\xFF\xFF\xFF"
	syncSize   = 16
	markSize   = len(markEscape) + syncSize

	// maxTextSize bounds a class name or a metadata entry.
	maxTextSize = 1 << 20
)

// Compression says how a file is compressed. The zero value is not at all.
type Compression struct {
	Codec codec.Codec
	// PerRecord is Hadoop's type RECORD. Otherwise records are compressed in blocks.
	PerRecord bool
}

func (c Compression) inBlocks() bool { return c.Codec != codec.None && !c.PerRecord }

type header struct {
	Compression
	keyClass, valueClass string
	mark                 [markSize]byte
}

func (h *header) appendHeader(dst []byte) []byte {
	dst = appendText(appendText(append(append(dst, Magic...), version), h.keyClass), h.valueClass)
	switch {
	case h.Codec == codec.None:
		dst = append(dst, 0, 0)
	case h.PerRecord:
		dst = appendText(append(dst, 1, 0), h.Codec.Class())
	default:
		dst = appendText(append(dst, 1, 1), h.Codec.Class())
	}
	dst = binary.BigEndian.AppendUint32(dst, 0) // no metadata
	return append(dst, h.mark[len(markEscape):]...)
}

func appendText(dst []byte, text string) []byte {
	return append(codec.AppendVint(dst, int64(len(text))), text...)
}

func (h *header) read(in *input) error {
	start, err := in.take(len(Magic) + 1)
	if err != nil {
		return err
	}
	if string(start[:len(Magic)]) != Magic {
		return errors.New("it is not a SequenceFile")
	}
	if got := start[len(Magic)]; got != version {
		return fmt.Errorf("it is a SequenceFile of version %d; Hadoop writes version %d", got, version)
	}
	if h.keyClass, err = readText(in); err != nil {
		return err
	}
	if h.valueClass, err = readText(in); err != nil {
		return err
	}
	if err := h.readCompression(in); err != nil {
		return err
	}
	pairs, err := in.uint32()
	for i := int64(0); err == nil && i < 2*int64(pairs); i++ {
		_, err = readText(in)
	}
	if err != nil {
		return err
	}
	sync, err := in.take(syncSize)
	copy(h.mark[copy(h.mark[:], markEscape):], sync)
	return err
}

func (h *header) readCompression(in *input) error {
	flags, err := in.take(2)
	if err != nil {
		return err
	}
	compressed, inBlocks := flags[0], flags[1]
	if compressed > 1 || inBlocks > compressed {
		return damaged("its compression flags are %d and %d", compressed, inBlocks)
	}
	if compressed == 0 {
		return nil
	}
	class, err := readText(in)
	if err != nil {
		return err
	}
	h.PerRecord = inBlocks == 0
	h.Codec, err = codec.Parse(class)
	return err
}

func readText(in *input) (string, error) {
	text, err := in.takeSized(maxTextSize)
	return string(text), err
}

// readExportHeader reads a header and refuses one that Export did not write.
func readExportHeader(in *input) (*header, error) {
	return readHeader(in, valueClass, "an export of a table")
}

// readHeader reads a header and refuses other classes. what names the file that is wanted.
func readHeader(in *input, valueClass, what string) (*header, error) {
	h := &header{}
	if err := h.read(in); err != nil {
		return nil, fmt.Errorf("in the header: %w", err)
	}
	if h.keyClass != keyClass || h.valueClass != valueClass {
		return nil, fmt.Errorf("it is a SequenceFile of %.200q and %.200q, not %s", h.keyClass, h.valueClass, what)
	}
	return h, nil
}

// CheckHeader reports whether src starts as an export that can be read.
func CheckHeader(src io.Reader) error {
	_, err := readExportHeader(&input{src: src})
	return err
}

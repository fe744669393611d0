package hfile

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hbmr/hbmr/internal/codec"
)

const (
	trailerMagic = `TRABLK"$`
	trailerSize  = 4096 // from version 3 on
	versionSize  = 4

	// cellComparator is the name under which every HBase knows the usual order.
	cellComparator = "org.apache.hadoop.hbase.KeyValue$KVComparator"
)

// inCellOrder reports whether a comparator class orders keys as cell.Compare does.
func inCellOrder(class string) bool {
	switch class {
	case cellComparator,
		"org.apache.hadoop.hbase.KeyValue$KeyComparator",
		"org.apache.hadoop.hbase.CellComparator",
		"org.apache.hadoop.hbase.CellComparatorImpl",
		"org.apache.hadoop.hbase.InnerStoreCellComparator":
		return true
	}
	return false
}

// trailer is the end of a file, and the only part without a checksum.
type trailer struct {
	offset       int64
	major, minor int

	fileInfoOffset, rootOffset      int64
	indexRawBytes, rawBytes         int64
	rootEntries, metaEntries        int64
	cells, levels                   int64
	firstDataOffset, lastDataOffset int64
	comparator                      string
	compression                     int64
	encrypted                       bool
}

// numbers returns the fields of FileTrailerProto from number 1 on.
func (t *trailer) numbers() [10]*int64 {
	return [...]*int64{
		&t.fileInfoOffset, &t.rootOffset, &t.indexRawBytes, &t.rawBytes, &t.rootEntries,
		&t.metaEntries, &t.cells, &t.levels, &t.firstDataOffset, &t.lastDataOffset,
	}
}

const (
	comparatorField    = 11
	compressionField   = 12
	encryptionKeyField = 13
)

// parseTrailer reads the trailer from the last bytes of a file of this size.
func parseTrailer(tail []byte, size int64) (trailer, error) {
	if len(tail) < versionSize {
		return trailer{}, ErrNotHFile
	}
	version := binary.BigEndian.Uint32(tail[len(tail)-versionSize:])
	t := trailer{major: int(version & 0xFFFFFF), minor: int(version >> 24), compression: int64(NoCompression.ordinal())}
	length := trailerSize
	switch t.major {
	case 1:
		length = 60
	case 2:
		length = 212
	}
	if length > len(tail) || string(tail[len(tail)-length:][:magicSize]) != trailerMagic {
		return trailer{}, ErrNotHFile
	}
	t.offset = size - int64(length)
	if t.major != 3 && (t.major != 2 || t.minor < 2) { // 2.2 brought protobuf
		return t, unsupported("HFile version %d.%d", t.major, t.minor)
	}
	body := cursor{rest: tail[len(tail)-length+magicSize : len(tail)-versionSize]}
	message, numbers := body.delimited(), t.numbers()
	for field := range message.protoFields {
		switch {
		case int(field.Number) <= len(numbers):
			*numbers[field.Number-1] = int64(field.Varint)
		case field.Number == comparatorField:
			t.comparator = string(field.Bytes)
		case field.Number == compressionField:
			t.compression = int64(field.Varint)
		case field.Number == encryptionKeyField:
			t.encrypted = true
		}
	}
	if message.failed || t.cells < 0 || t.levels < 1 || t.levels > maxIndexLevels ||
		t.rootOffset < 0 || t.rootOffset >= t.offset || t.rootEntries < 0 || (t.cells == 0) != (t.rootEntries == 0) {
		return t, damage(t.offset, "the trailer is malformed")
	}
	return t, nil
}

// encode returns a trailer of version 3.3.
func (t *trailer) encode() []byte {
	var message []byte
	for i, number := range t.numbers() {
		message = codec.AppendVarintField(message, protowire.Number(i+1), uint64(*number))
	}
	message = codec.AppendBytesField(message, comparatorField, []byte(t.comparator))
	message = codec.AppendVarintField(message, compressionField, uint64(t.compression))
	encoded := protowire.AppendBytes(append(make([]byte, 0, trailerSize), trailerMagic...), message)
	return append(encoded[:trailerSize-versionSize], 3, 0, 0, 3)
}

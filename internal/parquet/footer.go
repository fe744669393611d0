package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// Magic starts and ends a Parquet file.
	Magic = "PAR1"

	trailerSize = 4 + 4 // the footer's length, and Magic
	maxFooter   = 32 << 20
	// maxList is more than any list in a footer holds: row groups are numbered
	// in 16 bits, and columns are fewer still.
	maxList = 1 << 16
)

var errDamaged = errors.New("the file is damaged: restore it, or export it again")

func damaged(what string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(what, args...), errDamaged)
}

// readFooter returns the metadata of a file whose columns are flat, and whose row
// groups lie inside it and add up.
func readFooter(file io.ReaderAt, size int64) (*format.FileMetaData, error) {
	var trailer [trailerSize]byte
	end := size - trailerSize
	if end >= int64(len(Magic)) {
		if _, err := io.ReadFull(io.NewSectionReader(file, end, trailerSize), trailer[:]); err != nil {
			return nil, fmt.Errorf("byte %d: %w", end, err)
		}
	}
	if string(trailer[4:]) != Magic {
		return nil, fmt.Errorf("byte %d: no Parquet footer: the file is cut short, encrypted or not Parquet; restore it, or export it again", max(end, 0))
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if length > end {
		return nil, damaged("byte %d: the footer is longer than the file", end)
	}
	if length > maxFooter {
		return nil, fmt.Errorf("the footer has %d bytes, and the limit is %d: rewrite the file as several, or with larger row groups", length, maxFooter)
	}
	end -= length
	footer := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, end, length), footer); err != nil {
		return nil, fmt.Errorf("byte %d: %w", end, err)
	}
	meta := new(format.FileMetaData)
	if _, err := decodeThrift(footer, meta); err != nil || len(meta.Schema) < 2 {
		return nil, damaged("byte %d: the footer cannot be parsed", end)
	}
	for _, element := range meta.Schema[1:] {
		if element.NumChildren.V != 0 || !element.Type.Valid || element.RepetitionType.V == format.Repeated {
			return nil, fmt.Errorf("column %q is a list, map or struct: rewrite the file with plain columns", element.Name)
		}
	}
	if !groupsFit(meta, end) {
		return nil, damaged("byte %d: the footer's row groups do not add up", end)
	}
	return meta, nil
}

func groupsFit(meta *format.FileMetaData, end int64) bool {
	rows := meta.NumRows
	for _, group := range meta.RowGroups {
		if len(group.Columns) != len(meta.Schema)-1 || group.NumRows < 0 || group.NumRows > rows {
			return false
		}
		rows -= group.NumRows
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			start := chunkStart(chunk)
			if start < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > end-start ||
				chunk.NumValues != group.NumRows || chunk.Type != meta.Schema[1+i].Type.V {
				return false
			}
		}
	}
	return rows == 0
}

func chunkStart(chunk *format.ColumnMetaData) int64 {
	if chunk.DictionaryPageOffset > 0 {
		return chunk.DictionaryPageOffset
	}
	return chunk.DataPageOffset
}

func lookUp(meta *format.FileMetaData, key string) string {
	for _, pair := range meta.KeyValueMetadata {
		if pair.Key == key {
			return pair.Value
		}
	}
	return ""
}

// decodeThrift parses the start of data, and returns how many bytes that took.
func decodeThrift[T format.FileMetaData | format.PageHeader](data []byte, into *T) (int, error) {
	reader := boundedReader{new(thrift.CompactProtocol).NewReaderFromBytes(data), len(data)}
	err := thrift.NewDecoder(reader).Decode(into)
	return reader.BytesRead(), err
}

// thriftReader lets boundedReader embed an interface that has a method Reader.
type thriftReader = thrift.Reader

// boundedReader checks a list's length, from which the decoder allocates.
type boundedReader struct {
	thriftReader
	size int
}

func (r boundedReader) ReadList() (thrift.List, error) {
	list, err := r.thriftReader.ReadList()
	if err == nil && (list.Size < 0 || int(list.Size) > min(maxList, r.size-r.BytesRead())) {
		err = errDamaged
	}
	return list, err
}

// Package parquet writes and reads cells as Parquet: one record per cell, which
// loses nothing, or, given a list of columns, one typed record per row.
// docs/formats.md describes both.
//
// parquet-go writes the files and parses their metadata. Pages are decoded
// here, since its decoders allocate whatever a damaged page declares.
package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/column"
)

// The file's key-value metadata.
const (
	versionKey = "hbmr.version"
	columnsKey = "hbmr.columns" // only with one record per row
	version    = "1"
)

const (
	// groupSize is the size before compression at which a row group ends, with
	// its current row. A row that reaches twice that is divided.
	groupSize = 16 << 20
	// stageSize is how much is gathered for one call to each column's writer.
	stageSize = 128 << 10
	// valueOverhead is what a value or a null adds to either: a length and a level.
	valueOverhead = 5
)

// Writer writes one file.
type Writer struct {
	file    *pq.GenericWriter[struct{}] // filled by column, so no Go type describes a record
	columns column.List
	picker  *column.Picker // nil with one record per cell

	staged          [][]pq.Value // by column
	arena           []byte       // holds the staged bytes of records
	inStage, inFile int          // bytes staged, and in the open row group
	groupSize       int
	lastRow         []byte
}

// NewWriter returns a Writer of one record per row, or of one per cell if there
// are no columns.
func NewWriter(out io.Writer, columns column.List, compression codec.Codec) (*Writer, error) {
	pageCodec, err := pageCodecOf(compression)
	if err != nil {
		return nil, err
	}
	w := &Writer{columns: columns, staged: make([][]pq.Value, len(columns.Fields())), groupSize: groupSize}
	// Version 1 pages with plain or dictionary values are what every reader knows.
	options := []pq.WriterOption{
		pq.Compression(pageCodec), pq.DataPageVersion(1), pq.DefaultEncoding(&pq.Plain),
		pq.DataPageStatistics(false), pq.DictionaryMaxBytes(1 << 20), pq.KeyValueMetadata(versionKey, version),
	}
	if len(columns) > 0 {
		if w.picker, err = column.NewPicker(columns, w.writeRow); err != nil {
			return nil, err
		}
		options = append(options, pq.KeyValueMetadata(columnsKey, columns.String()))
	}
	root := orderedGroup{Group: pq.Group{}}
	for i, f := range columns.Fields() {
		node, isKey := cellNode(i), i == column.CellRow
		if len(columns) > 0 {
			node, isKey = rowNode(columns[i]), columns[i].Role == column.RowKey
		}
		root.Group[f.Name] = node
		root.fields = append(root.fields, pq.Group{f.Name: node}.Fields()...)
		if node.Type().Kind() == pq.ByteArray && !isKey {
			// The footer would hold two whole values of any size for each row group.
			options = append(options, pq.SkipPageBounds(f.Name))
		}
	}
	w.file = pq.NewGenericWriter[struct{}](out, append(options, pq.NewSchema("hbmr", root))...)
	return w, nil
}

func pageCodecOf(compression codec.Codec) (compress.Codec, error) {
	switch compression {
	case codec.None:
		return &pq.Uncompressed, nil
	case codec.Snappy:
		return &pq.Snappy, nil
	case codec.Gzip:
		return &pq.Gzip, nil
	case codec.LZ4:
		return &pq.Lz4Raw, nil
	case codec.Zstd, codec.ZstdBlocks:
		return &pq.Zstd, nil
	}
	return nil, fmt.Errorf("a Parquet file cannot be compressed with %s: use snappy, zstd, gzip, lz4 or none", compression)
}

// orderedGroup keeps its fields in order, where a Group sorts them by name.
type orderedGroup struct {
	pq.Group
	fields []pq.Field
}

func (g orderedGroup) Fields() []pq.Field { return g.fields }

func cellNode(field int) pq.Node {
	binaryNode := pq.Leaf(pq.ByteArrayType)
	switch field {
	case column.CellFamily, column.CellQualifier:
		return pq.Encoded(binaryNode, &pq.RLEDictionary)
	case column.CellTimestamp:
		return pq.Int(64)
	case column.CellType:
		return pq.Encoded(pq.String(), &pq.RLEDictionary)
	case column.CellTags:
		return pq.Optional(binaryNode)
	}
	return binaryNode
}

func rowNode(c column.Column) pq.Node {
	var node pq.Node
	switch c.Type {
	case column.String, column.Decimal:
		// Parquet's DECIMAL has one scale for a column, and Java's one for each value.
		node = pq.String()
	case column.Short:
		node = pq.Int(16)
	case column.Int:
		node = pq.Int(32)
	case column.Long:
		node = pq.Int(64)
	case column.Float:
		node = pq.Leaf(pq.FloatType)
	case column.Double:
		node = pq.Leaf(pq.DoubleType)
	case column.Bool:
		node = pq.Leaf(pq.BooleanType)
	case column.Hex, column.Base64:
		node = pq.Leaf(pq.ByteArrayType)
	}
	if c.Role == column.RowKey {
		return node
	}
	return pq.Optional(node)
}

// Write takes a batch.
func (w *Writer) Write(batch cell.Batch) error {
	if w.picker != nil {
		return w.picker.Write(batch)
	}
	row := w.lastRow
	for c := range batch.Cells.Cells() {
		key := c.Key()
		if w.inFile >= w.groupSize && (w.inFile >= 2*w.groupSize || !bytes.Equal(key.Row(), row)) {
			if err := w.endGroup(); err != nil {
				return err
			}
		}
		row = key.Row()
		start := len(w.arena)
		w.arena = append(w.arena, key.Type().String()...)
		tags := pq.NullValue()
		if len(c.Tags()) > 0 {
			tags = pq.ByteArrayValue(c.Tags()).Level(0, 1, column.CellTags)
		}
		for i, value := range [...]pq.Value{
			pq.ByteArrayValue(row), pq.ByteArrayValue(key.Family()), pq.ByteArrayValue(key.Qualifier()),
			pq.Int64Value(key.Timestamp()), pq.ByteArrayValue(w.arena[start:]), pq.ByteArrayValue(c.Value()), tags,
		} {
			w.staged[i] = append(w.staged[i], value)
		}
		if err := w.endRecord(len(c)); err != nil {
			return err
		}
	}
	w.lastRow = append(w.lastRow[:0], row...)
	return w.unstage() // the batch is only lent
}

func (w *Writer) writeRow(record column.Record) error {
	size := 0
	for i, stored := range record {
		value := pq.NullValue()
		if c := &w.columns[i]; stored != nil {
			var err error
			if value, err = w.valueOf(c.Type, stored); err != nil {
				return c.Wrap(err)
			}
			if c.Role == column.Data {
				value = value.Level(0, 1, i)
			}
		}
		w.staged[i] = append(w.staged[i], value)
		size += len(stored)
	}
	if err := w.endRecord(size); err != nil || w.inFile < w.groupSize {
		return err
	}
	return w.endGroup()
}

func (w *Writer) valueOf(t column.Type, stored []byte) (value pq.Value, err error) {
	if err := t.Check(stored); err != nil {
		return value, err
	}
	start := len(w.arena)
	switch t {
	case column.Short, column.Int:
		return pq.Int32Value(int32(column.Integer(stored))), nil
	case column.Long:
		return pq.Int64Value(column.Integer(stored)), nil
	case column.Float:
		return pq.FloatValue(math.Float32frombits(binary.BigEndian.Uint32(stored))), nil
	case column.Double:
		return pq.DoubleValue(math.Float64frombits(binary.BigEndian.Uint64(stored))), nil
	case column.Bool:
		return pq.BooleanValue(stored[0] != 0), nil
	case column.Decimal:
		w.arena, err = t.AppendText(w.arena, stored)
	default:
		w.arena = append(w.arena, stored...)
	}
	return pq.ByteArrayValue(w.arena[start:]), err
}

// endRecord counts a staged record whose values have size bytes.
func (w *Writer) endRecord(size int) error {
	size += valueOverhead * len(w.staged)
	w.inFile += size
	if w.inStage += size; w.inStage < stageSize {
		return nil
	}
	return w.unstage()
}

func (w *Writer) unstage() error {
	if w.inStage == 0 {
		return nil
	}
	for i, writer := range w.file.ColumnWriters() {
		if _, err := writer.WriteRowValues(w.staged[i]); err != nil {
			return err
		}
		w.staged[i] = slices.Delete(w.staged[i], 0, len(w.staged[i])) // drops the references too
	}
	w.arena, w.inStage = w.arena[:0], 0
	return nil
}

func (w *Writer) endGroup() error {
	if err := w.unstage(); err != nil {
		return err
	}
	w.inFile = 0
	return w.file.Flush()
}

// Close writes what is left, and the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.picker != nil {
		if err := w.picker.Flush(); err != nil {
			return err
		}
	}
	if err := w.unstage(); err != nil {
		return err
	}
	return w.file.Close()
}

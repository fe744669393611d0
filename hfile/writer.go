package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

var errClosed = errors.New("the HFile is closed")

// Writer writes the sorted cells of one family as a file of version 3. Only
// Close writes the trailer, so a Writer that is abandoned, or that has failed,
// never leaves a file that opens. After an error, every call returns that error.
type Writer struct {
	format
	blocks             blockWriter
	encoder            encoder
	index              indexWriter
	bloom, deleteBloom bloomWriter
	bloomKey           []byte

	// family is that of the first cell, after its length.
	family []byte
	// blockKey is the index key of the block being built.
	blockKey                        cell.Key
	firstDataOffset, lastDataOffset int64

	cells, familyMarkers       int64
	keyBytes, valueBytes       int64
	maxTagsLength              int
	minTimestamp, maxTimestamp int64
	earliestPut                int64
}

// NewWriter returns a writer to out, which gets one call for each block.
func NewWriter(out io.Writer, options Options) (*Writer, error) {
	f, err := options.resolve()
	if err != nil {
		return nil, err
	}
	w := &Writer{
		format: f, blocks: blockWriter{out: out, codec: f.codec, previous: map[blockKind]int64{}},
		encoder:         encoder{encoding: f.encodingID},
		firstDataOffset: -1, lastDataOffset: -1,
		minTimestamp: math.MaxInt64, maxTimestamp: -1, earliestPut: math.MaxInt64,
	}
	w.index = indexWriter{blocks: &w.blocks, blockSize: f.IndexBlockSize}
	w.bloom = bloomWriter{blocks: &w.blocks, kind: f.Bloom}
	w.deleteBloom = bloomWriter{blocks: &w.blocks, kind: RowBloom}
	return w, nil
}

// Append adds a copy of c, which must pass [cell.Cell.Check]. It refuses a cell
// that sorts before the previous one or has another family, and what HBase
// cannot serve: an empty row key or a negative timestamp. Of cells with equal
// keys, HBase serves the first.
func (w *Writer) Append(c cell.Cell) error {
	if w.blocks.err != nil {
		return w.blocks.err
	}
	key := c.Key()
	var p parts
	p.cell, p.column, p.value, p.tags = c, key.Column(), c.Value(), c.Tags()
	p.timestamp, p.kind = uint64(key.Timestamp()), key.Type()
	p.rowEnd = 2 + int(binary.BigEndian.Uint16(key))
	p.shared = cell.SharedPrefix(p.column, w.encoder.column)
	if w.cells == 0 {
		w.family, w.blockKey = slices.Clone(p.column[p.rowEnd:p.qualifierStart()]), slices.Clone(key)
	}
	order := w.order(&p)
	if order < 0 || key.Timestamp() < 0 {
		w.blocks.err = w.refuse(key)
		return w.blocks.err
	}
	// A seek finds only one block, so equal keys stay together.
	if w.encoder.plainSize >= w.BlockSize && order > 0 {
		w.writeBlock()
		w.blockKey = separator(w.encoder.lastKey(), key)
	}
	if w.Bloom == RowColBloom || p.startsRow() && w.Bloom != NoBloom {
		w.bloom.add(bloomKey(w.Bloom, w.BloomPrefixLength, key.Row(), p.column[p.qualifierStart():], &w.bloomKey))
	}
	w.count(&p)
	w.encoder.add(&p)
	return w.blocks.err
}

// order compares a cell with the previous one, starting at the first byte in
// which they differ. It is negative for another family and an empty row too.
func (w *Writer) order(p *parts) int {
	last, shared := w.encoder.column, p.shared
	if shared < p.rowEnd+len(w.family) {
		switch {
		case !p.startsRow() || p.rowEnd == 2 || !bytes.HasPrefix(p.column[p.rowEnd:], w.family):
			return -1
		case w.cells == 0:
			return 1
		case shared < 2: // the rows differ in length
			return bytes.Compare(p.column[2:p.rowEnd], cell.Key(last).Row())
		}
	}
	switch {
	case shared < len(p.column) && shared < len(last):
		return int(p.column[shared]) - int(last[shared])
	case len(p.column) != len(last):
		return len(p.column) - len(last)
	case p.timestamp < w.encoder.timestamp:
		return 1
	case p.timestamp > w.encoder.timestamp:
		return -1
	}
	return int(w.encoder.kind) - int(p.kind)
}

// refuse says why a cell cannot be appended.
func (w *Writer) refuse(key cell.Key) error {
	switch family := w.family[1:]; {
	case len(key.Row()) == 0:
		return fmt.Errorf("the cell %s has an empty row key", key)
	case key.Timestamp() < 0:
		return fmt.Errorf("the cell %s has a negative timestamp", key)
	case !bytes.Equal(key.Family(), family):
		return fmt.Errorf("the cell %s cannot go into a file of family %s: write one file for each family", key, cell.Escape(family))
	}
	return fmt.Errorf("the cell %s comes after %s but sorts before it: sort the cells first", key, w.encoder.lastKey())
}

func (w *Writer) count(p *parts) {
	timestamp := int64(p.timestamp)
	w.cells++
	w.keyBytes += int64(len(p.column) + keyTailSize)
	w.valueBytes += int64(len(p.value))
	w.maxTagsLength = max(w.maxTagsLength, len(p.tags))
	w.minTimestamp, w.maxTimestamp = min(w.minTimestamp, timestamp), max(w.maxTimestamp, timestamp)
	if p.kind == cell.DeleteColumn || p.kind == cell.DeleteFamily {
		w.minTimestamp = 0 // or a scan of earlier times would skip the file, and show what it deletes
	}
	if p.kind == cell.Put {
		w.earliestPut = min(w.earliestPut, timestamp)
	} else if p.kind.CoversFamily() {
		// A ROWCOL filter has these already, as columns without a qualifier.
		if w.familyMarkers++; w.Bloom != RowColBloom {
			w.deleteBloom.add(p.column[2:p.rowEnd])
		}
	}
}

func (w *Writer) writeBlock() {
	entry := w.blocks.write(w.encodingID.blockKind(), w.encoder.finish())
	entry.Key, w.lastDataOffset = w.blockKey, entry.Offset
	if w.firstDataOffset < 0 { // a Bloom chunk can fill before the first block does
		w.firstDataOffset = entry.Offset
	}
	w.index.add(entry)
}

// Size returns how many bytes have been written. Until Close, that leaves out
// the current block and the file's last few.
func (w *Writer) Size() int64 { return w.blocks.offset }

// LastRow returns the row of the last cell, or nil. It is lent until the next Append.
func (w *Writer) LastRow() []byte {
	if w.cells == 0 {
		return nil
	}
	return cell.Key(w.encoder.column).Row()
}

// Close finishes the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.blocks.err != nil {
		return w.blocks.err
	}
	t := trailer{cells: w.cells, comparator: cellComparator, compression: int64(w.Compression.ordinal())}
	if w.cells > 0 {
		w.writeBlock()
	}
	w.bloom.finishChunks()
	w.deleteBloom.finishChunks()
	w.index.finish(&t)
	w.blocks.write(rootBlock, nil) // the index of the meta blocks
	t.fileInfoOffset = w.blocks.write(fileInfoBlock, encodeEntries(w.fileInfo())).Offset
	w.bloom.writeIndex(bloomBlock)
	w.deleteBloom.writeIndex(deleteBloomBlock)
	t.firstDataOffset, t.lastDataOffset, t.rawBytes = w.firstDataOffset, w.lastDataOffset, w.blocks.rawBytes+trailerSize
	w.blocks.emit(t.encode())
	if w.blocks.err != nil {
		return w.blocks.err
	}
	w.blocks.err = errClosed
	return nil
}

func (w *Writer) fileInfo() map[string][]byte {
	yes, no := []byte{0xFF}, []byte{0}
	entries := map[string][]byte{
		averageKeyName:       appendInt32(nil, int(w.keyBytes/max(1, w.cells))),
		averageValueName:     appendInt32(nil, int(w.valueBytes/max(1, w.cells))),
		maxTagsName:          appendInt32(nil, w.maxTagsLength),
		compressedTagsName:   no,
		timeRangeName:        appendInt64(appendInt64(nil, w.minTimestamp), w.maxTimestamp),
		earliestPutName:      appendInt64(nil, w.earliestPut),
		familyMarkersName:    appendInt64(nil, w.familyMarkers),
		excludeFromMinorName: no,
	}
	if w.cells > 0 {
		entries[lastKeyName] = w.encoder.lastKey()
	}
	if w.Encoding != NoEncoding {
		entries[encodingName] = []byte(w.Encoding)
	}
	if w.bloom.keys > 0 {
		entries[bloomTypeName], entries[lastBloomKeyName] = []byte(w.Bloom), w.bloom.lastKey
		if w.Bloom == RowPrefixBloom {
			entries[bloomPrefixName] = appendInt32(nil, w.BloomPrefixLength)
		}
	}
	if w.ExcludeFromMinorCompaction {
		entries[excludeFromMinorName] = yes
	}
	if !w.BulkLoadTime.IsZero() {
		stamp := appendInt64(nil, w.BulkLoadTime.UnixMilli())
		entries[createdName], entries[bulkLoadTimeName] = stamp, stamp
		entries[bulkLoadTaskName], entries[majorCompactionName] = []byte(w.BulkLoadTask), yes
	}
	return entries
}

package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

const (
	maxPageHeader = 64 << 10
	// maxPage holds the largest cell and the values before it in its page.
	maxPage = cell.MaxSize + 16<<20
	// maxExpansion is more than Snappy or LZ4 can make of one byte.
	maxExpansion = 256
)

// chunkReader reads the values of one column of a row group, a page at a time.
type chunkReader struct {
	element *format.SchemaElement
	meta    *format.ColumnMetaData
	in      *bufio.Reader

	pageOffset, offset, end int64
	unpaged                 int64 // values in the pages to come
	raw, expanded           []byte
	dictionary              [][]byte

	inPage int32 // values left in this page
	levels hybrid
	values decoder
}

func (c *chunkReader) reset(file io.ReaderAt, meta *format.ColumnMetaData, readAhead int) {
	c.meta, c.unpaged, c.inPage, c.dictionary = meta, meta.NumValues, 0, c.dictionary[:0]
	c.offset = chunkStart(meta)
	c.end = c.offset + meta.TotalCompressedSize
	if size := int(min(int64(max(readAhead, maxPageHeader)), meta.TotalCompressedSize)); c.in == nil || c.in.Size() < size {
		c.in = bufio.NewReaderSize(nil, size)
	}
	c.in.Reset(io.NewSectionReader(file, c.offset, meta.TotalCompressedSize))
}

func (c *chunkReader) optional() bool { return c.element.RepetitionType.V == format.Optional }

// next returns a value in plain encoding, lent until the next call, or nil for a null.
func (c *chunkReader) next() ([]byte, error) {
	for c.inPage == 0 {
		if err := c.readPage(); err != nil {
			return nil, fmt.Errorf("page at byte %d: %w", c.pageOffset, err)
		}
	}
	c.inPage--
	level, ok := uint64(1), true
	if c.optional() {
		level, ok = c.levels.next()
	}
	if ok && level == 0 {
		return nil, nil
	}
	if ok && level == 1 {
		if value := c.values(); value != nil {
			return value, nil
		}
	}
	return nil, damaged("page at byte %d: its values cannot be decoded", c.pageOffset)
}

func (c *chunkReader) readPage() error {
	header, err := c.readRawPage()
	if err != nil {
		return err
	}
	size := int(header.UncompressedPageSize)
	switch {
	case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid:
		data, err := c.expand(c.raw, size)
		if err != nil {
			return err
		}
		return c.setDictionary(slices.Clone(data), header.DictionaryPageHeader.V.NumValues)

	case header.Type == format.DataPage && header.DataPageHeader.Valid:
		page := &header.DataPageHeader.V
		data, err := c.expand(c.raw, size)
		if err != nil {
			return err
		}
		var levels []byte
		if c.optional() {
			if levels, data = cutPrefixed(data); levels == nil || page.DefinitionLevelEncoding != format.RLE {
				return damaged("its levels cannot be decoded")
			}
		}
		return c.startPage(page.NumValues, page.Encoding, levels, data)

	case header.Type == format.DataPageV2 && header.DataPageHeaderV2.Valid:
		page := &header.DataPageHeaderV2.V
		from := int(page.RepetitionLevelsByteLength)
		to := from + int(page.DefinitionLevelsByteLength)
		if from < 0 || to < from || to > min(len(c.raw), size) {
			return damaged("its levels cannot be decoded")
		}
		data := c.raw[to:]
		if !page.IsCompressed.Valid || page.IsCompressed.V {
			if data, err = c.expand(data, size-to); err != nil {
				return err
			}
		}
		return c.startPage(page.NumValues, page.Encoding, c.raw[from:to], data)
	}
	return damaged("it is of no known kind")
}

// readRawPage returns the next page's header, and leaves its body in c.raw.
func (c *chunkReader) readRawPage() (*format.PageHeader, error) {
	c.pageOffset = c.offset
	start, err := c.in.Peek(int(min(maxPageHeader, c.end-c.offset)))
	if err != nil {
		return nil, err
	}
	header := new(format.PageHeader)
	headerSize, err := decodeThrift(start, header)
	c.offset += int64(headerSize) + int64(header.CompressedPageSize)
	if err != nil || header.CompressedPageSize < 0 || c.offset > c.end ||
		header.UncompressedPageSize < 0 || int64(header.UncompressedPageSize) > c.meta.TotalUncompressedSize {
		return nil, damaged("its header cannot be parsed")
	}
	if size := max(header.CompressedPageSize, header.UncompressedPageSize); size > maxPage {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d: rewrite the file with smaller pages", size, maxPage)
	}
	_, _ = c.in.Discard(headerSize) // they are buffered
	c.raw = resize(c.raw, int(header.CompressedPageSize))
	if _, err := io.ReadFull(c.in, c.raw); err != nil {
		return nil, err
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(c.raw) {
		return nil, damaged("its checksum is wrong")
	}
	return header, nil
}

func resize(b []byte, size int) []byte { return slices.Grow(b[:0], size)[:size] }

// expand returns the size bytes that data was before compression.
func (c *chunkReader) expand(data []byte, size int) (out []byte, err error) {
	switch kind := c.meta.Codec; {
	case kind == format.Uncompressed || len(data) == 0:
		out = data
	case kind == format.Gzip:
		c.expanded, err = codec.Gzip.Decompress(c.expanded[:0], data, size)
		out = c.expanded
	case kind == format.Zstd:
		c.expanded, err = codec.Zstd.Decompress(c.expanded[:0], data, size)
		out = c.expanded
	case kind != format.Snappy && kind != format.Lz4Raw:
		return nil, fmt.Errorf("hbmr does not read the compression %s: rewrite the file with SNAPPY, ZSTD, GZIP or LZ4_RAW", kind)
	case size > maxExpansion*len(data):
		err = errDamaged
	case kind == format.Lz4Raw:
		c.expanded = resize(c.expanded, size)
		var n int
		n, err = lz4.UncompressBlock(data, c.expanded)
		out = c.expanded[:n]
	default:
		if declared, _ := binary.Uvarint(data); declared != uint64(size) {
			err = errDamaged
			break
		}
		c.expanded = resize(c.expanded, size)
		out, err = snappy.Decode(c.expanded, data)
	}
	if err != nil || len(out) != size {
		return nil, damaged("it cannot be decompressed")
	}
	return out, nil
}

func (c *chunkReader) setDictionary(data []byte, count int32) error {
	next := plainDecoder(c.element, data)
	for c.dictionary = c.dictionary[:0]; len(c.dictionary) < int(count); {
		value := next()
		if value == nil || len(c.dictionary) > len(data)+1 {
			return damaged("its dictionary cannot be decoded")
		}
		c.dictionary = append(c.dictionary, value)
	}
	return nil
}

func (c *chunkReader) startPage(count int32, encoding format.Encoding, levels, data []byte) error {
	if count < 0 || int64(count) > c.unpaged {
		return damaged("it has more values than its row group")
	}
	if c.values = newDecoder(encoding, c.element, data, int(count), c.dictionary); c.values == nil {
		return errors.New("hbmr does not read the encoding " + encoding.String() + " for this type: rewrite the file with PLAIN")
	}
	c.unpaged -= int64(count)
	c.inPage, c.levels = count, hybrid{data: levels, width: 1}
	return nil
}

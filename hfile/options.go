package hfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/schema"
)

// Compression is the name of a codec, as in a family's COMPRESSION.
type Compression string

// The codecs that this package reads and writes.
const (
	NoCompression Compression = "NONE"
	Gzip          Compression = "GZ"
	Snappy        Compression = "SNAPPY"
	LZ4           Compression = "LZ4"
	Zstd          Compression = "ZSTD"
)

// compressions lists HBase's codecs by their number in the trailer.
var compressions = [...]Compression{"LZO", Gzip, NoCompression, Snappy, LZ4, "BZIP2", Zstd, "LZMA", "BROTLI"}

func (c Compression) ordinal() int { return slices.Index(compressions[:], c) }

func (c Compression) codec() (codec.Codec, error) {
	switch c {
	case NoCompression:
		return codec.None, nil
	case Gzip:
		return codec.Gzip, nil
	case Snappy:
		return codec.Snappy, nil
	case LZ4:
		return codec.LZ4, nil
	case Zstd:
		return codec.Zstd, nil
	}
	return codec.None, unsupported("the compression %q", c)
}

// Encoding is the name of a layout of data blocks, as in a family's
// DATA_BLOCK_ENCODING.
type Encoding string

// The encodings that this package reads and writes.
const (
	NoEncoding Encoding = "NONE"
	Prefix     Encoding = "PREFIX"
	Diff       Encoding = "DIFF"
	FastDiff   Encoding = "FAST_DIFF"
	RowIndexV1 Encoding = "ROW_INDEX_V1"
)

// encodingID is the number with which an encoded block starts.
type encodingID uint16

const (
	plainID    encodingID = 0
	prefixID   encodingID = 2
	diffID     encodingID = 3
	fastDiffID encodingID = 4
	rowIndexID encodingID = 7
)

func (e Encoding) id() (encodingID, error) {
	switch e {
	case NoEncoding:
		return plainID, nil
	case Prefix:
		return prefixID, nil
	case Diff:
		return diffID, nil
	case FastDiff:
		return fastDiffID, nil
	case RowIndexV1:
		return rowIndexID, nil
	}
	return plainID, unsupported("the data block encoding %q", e)
}

func (id encodingID) blockKind() blockKind {
	if id == plainID {
		return plainBlock
	}
	return encodedBlock
}

// BloomType says what a Bloom filter holds, as in a family's BLOOMFILTER.
type BloomType string

// The Bloom filters that this package reads and writes.
const (
	NoBloom        BloomType = "NONE"
	RowBloom       BloomType = "ROW"
	RowColBloom    BloomType = "ROWCOL"
	RowPrefixBloom BloomType = "ROWPREFIX_FIXED_LENGTH"
)

func (t BloomType) check() error {
	if t != NoBloom && t != RowBloom && t != RowColBloom && t != RowPrefixBloom {
		return unsupported("the Bloom filter type %q", t)
	}
	return nil
}

const (
	defaultBlockSize      = 64 << 10
	defaultIndexBlockSize = 128 << 10
	// maxTargetSize is the largest BLOCKSIZE that HBase accepts for a family.
	maxTargetSize = 16 << 20

	prefixLengthKey = "RowPrefixBloomFilter.prefix_length"
)

// Options describes the file that a [Writer] writes. The zero value means no
// compression, encoding or Bloom filter, and HBase's default sizes.
type Options struct {
	Compression Compression
	// ZstdCodec is the cluster's hbase.io.compress.zstd.codec, a Java class.
	// HBase's own classes and Hadoop's, which is the default, cannot read each
	// other's blocks.
	ZstdCodec string
	Encoding  Encoding
	Bloom     BloomType
	// BloomPrefixLength is how many bytes of a row a RowPrefixBloom holds.
	BloomPrefixLength int
	// BlockSize is the size, before encoding and compression, at which a data
	// block ends. The default is 64 KiB.
	BlockSize int
	// IndexBlockSize is the size at which the index gains a level. The default
	// is 128 KiB.
	IndexBlockSize int

	// BulkLoadTime, unless zero, marks the file as written for a bulk load, and
	// BulkLoadTask says by what.
	BulkLoadTime time.Time
	BulkLoadTask string
	// ExcludeFromMinorCompaction keeps HBase's minor compactions off the file.
	ExcludeFromMinorCompaction bool
}

// OptionsFor returns the options that a family's settings ask for, or names the
// setting that no [Writer] can honour. It leaves ZstdCodec and the bulk load
// fields to the caller.
func OptionsFor(f schema.Family) (Options, error) {
	options, err := optionsFor(f)
	if err != nil {
		return Options{}, fmt.Errorf("cannot write HFiles for family %s: %w", cell.Escape([]byte(f.Name)), err)
	}
	return options, nil
}

func optionsFor(f schema.Family) (Options, error) {
	if f.Encrypted() {
		return Options{}, unsupported("encryption")
	}
	name := func(key, fallback string) string { return strings.ToUpper(f.Attributes.Get(key, fallback)) }
	if encoding := name("INDEX_BLOCK_ENCODING", "NONE"); encoding != "NONE" {
		return Options{}, unsupported("the index block encoding %q", encoding)
	}
	o := Options{
		Compression: Compression(name("COMPRESSION", "NONE")),
		Encoding:    Encoding(name("DATA_BLOCK_ENCODING", "NONE")),
		Bloom:       BloomType(name("BLOOMFILTER", "ROW")),
		// A family may be set past the limit where HBase's sanity checks are off.
		BlockSize: int(min(f.Attributes.Int("BLOCKSIZE", defaultBlockSize), maxTargetSize)),
	}
	if o.Bloom == RowPrefixBloom {
		// A server lays a family's attributes over its configuration.
		text := f.Attributes.Get(prefixLengthKey, f.Configuration.Get(prefixLengthKey, ""))
		var err error
		if o.BloomPrefixLength, err = strconv.Atoi(text); err != nil {
			return Options{}, fmt.Errorf("a %s Bloom filter needs a number in %s, not %q", o.Bloom, prefixLengthKey, text)
		}
	}
	_, err := o.resolve()
	return o, err
}

// format is options that are checked and complete.
type format struct {
	Options
	codec      codec.Codec
	encodingID encodingID
}

func (o Options) resolve() (f format, err error) {
	o.Compression = cmp.Or(o.Compression, NoCompression)
	o.Encoding = cmp.Or(o.Encoding, NoEncoding)
	o.Bloom = cmp.Or(o.Bloom, NoBloom)
	o.BlockSize = cmp.Or(o.BlockSize, defaultBlockSize)
	o.IndexBlockSize = cmp.Or(o.IndexBlockSize, defaultIndexBlockSize)
	f.Options = o
	if f.codec, err = o.Compression.codec(); err != nil {
		return f, err
	}
	if o.Compression == Zstd && o.ZstdCodec != "" {
		if f.codec, err = codec.Parse(o.ZstdCodec); err != nil || f.codec != codec.Zstd && f.codec != codec.ZstdBlocks {
			return f, unsupported("the ZSTD codec %q", o.ZstdCodec)
		}
	}
	if f.encodingID, err = o.Encoding.id(); err != nil {
		return f, err
	}
	for _, size := range []int{o.BlockSize, o.IndexBlockSize} {
		if size < 1 || size > maxTargetSize {
			return f, fmt.Errorf("the block size %d is not between 1 and %d", size, maxTargetSize)
		}
	}
	if o.Bloom == RowPrefixBloom && (o.BloomPrefixLength < 1 || o.BloomPrefixLength > cell.MaxRowLength) {
		return f, fmt.Errorf("the Bloom filter's prefix length %d is not between 1 and %d", o.BloomPrefixLength, cell.MaxRowLength)
	}
	return f, o.Bloom.check()
}

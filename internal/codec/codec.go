// Package codec compresses and decompresses as Hadoop's codecs do, for
// SequenceFiles, HFiles and spills. Every call handles one whole codec stream,
// appends to its first argument and is safe from several goroutines.
//
// It also has what those formats and RPC share below that: Hadoop's vints, and
// protobuf fields for the messages that generated code does not handle.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// Codec is a compression algorithm together with its framing.
type Codec uint8

// The codecs. Zstd and ZstdBlocks differ only in what they write: each reads both.
const (
	None       Codec = iota
	Zlib             // Hadoop's DefaultCodec
	Gzip             // gzip members
	Snappy           // raw Snappy in block framing
	LZ4              // raw LZ4 blocks in block framing
	Zstd             // bare frames, as Hadoop's native codec writes them
	ZstdBlocks       // frames in block framing, as HBase's own codecs write them
	Bzip2            // read only
)

const (
	hadoop = "org.apache.hadoop.io.compress."
	hbase  = "org.apache.hadoop.hbase.io.compress."
)

// spellings holds each codec's name, its usual class, then whatever else means it.
var spellings = [...][]string{
	None:       {"none", ""},
	Zlib:       {"zlib", hadoop + "DefaultCodec", hadoop + "DeflateCodec", "deflate"},
	Gzip:       {"gzip", hadoop + "GzipCodec", hbase + "ReusableStreamGzipCodec", "gz"},
	Snappy:     {"snappy", hadoop + "SnappyCodec", hbase + "aircompressor.SnappyCodec", hbase + "xerial.SnappyCodec"},
	LZ4:        {"lz4", hadoop + "Lz4Codec", hbase + "aircompressor.Lz4Codec", hbase + "lz4.Lz4Codec"},
	Zstd:       {"zstd", hadoop + "ZStandardCodec"},
	ZstdBlocks: {"zstd-blocks", hbase + "zstd.ZstdCodec", hbase + "aircompressor.ZstdCodec"},
	Bzip2:      {"bzip2", hadoop + "BZip2Codec"},
}

// Parse returns the codec with this name or Java class, in any case.
func Parse(text string) (Codec, error) {
	for c, names := range spellings {
		for _, name := range names {
			if name != "" && strings.EqualFold(name, text) {
				return Codec(c), nil
			}
		}
	}
	return None, fmt.Errorf("the codec %q is not supported: use none, snappy, lz4, zstd, gzip or zlib (bzip2 can be read)", text)
}

// String returns the codec's short name.
func (c Codec) String() string { return spellings[c][0] }

// Class returns the Java class that reads what the codec writes. None has none.
func (c Codec) Class() string { return spellings[c][1] }

// Compress appends src to dst as one stream. It fails only for Bzip2.
func (c Codec) Compress(dst, src []byte) ([]byte, error) {
	switch c {
	case None:
		return append(dst, src...), nil
	case Zlib:
		return deflate(&zlibWriters, dst, src)
	case Gzip:
		return deflate(&gzipWriters, dst, src)
	case Snappy:
		return appendBlocks(dst, src, encodeSnappy)
	case LZ4:
		return appendBlocks(dst, src, encodeLZ4)
	case Zstd:
		return encodeZstd(dst, src)
	case ZstdBlocks:
		return appendBlocks(dst, src, encodeZstd)
	}
	return nil, fmt.Errorf("%s can be read but not written: use snappy, lz4, zstd, gzip or zlib", c)
}

var errTooLarge = errors.New("it expands past its limit")

// Decompress appends to dst the content of the stream that is all of src. It
// fails if that is more than limit bytes.
func (c Codec) Decompress(dst, src []byte, limit int) ([]byte, error) {
	out, err := c.decompress(dst, src, limit)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%w of %d bytes", err, limit)
	}
	if err != nil {
		// Not wrapped: a caller must never take a cut stream for the end of its file.
		return nil, fmt.Errorf("bad %s data: %s", c, err.Error())
	}
	return out, nil
}

func (c Codec) decompress(dst, src []byte, limit int) ([]byte, error) {
	switch c {
	case Zlib:
		return inflate(&zlibReaders, dst, src, limit)
	case Gzip:
		return inflate(&gzipReaders, dst, src, limit)
	case Snappy:
		return decodeBlocks(dst, src, limit, decodeSnappy)
	case LZ4:
		return decodeBlocks(dst, src, limit, decodeLZ4)
	case Zstd, ZstdBlocks:
		if bytes.HasPrefix(src, []byte(zstdMagic)) {
			return decodeZstd(dst, src, limit)
		}
		return decodeBlocks(dst, src, limit, decodeZstd)
	case Bzip2:
		return inflate(&bzip2Readers, dst, src, limit)
	}
	if len(src) > limit {
		return nil, errTooLarge
	}
	return append(dst, src...), nil
}

package source

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/hbmr/hbmr/internal/codec"
)

// maxBlockText bounds a file in Hadoop's block framing, which is read whole.
const maxBlockText = 256 << 20

// textCodec is a compression that is known by its extension, as in Hadoop, or
// on standard input by its first bytes.
type textCodec struct {
	extensions []string
	magics     []string
	open       func(io.Reader) (io.ReadCloser, error)
}

func textCodecs() []textCodec {
	bzip2 := []string{"BZh1", "BZh2", "BZh3", "BZh4", "BZh5", "BZh6", "BZh7", "BZh8", "BZh9"} // by level
	return []textCodec{
		{[]string{".gz", ".gzip"}, []string{"\x1F\x8B\x08"}, func(in io.Reader) (io.ReadCloser, error) { return gzip.NewReader(in) }},
		{[]string{".zst", ".zstd"}, []string{"\x28\xB5\x2F\xFD"}, openZstdText},
		{[]string{".bz2"}, bzip2, func(in io.Reader) (io.ReadCloser, error) { return io.NopCloser(codec.NewBzip2Reader(in)), nil }},
		{[]string{".deflate"}, nil, func(in io.Reader) (io.ReadCloser, error) {
			return io.NopCloser(&zlibStreams{in: bufio.NewReader(in)}), nil
		}},
		{[]string{".snappy"}, nil, func(in io.Reader) (io.ReadCloser, error) { return openBlockText(in, codec.Snappy) }},
		{[]string{".lz4"}, nil, func(in io.Reader) (io.ReadCloser, error) { return openBlockText(in, codec.LZ4) }},
	}
}

// zlibStreams reads on after a stream's end, as Hadoop does and package zlib does not.
type zlibStreams struct {
	in      *bufio.Reader
	current io.Reader
}

func (z *zlibStreams) Read(b []byte) (n int, err error) {
	if z.current == nil {
		if _, err := z.in.Peek(1); err != nil {
			return 0, err
		}
		if z.current, err = zlib.NewReader(z.in); err != nil {
			return 0, err
		}
	}
	if n, err = z.current.Read(b); err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		z.current, err = nil, nil
	}
	return n, err
}

func openZstdText(in io.Reader) (io.ReadCloser, error) {
	const maxWindow = 128 << 20 // as in the zstd program
	decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func openBlockText(in io.Reader, c codec.Codec) (io.ReadCloser, error) {
	packed, err := io.ReadAll(io.LimitReader(in, maxBlockText+1))
	if err != nil {
		return nil, err
	}
	var text []byte
	if len(packed) > maxBlockText {
		err = fmt.Errorf("it has more than the limit of %d MiB", maxBlockText>>20)
	} else {
		text, err = c.Decompress(nil, packed, maxBlockText)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; if it is whole, pipe it in through hadoop fs -text or the program that made it", err)
	}
	return io.NopCloser(bytes.NewReader(text)), nil
}

// textCompression returns the codec that a file's name asks for, or nil.
func textCompression(url string) *textCodec {
	extension := strings.ToLower(path.Ext(url))
	for _, c := range textCodecs() {
		if slices.Contains(c.extensions, extension) {
			return &c
		}
	}
	return nil
}

// peekCompression returns the codec that a stream's first bytes show, or nil.
func peekCompression(in *bufio.Reader) (*textCodec, error) {
	const longestMagic = 4
	start, err := peekText(in, longestMagic)
	for _, c := range textCodecs() {
		if slices.ContainsFunc(c.magics, func(magic string) bool { return strings.HasPrefix(start, magic) }) {
			return &c, err
		}
	}
	return nil, err
}

// textExtension returns a file's extension, below that of its compression.
func textExtension(url string) string {
	if textCompression(url) != nil {
		url = strings.TrimSuffix(url, path.Ext(url))
	}
	return strings.ToLower(path.Ext(url))
}

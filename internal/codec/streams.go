package codec

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	zstdMagic = "\x28\xB5\x2F\xFD"
	// maxZstdWindow is what the reference decoder accepts by default.
	maxZstdWindow = 128 << 20
)

// Coders carry large tables, so they are kept between calls.
var (
	zlibWriters = sync.Pool{New: func() any { return &deflater{coder: zlib.NewWriter(nil)} }}
	gzipWriters = sync.Pool{New: func() any { return &deflater{coder: gzip.NewWriter(nil)} }}
	zstdWriters sync.Pool

	zlibReaders  = sync.Pool{New: func() any { return &inflater{open: openZlib} }}
	gzipReaders  = sync.Pool{New: func() any { return &inflater{open: openGzip} }}
	zstdReaders  = sync.Pool{New: func() any { return &inflater{open: openZstd} }}
	bzip2Readers = sync.Pool{New: func() any { return &inflater{open: openBzip2} }}
)

// deflater is a stream encoder and the slice that it appends to.
type deflater struct {
	coder interface {
		io.WriteCloser
		Reset(io.Writer)
	}
	out []byte
}

func (d *deflater) Write(p []byte) (int, error) {
	d.out = append(d.out, p...)
	return len(p), nil
}

func deflate(pool *sync.Pool, dst, src []byte) ([]byte, error) {
	d := pool.Get().(*deflater)
	defer pool.Put(d)
	d.out = dst
	d.coder.Reset(d)
	_, err := d.coder.Write(src)
	err = errors.Join(err, d.coder.Close())
	dst, d.out = d.out, nil
	return dst, err
}

func encodeZstd(dst, src []byte) ([]byte, error) {
	encoder, kept := zstdWriters.Get().(*zstd.Encoder)
	if !kept {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	defer zstdWriters.Put(encoder)
	return encoder.EncodeAll(src, dst), nil
}

func decodeZstd(dst, src []byte, limit int) ([]byte, error) {
	return inflate(&zstdReaders, dst, src, limit)
}

// inflater is a stream decoder and its input.
type inflater struct {
	// open points the previous decoder, or a new one if that is nil, at src.
	open  func(previous, src io.Reader) (io.Reader, error)
	coder io.Reader
	src   bytes.Reader
	probe [1]byte
}

func inflate(pool *sync.Pool, dst, src []byte, limit int) ([]byte, error) {
	in := pool.Get().(*inflater)
	defer pool.Put(in)
	in.src.Reset(src)
	defer in.src.Reset(nil)
	coder, err := in.open(in.coder, &in.src)
	if err != nil {
		return nil, err
	}
	in.coder = coder
	for start := len(dst); err == nil; {
		var n int
		if len(dst) < cap(dst) {
			n, err = coder.Read(dst[len(dst):cap(dst)])
			dst = dst[:len(dst)+n]
		} else if n, err = coder.Read(in.probe[:]); n > 0 { // a buffer that fits exactly is not grown
			dst = append(slices.Grow(dst, min(len(dst)+len(src), limit)), in.probe[0])
		}
		if len(dst)-start > limit {
			return nil, errTooLarge
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if in.src.Len() > 0 {
		return nil, errors.New("other bytes follow its end")
	}
	return dst, nil
}

func openZlib(previous, src io.Reader) (io.Reader, error) {
	if previous == nil {
		return zlib.NewReader(src)
	}
	return previous, previous.(zlib.Resetter).Reset(src, nil)
}

func openGzip(previous, src io.Reader) (io.Reader, error) {
	if previous == nil {
		return gzip.NewReader(src)
	}
	return previous, previous.(*gzip.Reader).Reset(src)
}

func openZstd(previous, src io.Reader) (io.Reader, error) {
	if previous == nil {
		return zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return previous, previous.(*zstd.Decoder).Reset(src)
}

func openBzip2(previous, src io.Reader) (io.Reader, error) {
	if previous == nil {
		return NewBzip2Reader(src), nil
	}
	previous.(*bzip2Reader).reset(src)
	return previous, nil
}

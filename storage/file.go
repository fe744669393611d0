package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// content is a store's open file. Its callers ask only for ranges that are
// not empty and lie within size, and they notice a short answer.
type content interface {
	size() int64
	io.ReaderAt
	stream(start, end int64) io.ReadCloser
	io.Closer
}

// File is a file open for reading. It is safe for concurrent use.
type File struct {
	path    Path
	content content
}

// Open opens p for reading. All reads of the file end with ctx.
func (p Path) Open(ctx context.Context) (*File, error) {
	content, err := p.store.open(ctx, p.name)
	if err != nil {
		return nil, p.wrap("open", err)
	}
	return &File{p, content}, nil
}

// ErrTooLarge is wrapped by the error of [Path.ReadFile] for a file above its limit.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile returns the content of p, which may have up to limit bytes.
func (p Path) ReadFile(ctx context.Context, limit int64) ([]byte, error) {
	file, err := p.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Size() > limit {
		return nil, p.wrap("read", fmt.Errorf("%w: it has %d bytes, above the limit of %d", ErrTooLarge, file.Size(), limit))
	}
	data := make([]byte, file.Size())
	if _, err := file.ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// Size returns the length that the file had when it was opened. Reads stop there.
// For an HDFS file that is still being written it takes in all synced bytes, and
// so can exceed Info.Size.
func (f *File) Size() int64 { return f.content.size() }

// ReadAt implements io.ReaderAt. Each call can cost a request, so use Stream
// to read in sequence.
func (f *File) ReadAt(b []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, f.readError(offset, fs.ErrInvalid)
	}
	want := int(min(int64(len(b)), max(f.Size()-offset, 0)))
	if want > 0 {
		if n, err := f.content.ReadAt(b[:want], offset); n < want {
			return n, f.readError(offset+int64(n), err)
		}
	}
	if want < len(b) {
		return want, io.EOF
	}
	return want, nil
}

// Stream reads from start up to end, or up to Size if that is less. On HDFS
// and S3 it keeps one connection and reads ahead. Closing it early is cheap,
// so a reader that does not know where it will stop can ask for the rest of
// the file. Read it in large pieces, and close it before the File.
func (f *File) Stream(start, end int64) io.ReadCloser {
	return &stream{file: f, offset: start, end: min(end, f.Size())}
}

// Close releases the file.
func (f *File) Close() error { return f.path.wrap("close", f.content.Close()) }

// readError hides an early io.EOF, which a caller could take for the real end.
func (f *File) readError(offset int64, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file ends there but had %d bytes; run again once nothing writes to it", f.Size())
	}
	return f.path.wrap("read", fmt.Errorf("at byte %d: %w", offset, bare(err)))
}

type stream struct {
	file        *File
	offset, end int64
	source      io.ReadCloser // nil until the first read
	err         error
}

func (s *stream) Read(b []byte) (int, error) {
	switch {
	case s.err != nil:
		return 0, s.err
	case s.offset < 0:
		return 0, s.file.readError(s.offset, fs.ErrInvalid)
	case s.offset >= s.end:
		return 0, io.EOF
	case s.source == nil:
		s.source = s.file.content.stream(s.offset, s.end)
	}
	n, err := s.source.Read(b)
	if s.offset += int64(n); err != nil && s.offset < s.end {
		s.err = s.file.readError(s.offset, err)
	}
	return n, s.err
}

func (s *stream) Close() error {
	source := s.source
	s.source, s.err = nil, s.file.path.wrap("read", fs.ErrClosed)
	if source == nil {
		return nil
	}
	return s.file.path.wrap("close", source.Close())
}

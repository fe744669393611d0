package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/hbmr/hbmr/storage"
)

// File is an open HFile. It reads as a [storage.File] does, and follows the
// file when HBase moves it. It is safe for concurrent use.
type File struct {
	ctx   context.Context
	entry StoreFile

	mu sync.Mutex
	// opened ends with the current handle. Reads may still be using the others.
	opened []handle
}

type handle struct {
	*storage.File
	path storage.Path
}

// Open finds and opens the HFile, and checks its Size. All reads end with ctx.
// If it is nowhere, the error wraps fs.ErrNotExist.
func (f StoreFile) Open(ctx context.Context) (*File, error) {
	first, err := f.find(ctx)
	if err != nil {
		return nil, err
	}
	f.Size = first.Size()
	return &File{ctx: ctx, entry: f, opened: []handle{first}}, nil
}

func (f StoreFile) find(ctx context.Context) (handle, error) {
	var denied error
	// The second round finds a file that moved to a place just tried.
	for _, path := range slices.Repeat(f.Paths(), 2) {
		file, err := path.Open(ctx)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, fs.ErrPermission): // S3 can say so of a missing file too
			if denied == nil {
				denied = err
			}
		case err != nil:
			return handle{}, err
		case f.Size > 0 && file.Size() != f.Size:
			_ = file.Close() // nothing was read
			return handle{}, fmt.Errorf("store file %s is damaged: it has %d bytes and should have %d", path, file.Size(), f.Size)
		default:
			return handle{file, path}, nil
		}
	}
	if denied != nil {
		return handle{}, explain(denied)
	}
	return handle{}, fmt.Errorf("store file %s is missing, and not in the archive either: %w", f, fs.ErrNotExist)
}

// explain adds what is needed to an error about permissions.
func explain(err error) error {
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w; reading a table's files needs read access to HBase's root directory: "+
		"run as HBase's own user (HADOOP_USER_NAME, or its keytab), or get that access", err)
}

// Size returns the file's length.
func (f *File) Size() int64 { return f.entry.Size }

// Path returns where the file was last found.
func (f *File) Path() storage.Path { return f.current().path }

func (f *File) current() handle {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.opened[len(f.opened)-1]
}

// follow returns a new handle if a read failed because the file has moved, and
// otherwise the error that ends the read.
func (f *File) follow(failed handle, cause error) (handle, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if current := f.opened[len(f.opened)-1]; current != failed {
		return current, nil
	}
	if _, err := failed.path.Stat(f.ctx); !errors.Is(err, fs.ErrNotExist) || len(f.opened) > len(f.entry.Paths()) {
		return failed, explain(cause)
	}
	moved, err := f.entry.find(f.ctx)
	if err != nil {
		return failed, err
	}
	f.opened = append(f.opened, moved)
	return moved, nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(b []byte, offset int64) (int, error) {
	for from := f.current(); ; {
		n, err := from.ReadAt(b, offset)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if from, err = f.follow(from, err); err != nil {
			return n, err
		}
	}
}

// Stream is as [storage.File.Stream].
func (f *File) Stream(start, end int64) io.ReadCloser {
	from := f.current()
	return &stream{ReadCloser: from.Stream(start, end), file: f, from: from, offset: start, end: end}
}

// Close releases the file.
func (f *File) Close() (err error) {
	for _, opened := range f.opened {
		err = errors.Join(err, opened.Close())
	}
	return err
}

type stream struct {
	io.ReadCloser
	file        *File
	from        handle
	offset, end int64
}

func (s *stream) Read(b []byte) (int, error) {
	for {
		n, err := s.ReadCloser.Read(b)
		if s.offset += int64(n); err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if s.from, err = s.file.follow(s.from, err); err != nil {
			return n, err
		}
		_ = s.Close() // it has failed already
		if s.ReadCloser = s.from.Stream(s.offset, s.end); n > 0 {
			return n, nil
		}
	}
}

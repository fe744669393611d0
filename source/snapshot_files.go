package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// opensAtOnce is how many of a region's files are opened at a time.
const opensAtOnce = 4

// regionFiles are a region's open files.
type regionFiles struct {
	// stores has the files that serve each family.
	stores    [][]store.File
	handles   []*scannedFile
	bytesRead atomic.Int64
}

// scannedFile is a file that one scanner reads. It adds up what is read, as a
// measure of progress.
type scannedFile struct {
	*snapshot.File
	total *atomic.Int64
	// With prefetch, large reads in sequence come from a stream, which stands at next.
	prefetch bool
	stream   io.ReadCloser
	next     int64
}

func (f *scannedFile) ReadAt(b []byte, offset int64) (int, error) {
	f.total.Add(int64(len(b)))
	if offset != f.next {
		f.endStream()
	} else if f.prefetch && f.stream == nil && len(b) >= streamPiece/2 {
		f.stream = f.Stream(offset, f.Size())
	}
	if f.next = offset + int64(len(b)); f.stream == nil {
		return f.File.ReadAt(b, offset)
	}
	return io.ReadFull(f.stream, b)
}

func (f *scannedFile) endStream() {
	if f.stream != nil {
		_ = f.stream.Close() // what it fetched in vain does not matter
		f.stream = nil
	}
}

// prefetch has the files fetch their next bytes while the last are decoded.
func (r *regionFiles) prefetch() {
	for _, handle := range r.handles {
		handle.prefetch = true
	}
}

func openRegion(ctx context.Context, region snapshot.Region, families []schema.Family) (*regionFiles, error) {
	files := &regionFiles{stores: make([][]store.File, len(families))}
	var group errgroup.Group
	group.SetLimit(opensAtOnce)
	for i, family := range families {
		entries := region.Stores[family.Name]
		files.stores[i] = make([]store.File, len(entries))
		for j, entry := range entries {
			handle := &scannedFile{total: &files.bytesRead}
			files.handles = append(files.handles, handle)
			group.Go(func() (err error) {
				if handle.File, err = entry.Open(ctx); err == nil {
					files.stores[i][j], err = readStoreFile(entry, handle)
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, files.close())
	}
	for i := range files.stores {
		files.stores[i] = store.Serving(files.stores[i])
	}
	files.bytesRead.Store(0)
	return files, nil
}

// storeHandle is a [snapshot.File], or one that is wrapped.
type storeHandle interface {
	io.ReaderAt
	Size() int64
	Path() storage.Path
}

// readStoreFile reads what describes an open file.
func readStoreFile(entry snapshot.StoreFile, handle storeHandle) (file store.File, err error) {
	file = store.File{Name: entry.Name, URL: handle.Path().String(), Top: entry.Half == snapshot.Top}
	if file.Top {
		file.Rows.Start = entry.SplitRow
	} else if entry.Half == snapshot.Bottom {
		file.Rows.Stop = entry.SplitRow
	}
	if file.Reader, err = hfile.Open(handle, handle.Size()); err != nil {
		return file, fmt.Errorf("store file %s: %w", file.URL, err)
	}
	return file, nil
}

func (r *regionFiles) close() (err error) {
	for _, handle := range r.handles {
		if handle.endStream(); handle.File != nil {
			err = errors.Join(err, handle.Close())
		}
	}
	return err
}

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
	handles   []*countedFile
	bytesRead atomic.Int64
}

// countedFile adds up what is read from a file, as a measure of progress.
type countedFile struct {
	*snapshot.File
	total *atomic.Int64
}

func (f *countedFile) ReadAt(b []byte, offset int64) (int, error) {
	f.total.Add(int64(len(b)))
	return f.File.ReadAt(b, offset)
}

func openRegion(ctx context.Context, region snapshot.Region, families []schema.Family) (*regionFiles, error) {
	files := &regionFiles{stores: make([][]store.File, len(families))}
	var group errgroup.Group
	group.SetLimit(opensAtOnce)
	for i, family := range families {
		entries := region.Stores[family.Name]
		files.stores[i] = make([]store.File, len(entries))
		for j, entry := range entries {
			handle := &countedFile{total: &files.bytesRead}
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
		if handle.File != nil {
			err = errors.Join(err, handle.Close())
		}
	}
	return err
}

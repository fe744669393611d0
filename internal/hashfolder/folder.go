package hashfolder

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/seqfile"
	"github.com/hbmr/hbmr/storage"
)

const (
	remedy = "fetch a whole copy of the folder, or run hashtable again"
	// maxManifestSize leaves room for the sizes of a million hash files.
	maxManifestSize = 16 << 20
)

// Folder is a finished hash folder. It is safe for concurrent use.
type Folder struct {
	Manifest
	Path storage.Path
	// files holds each hash file's rows.
	files []cell.Range
}

// Open reads a folder's manifest and partitions, and checks both ends of each
// hash file. It refuses a folder that is unfinished, cut or mixed with another.
func Open(ctx context.Context, path storage.Path) (*Folder, error) {
	f := &Folder{Path: path}
	if err := f.readManifest(ctx); err != nil {
		return nil, err
	}
	var partitions [][]byte
	err := eachPair(ctx, path.Join(PartitionsName), seqfile.NoValues, 0, func(row, _ []byte) (bool, error) {
		partitions = append(partitions, bytes.Clone(row))
		return len(partitions) < f.Files, nil
	})
	if err != nil {
		return nil, err
	}
	if f.files = f.Rows.Cut(partitions); len(f.files) != f.Files || len(partitions) != f.Files-1 {
		return nil, fmt.Errorf("%s does not divide rows %s among the manifest's %d hash files; %s", path.Join(PartitionsName), f.Rows, f.Files, remedy)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for file := range f.files {
		group.Go(func() error { return f.checkEnds(ctx, file) })
	}
	if err = group.Wait(); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return f, err
}

func (f *Folder) readManifest(ctx context.Context) error {
	path := f.Path.Join(ManifestName)
	text, err := path.ReadFile(ctx, maxManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := f.Path.Stat(ctx); err != nil {
			return err
		}
		return fmt.Errorf("%s has no manifest, so it is not the output of a hashtable that finished; wait for that run, or repeat it", f.Path)
	}
	if errors.Is(err, storage.ErrTooLarge) {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	if err != nil {
		return err
	}
	if f.Manifest, err = decodeManifest(text); err != nil {
		return fmt.Errorf("read %s: %w; %s", path, err, remedy)
	}
	return nil
}

// checkEnds proves that a hash file starts with its partition's first row, and
// is as long as the manifest and the index say.
func (f *Folder) checkEnds(ctx context.Context, file int) error {
	path, rows := f.Path.Join(DataName(file)), f.files[file]
	if f.Ours != nil {
		info, err := path.Stat(ctx)
		if err != nil {
			return err
		}
		if want := f.Ours.DataSizes[file]; info.Size != want {
			return fmt.Errorf("%s has %d bytes, and the manifest says %d; %s", path, info.Size, want, remedy)
		}
	}
	starts := false
	err := ReadData(ctx, path, 0, func(row []byte, _ Digest) (bool, error) {
		starts = bytes.Equal(row, rows.Start)
		return false, nil
	})
	if err != nil {
		return err
	}
	if !starts {
		return fmt.Errorf("%s does not start at row '%s', as the manifest and the partitions say; %s", path, cell.Escape(rows.Start), remedy)
	}
	return f.readFile(ctx, file, func([]byte) bool { return true }, func([]byte, Digest) bool { return true })
}

// readFile visits a hash file's batches, from the last entry of its index that
// skips accepts, until visit returns false.
func (f *Folder) readFile(ctx context.Context, file int, skips func(row []byte) bool, visit func([]byte, Digest) bool) error {
	var indexed []byte
	var offset int64
	err := eachPair(ctx, f.Path.Join(IndexName(file)), seqfile.LongValues, 0, func(row, value []byte) (bool, error) {
		if !skips(row) {
			return false, nil
		}
		indexed, offset = append(indexed[:0], row...), int64(binary.BigEndian.Uint64(value))
		return true, nil
	})
	if err != nil {
		return err
	}
	// In a compressed block, other rows can come before the indexed one.
	path, found := f.Path.Join(DataName(file)), offset == 0
	err = ReadData(ctx, path, offset, func(row []byte, digest Digest) (bool, error) {
		if !f.files[file].Contains(row) {
			return false, fmt.Errorf("%s holds row '%.200s', outside its partition %s; %s", path, cell.Escape(row), f.files[file], remedy)
		}
		found = found || bytes.Equal(row, indexed)
		return !found || visit(row, digest), nil
	})
	if err == nil && !found {
		return fmt.Errorf("%s lacks row '%.200s', which its index names; %s", path, cell.Escape(indexed), remedy)
	}
	return err
}

// Batch is a range of rows and their digest.
type Batch struct {
	Rows   cell.Range
	Digest Digest
}

// Batches yields the batches that start at or after a row. An error ends them.
func (f *Folder) Batches(ctx context.Context, from []byte) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		first := sort.Search(len(f.files), func(i int) bool { return f.files[i].StopsAfter(from) })
		skips := func(row []byte) bool { return bytes.Compare(row, from) <= 0 }
		var batch Batch
		open, more := false, true
		for file := first; more && file < len(f.files); file++ {
			err := f.readFile(ctx, file, skips, func(row []byte, digest Digest) bool {
				if bytes.Compare(row, from) < 0 {
					return true
				}
				if batch.Rows.Stop = bytes.Clone(row); open {
					more = yield(batch, nil)
				}
				batch, open = Batch{Rows: cell.Range{Start: batch.Rows.Stop}, Digest: digest}, true
				return more
			})
			if err != nil {
				yield(Batch{}, err)
				return
			}
		}
		if batch.Rows.Stop = f.Rows.Stop; open && more {
			yield(batch, nil)
		}
	}
}

package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// listFiles returns the files that paths name as files, folders or patterns:
// in the order of paths and then by name, each once. Names that start with _
// or . are left out unless a path names them. An empty folder adds nothing.
func listFiles(ctx context.Context, paths []storage.Path, recursive bool) ([]storage.Info, error) {
	l := fileList{recursive: recursive, seen: map[storage.Path]bool{}}
	for _, path := range paths {
		matches, err := path.Match(ctx)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if err := l.add(ctx, match); err != nil {
				return nil, err
			}
		}
	}
	return l.files, nil
}

type fileList struct {
	recursive bool
	seen      map[storage.Path]bool
	files     []storage.Info
}

func (l *fileList) add(ctx context.Context, info storage.Info) error {
	if l.seen[info.Path] {
		return nil
	}
	l.seen[info.Path] = true
	if info.Mode.IsRegular() {
		l.files = append(l.files, info)
		return nil
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a pipe, a device or a broken link; give a file, or - for standard input", info.Path)
	}
	children, err := info.Path.List(ctx)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.Path.Hidden() {
			continue
		}
		if child.IsDir() && !l.recursive {
			return fmt.Errorf("%s is a folder inside the input; name the files, or read folders too with "+
				"-Dmapreduce.input.fileinputformat.input.dir.recursive=true", child.Path)
		}
		if err := l.add(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

// maxCuts keeps a tiny --split-size from exhausting memory.
const maxCuts = 1 << 18

// splitFiles divides files into splits that keep their order. It cuts large
// files evenly where splittable allows, and packs small ones, empty ones too.
// It asks splittable only about files that are large enough to cut.
func splitFiles(files []storage.Info, splittable func(storage.Info) bool, settings mapreduce.Settings) []mapreduce.Split {
	// Opening a file costs about as much as reading this many bytes. Counting
	// that spreads thousands of tiny files over the workers.
	const openCost = 32 << 10
	var total int64
	for _, file := range files {
		total += file.Size + openCost
	}
	limit := max(settings.SplitSizeFor(total, settings.Workers(0)), (total-openCost*int64(len(files)))/maxCuts)

	var splits []mapreduce.Split
	var room int64 // left in the last split
	for _, file := range files {
		pieces := int64(1)
		if file.Size > limit && splittable(file) {
			pieces = (file.Size + limit - 1) / limit
		}
		var start int64
		for ; pieces > 0; pieces-- {
			size := (file.Size - start) / pieces
			if start > 0 || size+openCost > room {
				splits, room = append(splits, mapreduce.Split{}), limit
			}
			last := &splits[len(splits)-1]
			last.Files = append(last.Files, mapreduce.FileRange{
				URL: file.Path.String(), Start: start, End: start + size, FileSize: file.Size, Modified: file.Modified,
			})
			last.Size += size
			room -= size + openCost
			start += size
		}
	}
	return splits
}

// workersAt returns the workers that suit files on the store of path; 0 is the usual number.
func workersAt(ctx context.Context, path storage.Path) int {
	if streams := path.Streams(ctx); streams > runtime.GOMAXPROCS(0) {
		return streams
	}
	return 0
}

// openFile opens a split's file, and refuses one whose size is not the plan's.
func openFile(ctx context.Context, resolver *storage.Resolver, part mapreduce.FileRange) (*storage.File, error) {
	path, err := resolver.Resolve(part.URL)
	if err != nil {
		return nil, err
	}
	file, err := path.Open(ctx)
	if err != nil {
		return nil, err
	}
	if file.Size() != part.FileSize {
		file.Close()
		return nil, fmt.Errorf("%s has %d bytes but had %d when the run began; run again once nothing writes to it",
			path, file.Size(), part.FileSize)
	}
	return file, nil
}

// stdinURL stands for standard input in a split.
const stdinURL = "-"

// interruptible returns a reader of in whose reads end with ctx, as those of
// standard input do not.
func interruptible(ctx context.Context, in io.Reader) (_ io.Reader, release func()) {
	out, into := io.Pipe()
	go func() {
		_, err := io.Copy(into, in)
		into.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { into.CloseWithError(context.Cause(ctx)) })
	return out, func() { stop(); out.Close() }
}

// nameFile names the file in an error that does not.
func nameFile(name string, err error) error {
	if named, found := errors.AsType[*fs.PathError](err); found {
		return named
	} else if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

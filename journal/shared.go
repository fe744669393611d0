package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/storage"
)

// ErrNoJob says that a shared folder holds no journal.
var ErrNoJob = errors.New("holds no plan")

// Create starts a job in a folder on shared storage, which is missing or empty.
// It writes nothing before [Begin].
func Create(ctx context.Context, folder storage.Path, now time.Time, log *slog.Logger) (*Journal, error) {
	if files, err := folder.List(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if len(files) > 0 {
		return nil, fmt.Errorf("%s already holds %s; give each plan a new folder", folder, files[0].Path.Base())
	}
	j := newJournal(folder, log)
	j.begin(now, nil)
	return j, nil
}

// Begin takes the folder of the journal in ctx, which [Create] has returned.
// options are for [Journal.Options], and must hold no secret.
func Begin(ctx context.Context, options []string) error {
	j := scopeOf(ctx).journal
	if err := j.folder.Dir().MkdirAll(ctx, 0o777); err != nil {
		return err
	}
	if err := j.folder.MkdirAll(ctx, 0o700); err != nil {
		return err
	}
	j.header.Options = options
	return j.flush(ctx) // of two plans for one folder, this refuses the second
}

// Continue opens a shared job, to take it further. Only one process may do so at a time.
func Continue(ctx context.Context, folder storage.Path, log *slog.Logger) (*Journal, error) {
	j := newJournal(folder, log)
	j.resumed = true
	if err := j.load(ctx); err != nil {
		return nil, err
	}
	if j.header.ID == "" {
		return nil, fmt.Errorf("%s %w: check the path, or else its job is over", folder, ErrNoJob)
	}
	return j, nil
}

// Join opens a shared job for one of its workers. What a worker sets stays in its
// own process; it reports through [Send].
func Join(ctx context.Context, folder storage.Path, log *slog.Logger) (*Journal, error) {
	j, err := Continue(ctx, folder, log)
	if err == nil {
		j.worker = true
	}
	return j, err
}

// Options returns the words that the job was started with.
func (j *Journal) Options() []string { return j.header.Options }

// InWorker reports whether this process is one of a job's workers. It then takes
// the job's earlier steps again only to learn their results.
func InWorker(ctx context.Context) bool { return Active(ctx) && scopeOf(ctx).journal.worker }

// Send durably adds a value for [Received]. Any number of processes may send at once.
func Send[T any](ctx context.Context, name string, value T) error {
	encoded, err := encode(value)
	if err != nil {
		return err
	}
	// A worker that comes too late must not bring the folder back.
	j := scopeOf(ctx).journal
	if _, err := j.segmentPath(j.next - 1).Stat(ctx); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w any more", j.folder, ErrNoJob)
	} else if err != nil {
		return err
	}
	files, _ := Files(ctx)
	return (&segment{Entries: []entry{{Name: name, Value: encoded}}}).write(ctx, files.Join(name, rand.Text()))
}

// Received returns what has been sent under a name, in no order of time.
func Received[T any](ctx context.Context, name string) ([]T, error) {
	folder, _ := Files(ctx)
	files, err := folder.Join(name).List(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file storage.Info) bool { return file.Path.Hidden() }) // still being written
	values := make([]T, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i, file := range files {
		group.Go(func() error {
			s, err := readSegment(ctx, file.Path)
			for _, e := range s.Entries {
				err = errors.Join(err, decode(file.Path, e.Name, e.Value, &values[i]))
			}
			return err
		})
	}
	return values, group.Wait()
}

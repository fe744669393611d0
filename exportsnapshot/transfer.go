package exportsnapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"golang.org/x/time/rate"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// transfer is one attempt at a split.
type transfer struct {
	*copier
	task  *mapreduce.Task
	piece []byte
	done  int64 // the bytes of the files that are finished
}

func (t *transfer) export(ctx context.Context, entry snapshot.StoreFile) error {
	from, err := entry.Open(ctx)
	if err != nil {
		return err
	}
	defer from.Close()
	to := entry.Archived(t.To)
	intact, err := t.keepOrRemove(ctx, from, to)
	if err != nil {
		return err
	}
	if counters := t.task.Counters; intact && (!t.again || t.present[to.String()]) {
		counters.Add(Group, "FILES_SKIPPED", 1)
		counters.Add(Group, "BYTES_SKIPPED", from.Size())
	} else {
		if !intact {
			if err := t.copy(ctx, from, to); err != nil {
				return err
			}
		}
		counters.Add(Group, "FILES_COPIED", 1)
		counters.Add(Group, "BYTES_EXPECTED", from.Size())
		counters.Add(Group, "BYTES_COPIED", from.Size())
	}
	if err := t.setAccess(ctx, to, t.Mode); err != nil {
		return err
	}
	t.done += from.Size()
	t.progress(0)
	return nil
}

// keepOrRemove reports whether to is already a copy of from. It removes a file that is not.
func (t *transfer) keepOrRemove(ctx context.Context, from *snapshot.File, to storage.Path) (bool, error) {
	existing, err := to.Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if existing.Size == from.Size() {
		if t.SkipChecksums {
			return true, nil
		}
		sum, err := t.pump(ctx, io.Discard, from.Stream(0, from.Size()), t.sourceLimit)
		if err != nil {
			return false, err
		}
		if same, err := t.matches(ctx, to, from.Size(), sum); same || err != nil {
			return same, err
		}
	}
	// The file that is there may be the only good one, and other snapshots may need it.
	if err := checkHFile(from); err != nil {
		return false, fmt.Errorf("%s differs from %s, and is kept because that fails its check: %w", to, from.Path(), err)
	}
	t.Settings.Logger().Warn(fmt.Sprintf("%s is damaged and will be replaced", to))
	return false, to.Remove(ctx)
}

func checkHFile(file *snapshot.File) error {
	reader, err := hfile.Open(file, file.Size())
	if err != nil {
		return err
	}
	return reader.Check()
}

func (t *transfer) copy(ctx context.Context, from *snapshot.File, to storage.Path) error {
	mode := t.Mode
	if mode == 0 {
		info, err := from.Path().Stat(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a file that has just moved gets the usual mode
			return err
		}
		mode = cmp.Or(info.Mode.Perm(), 0o666)
	}
	draft := to
	if t.again {
		draft = draftOf(to)
	}
	out, err := draft.Create(ctx, mode)
	if err != nil {
		return err
	}
	defer out.Abort()
	sum, err := t.pump(ctx, &reporter{Writer: out, transfer: t}, from.Stream(0, from.Size()), t.sourceLimit)
	if err != nil {
		return err
	}
	if err = out.Commit(); err == nil && draft != to {
		err = draft.Rename(ctx, to)
	}
	if err != nil && (!t.again || !errors.Is(err, fs.ErrExist)) { // another attempt may have been faster
		return err
	}
	if !t.SkipChecksums {
		if same, err := t.matches(ctx, to, from.Size(), sum); err != nil {
			return err
		} else if !same {
			return errors.Join(fmt.Errorf("%s does not read back as it was written; check that store, and run again", to), to.Remove(ctx))
		}
	}
	return nil
}

// matches reads a file of the target to its end.
func (t *transfer) matches(ctx context.Context, path storage.Path, size int64, want uint32) (bool, error) {
	file, err := path.Open(ctx)
	if err != nil {
		return false, err
	}
	defer file.Close()
	sum, err := t.pump(ctx, io.Discard, file.Stream(0, file.Size()), t.targetLimit)
	return sum == want && file.Size() == size, err
}

// pump copies a stream within a limit, closes it and returns its checksum. That
// is CRC-32, since the CRC-32C of an HFile's blocks is part of what it sums.
func (t *transfer) pump(ctx context.Context, out io.Writer, in io.ReadCloser, limit *rate.Limiter) (sum uint32, _ error) {
	defer in.Close()
	for {
		n, readErr := in.Read(t.piece)
		if readErr != nil && readErr != io.EOF {
			return 0, readErr
		}
		if err := limit.WaitN(ctx, n); err != nil {
			return 0, err
		}
		if limit == t.sourceLimit {
			if err := t.task.Pace(ctx, 0, int64(n)); err != nil {
				return 0, err
			}
		}
		sum = crc32.Update(sum, crc32.IEEETable, t.piece[:n])
		if _, err := out.Write(t.piece[:n]); err != nil || readErr == io.EOF {
			return sum, err
		}
	}
}

func (t *transfer) progress(partial int64) {
	t.task.SetProgress(float64(t.done+partial) / float64(max(t.task.Split.Size, 1)))
}

// reporter shows a large file's progress.
type reporter struct {
	io.Writer
	transfer *transfer
	written  int64
}

func (r *reporter) Write(b []byte) (int, error) {
	r.written += int64(len(b))
	r.transfer.progress(r.written)
	return r.Writer.Write(b)
}

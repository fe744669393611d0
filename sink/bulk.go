package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

// bulk writes HFiles into a staging folder, and loads them once all are there.
type bulk struct {
	hfiles
	staging *staging // nil unless it needs removing
}

// The names of a step's values in the journal.
func (b *bulk) folderName() string { return "staging for " + b.Name.String() }
func (b *bulk) filesName() string  { return "files for " + b.Name.String() }
func (b *bulk) loadedName() string { return "loaded " + b.Name.String() }

func (b *bulk) Check(ctx context.Context, input mapreduce.Traits) (mapreduce.Needs, error) {
	if b.Files == nil {
		return mapreduce.Needs{}, errors.New("a bulk load needs the target's Files, to reach its file system")
	}
	needs, err := b.hfiles.Check(ctx, input)
	if err != nil {
		return needs, err
	}
	// A root that is wrong, or not given, is for Prepare to deal with.
	if root, err := b.Files.Resolve(b.Client.Config().Get("hbase.rootdir", "file:///")); err == nil {
		needs.Workers = max(needs.Workers, root.Streams(ctx))
	}
	return needs, b.checkLoadable()
}

func (b *bulk) Prepare(ctx context.Context, input mapreduce.Traits) error {
	if err := b.hfiles.Prepare(ctx, input); err != nil {
		return err
	}
	hold, holder, err := b.heldStaging(ctx)
	if err != nil {
		return err
	}
	own, _, err := journal.Get[string](ctx, b.folderName())
	switch isOwn := holder == journal.ThisJob && hold.Folder == own; {
	case err != nil:
	case journal.Has(ctx, b.loadedName()):
		if isOwn && !journal.InWorker(ctx) {
			err = b.Reclaim(ctx)
		}
	case isOwn:
		if b.staging, err = b.findStaging(ctx, b.Client.RejoinBulkLoad(b.Name, own)); err != nil {
			b.staging, err = nil, fmt.Errorf("the job's HFiles cannot be found: %w; if they are gone, %s", err, journal.Afresh)
		}
	default:
		if b.staging, err = b.openStaging(ctx, nil); err == nil {
			journal.Set(ctx, b.folderName(), b.staging.Folder())
		}
	}
	b.home = b.staging
	return err
}

func (b *bulk) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	if b.staging == nil { // an earlier call has loaded everything
		return nil
	}
	err := journal.Once(ctx, b.loadedName(), func() error {
		pieces, err := b.waiting(ctx, receipts)
		if err != nil {
			return err
		}
		l := b.newLoader(b.staging, b.maxSize)
		if err := l.load(ctx, pieces); err != nil {
			return fmt.Errorf("%w; %d HFiles were loaded before that", err, l.loaded.Load())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.Discard(ctx)
}

// waiting returns the job's files that no server has taken.
func (b *bulk) waiting(ctx context.Context, receipts []mapreduce.Receipt) (pieces []*piece, err error) {
	var staged map[string]string
	if journal.Resumed(ctx) {
		if staged, err = b.staging.list(ctx); err != nil {
			return nil, err
		}
	}
	begun := journal.Has(ctx, b.filesName())
	files, err := journal.Pin(ctx, b.filesName(), func() ([]storedFile, error) {
		files, err := b.collect(ctx, receipts)
		if err == nil && staged != nil {
			staged, err = b.staging.list(ctx) // with the joined ones
		}
		if i := slices.IndexFunc(files, func(f storedFile) bool { return staged != nil && staged[stem(f.Name)] == "" }); err == nil && i >= 0 {
			err = fmt.Errorf("an HFile of family %q was written and is gone from the staging folder; %s", files[i].Family, journal.Afresh)
		}
		return files, err
	})
	if err != nil {
		return nil, err
	}
	confirmed, err := b.LoadedEarlier(ctx)
	if err != nil {
		return nil, err
	}
	l := b.newLoader(b.staging, b.maxSize)
	for _, file := range files {
		p := &piece{storedFile: file}
		if confirmed[stem(file.Name)] {
			continue
		}
		// A server may still be at work on a killed run's call, and must not find the file.
		var err error
		if begun {
			p.Name = cmp.Or(staged[stem(file.Name)], file.Name)
			err = l.withdraw(ctx, p)
		}
		switch {
		case err == nil:
			pieces = append(pieces, p)
		case !errors.Is(err, errTaken):
			return nil, err
		case b.tracksFiles(file.Family) || b.staging.serversCopy():
			return nil, fmt.Errorf("an HFile of family %q has left the staging folder, and no server has confirmed that it serves it; %s", file.Family, journal.Afresh)
		}
	}
	// From here on, a file that leaves the folder has been loaded.
	return pieces, journal.Flush(ctx)
}

// Discard cannot take back what was loaded: a new run loads the same cells again.
func (b *bulk) Discard(ctx context.Context) error {
	if b.staging != nil {
		b.staging.close(ctx)
		b.staging = nil
	}
	return nil
}

package sink

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/mapreduce"
)

// bulk writes HFiles into a staging folder, and loads them once all are there.
type bulk struct {
	hfiles
	staging *staging // nil unless it needs removing
}

func (b *bulk) Check(ctx context.Context, input mapreduce.Traits) (mapreduce.Needs, error) {
	needs, err := b.hfiles.Check(ctx, input)
	if err != nil {
		return needs, err
	}
	return needs, b.checkLoadable()
}

func (b *bulk) Prepare(ctx context.Context, input mapreduce.Traits) (err error) {
	if err := b.hfiles.Prepare(ctx, input); err != nil {
		return err
	}
	b.staging, err = b.openStaging(ctx)
	b.home = b.staging
	return err
}

func (b *bulk) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	if b.staging == nil { // an earlier call has loaded everything
		return nil
	}
	files, err := b.collect(ctx, receipts)
	if err != nil {
		return err
	}
	pieces := make([]*piece, len(files))
	for i, file := range files {
		pieces[i] = &piece{storedFile: file}
	}
	l := b.newLoader(b.staging, b.maxSize)
	if err := l.load(ctx, pieces); err != nil {
		return fmt.Errorf("%w; %d HFiles were loaded before that, and a new run loads all", err, l.loaded.Load())
	}
	b.staging.close(ctx)
	b.staging = nil
	return nil
}

// Discard cannot take back what was loaded: a new run loads the same cells again.
func (b *bulk) Discard(ctx context.Context) error {
	if b.staging != nil {
		b.staging.close(ctx)
		b.staging = nil
	}
	return nil
}

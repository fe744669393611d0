package sink

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// hfileOutput leaves HFiles in a folder, as Java's HFileOutputFormat2 does.
type hfileOutput struct {
	hfiles
	folder Folder

	mu      sync.Mutex
	created map[storage.Path]bool
}

func (o *hfileOutput) Check(ctx context.Context, input mapreduce.Traits) (mapreduce.Needs, error) {
	if err := o.folder.Check(ctx); err != nil {
		return mapreduce.Needs{}, err
	}
	return o.hfiles.Check(ctx, input)
}

func (o *hfileOutput) Prepare(ctx context.Context, input mapreduce.Traits) error {
	o.home, o.created = o, map[storage.Path]bool{}
	if err := o.folder.Prepare(ctx); err != nil {
		return err
	}
	return o.hfiles.Prepare(ctx, input)
}

// Commit first removes the files of failed attempts, and those that were joined.
func (o *hfileOutput) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	files, err := o.collect(ctx, receipts)
	if err != nil {
		return err
	}
	for _, file := range files {
		delete(o.created, o.path(file))
	}
	var group errgroup.Group
	group.SetLimit(fileCalls)
	for spare := range o.created {
		group.Go(func() error { return spare.Remove(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := o.folder.Commit(ctx); err != nil {
		return err
	}
	o.log.Info(fmt.Sprintf("%s holds %d HFiles for %s; load them with completebulkload", o.folder.Path, len(files), o.Name))
	return nil
}

func (o *hfileOutput) Discard(ctx context.Context) error { return o.folder.Discard(ctx) }

// create names files in plain hex: Java's loader skips many other names.
func (o *hfileOutput) create(ctx context.Context, family string) (string, *storage.Writer, error) {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	name := hex.EncodeToString(random[:])
	o.mu.Lock()
	o.created[o.folder.Path.Join(family, name)] = true
	o.mu.Unlock()
	out, err := o.folder.Create(ctx, family+"/"+name)
	return name, out, err
}

func (o *hfileOutput) seal(context.Context, storedFile) error { return nil }

func (o *hfileOutput) path(file storedFile) storage.Path {
	return o.folder.Path.Join(file.Family, file.Name)
}

package sink

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// hfileOutput leaves HFiles in a folder, as Java's HFileOutputFormat2 does.
type hfileOutput struct {
	hfiles
	folder Folder
}

func (o *hfileOutput) Check(ctx context.Context, input mapreduce.Traits) (mapreduce.Needs, error) {
	if err := o.folder.Check(ctx); err != nil {
		return mapreduce.Needs{}, err
	}
	needs, err := o.hfiles.Check(ctx, input)
	needs.Workers = max(needs.Workers, o.folder.Path.Streams(ctx))
	return needs, err
}

func (o *hfileOutput) Prepare(ctx context.Context, input mapreduce.Traits) error {
	o.home = o
	if err := o.folder.Prepare(ctx); err != nil {
		return err
	}
	return o.hfiles.Prepare(ctx, input)
}

// Commit first removes the files of failed attempts, and those that were joined.
func (o *hfileOutput) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	if o.folder.Finished() {
		return o.folder.Commit(ctx)
	}
	// The joined files are recorded before their parts are removed.
	files, err := journal.Pin(ctx, "files in "+o.folder.Path.String(), func() ([]storedFile, error) { return o.collect(ctx, receipts) })
	if err != nil {
		return err
	}
	if err := journal.Flush(ctx); err != nil {
		return err
	}
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Family + "/" + file.Name
	}
	if err := o.folder.Keep(ctx, names); err != nil {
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
	out, err := o.folder.Create(ctx, family+"/"+name)
	return name, out, err
}

func (o *hfileOutput) seal(context.Context, storedFile) error { return nil }

func (o *hfileOutput) path(file storedFile) storage.Path {
	return o.folder.Path.Join(file.Family, file.Name)
}

package exportsnapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

const (
	// spareSuffix names the copy that stands in while a snapshot is replaced.
	spareSuffix = ".hbmr-new"
	// publishTimeout bounds the last step, which an interrupt does not stop.
	publishTimeout = 2 * time.Minute
	// fileCalls is how many small calls to a file system run at once.
	fileCalls = 16
)

// publisher is the job's sink. It makes the snapshot appear once its files are there.
type publisher struct {
	*Options
	source *snapshot.Snapshot
	copier *copier
}

func (o *Options) finished(name string) storage.Path { return snapshot.Folder(o.To).Join(name) }
func (o *Options) staged(name string) storage.Path   { return snapshot.Folder(o.To).Join(".tmp", name) }

// exists reports whether a folder holds a snapshot. Its description is written last.
func exists(ctx context.Context, folder storage.Path) (bool, error) {
	_, err := folder.Join(snapshot.InfoFile).Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// CheckTarget refuses a Target that is taken, unless Overwrite is set.
func (o *Options) CheckTarget(ctx context.Context) error {
	hold, holder, err := journal.Held[stagedHold](ctx, o.holdName())
	if err != nil || o.Overwrite || holder == journal.ThisJob && hold.Publishing {
		return err
	}
	if found, err := exists(ctx, o.finished(o.Target)); found || err != nil {
		return cmp.Or(err, o.taken())
	}
	if found, err := exists(ctx, o.staged(o.Target)); found && hold.Name != o.Target || err != nil {
		return cmp.Or(err, fmt.Errorf("%s belongs to an export that is running or was killed; if none is running, pass --overwrite", o.staged(o.Target)))
	}
	return nil
}

func (o *Options) taken() error {
	return fmt.Errorf("the snapshot %s exists; pass --overwrite or another --target", o.finished(o.Target))
}

func (p *publisher) Check(ctx context.Context, _ mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{}, p.CheckTarget(ctx)
}

// Prepare stages the manifest before the files, which keeps a master at the target from
// cleaning the HFiles out of its archive as they arrive.
func (p *publisher) Prepare(ctx context.Context, _ mapreduce.Traits) error {
	hold, holder, err := journal.Held[stagedHold](ctx, p.holdName())
	if err = cmp.Or(err, p.notePresent(ctx)); err != nil || journal.InWorker(ctx) || journal.Has(ctx, publishedName) {
		p.copier.again = true
		return err
	}
	switch p.copier.again = holder != journal.Nobody; holder {
	case journal.ThisJob:
		// A publishing that was cut short is done again, over what it has left.
		p.Overwrite = p.Overwrite || hold.Publishing
		if staged, err := exists(ctx, p.staged(p.Target)); staged && !hold.Publishing || err != nil {
			return err
		}
	case journal.AbandonedJob:
		if err := p.unstage(ctx, hold.Name); err != nil {
			return err
		}
		fallthrough
	default:
		if err := journal.Hold(ctx, p.holdName(), stagedHold{Name: p.Target}); err != nil {
			return err
		}
	}
	for _, link := range p.source.MOBLinks {
		if err := p.writeFile(ctx, p.To.Join(link), nil); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, folder := range p.archiveFolders() {
		if err := p.makeFolder(ctx, folder); err != nil {
			return err
		}
	}
	return p.write(ctx, p.staged(p.Target), p.Target)
}

// archiveFolders returns the target's folders for the snapshot's files, each once.
func (p *publisher) archiveFolders() (folders []storage.Path) {
	seen := map[storage.Path]bool{}
	for _, file := range p.source.Files {
		if folder := file.Archived(p.To).Dir(); !seen[folder] {
			folders, seen[folder] = append(folders, folder), true
		}
	}
	return folders
}

func (p *publisher) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return mapreduce.NoCells{}.Open(ctx, task)
}

func (p *publisher) Commit(ctx context.Context, _ []mapreduce.Receipt) error {
	err := journal.Once(ctx, publishedName, func() error { return p.commit(ctx) })
	if err == nil {
		journal.Finally(ctx, func() { journal.Release(ctx, p.holdName()) })
	}
	return err
}

func (p *publisher) commit(ctx context.Context) error {
	if err := p.checkFiles(ctx); err != nil {
		return err
	}
	if p.copier.again {
		if err := p.removeDrafts(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	found, err := exists(ctx, p.finished(p.Target))
	if err != nil || found && !p.Overwrite {
		return cmp.Or(err, p.taken())
	}
	if err := journal.Hold(ctx, p.holdName(), stagedHold{Name: p.Target, Publishing: true}); err != nil {
		return err
	}
	spare := p.Target + spareSuffix
	if !found {
		if err := p.publish(ctx, p.Target); err != nil || !p.copier.again {
			return err
		}
		return remove(ctx, p.finished(spare))
	}

	// No store swaps two folders in one step, so a whole spare covers the gap.
	if err := p.write(ctx, p.staged(spare), spare); err != nil {
		return err
	}
	if err := p.publish(ctx, spare); err != nil {
		return err
	}
	if err := p.publish(ctx, p.Target); err != nil {
		return fmt.Errorf("%w; the new snapshot is whole under the name %s", err, spare)
	}
	return remove(ctx, p.finished(spare))
}

func (p *publisher) Discard(ctx context.Context) error {
	defer journal.Release(ctx, p.holdName())
	return p.unstage(ctx, p.Target)
}

func (p *publisher) unstage(ctx context.Context, name string) error {
	return errors.Join(remove(ctx, p.staged(name)), remove(ctx, p.staged(name+spareSuffix)))
}

// checkFiles looks once more for every file, since a cleaner may have been at work.
func (p *publisher) checkFiles(ctx context.Context) error {
	if p.SkipTargetCheck {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fileCalls)
	for _, file := range p.source.Files {
		group.Go(func() error {
			info, err := file.Archived(p.To).Stat(ctx)
			if err == nil && info.Size != file.Size {
				err = fmt.Errorf("%s has %d bytes and should have %d; run again", info.Path, info.Size, file.Size)
			}
			return err
		})
	}
	return group.Wait()
}

// publish puts a staged snapshot in the place of whatever has its name.
func (p *publisher) publish(ctx context.Context, name string) error {
	if err := remove(ctx, p.finished(name)); err != nil {
		return err
	}
	if err := p.staged(name).Rename(ctx, p.finished(name)); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if err := p.write(ctx, p.finished(name), name); err != nil {
		return err
	}
	return remove(ctx, p.staged(name))
}

// write makes folder hold the snapshot under a name, and nothing else.
func (p *publisher) write(ctx context.Context, folder storage.Path, name string) error {
	info, err := p.source.Info(name, !p.ResetTTL)
	if err != nil {
		return err
	}
	if err := remove(ctx, folder); err != nil {
		return err
	}
	if err := p.writeFile(ctx, folder.Join(snapshot.ManifestFile), p.source.Manifest); err != nil {
		return err
	}
	return p.writeFile(ctx, folder.Join(snapshot.InfoFile), info)
}

// remove takes the description first, so that half a snapshot is none.
func remove(ctx context.Context, folder storage.Path) error {
	if err := folder.Join(snapshot.InfoFile).Remove(ctx); err != nil {
		return err
	}
	return folder.RemoveAll(ctx)
}

package exportsnapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"strings"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// The names of the step's values in the journal.
const (
	// presentName lists the files that the target had before the job.
	presentName   = "present"
	publishedName = "published"
)

// stagedHold is a job's record of the snapshot that it has staged.
type stagedHold struct {
	Name string
	// Publishing says that a finished snapshot of that name may be the job's own.
	Publishing bool
}

func (o *Options) holdName() string { return "a staged snapshot under " + o.To.String() }

const draftPrefix, draftSuffix = ".hbmr-", ".tmp"

// draftOf returns a name of this process's own beside a file, where HDFS would
// have all writers of the file share one.
func draftOf(file storage.Path) storage.Path {
	if file.Scheme() != "hdfs" {
		return file
	}
	return file.Dir().Join(draftPrefix + rand.Text() + draftSuffix)
}

// archive visits what the folders of the snapshot's files hold at the target.
func (p *publisher) archive(ctx context.Context, visit func(storage.Path) error) error {
	for _, folder := range p.archiveFolders() {
		files, err := folder.List(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, file := range files {
			if err := visit(file.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// notePresent lets the copier count as copied what a killed attempt has copied.
func (p *publisher) notePresent(ctx context.Context) (err error) {
	if journal.Active(ctx) {
		p.copier.present, err = journal.Pin(ctx, presentName, func() (map[string]bool, error) {
			present := map[string]bool{}
			return present, p.archive(ctx, func(file storage.Path) error {
				present[file.String()] = true
				return nil
			})
		})
	}
	return err
}

// removeDrafts removes the files that killed attempts were writing.
func (p *publisher) removeDrafts(ctx context.Context) error {
	return p.archive(ctx, func(file storage.Path) error {
		if strings.HasPrefix(file.Base(), draftPrefix) && strings.HasSuffix(file.Base(), draftSuffix) {
			return file.Remove(ctx)
		}
		return nil
	})
}

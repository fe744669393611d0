package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"sync"
	"time"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

const (
	// fileCalls is how many small calls to a file system run at once.
	fileCalls = 16
	// cleanupTimeout bounds each of two tries to remove a staging folder after an interrupt.
	cleanupTimeout = 3 * time.Second
)

// staging is the folder from which servers take HFiles. What is in it is open
// to all, since a secured server acts as its own user; its secret name keeps
// other users out.
type staging struct {
	*hbase.BulkLoad
	folder storage.Path
	log    *slog.Logger
	// hold names the folder in the journal.
	hold string

	mu       sync.Mutex
	families map[string]bool // those that may have a folder, and whether it is ready
}

// openStaging has the cluster make a staging folder, which some of a user's files
// may pass through.
func (t *target) openStaging(ctx context.Context, files []HFile) (*staging, error) {
	if err := t.Reclaim(ctx); err != nil {
		return nil, err
	}
	load, err := t.Client.PrepareBulkLoad(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	// Only the server knew the name until now, so a kill before this leaves an empty folder.
	hold := stagingHold{Folder: load.Folder()}
	held := journal.Hold(ctx, t.stagingName(), hold)
	s, err := t.findStaging(ctx, load)
	if err = cmp.Or(held, err); err == nil && files != nil {
		for _, file := range files {
			if s.mayMove(file.Path) {
				hold.Movable = append(hold.Movable, movableFile{file.Path.String(), file.Family, file.Mode.Perm()})
			}
		}
		err = journal.Hold(ctx, s.hold, hold)
	}
	if err != nil {
		s.close(ctx)
		return nil, err
	}
	return s, nil
}

// findStaging finds a load's folder from here. Its result can be closed even if it fails.
func (t *target) findStaging(ctx context.Context, load *hbase.BulkLoad) (s *staging, err error) {
	s = &staging{BulkLoad: load, log: t.log, hold: t.stagingName(), families: map[string]bool{}}
	parent, name := path.Split(load.Folder())
	serversRoot, parent := path.Split(parent[:max(len(parent)-1, 0)])
	// A configured root may reach the same files by another name, or be another cluster's.
	for _, root := range []string{t.Client.Config().Get("hbase.rootdir", serversRoot), serversRoot} {
		if s.folder, err = t.findInRoot(ctx, root, parent, name); err == nil {
			return s, nil
		}
	}
	return s, fmt.Errorf("a bulk load needs the files of %s, which its servers have at %s: %w; "+
		"give that cluster's site files with --conf or --peer.conf, or set hbase.rootdir to the URL that reaches them from here", t.Client, serversRoot, err)
}

// findInRoot returns an existing path under url, if that is the cluster's root directory.
func (t *target) findInRoot(ctx context.Context, url string, elements ...string) (none storage.Path, _ error) {
	root, err := t.Files.Resolve(url)
	if err != nil {
		return none, err
	}
	if scheme := root.Scheme(); scheme != "hdfs" && scheme != "file" {
		return none, fmt.Errorf("%s cannot rename files, which a safe load relies on", root)
	}
	// A secured cluster hides its id. The staging folder's random name is proof enough.
	if err := snapshot.CheckRoot(ctx, root, t.Client.ID()); err != nil && !errors.Is(err, fs.ErrPermission) {
		return none, err
	}
	info, err := root.Join(elements...).Stat(ctx)
	return info.Path, err
}

// newName returns a free name in a family's folder. It is not one that a store
// file can have, so that a server always renames the file, which is how it
// gets its sequence id.
func (s *staging) newName(ctx context.Context, family, stem string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if folder := s.folder.Join(family); !s.families[family] {
		if err := folder.MkdirAll(ctx, 0o777); err != nil {
			return "", err
		}
		if err := folder.Chmod(ctx, 0o777); err != nil {
			return "", err
		}
		s.families[family] = true
	}
	return stem + rand.Text()[:8], nil
}

func (s *staging) create(ctx context.Context, family string) (string, *storage.Writer, error) {
	name, err := s.newName(ctx, family, newStem())
	if err != nil {
		return "", nil, err
	}
	out, err := s.folder.Join(family, name).Create(ctx, 0o600)
	return name, out, err
}

func (s *staging) seal(ctx context.Context, file storedFile) error {
	return s.path(file).Chmod(ctx, 0o666)
}

func (s *staging) path(file storedFile) storage.Path { return s.folder.Join(file.Family, file.Name) }

// serversCopy reports whether servers copy a staged file and leave it, as they
// do on a local file system.
func (s *staging) serversCopy() bool { return s.folder.Scheme() == "file" }

// close deletes the folder with all in it, even after ctx has ended. A failure
// is only worth a warning, since the table is none the worse for it.
func (s *staging) close(ctx context.Context) {
	if err := removeStaging(ctx, s.Cleanup, s.remove); err != nil {
		s.log.Warn("the staging folder is left behind: " + err.Error())
		return // the next run of a failed job removes it
	}
	journal.Release(ctx, s.hold)
}

// removeStaging first gives a server little time, since the table may be gone or
// offline. After that, only the end of ctx is a reason to hurry.
func removeStaging(ctx context.Context, byServer, byHand func(context.Context) error) error {
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if byServer(brief) == nil {
		return nil
	}
	patient, cancel := wait.Linger(ctx, cleanupTimeout)
	defer cancel()
	if byHand(patient) == nil {
		return nil
	}
	return byServer(patient)
}

// remove empties the folder. Only HBase's user may remove the folder itself.
func (s *staging) remove(ctx context.Context) error {
	if s.folder == (storage.Path{}) {
		return fs.ErrNotExist
	}
	var errs []error
	for family := range s.families {
		errs = append(errs, s.folder.Join(family).RemoveAll(ctx))
	}
	if err := s.folder.Remove(ctx); !errors.Is(err, fs.ErrNotExist) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

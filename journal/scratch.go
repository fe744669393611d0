package journal

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/storage"
)

// Scratch makes the files that receipts refer to. They are among the journal's
// files, and so reach every process of the job. Without a journal they are in a
// temporary folder, until Close.
type Scratch struct {
	// Dir holds that temporary folder; "" is the system's.
	Dir string

	mu        sync.Mutex
	temporary string
}

// Create starts a file that is closed to other users, and returns its name for [OpenScratch].
func (s *Scratch) Create(ctx context.Context) (name string, out *storage.Writer, err error) {
	folder := "scratch"
	if !Active(ctx) {
		folder, err = s.makeTemporary()
	}
	name = path.Join(folder, rand.Text())
	var file storage.Path
	if err == nil {
		file, err = scratchPath(ctx, name)
	}
	if err == nil {
		out, err = file.Create(ctx, 0o600)
	}
	if err != nil {
		return "", nil, fmt.Errorf("%w; name a folder with room as --work-dir", err)
	}
	return name, out, nil
}

func (s *Scratch) makeTemporary() (_ string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.temporary == "" {
		if s.temporary, err = os.MkdirTemp(s.Dir, "hbmr-scratch-"); err != nil {
			return "", err
		}
	}
	return filepath.Abs(s.temporary)
}

// Close removes the temporary folder, if there is one.
func (s *Scratch) Close() error { return os.RemoveAll(s.temporary) }

// OpenScratch opens a file that a [Scratch] has made.
func OpenScratch(ctx context.Context, name string) (*storage.File, error) {
	file, err := scratchPath(ctx, name)
	if err != nil {
		return nil, err
	}
	return file.Open(ctx)
}

// RemoveScratch frees a file's room early. One that stays goes with its folder.
func RemoveScratch(ctx context.Context, name string) {
	if file, err := scratchPath(ctx, name); err == nil {
		_ = file.Remove(ctx)
	}
}

func scratchPath(ctx context.Context, name string) (storage.Path, error) {
	if path.IsAbs(name) {
		return localPath(name)
	}
	return scopeOf(ctx).journal.files().Join(name), nil
}

func localPath(name string) (storage.Path, error) {
	return storage.NewResolver(&conf.Config{}).Resolve("file://" + name)
}

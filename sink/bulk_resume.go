package sink

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// stagingHold is a job's record of its staging folder.
type stagingHold struct {
	// Folder is as the servers know it.
	Folder string
	// Movable are the user's files that may pass through it.
	Movable []movableFile
}

type movableFile struct {
	URL, Family string
	Mode        fs.FileMode
}

// A staged file is renamed whenever it is offered again, and keeps its stem.
const (
	stagedPrefix = "hbmr"
	stemSize     = len(stagedPrefix) + 26
)

func stem(name string) string { return name[:min(len(name), stemSize)] }

func newStem() string { return stem(stagedPrefix + rand.Text()) }

// stemOf returns the stem under which a user's own file is staged.
func stemOf(url string) string {
	sum := sha256.Sum256([]byte(url))
	return stem(stagedPrefix + base32.StdEncoding.EncodeToString(sum[:]))
}

// list returns the names of the staged files, by their stems.
func (s *staging) list(ctx context.Context) (map[string]string, error) {
	names := map[string]string{}
	families, err := s.folder.List(ctx)
	for _, family := range families {
		files, err := family.Path.List(ctx)
		if err != nil {
			return nil, err
		}
		s.families[family.Path.Base()] = s.families[family.Path.Base()] // for close
		for _, file := range files {
			names[stem(file.Path.Base())] = file.Path.Base()
		}
	}
	return names, err
}

func (t Table) stagingName() string { return "a staging folder for " + t.Name.String() }
func (t Table) takenName() string   { return "taken by " + t.Name.String() }

func (t Table) heldStaging(ctx context.Context) (stagingHold, journal.Holder, error) {
	return journal.Held[stagingHold](ctx, t.stagingName())
}

// LoadedEarlier returns the URLs of the files that earlier processes of the job
// in ctx have loaded.
func (t Table) LoadedEarlier(ctx context.Context) (map[string]bool, error) {
	names, err := journal.All[string](ctx, t.takenName())
	loaded := map[string]bool{}
	for _, name := range names {
		loaded[name] = true
	}
	return loaded, err
}

// Reclaim removes the staging folder that a killed run of the job in ctx has left.
// It first puts a user's files from there back in their places.
func (t Table) Reclaim(ctx context.Context) error {
	hold, holder, err := t.heldStaging(ctx)
	if err != nil || holder == journal.Nobody {
		return err
	}
	to := &target{Table: t, log: mapreduce.Settings{}.Logger()}
	s, err := to.findStaging(ctx, t.Client.RejoinBulkLoad(t.Name, hold.Folder))
	if errors.Is(err, fs.ErrNotExist) {
		journal.Release(ctx, t.stagingName())
		return nil
	} else if err != nil {
		return err
	}
	staged, err := s.list(ctx)
	if err != nil {
		return err
	}
	if len(hold.Movable) > 0 {
		if to.schema, err = t.Client.Describe(ctx, t.Name); err != nil {
			return fmt.Errorf("%w; %s may hold files of yours", err, s.folder)
		}
	}
	for _, file := range hold.Movable {
		origin, err := t.Files.Resolve(file.URL)
		if err != nil {
			return err
		}
		if taken, err := s.giveBack(ctx, file, staged[stemOf(file.URL)], origin); err != nil {
			return err
		} else if taken && holder == journal.ThisJob && !to.tracksFiles(file.Family) {
			journal.Add(ctx, t.takenName(), file.URL)
		}
	}
	if err := journal.Flush(ctx); err != nil {
		return err
	}
	s.close(ctx)
	return nil
}

// giveBack moves a user's file to its origin, if it is staged under a name. It
// reports whether the file is in neither place, since a server has taken it.
func (s *staging) giveBack(ctx context.Context, file movableFile, name string, origin storage.Path) (taken bool, _ error) {
	if name == "" {
		_, err := origin.Stat(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		return false, err
	}
	staged := s.folder.Join(file.Family, name)
	switch moved, err := relocate(ctx, staged, origin); {
	case errors.Is(err, errTaken):
		return true, nil
	case err != nil:
		return false, err
	case !moved:
		return false, fmt.Errorf("cannot move %s back to %s; move it yourself, and run again", staged, origin)
	}
	return false, origin.Chmod(ctx, file.Mode)
}

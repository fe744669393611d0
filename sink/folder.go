package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

const (
	// successName marks a finished folder, as in Hadoop.
	successName = "_SUCCESS"
	// claimName marks a folder that a run is writing. Only one run can create it.
	claimName = "_RUNNING"
)

// Folder is the output folder of a sink that writes files. Its methods follow
// the steps of a mapreduce.Sink. It must not be copied once it is in use.
type Folder struct {
	Path storage.Path
	// Mode is given to the folders that the run makes, less the umask; 0 is 0o777.
	Mode fs.FileMode
	// Owns, if set, recognises the sink's files among what an earlier process has
	// left. Those named part-* or _*, and HFiles, are recognised in any case.
	Owns func(name string) bool

	made  bool   // the folder did not exist before
	claim string // the content of this run's claim, from when it may exist

	mu    sync.Mutex
	names map[string]bool // files and sub-folders that the run may have created
	// inherited says that names has yet to take in the files of earlier processes.
	inherited bool
}

// Check refuses a path that is taken. An empty folder is free, and so is one that
// the job in ctx has left unfinished.
func (f *Folder) Check(ctx context.Context) error {
	if _, holder, err := f.earlierHold(ctx); err != nil || holder != journal.Nobody {
		return err
	}
	_, err := f.checkEmpty(ctx, false)
	return err
}

// checkEmpty refuses a folder that holds anything. Once the folder is claimed,
// the claim and the drafts of rival claims do not count.
func (f *Folder) checkEmpty(ctx context.Context, claimed bool) (exists bool, err error) {
	info, err := f.Path.Stat(ctx)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return false, err
	}
	if !info.IsDir() {
		return true, takenError{f.Path, "is a file"}
	}
	children, err := f.Path.List(ctx)
	if err != nil {
		return true, err
	}
	children = slices.DeleteFunc(children, func(child storage.Info) bool {
		return claimed && (child.Path.Base() == claimName || strings.HasPrefix(child.Path.Base(), "."))
	})
	switch {
	case slices.ContainsFunc(children, func(child storage.Info) bool { return child.Path.Base() == claimName }):
		return true, takenError{f.Path, claimedReason}
	case len(children) > 0:
		return true, takenError{f.Path, "already holds " + children[0].Path.Base()}
	}
	return true, nil
}

const claimedReason = "belongs to another run, which is still writing or was killed"

type takenError struct {
	path   storage.Path
	reason string
}

func (e takenError) Error() string {
	return fmt.Sprintf("the output %s %s; remove it or choose another folder", e.path, e.reason)
}

func (takenError) Unwrap() error { return fs.ErrExist }

// Prepare makes the folder and claims it. Of several runs, at most one succeeds.
func (f *Folder) Prepare(ctx context.Context) error {
	if ready, err := f.takeOver(ctx); ready || err != nil {
		return err
	} else if journal.InWorker(ctx) {
		return fmt.Errorf("%s is not the plan's output; give a path that is the same for every worker", f.Path)
	}
	exists, err := f.checkEmpty(ctx, false)
	if err != nil {
		return err
	}
	f.made, f.names = !exists, map[string]bool{}
	claim := "hbmr run " + rand.Text() + " is writing this folder.\n"
	if err := journal.Hold(ctx, f.holdName(), folderHold{Claim: claim, Made: f.made}); err != nil {
		return err
	}
	if err := f.Path.Dir().MkdirAll(ctx, 0o777); err != nil {
		return err
	}
	if err := f.Path.MkdirAll(ctx, cmp.Or(f.Mode, 0o777)); err != nil {
		return err
	}
	f.claim = claim
	if err := f.Path.Join(claimName).WriteFile(ctx, []byte(f.claim), 0o666); errors.Is(err, fs.ErrExist) {
		f.made, f.claim = false, ""
		return takenError{f.Path, claimedReason}
	} else if err != nil {
		return err
	}
	// Another run may have come and gone since the first look.
	if _, err = f.checkEmpty(ctx, true); err == nil {
		journal.Set(ctx, f.claimedName(), true)
	}
	return err
}

// Create starts a file. Its name may lead through sub-folders, as in
// family/file. If an earlier attempt of this run used the name, its file is
// removed. Create is safe for concurrent use.
func (f *Folder) Create(ctx context.Context, name string) (*storage.Writer, error) {
	if !fs.ValidPath(name) || name == "." {
		return nil, fmt.Errorf("%q is not a name inside %s", name, f.Path)
	}
	if err := f.checkClaim(ctx); err != nil {
		return nil, err
	}
	if err := f.inherit(ctx); err != nil {
		return nil, err
	}
	file := f.Path.Join(name)
	f.mu.Lock()
	repeated := f.names[name]
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		f.names[parent] = true
	}
	f.mu.Unlock()
	if repeated {
		if err := file.Remove(ctx); err != nil {
			return nil, err
		}
	}
	if file.Dir() != f.Path {
		if err := file.Dir().MkdirAll(ctx, cmp.Or(f.Mode, 0o777)); err != nil {
			return nil, err
		}
	}
	writer, err := file.Create(ctx, 0o666)
	if err == nil {
		f.mu.Lock()
		f.names[name] = true
		f.mu.Unlock()
	}
	return writer, err
}

// Commit marks the folder as finished with an empty _SUCCESS. It is safe to repeat.
func (f *Folder) Commit(ctx context.Context) error {
	if !f.Finished() {
		if err := f.finish(ctx); err != nil {
			return err
		}
	}
	journal.Finally(ctx, func() { journal.Release(ctx, f.holdName()) })
	return nil
}

func (f *Folder) finish(ctx context.Context) error {
	if err := journal.Hold(ctx, f.holdName(), folderHold{Claim: f.claim, Made: f.made, Whole: true}); err != nil {
		return err
	}
	writer, err := f.Create(ctx, successName)
	if err != nil {
		return err
	}
	if err := writer.Commit(); err != nil {
		return err
	}
	if err := f.Path.Join(claimName).Remove(ctx); err != nil {
		return err
	}
	f.claim = ""
	return nil
}

func (f *Folder) checkClaim(ctx context.Context) error {
	held, err := f.hasClaim(ctx, f.claim)
	if err == nil && !held {
		return fmt.Errorf("the output %s was removed or taken over during the run; run again", f.Path)
	}
	return err
}

// hasClaim reports whether the folder is still a run's. Somebody may have
// removed it, and another run may have made it again.
func (f *Folder) hasClaim(ctx context.Context, claim string) (bool, error) {
	content, err := f.Path.Join(claimName).ReadFile(ctx, int64(len(claim)))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrTooLarge) {
		return false, nil
	}
	return err == nil && string(content) == claim, err
}

// Discard removes what this run created, and the folder if the run made it and
// nothing else is in it. Prepare may follow.
func (f *Folder) Discard(ctx context.Context) error {
	if f.claim != "" {
		if held, err := f.hasClaim(ctx, f.claim); err != nil {
			return err
		} else if !held {
			f.claim, f.names = "", nil // files of those names are another run's
		} else if err := f.inherit(ctx); err != nil {
			return err
		}
	}
	if err := f.removeOwn(ctx); err != nil {
		return err
	}
	made := f.made
	f.made, f.claim, f.names, f.inherited = false, "", nil, false
	journal.Set(ctx, f.claimedName(), false)
	if journal.Release(ctx, f.holdName()); made && f.Check(ctx) == nil {
		return f.Path.Remove(ctx)
	}
	return nil
}

// removeOwn removes _SUCCESS first, children before parents, and the claim last.
func (f *Folder) removeOwn(ctx context.Context) error {
	var rounds [][]string // the last goes first
	for name := range f.names {
		depth := strings.Count(name, "/")
		for len(rounds) <= depth {
			rounds = append(rounds, nil)
		}
		rounds[depth] = append(rounds[depth], name)
	}
	if f.names[successName] {
		rounds = append(rounds, []string{successName})
	}
	for _, names := range slices.Backward(rounds) {
		if err := f.remove(ctx, names); err != nil {
			return err
		}
	}
	if f.claim == "" {
		return nil
	}
	return f.Path.Join(claimName).Remove(ctx)
}

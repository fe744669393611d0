package sink

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/journal"
)

// folderHold is a job's record of its output folder.
type folderHold struct {
	Claim string
	Made  bool
	// Whole says that nothing is missing but _SUCCESS.
	Whole bool
}

func (f *Folder) holdName() string { return "the unfinished output " + f.Path.String() }

// claimedName is true in the journal while receipts can refer to the folder's files.
func (f *Folder) claimedName() string { return "claimed " + f.Path.String() }

// earlierHold returns who has the folder, if that is an earlier process of this
// job or a job that this one replaces. A finished job's folder is nobody's.
func (f *Folder) earlierHold(ctx context.Context) (hold folderHold, holder journal.Holder, err error) {
	if hold, holder, err = journal.Held[folderHold](ctx, f.holdName()); err != nil || holder == journal.Nobody {
		return hold, holder, err
	}
	if held, err := f.hasClaim(ctx, hold.Claim); held || err != nil {
		return hold, holder, err
	}
	if holder == journal.ThisJob && hold.Whole {
		_, err := f.Path.Join(successName).Stat(ctx)
		if hold.Claim = ""; !errors.Is(err, fs.ErrNotExist) {
			return hold, holder, err
		}
	}
	if claimed, _, err := journal.Get[bool](ctx, f.claimedName()); err != nil {
		return hold, holder, err
	} else if claimed {
		return hold, holder, fmt.Errorf("the output %s has been removed or taken over since the job began; %s", f.Path, journal.Afresh)
	}
	return hold, journal.Nobody, f.removeClaimDraft(ctx)
}

// removeClaimDraft empties a folder in which an earlier run was killed while it
// wrote its claim.
func (f *Folder) removeClaimDraft(ctx context.Context) error {
	children, _ := f.Path.List(ctx) // the look that follows reports a failure
	if len(children) == 1 && regexp.MustCompile(draftName).MatchString(children[0].Path.Base()) {
		return children[0].Path.Remove(ctx)
	}
	return nil
}

// takeOver goes on in the job's own folder, or empties that of an abandoned one.
func (f *Folder) takeOver(ctx context.Context) (ready bool, _ error) {
	hold, holder, err := f.earlierHold(ctx)
	if err != nil || holder == journal.Nobody {
		return false, err
	}
	f.made, f.claim, f.names, f.inherited = hold.Made, hold.Claim, map[string]bool{}, !journal.InWorker(ctx)
	if holder == journal.AbandonedJob {
		return false, f.Discard(ctx)
	}
	f.names[successName] = hold.Claim == ""
	journal.Set(ctx, f.claimedName(), true)
	return true, nil
}

// draftName matches the files that a store has yet to give their names.
const draftName = `(^|/)\.hbmr-[^/]*\.tmp$`

// owned returns the files, and the folders of nothing else, that a job can have made.
func (f *Folder) owned(ctx context.Context) (names []string, _ error) {
	ours := regexp.MustCompile(draftName + `|^_[^/]*(/|$)|^part-[^/]*$|/[0-9a-f]{32}$`)
	var walk func(folder string) (allOurs bool, _ error)
	walk = func(folder string) (bool, error) {
		children, err := f.Path.Join(folder).List(ctx)
		allOurs := true
		for _, child := range children {
			name := path.Join(folder, child.Path.Base())
			owned := name != claimName && (ours.MatchString(name) || f.Owns != nil && f.Owns(name))
			if child.IsDir() {
				if owned, err = walk(name); err != nil {
					return false, err
				}
			}
			if allOurs = allOurs && owned; owned {
				names = append(names, name)
			}
		}
		return allOurs, err
	}
	_, err := walk("")
	return names, err
}

// inherit makes earlier processes' files this one's, and removes their drafts. It
// waits until this process writes, since workers may be at work before that.
func (f *Folder) inherit(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.inherited {
		return nil
	}
	names, err := f.owned(ctx)
	if err != nil {
		return err
	}
	isDraft := regexp.MustCompile(draftName).MatchString
	var drafts []string
	for _, name := range names {
		if f.names[name] = true; isDraft(name) {
			drafts = append(drafts, name)
		}
	}
	f.inherited = false
	return f.remove(ctx, drafts)
}

// Keep checks that the named files are there, and removes the job's others, such
// as those of attempts that did not count. In a finished folder it does nothing.
func (f *Folder) Keep(ctx context.Context, files []string) error {
	if f.Finished() {
		return nil
	}
	if err := f.checkClaim(ctx); err != nil {
		return err
	}
	names, err := f.owned(ctx)
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	for _, name := range files {
		missing[name] = true
	}
	var spare []string
	for i, name := range names {
		isFolder := i > 0 && strings.HasPrefix(names[i-1], name+"/")
		if !missing[name] && !isFolder {
			spare = append(spare, name)
		}
		delete(missing, name)
	}
	for name := range missing {
		return fmt.Errorf("%s was written and is gone; %s", f.Path.Join(name), journal.Afresh)
	}
	return f.remove(ctx, spare)
}

// Finished reports whether Commit has succeeded, here or in an earlier process.
func (f *Folder) Finished() bool { return f.claim == "" && f.names[successName] }

// remove works side by side, since the time for cleaning up is short.
func (f *Folder) remove(ctx context.Context, names []string) error {
	var group errgroup.Group
	group.SetLimit(fileCalls)
	for _, name := range names {
		group.Go(func() error { return f.Path.Join(name).Remove(ctx) })
	}
	return group.Wait()
}

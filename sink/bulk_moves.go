package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// errTaken says that a file is neither where it was nor where it was to go.
var errTaken = errors.New("the file is gone")

// relocate renames a file, and after a failure looks where it is. If the error
// is neither nil nor errTaken, the file may be in either place.
func relocate(ctx context.Context, from, to storage.Path) (moved bool, _ error) {
	ctx, cancel := lingering(ctx)
	defer cancel()
	if from.Rename(ctx, to) == nil {
		return true, nil
	}
	if _, err := from.Stat(ctx); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if _, err := to.Stat(ctx); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	if _, err := from.Dir().Stat(ctx); err != nil {
		return false, err
	}
	return false, errTaken
}

// moveIn brings a user's file into the staging folder, or else a copy of it.
func (l *loader) moveIn(ctx context.Context, p *piece) (err error) {
	if p.Name, err = l.staging.newName(ctx, p.Family, stemOf(p.origin.Path.String())); err != nil {
		return err
	}
	moved, err := relocate(ctx, p.origin.Path, l.staging.path(p.storedFile))
	if errors.Is(err, errTaken) {
		return fmt.Errorf("%s vanished during the load", p.origin.Path)
	} else if err != nil {
		return l.strand(p, err)
	}
	if moved {
		if l.staging.seal(ctx, p.storedFile) == nil {
			return nil
		}
		if err := l.takeBack(ctx, []*piece{p}, nil); err != nil { // it is another user's
			return err
		}
	}
	return l.copyIn(ctx, p)
}

// copyIn replaces a user's file by a copy in the staging folder.
func (l *loader) copyIn(ctx context.Context, p *piece) error {
	file, err := p.origin.Path.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	name, out, err := l.staging.create(ctx, p.Family)
	if err != nil {
		return err
	}
	defer out.Abort()
	in := file.Stream(0, file.Size())
	defer in.Close()
	if _, err := io.CopyBuffer(out, l.throttle.Reader(ctx, in), make([]byte, min(file.Size()+1, 1<<20))); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	p.Name, p.original = name, false
	return l.staging.seal(ctx, p.storedFile)
}

// takeBack learns what became of staged pieces by renaming them: a user's file
// to its old place, and ours to a new name. A server takes a file by a rename
// too, so only one of us succeeds, even if its call is still running.
// call is the one that has failed, if there was one.
func (l *loader) takeBack(ctx context.Context, pieces []*piece, call *failedCall) error {
	ctx, cancel := lingering(ctx)
	defer cancel()
	var first error
	var taken []*piece
	for _, p := range pieces {
		err := l.withdraw(ctx, p)
		switch {
		case errors.Is(err, errTaken) && call != nil && !l.tracksFiles(p.Family):
			taken = append(taken, p)
			continue
		case errors.Is(err, errTaken):
			err = fmt.Errorf("a server moved an HFile of family %q into the table's folder and did not confirm that it serves it; see its log", p.Family)
			p.doubt()
		case err != nil && p.original:
			err = l.strand(p, err)
		case err != nil, call != nil && !call.Refused && l.staging.serversCopy():
			p.doubt() // until another round loads it, which is harmless if this one did
		}
		first = cmp.Or(first, err)
	}
	if len(taken) == 0 {
		return first
	}
	err := l.settle(ctx, *call)
	if err != nil {
		journal.Add(ctx, l.doubtsName(), *call)
	}
	for _, p := range taken {
		if err == nil {
			l.markLoaded(ctx, p)
		} else if p.doubt(); p.original { // the next run misses it, and settles the call
			journal.Add(ctx, l.takenName(), p.origin.Path.String())
		}
	}
	return cmp.Or(first, err)
}

// failedCall is a call to load files that was refused, or else not answered.
type failedCall struct {
	Region  hbase.Region
	Refused bool
}

func (l *loader) doubtsName() string { return "unconfirmed by " + l.Name.String() }

// settle returns nil once the region serves the files that a failed call has taken.
func (l *loader) settle(ctx context.Context, call failedCall) error {
	if err := l.staging.EnsureServed(ctx, call.Region, call.Refused); err != nil {
		return fmt.Errorf("server %s moved HFiles into the region %s of %s, and did not confirm that it serves them: %w",
			call.Region.Server, call.Region.Rows, l.Name, err)
	}
	return nil
}

// settleEarlier settles what earlier runs could not, since this one counts their files as loaded.
func (l *loader) settleEarlier(ctx context.Context) error {
	calls, err := journal.All[failedCall](ctx, l.doubtsName())
	for _, call := range calls {
		if err := l.settle(ctx, call); err != nil {
			return err
		}
	}
	return err
}

func (l *loader) withdraw(ctx context.Context, p *piece) (err error) {
	from := l.staging.path(p.storedFile)
	if !p.original {
		if p.Name, err = l.staging.newName(ctx, p.Family, stem(p.Name)); err != nil {
			return err
		}
	}
	if moved, err := relocate(ctx, from, l.place(p)); err != nil {
		return err
	} else if !moved {
		return fmt.Errorf("cannot move %s to %s", from, l.place(p))
	}
	if p.original {
		if err := p.origin.Path.Chmod(ctx, p.origin.Mode.Perm()); err != nil {
			l.log.Warn("a file is back in its place, but maybe not with its old mode: " + err.Error())
		}
	}
	return nil
}

// strand notes that a user's file may be in the staging folder, which must then stay.
func (l *loader) strand(p *piece, cause error) error {
	p.origin.stranded = true
	p.doubt()
	l.log.Warn(fmt.Sprintf("%s may now be at %s", p.origin.Path, l.staging.path(p.storedFile)))
	return cause
}

func (p *piece) doubt() {
	if p.origin != nil {
		p.origin.doubtful.Store(true)
	}
}

// tracksFiles reports whether a family has a list of its files. Without one,
// every file in its folder is served.
func (t *target) tracksFiles(name string) bool {
	const key = "hbase.store.file-tracker.impl"
	family, _ := t.schema.Family(name)
	tracker := family.Attributes.Get(key, family.Configuration.Get(key, t.schema.Attributes.Get(key, "DEFAULT")))
	return !strings.EqualFold(tracker, "DEFAULT")
}

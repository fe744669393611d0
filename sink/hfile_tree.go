package sink

import (
	"context"
	"errors"
	"io/fs"

	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// Nested gives a table its own folder under an HFileOutput that several share, as
// Java does: NAMESPACE/TABLE, or TABLE in the default namespace unless namesDefault.
func (t Table) Nested(namesDefault bool) Table {
	folder := t.HFileOutput.Join(t.Name.Namespace, t.Name.Qualifier)
	if t.Name.Namespace == schema.DefaultNamespace && !namesDefault {
		folder = t.HFileOutput.Join(t.Name.Qualifier)
	}
	t.HFileOutput = &folder
	return t
}

// CheckTree refuses a folder for nested tables that is taken, unless that is by an
// earlier run of the job in ctx.
func CheckTree(ctx context.Context, tree storage.Path) error {
	what := "the folders in " + tree.String()
	_, holder, err := journal.Held[bool](ctx, what)
	if err == nil && holder == journal.Nobody {
		if err = (&Folder{Path: tree}).Check(ctx); err == nil {
			err = journal.Hold(ctx, what, true)
		}
	}
	journal.Finally(ctx, func() { journal.Release(ctx, what) })
	return err
}

// FinishTree marks a folder of nested tables as finished.
func FinishTree(ctx context.Context, tree storage.Path) error {
	if journal.InWorker(ctx) {
		return nil
	}
	err := tree.Join(successName).WriteFile(ctx, nil, 0o666)
	if errors.Is(err, fs.ErrExist) && journal.Resumed(ctx) {
		return nil
	}
	return err
}

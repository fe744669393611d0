package sink

import (
	"context"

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

// FinishTree marks a folder of nested tables as finished.
func FinishTree(ctx context.Context, tree storage.Path) error {
	return tree.Join(successName).WriteFile(ctx, nil, 0o666)
}

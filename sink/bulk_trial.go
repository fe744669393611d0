package sink

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/hbmr/hbmr/mapreduce"
)

// TryBulkLoad takes the steps of a bulk load up to a file in a staging folder,
// and removes that folder. It loads nothing.
func (t Table) TryBulkLoad(ctx context.Context, log *slog.Logger) error {
	table, err := t.Client.Describe(ctx, t.Name)
	if err != nil {
		return err
	}
	b := &bulk{Table: t, log: log}
	if _, err := b.Check(ctx, mapreduce.Traits{Families: table.FamilyNames()}); err != nil {
		return err
	}
	s, err := b.openStaging(ctx, nil)
	if err != nil {
		return err
	}
	defer s.close(ctx)
	_, out, err := s.create(ctx, table.Families[0].Name)
	if err != nil {
		return err
	}
	_, err = out.Write([]byte{0}) // an empty file would reach no DataNode
	return cmp.Or(out.Commit(), err)
}

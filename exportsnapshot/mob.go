package exportsnapshot

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/schema"
)

// checkMOB proves that a snapshot lists every MOB file that its cells refer to.
// HBase 2.6 can leave out those that a cloned or restored table links to.
func (c *copier) checkMOB(ctx context.Context, source *snapshot.Snapshot) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.Settings.Workers(workers))
	for _, family := range source.Schema.Families {
		if !family.HasMOB() {
			continue
		}
		for _, region := range source.Regions {
			for _, entry := range region.Stores[family.Name] {
				group.Go(func() error {
					if err := c.checkReferences(ctx, &source.Table, entry, region.Rows, oldestKept(family)); err != nil {
						return fmt.Errorf("snapshot %s, store file %s: %w", source.Name, entry, err)
					}
					return nil
				})
			}
		}
	}
	return group.Wait()
}

// oldestKept is the timestamp before which HBase deletes MOB files, whatever refers to them.
func oldestKept(family schema.Family) int64 {
	if family.TTL() == schema.Forever || family.MinVersions() > 0 {
		return math.MinInt64
	}
	return time.Now().Add(-family.TTL()).UnixMilli()
}

func (c *copier) checkReferences(ctx context.Context, table *snapshot.Table, entry snapshot.StoreFile, rows cell.Range, oldest int64) error {
	file, err := entry.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := hfile.Open(limitedFile{ctx, file, c}, file.Size())
	if err != nil {
		return err
	}
	listed := map[string]bool{} // by table and name, which spares most cells the making of a path
	var key []byte
	cells := reader.Scan(rows)
	for cells.Next() {
		reference, found, err := snapshot.ParseMOBReference(cells.Cell())
		if err != nil {
			return err
		}
		key = append(append(append(key[:0], reference.Table...), '/'), reference.File...)
		if !found || listed[string(key)] || cells.Cell().Key().Timestamp() < oldest {
			continue
		}
		needed, err := table.MOBFile(reference)
		if err != nil {
			return err
		}
		if _, found := c.byName[needed.String()]; !found {
			return fmt.Errorf("it needs the MOB file %s, which HBase left out of the snapshot, so a copy could not be restored whole; "+
				"export the table with --table, or read the snapshot with export or copytable", needed)
		}
		listed[string(key)] = true
	}
	return cells.Err()
}

// limitedFile reads a file within the source's bandwidth.
type limitedFile struct {
	ctx    context.Context
	file   *snapshot.File
	copier *copier
}

func (f limitedFile) ReadAt(b []byte, offset int64) (int, error) {
	for left := len(b); left > 0; left -= pieceSize {
		if err := f.copier.sourceLimit.WaitN(f.ctx, min(left, pieceSize)); err != nil {
			return 0, err
		}
	}
	return f.file.ReadAt(b, offset)
}

package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	// regionsAtOnce is how many regions are planned at a time.
	regionsAtOnce = 8
	// extentsPerFile bounds the memory that a large file's index takes.
	extentsPerFile = 1024
)

// extent is a run of one file's blocks, which starts at about row.
type extent struct {
	row  []byte
	size int64
}

// split divides ascending ranges by region, and further by the files' indexes. It
// opens every file, so that one that is missing stops the job before it starts.
func (s *snapshotScan) split(ctx context.Context, ranges []cell.Range, settings mapreduce.Settings) ([]mapreduce.Split, error) {
	regions := s.table.Regions
	parts := make([][]cell.Range, len(regions))
	var total int64
	for i, region := range regions {
		if parts[i] = rangesWithin(ranges, region.Rows); len(parts[i]) > 0 {
			total += s.size(region)
		}
	}
	splits := make([][]mapreduce.Split, len(regions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(regionsAtOnce)
	for i, region := range regions {
		if len(parts[i]) == 0 {
			continue
		}
		group.Go(func() error {
			size := s.size(region)
			whole := parts[i][0].Equal(region.Rows) && size <= settings.SplitSizeFor(total, s.workers)
			extents, err := s.survey(ctx, region, !whole)
			if whole || err != nil {
				splits[i] = []mapreduce.Split{{Keys: region.Rows, Size: size}}
				return err
			}
			selected := total - size
			for _, r := range parts[i] {
				selected += sizeOfExtents(extentsWithin(extents, r))
			}
			for _, r := range parts[i] {
				splits[i] = append(splits[i], cutEvenly(r, extentsWithin(extents, r), settings.SplitSizeFor(selected, s.workers))...)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(splits...), nil
}

// files returns a region's files of the selected families.
func (s *snapshotScan) files(region snapshot.Region) (files []snapshot.StoreFile) {
	for _, family := range s.families() {
		files = append(files, region.Stores[family.Name]...)
	}
	return files
}

// size is at least the bytes that a region reads. A reference counts as its whole
// file, which it is after a merge.
func (s *snapshotScan) size(region snapshot.Region) (size int64) {
	for _, file := range s.files(region) {
		size += file.Size
	}
	return size
}

// survey opens each of a region's files and, if asked, lists their extents in order.
func (s *snapshotScan) survey(ctx context.Context, region snapshot.Region, list bool) ([]extent, error) {
	entries := s.files(region)
	byFile := make([][]extent, len(entries))
	var group errgroup.Group
	group.SetLimit(opensAtOnce)
	for i, entry := range entries {
		group.Go(func() error {
			handle, err := entry.Open(ctx)
			if err != nil {
				return err
			}
			file, err := readStoreFile(entry, handle)
			if err == nil && list {
				byFile[i], err = listExtents(file, region.Rows.Intersect(file.Rows))
			}
			return errors.Join(err, handle.Close())
		})
	}
	err := group.Wait()
	extents := slices.Concat(byFile...)
	slices.SortFunc(extents, func(a, b extent) int { return bytes.Compare(a.row, b.row) })
	return extents, err
}

// listExtents returns a file's extents that start within rows.
func listExtents(file store.File, rows cell.Range) (extents []extent, err error) {
	step := file.Info().Size / extentsPerFile
	for block, err := range file.Index() {
		if err != nil {
			return nil, fmt.Errorf("store file %s: %w", file.URL, err)
		}
		row := block.Key.Row()
		if !rows.StopsAfter(row) {
			break
		}
		if !rows.Contains(row) {
			continue
		}
		if len(extents) == 0 || extents[len(extents)-1].size > step {
			extents = append(extents, extent{row: bytes.Clone(row)})
		}
		extents[len(extents)-1].size += int64(block.Size)
	}
	return extents, nil
}

func extentsWithin(extents []extent, rows cell.Range) []extent {
	extents = extents[sort.Search(len(extents), func(i int) bool { return bytes.Compare(extents[i].row, rows.Start) >= 0 }):]
	return extents[:sort.Search(len(extents), func(i int) bool { return !rows.StopsAfter(extents[i].row) })]
}

func sizeOfExtents(extents []extent) (size int64) {
	for _, e := range extents {
		size += e.size
	}
	return size
}

// cutEvenly divides rows into the fewest equal splits of about limit bytes at most.
func cutEvenly(rows cell.Range, extents []extent, limit int64) []mapreduce.Split {
	total := sizeOfExtents(extents)
	share := total / (max(0, total-1)/limit + 1)
	splits := []mapreduce.Split{{Keys: rows}}
	var done int64
	for _, e := range extents {
		last := &splits[len(splits)-1]
		if last.Size > 0 && done+e.size/2 > share*int64(len(splits)) && bytes.Compare(e.row, last.Keys.Start) > 0 {
			last.Keys.Stop = e.row
			splits = append(splits, mapreduce.Split{Keys: cell.Range{Start: e.row, Stop: rows.Stop}})
		}
		splits[len(splits)-1].Size += e.size
		done += e.size
	}
	return splits
}

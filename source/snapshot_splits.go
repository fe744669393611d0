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
		group.Go(func() (err error) {
			files, err := openRegion(ctx, region, s.families())
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, files.close()) }()
			size := s.size(region)
			if parts[i][0].Equal(region.Rows) && size <= settings.SplitSizeFor(total, s.workers) {
				splits[i] = []mapreduce.Split{{Keys: region.Rows, Size: size}}
				return nil
			}
			extents, err := listExtents(slices.Concat(files.stores...), region.Rows)
			selected := total - size
			for _, r := range parts[i] {
				selected += sizeOfExtents(extentsWithin(extents, r))
			}
			for _, r := range parts[i] {
				splits[i] = append(splits[i], cutEvenly(r, extentsWithin(extents, r), settings.SplitSizeFor(selected, s.workers))...)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(splits...), nil
}

// size estimates the bytes of a region's selected families.
func (s *snapshotScan) size(region snapshot.Region) (size int64) {
	for _, family := range s.families() {
		for _, file := range region.Stores[family.Name] {
			// Halving would be wrong for a merge, whose references cover whole files.
			size += file.Size
		}
	}
	return size
}

// rangesWithin returns the parts of ascending ranges that lie within rows.
func rangesWithin(ranges []cell.Range, rows cell.Range) (parts []cell.Range) {
	from := sort.Search(len(ranges), func(i int) bool { return ranges[i].StopsAfter(rows.Start) })
	for _, r := range ranges[from:] {
		if r = r.Intersect(rows); r.Empty() {
			break
		}
		parts = append(parts, r)
	}
	return parts
}

// listExtents returns the files' extents that start within rows, in order.
func listExtents(files []store.File, rows cell.Range) (extents []extent, err error) {
	for _, file := range files {
		first, step, rows := len(extents), file.Info().Size/extentsPerFile, rows.Intersect(file.Rows)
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
			if len(extents) == first || extents[len(extents)-1].size > step {
				extents = append(extents, extent{row: bytes.Clone(row)})
			}
			extents[len(extents)-1].size += int64(block.Size)
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return bytes.Compare(a.row, b.row) })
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

package source

import (
	"bytes"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// ScanGroup holds a table source's counters, under Java's names.
const ScanGroup = "HBaseCounters"

// cutTimeout bounds the search for places to cut large regions, which can be
// slow where most rows are deleted.
const cutTimeout = 10 * time.Second

// Table is the part of a table that a job reads.
type Table struct {
	// Client is the cluster that serves the table. It is nil for a table of the
	// past: an existing snapshot, or that of a stopped cluster.
	Client *hbase.Client
	Name   schema.TableName
	Selection

	// files, if set, are read in place of the region servers.
	files     *snapshot.Table
	temporary *hbase.TemporarySnapshot
}

// Cells returns a source of the selected cells.
func (t Table) Cells() mapreduce.Source {
	if t.files != nil {
		return snapshotCells(t.files, t.Selection, false)
	}
	scan := &tableScan{Table: t}
	ours := Selection{Sample: t.Sample}
	scan.Within(t.Filter.Rows())
	// A server would start a sequential filter afresh in each region. And a raw
	// scan that skips the rest of a column, as a version limit or a filter makes
	// it, can spin a handler of HBase 2.6 for ever on an empty qualifier.
	if t.Filter.Sequential() || t.Raw {
		ours.Filter, ours.Versions = t.Filter, t.Versions
		scan.Filter, scan.Versions = nil, 0
	}
	return Select(mapreduce.Paced(scan), ours)
}

// RowKeys returns a source with at least one cell of each selected row, and
// perhaps without values. That is the cheapest way to count.
func (t Table) RowKeys() mapreduce.Source {
	if t.files != nil {
		return snapshotCells(t.files, t.Selection, true)
	}
	// Markers and the user's filter need more than a row's first cell.
	if t.Raw || t.Filter != nil {
		return t.Cells()
	}
	t.Versions, t.Filter = 1, filter.And(filter.FirstKeyOnly(), filter.KeyOnly())
	return t.Cells()
}

type tableScan struct{ Table }

func (t *tableScan) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	if err := t.checkRaw(); err != nil {
		return mapreduce.Plan{}, err
	}
	regions, err := t.Client.Regions(ctx, t.Name)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	table, err := t.Client.Describe(ctx, t.Name)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	plan := mapreduce.Plan{
		Keys: t.rows(), Workers: regions.Workers(),
		Traits: mapreduce.Traits{
			Order: mapreduce.Sorted, Markers: t.Raw, Families: table.FamilyNames(), Schema: table,
			SplitPoints: regions.Borders(), ClusterID: t.Client.ID(),
		},
	}
	if err := t.narrow(&plan.Traits); err != nil {
		return plan, err
	}
	plan.Splits = splitByRegion(plan.Keys, regions, t.Client.RegionSizes(ctx, t.Name, regions))
	if !t.Name.System() { // hbase:meta's keys have an order of their own
		plan.Splits = t.cutLarge(ctx, plan.Splits, settings, settings.Workers(plan.Workers))
	}
	return plan, context.Cause(ctx)
}

// splitByRegion gives each range a split in each region that it touches. The
// splits in a region share its size equally.
func splitByRegion(ranges []cell.Range, regions hbase.Regions, sizes []int64) []mapreduce.Split {
	var splits []mapreduce.Split
	for i, region := range regions {
		parts := rangesWithin(ranges, region.Rows)
		for _, keys := range parts {
			splits = append(splits, mapreduce.Split{Keys: keys, Server: region.Server, Size: sizes[i] / int64(len(parts))})
		}
	}
	return splits
}

func (t *tableScan) cutLarge(ctx context.Context, splits []mapreduce.Split, settings mapreduce.Settings, workers int) []mapreduce.Split {
	const maxPieces = 1024
	var total int64
	for _, split := range splits {
		total += split.Size
	}
	limit := settings.SplitSizeFor(total, workers)
	ctx, cancel := context.WithTimeout(ctx, cutTimeout)
	defer cancel()

	pieces := make([][]mapreduce.Split, len(splits))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, split := range splits {
		if pieces[i] = splits[i : i+1]; split.Size <= limit {
			continue
		}
		group.Go(func() error {
			ranges := split.Keys.Cut(t.Client.Divide(ctx, t.Name, split.Keys, int(min((split.Size+limit-1)/limit, maxPieces))))
			pieces[i] = nil
			for _, r := range ranges {
				pieces[i] = append(pieces[i], mapreduce.Split{Keys: r, Server: split.Server, Size: split.Size / int64(len(ranges))})
			}
			return nil
		})
	}
	_ = group.Wait() // nothing above fails
	return slices.Concat(pieces...)
}

func (t *tableScan) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	scan := hbase.Scan{
		Table: t.Name, Rows: task.Split.Keys, Columns: t.Columns, Time: t.Time,
		Versions: t.Versions, Raw: t.Raw, Filter: t.Filter, Authorizations: t.Authorizations,
		CallSize: hbase.CallSize(task.Portion()),
	}
	var span *cell.Range // from the first row that exists, which says more than an open end
	stats, err := t.Client.Scan(ctx, scan, func(batch cell.Batch) error {
		row := batch.Cells.First().Row()
		if span == nil {
			span = &cell.Range{Start: bytes.Clone(row), Stop: scan.Rows.Stop}
		}
		task.SetProgress(span.Fraction(row))
		return emit(batch)
	})
	task.Counters.Add(ScanGroup, "RPC_CALLS", stats.Calls)
	task.Counters.Add(ScanGroup, "RPC_RETRIES", stats.Retries)
	task.Counters.Add(ScanGroup, "REGIONS_SCANNED", stats.Regions)
	task.Counters.Add(ScanGroup, "BYTES_IN_RESULTS", stats.Bytes)
	return err
}

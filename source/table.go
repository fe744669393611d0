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
	// Home is the cluster whose files are read, if it runs. It names their visibility labels.
	Home *hbase.Client
	Name schema.TableName
	Selection

	// files, if set, are read in place of the region servers.
	files     *snapshot.Table
	temporary *hbase.TemporarySnapshot
}

// Cells returns a source of the selected cells.
func (t Table) Cells() mapreduce.Source {
	if t.files != nil {
		return snapshotCells(t, false)
	}
	scan := &tableScan{Table: t, dropsTags: t.Filter.DropsTags()}
	ours := Selection{Sample: t.Sample}
	scan.Within(t.Filter.Rows())
	// A server would start a sequential filter afresh in each region. And a raw
	// scan that skips the rest of a column, as a version limit or a filter makes
	// it, can spin a handler of HBase 2.6 for ever on an empty qualifier.
	// Authorizations may be ours to apply, which comes before both.
	if t.Filter.Sequential() || t.Raw || t.Authorizations != nil {
		ours.Filter, ours.Versions = t.Filter, t.Versions
		scan.Filter, scan.Versions = nil, 0
	}
	return Select(authorize(mapreduce.Paced(scan), t.Authorizations), ours)
}

// RowKeys returns a source with at least one cell of each selected row, and
// perhaps without values. That is the cheapest way to count.
func (t Table) RowKeys() mapreduce.Source {
	if t.files != nil {
		return snapshotCells(t, true)
	}
	// Markers, labels and the user's filter need more than a row's first cell.
	if t.Raw || t.Filter != nil || t.Authorizations != nil {
		return t.Cells()
	}
	t.Versions = 1
	return Select(mapreduce.Paced(&tableScan{Table: t, rowKeysOnly: true}), Selection{Sample: t.Sample})
}

type tableScan struct {
	Table
	rowKeysOnly bool
	dropsTags   bool // whichever side runs the filter
}

func (t *tableScan) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	if err := t.checkRaw(); err != nil {
		return mapreduce.Plan{}, err
	}
	regions, err := t.Client.Regions(ctx, t.Name)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	table, err := t.describe(ctx)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	security, err := t.Client.Security(ctx)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	plan := mapreduce.Plan{
		Keys: t.rows(), Workers: regions.Workers(),
		Traits: mapreduce.Traits{
			Order: mapreduce.Sorted, Markers: t.Raw, Schema: table, Undescribed: table == nil, Labels: security.Labels,
			SplitPoints: regions.Borders(), ClusterID: t.Client.ID(),
		},
	}
	if table != nil {
		plan.Traits.Families = table.FamilyNames()
	}
	plan.Traits.LabelsDropped = security.Restricted() && t.dropsTags
	if err := t.narrow(&plan.Traits); err != nil {
		return plan, err
	}
	if t.rowKeysOnly {
		// A server takes a row's first cell before it looks at the labels, and so
		// would skip a row in which only that cell is hidden.
		if t.Filter = filter.KeyOnly(); !security.Restricted() {
			t.Filter = filter.And(filter.FirstKeyOnly(), t.Filter)
		}
	}
	plan.Splits = splitByRegion(plan.Keys, regions, t.Client.RegionSizes(ctx, t.Name, regions))
	if !t.Name.System() { // hbase:meta's keys have an order of their own
		checkSame, err := t.Client.Watch(ctx, t.Name)
		if err != nil {
			return plan, err
		}
		plan.Collect = func(ctx context.Context, _ []mapreduce.Receipt) error { return checkSame(ctx) }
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
	var stats hbase.ScanStats
	var size int64 // without what was fetched ahead of a piece's end
	read := func(emit cell.Emit) (err error) {
		stats, err = t.Client.Scan(ctx, scan, func(batch cell.Batch) error {
			row := batch.Cells.First().Row()
			if span == nil {
				span = &cell.Range{Start: bytes.Clone(row), Stop: scan.Rows.Stop}
			}
			task.SetProgress(span.Fraction(row))
			size += int64(len(batch.Cells))
			return emit(batch)
		})
		return err
	}
	var err error
	if t.Name.System() { // hbase:meta's keys have an order of their own
		err = read(emit)
	} else {
		err = task.ReadRows(emit, read)
	}
	task.Counters.Add(ScanGroup, "RPC_CALLS", stats.Calls)
	task.Counters.Add(ScanGroup, "RPC_RETRIES", stats.Retries)
	task.Counters.Add(ScanGroup, "REGIONS_SCANNED", stats.Regions)
	task.Counters.Add(ScanGroup, "BYTES_IN_RESULTS", size)
	return err
}

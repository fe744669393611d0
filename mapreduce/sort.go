package mapreduce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/journal"
)

// A sort counts its work under these names in [Group].
const (
	// CellsSuperseded were dropped for a later cell with the same key.
	CellsSuperseded = "CELLS_SUPERSEDED"
	// Spills are the sorted runs written to disk, and BytesSpilled their
	// compressed size.
	Spills       = "SPILLS"
	BytesSpilled = "BYTES_SPILLED"
)

// spillsName is the folder of a sort's runs, among its step's files.
const spillsName = "spills"

// sorted is all of a source's cells, ready to be read in order.
type sorted interface {
	Sample() extsort.Sample
	// Read returns how many cells it has left out, up to the last batch that it emitted.
	Read(context.Context, cell.Range, cell.Emit) (superseded int64, _ error)
	// readers returns how many of the wanted reads can run at once.
	readers(wanted int) int
	counters() Counters
	close(context.Context) error
}

// sortedPlan is the stage after a sort.
type sortedPlan struct {
	Splits      []Split
	SplitPoints [][]byte
}

// sortAndDeliver runs two stages: the source into the sorter, and the sorter
// into the sink. Nothing reaches the sink until all input has been read.
func (j *job) sortAndDeliver(ctx context.Context, result *outcome) (err error) {
	var cells sorted
	if cells, result.Gathered, err = j.sort(ctx, j.workers(), false); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, cells.close(ctx)); err == nil {
			j.removeSpills(ctx)
		}
	}()
	result.Counters = cells.counters()

	traits := j.plan.Traits
	plan, err := journal.Pin(ctx, sortedName+" "+planName, func() (plan sortedPlan, _ error) {
		plan.Splits, plan.SplitPoints = planSorted(cells.Sample(), cell.Range{}, j.needs, traits.SplitPoints, cells.readers(cmp.Or(j.share.workers(), j.workers())))
		return plan, nil
	})
	if err != nil {
		return err
	}
	traits.Order, traits.SplitPoints, result.SplitPoints = Sorted, plan.SplitPoints, plan.SplitPoints
	second := j.sourceStage(sortedName)
	second.number, second.of, second.repeatable, second.splits = 2, 2, true, plan.Splits
	if second.sourcePaces = false; j.plan.Paced && !j.needs.Paced {
		second.rate = Rate{}
	}
	second.read = func(ctx context.Context, task *Task, emit cell.Emit) error { return readSorted(ctx, cells, task, emit) }
	if result.Delivered, err = j.deliver(ctx, second, traits); err == nil {
		journal.Set(ctx, doneName, result)
	}
	return err
}

// removeSpills frees the disk for the job's next step, once no resume needs them.
func (j *job) removeSpills(ctx context.Context) {
	if files, found := journal.Files(ctx); found {
		if _, err := files.Join(spillsName).Stat(ctx); err == nil && journal.Flush(ctx) == nil {
			_ = files.Join(spillsName).RemoveAll(ctx) // otherwise they go with the journal
		}
	}
}

// sort runs the source into a sort that has room for so many readers.
func (j *job) sort(ctx context.Context, readers int, keepEqual bool) (cells sorted, receipts []Receipt, err error) {
	first := j.sourceStage(gatherName)
	first.of, first.workers = 2, j.settings.Workers(j.plan.Workers)
	if !j.plan.Paced {
		first.rate = Rate{}
	}
	if j.share != nil {
		cells, receipts, err = j.sortShared(ctx, first, readers, keepEqual)
	} else {
		cells, receipts, err = j.sortLocally(ctx, first, readers, keepEqual)
	}
	if err != nil {
		return nil, receipts, err
	}
	if err := j.plan.collect(ctx, receipts); err != nil {
		return nil, receipts, errors.Join(err, cells.close(ctx))
	}
	return cells, receipts, nil
}

func readSorted(ctx context.Context, cells sorted, task *Task, emit cell.Emit) error {
	var size int64
	return task.ReadRows(emit, func(emit cell.Emit) error {
		superseded, err := cells.Read(ctx, task.Split.Keys, func(batch cell.Batch) error {
			size += int64(len(batch.Cells))
			task.SetProgress(min(float64(size)/task.Split.weight(), 1))
			return emit(batch)
		})
		task.Counters.Add(Group, CellsSuperseded, superseded)
		return err
	})
}

// planSorted divides the sorted cells within all for a sink. It also returns the
// split points for a new table: the given ones or, where the sink leaves the
// borders open too, even ones.
func planSorted(sample extsort.Sample, all cell.Range, needs Needs, splitPoints [][]byte, workers int) ([]Split, [][]byte) {
	const (
		regionSize = 1 << 30
		// Each split may become a file, and a smaller one is not worth a worker.
		smallestPiece = 2 << 20
	)
	total := sample.Size(all)
	shares := int(min(int64(workers), total/smallestPiece))

	// sharesOf returns how many workers' shares lie within keys.
	sharesOf := func(keys cell.Range) float64 {
		return float64(sample.Size(keys)) / float64(max(total, 1)) * float64(shares)
	}

	borders, open := needs.Borders, needs.Open
	if borders == nil {
		if borders = splitPoints; len(splitPoints) == 0 {
			open = []cell.Range{all}
		}
	}
	for _, keys := range open {
		even := sample.Divide(keys, max(int(sharesOf(keys)+0.5), int((sample.Size(keys)+regionSize/2)/regionSize)))
		splitPoints, borders = slices.Concat(splitPoints, even), slices.Concat(borders, even)
		slices.SortFunc(borders, bytes.Compare)
	}
	if needs.Serial {
		return []Split{{Keys: all, Size: total}}, splitPoints
	}

	var splits []Split
	for _, region := range all.Cut(borders) {
		// A region is cut once it exceeds a worker's share by a quarter.
		pieces := int(sharesOf(region) + 0.75)
		if needs.MaxPieces > 0 {
			pieces = min(pieces, needs.MaxPieces)
		}
		for _, keys := range region.Cut(sample.Divide(region, pieces)) {
			splits = append(splits, Split{Keys: keys, Size: sample.Size(keys)})
		}
	}
	return splits, splitPoints
}

package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/extsort"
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

// sortAndDeliver runs two stages: the source into the sorter, and the sorter
// into the sink. Nothing reaches the sink until all input has been read.
func (j *job) sortAndDeliver(ctx context.Context) (_ []Receipt, err error) {
	sorter, receipts, err := j.sort(ctx, j.workers(), false)
	if err != nil {
		return receipts, err
	}
	defer func() { err = errors.Join(err, sorter.Close()) }()

	traits := j.plan.Traits
	traits.Order = Sorted
	second := j.sourceStage()
	second.number, second.of, second.repeatable = 2, 2, true
	if second.sourcePaces = false; j.plan.Paced && !j.needs.Paced {
		second.rate = Rate{}
	}
	second.splits, traits.SplitPoints = planSorted(sorter.Sample(), cell.Range{}, j.needs, traits.SplitPoints, min(j.workers(), sorter.Workers()))
	second.read = func(ctx context.Context, task *Task, emit cell.Emit) error {
		return readSorted(ctx, sorter, task, emit)
	}
	delivered, err := j.deliver(ctx, second, traits)
	return append(receipts, delivered...), err
}

// sort runs the source into a sorter that has room for so many readers, and seals it.
func (j *job) sort(ctx context.Context, readers int, keepEqual bool) (*extsort.Sorter, []Receipt, error) {
	first := j.sourceStage()
	first.of, first.workers = 2, j.settings.Workers(j.plan.Workers)
	if !j.plan.Paced {
		first.rate = Rate{}
	}
	workers := max(first.workers, readers)
	sorter, err := j.settings.newSorter(workers, keepEqual)
	if err != nil {
		return nil, nil, err
	}
	if sorter.Workers() < workers {
		first.log.Info(fmt.Sprintf("--memory has room for %d of the %d workers", sorter.Workers(), workers))
	}

	first.open = func(ctx context.Context, task *Task) (Writer, error) {
		writer, err := sorter.NewWriter(ctx, task.Index)
		return sortWriter{writer}, err
	}
	var stats extsort.Stats
	receipts, err := first.work(ctx)
	if err == nil {
		start := time.Now()
		stats, err = sorter.Seal(ctx)
		first.progress.spend(start, Times{Sort: 1})
	}
	if err != nil {
		return nil, receipts, errors.Join(err, sorter.Close())
	}
	// Spills mix the cells of many splits, so they get a receipt of their own.
	return sorter, append(receipts, Receipt{Counters: Counters{{Group, Spills}: stats.Spills, {Group, BytesSpilled}: stats.SpilledBytes}}), nil
}

func readSorted(ctx context.Context, sorter *extsort.Sorter, task *Task, emit cell.Emit) error {
	var size int64
	superseded, err := sorter.Read(ctx, task.Split.Keys, func(batch cell.Batch) error {
		size += int64(len(batch.Cells))
		task.SetProgress(min(float64(size)/task.Split.weight(), 1))
		return emit(batch)
	})
	task.Counters.Add(Group, CellsSuperseded, superseded)
	return err
}

// planSorted divides the sorted cells within all for a sink. It also returns the
// split points for a new table: the given ones or, if the sink leaves the
// borders open too, even ones.
func planSorted(sample extsort.Sample, all cell.Range, needs Needs, splitPoints [][]byte, workers int) ([]Split, [][]byte) {
	const (
		regionSize = 1 << 30
		// Each split may become a file, and a smaller one is not worth a worker.
		smallestPiece = 2 << 20
	)
	total := sample.Size(all)
	shares := int(min(int64(workers), total/smallestPiece))

	borders := needs.Borders
	if borders == nil {
		if len(splitPoints) == 0 {
			splitPoints = sample.Divide(all, max(shares, int((total+regionSize/2)/regionSize)))
		}
		borders = splitPoints
	}
	if needs.Serial {
		return []Split{{Keys: all, Size: total}}, splitPoints
	}

	var splits []Split
	for _, region := range all.Cut(borders) {
		// A region is cut once it exceeds a worker's share by a quarter.
		pieces := int(float64(sample.Size(region))/float64(max(total, 1))*float64(shares) + 0.75)
		if needs.MaxPieces > 0 {
			pieces = min(pieces, needs.MaxPieces)
		}
		for _, keys := range region.Cut(sample.Divide(region, pieces)) {
			splits = append(splits, Split{Keys: keys, Size: sample.Size(keys)})
		}
	}
	return splits, splitPoints
}

type sortWriter struct{ *extsort.Writer }

func (w sortWriter) Write(batch cell.Batch) error { return w.Add(batch.Cells) }

func (w sortWriter) Finish() (json.RawMessage, error) {
	w.Writer.Finish()
	return nil, nil
}

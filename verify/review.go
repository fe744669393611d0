package verify

import (
	"bytes"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	// windowSize bounds the bytes of the findings that are reviewed together.
	windowSize = 1 << 20
	// Rows that lie closer than maxGap bytes are read in one scan, which costs
	// less than two.
	maxGap = 256 << 10
)

// review reads one split's differing rows again, and repairs them if asked.
type review struct {
	*job
	task   *mapreduce.Task
	counts *Counts
	// due is the earliest time for a first re-reading.
	due time.Time
}

// suspect is a finding under review.
type suspect struct {
	finding
	// changed says that the last reading did not give the difference of the one before.
	changed bool
}

func (s *suspect) equal() bool { return s.Cells.Differences() == 0 }

// suspects are in key order.
type suspects []*suspect

// find returns the suspect with that key, or nil.
func (s suspects) find(key []byte) *suspect {
	if i, found := sort.Find(len(s), func(i int) int { return bytes.Compare(key, s[i].Key) }); found {
		return s[i]
	}
	return nil
}

// where returns those that pass.
func (s suspects) where(passes func(*suspect) bool) suspects {
	return slices.DeleteFunc(slices.Clone(s), func(one *suspect) bool { return !passes(one) })
}

// ranges returns ranges that hold the rows, and few others.
func (s suspects) ranges() (ranges []cell.Range) {
	for start, i := 0, 0; i < len(s); i++ {
		if i+1 == len(s) || s[i+1].position-s[i].position > maxGap {
			ranges = append(ranges, cell.Range{Start: s[start].Key, Stop: cell.RowRange(s[i].Key).Stop})
			start = i + 1
		}
	}
	return ranges
}

// run returns the findings that stand.
func (r *review) run(ctx context.Context, findings spool) (result spool, err error) {
	r.due = time.Now().Add(r.Recheck.Delay)
	out := &spoolWriter{ctx: ctx, folder: &r.folder}
	var window cell.Block
	err = findings.read(ctx, func(batch cell.Batch) error {
		if window = append(window, batch.Cells...); len(window) < windowSize {
			return nil
		}
		defer func() { window = window[:0] }()
		return r.settle(ctx, window, out)
	})
	if err == nil {
		err = r.settle(ctx, window, out)
	}
	if err == nil {
		result, err = out.finish()
	}
	if err != nil {
		out.abort()
	}
	return result, err
}

// settle reviews a window of findings, and writes out those that stand.
func (r *review) settle(ctx context.Context, window cell.Block, out *spoolWriter) error {
	var rows suspects
	for c := range window.Cells() {
		rows = append(rows, &suspect{finding: findingOf(c)})
	}
	var err error
	if r.rechecks() {
		if rows, err = r.recheck(ctx, rows); err != nil {
			return err
		}
	}
	if r.Repair {
		if err := r.repair(ctx, rows); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := out.addFinding(&row.finding); err != nil {
			return err
		}
	}
	return nil
}

// recheck returns the rows that still differ, and corrects the counts.
func (r *review) recheck(ctx context.Context, rows suspects) (suspects, error) {
	for _, row := range rows {
		r.counts.add(row.Cells, -1)
	}
	unsettled, due := rows, r.due
	for try := 0; try < r.Recheck.Tries && len(unsettled) > 0; try++ {
		if err := wait.Sleep(ctx, time.Until(due)); err != nil {
			return nil, err
		}
		if err := r.reread(ctx, unsettled); err != nil {
			return nil, err
		}
		r.task.Counters.Add(mapreduce.Group, RowsReread, int64(len(unsettled)))
		unsettled = unsettled.where(func(s *suspect) bool { return (s.changed || r.Recheck.Patient) && !s.equal() })
		due = time.Now().Add(r.Recheck.delay(try + 1))
	}
	for _, row := range unsettled.where(func(s *suspect) bool { return s.changed }) {
		row.Outcome = Changing
	}
	for _, row := range rows {
		r.counts.add(row.Cells, 1)
	}
	differing := rows.where(func(s *suspect) bool { return !s.equal() })
	r.task.Counters.Add(mapreduce.Group, RowsCaughtUp, int64(len(rows)-len(differing)))
	return differing, nil
}

// reread compares the rows again, and brings their findings up to date.
func (r *review) reread(ctx context.Context, rows suspects) error {
	for _, row := range rows {
		row.Cells, row.changed = Tally{}, true // as for a row that both sides have lost
	}
	var sum uint64
	update := func(key []byte, cells Tally) {
		if row := rows.find(key); row != nil {
			row.Cells, row.changed, row.fingerprint = cells, sum != row.fingerprint, sum
		}
		sum = 0
	}
	how := r.comparison()
	how.OnCell = func(_ Kind, source, target cell.Cell) error {
		sum += fingerprint(source, target)
		return nil
	}
	how.OnRow = func(row Row) error {
		update(row.Key, row.Cells)
		return nil
	}
	how.OnEqualRow = func(key []byte, cells int64) error {
		update(key, Tally{Equal: cells})
		return nil
	}
	return r.compare(ctx, how, r.again.source, rows)
}

// compare runs a comparison with the target over ranges that hold the rows.
func (r *review) compare(ctx context.Context, how Comparison, source *ranged, rows suspects) error {
	ranges := rows.ranges()
	read := source.reader(mapreduce.Counters{}, ranges...)
	_, err := how.Compare(ctx, func(ctx context.Context, emit cell.Emit) error {
		var tally cell.Tally
		return read(ctx, func(batch cell.Batch) error {
			before := tally.Rows
			tally.Add(batch.Cells)
			if err := r.task.Pace(ctx, tally.Rows-before, int64(len(batch.Cells))); err != nil {
				return err
			}
			return emit(batch)
		})
	}, r.again.target.reader(mapreduce.Counters{}, ranges...))
	return err
}

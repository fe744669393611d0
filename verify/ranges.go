package verify

import (
	"context"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// Ranges does what [Run] does for one range of rows at a time, within a job that
// knows where two tables can differ. It is safe for concurrent use.
type Ranges struct{ job *job }

// NewRanges plans the reading of two tables, and checks the target if it is to
// be repaired. What [Options.Check] refuses is left to the caller. End it with Close.
func NewRanges(ctx context.Context, options Options) (*Ranges, error) {
	j, err := newJob(ctx, options)
	if err != nil {
		return nil, err
	}
	plan, err := j.Plan(ctx, options.Settings)
	if err == nil {
		_, err = j.Check(ctx, plan.Traits)
	}
	return &Ranges{j}, err
}

// Compare compares and perhaps repairs rows, at the pace of task, and then gives
// onRow each that differed. The rows must lie in one of the selection's ranges.
func (r *Ranges) Compare(ctx context.Context, task *mapreduce.Task, rows cell.Range, onRow func(Row) error) (Counts, error) {
	part := *task
	part.Split.Keys, part.Counters = rows, mapreduce.Counters{}
	writer := r.job.judge(ctx, &part)
	var findings spool
	err := r.job.first.source.reader(mapreduce.Counters{}, rows)(ctx, writer.Write)
	if err == nil {
		findings, err = writer.conclude()
	}
	if err != nil {
		writer.Abort()
		return Counts{}, err
	}
	defer findings.remove(ctx)
	return CountsOf(part.Counters), findings.list(ctx, onRow)
}

// Close removes the work files.
func (r *Ranges) Close() error { return r.job.folder.Close() }

package verify

import (
	"context"
	"encoding/json"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/mapreduce"
)

// judge is an attempt's Writer. It compares the batches that it is given with
// the target, and its output is the spool of the rows that differ.
type judge struct {
	merge
	task  *mapreduce.Task
	found spoolWriter
	// targetCounters are apart from the task's, since the target has its own goroutine.
	targetCounters mapreduce.Counters
	fingerprint    uint64 // of the row under way
	// settle, if set, has the last word on the findings and the counts.
	settle func(spool, *Counts) (spool, error)
}

func newJudge(ctx context.Context, task *mapreduce.Task, how Comparison, folder *journal.Scratch, target func(mapreduce.Counters) Reader) *judge {
	j := &judge{task: task, found: spoolWriter{ctx: ctx, folder: folder}, targetCounters: mapreduce.Counters{}}
	// The target keeps to --rate by keeping to the source, except where it is alone.
	how.OnCell = func(kind Kind, source, target cell.Cell) error {
		if j.fingerprint += fingerprint(source, target); kind == Extra {
			return task.Pace(ctx, 0, int64(len(target)))
		}
		return nil
	}
	how.OnRow = func(row Row) error {
		err := j.found.addFinding(&finding{row, j.position, j.fingerprint})
		if j.fingerprint = 0; err == nil && row.Kind == Extra {
			return task.Pace(ctx, 1, 0)
		}
		return err
	}
	j.merge = merge{Comparison: how, target: newCursor(ctx, target(j.targetCounters))}
	return j
}

func (j *judge) Write(batch cell.Batch) error { return j.add(batch) }

func (j *judge) Finish() (json.RawMessage, error) {
	findings, err := j.conclude()
	if err != nil {
		return nil, err
	}
	return json.Marshal(findings)
}

// conclude adds the counts to the task's, and returns the rows that differ.
func (j *judge) conclude() (spool, error) {
	if err := j.finish(); err != nil {
		return spool{}, err
	}
	j.target.close()
	j.task.Counters.Merge(j.targetCounters)
	findings, err := j.found.finish()
	if err == nil && j.settle != nil && findings.Size > 0 {
		defer findings.remove(j.found.ctx)
		findings, err = j.settle(findings, &j.counts)
	}
	j.counts.addTo(j.task.Counters)
	return findings, err
}

func (j *judge) Abort() {
	j.target.close()
	j.found.abort()
}

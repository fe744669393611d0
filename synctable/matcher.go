package synctable

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/hashfolder"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/verify"
)

// maxRun bounds the neighbouring batches that are compared in one scan.
const maxRun = 4096

// matcher is an attempt's Writer. It hashes the target's cells batch by batch.
type matcher struct {
	ctx    context.Context
	job    *job
	task   *mapreduce.Task
	split  cell.Range
	hasher *hashfolder.Hasher

	next func() (hashfolder.Batch, error, bool)
	stop func()
	// batch is the one under way, unless ended.
	batch hashfolder.Batch
	ended bool
	// run holds the batches since the last that matched.
	run []cell.Range
}

func newMatcher(ctx context.Context, j *job, task *mapreduce.Task) (*matcher, error) {
	m := &matcher{ctx: ctx, job: j, task: task, split: task.Split.Keys, hasher: hashfolder.NewHasher(j.ignoreTimestamps)}
	m.next, m.stop = iter.Pull2(j.hashes.Batches(ctx, m.split.Start))
	if err := m.startBatch(); err != nil {
		m.stop()
		return nil, err
	}
	return m, nil
}

func (m *matcher) startBatch() error {
	batch, err, found := m.next()
	m.batch, m.ended = batch, !found || !m.split.StopsAfter(batch.Rows.Start)
	return err
}

func (m *matcher) Write(batch cell.Batch) error {
	for c := range batch.Cells.Cells() {
		for !m.ended && !m.batch.Rows.StopsAfter(c.Row()) {
			if err := m.endBatch(); err != nil {
				return err
			}
		}
		if m.ended {
			return fmt.Errorf("%s changed during the run, and has no hash for row '%s'; run again", m.job.hashes.Path, cell.Escape(c.Row()))
		}
		m.hasher.Add(c)
	}
	return nil
}

func (m *matcher) endBatch() error {
	m.count("BATCHES", 1)
	if m.hasher.Size() == 0 {
		m.count("EMPTY_BATCHES", 1)
	}
	matched := m.hasher.EndBatch() == m.batch.Digest
	if matched {
		m.count("HASHES_MATCHED", 1)
	} else {
		m.count("HASHES_NOT_MATCHED", 1)
		m.run = append(m.run, m.batch.Rows)
	}
	if matched || len(m.run) == maxRun {
		if err := m.compareRun(); err != nil {
			return err
		}
	}
	return m.startBatch()
}

// compareRun compares and mends the run's batches, all of which have been hashed.
func (m *matcher) compareRun() error {
	if len(m.run) == 0 {
		return nil
	}
	rows, rest := cell.Range{Start: m.run[0].Start, Stop: m.run[len(m.run)-1].Stop}, m.run
	var differing, repaired int64
	counts, err := m.job.ranges.Compare(m.ctx, m.task, rows, func(row verify.Row) error {
		if row.Outcome == verify.Repaired {
			repaired++
		}
		// A batch counts with its first differing row, and then leaves rest.
		for len(rest) > 0 && bytes.Compare(row.Key, rest[0].Start) >= 0 {
			if rest[0].StopsAfter(row.Key) {
				differing++
			}
			rest = rest[1:]
		}
		return nil
	})
	for name, n := range map[string]int64{
		"RANGESMATCHED": int64(len(m.run)) - differing, "RANGESNOTMATCHED": differing,
		"MATCHINGROWS": counts.Rows.Equal, "ROWSWITHDIFFS": counts.Rows.Differences(),
		"TARGETMISSINGROWS": counts.Rows.Missing, "SOURCEMISSINGROWS": counts.Rows.Extra,
		"MATCHINGCELLS": counts.Cells.Equal, "DIFFERENTCELLVALUES": counts.Cells.Different,
		"TARGETMISSINGCELLS": counts.Cells.Missing, "SOURCEMISSINGCELLS": counts.Cells.Extra,
	} {
		m.count(name, n)
	}
	m.task.Counters.Add(mapreduce.Group, verify.RowsRepaired, repaired)
	m.run = m.run[:0]
	return err
}

func (m *matcher) count(name string, n int64) { m.task.Counters.AddNonzero(Group, name, n) }

func (m *matcher) Finish() (json.RawMessage, error) {
	defer m.stop()
	for !m.ended {
		if err := m.endBatch(); err != nil {
			return nil, err
		}
	}
	return nil, m.compareRun()
}

func (m *matcher) Abort() { m.stop() }

package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// sharedSort is a sort among workers. Each split becomes one sorted run on shared
// storage. A reader takes its key range from each run in turn, into a sorter of
// its own, so it has one file open however many there are.
type sharedSort struct {
	folder storage.Path
	// options are for the sorter of one attempt.
	options extsort.Options
	runs    []sharedRun // in the order of the input
}

func (j *job) sortShared(ctx context.Context, first *stage, readers int, keepEqual bool) (sorted, []Receipt, error) {
	folder, _ := journal.Files(ctx)
	s := &sharedSort{folder: folder.Join(spillsName), options: j.settings.sortOptions(1, keepEqual)}
	s.options.Memory = max(s.options.Memory/int64(max(first.workers, readers)), extsort.MinMemory)
	first.ledger, first.open = j.newLedger(ctx, first.name), s.open
	receipts, err := first.run(ctx, nil)
	if err != nil {
		return nil, receipts, err
	}
	s.runs = make([]sharedRun, len(receipts))
	for i, receipt := range receipts {
		if s.runs[i], err = DecodeOutput[sharedRun](receipt); err != nil {
			return nil, receipts, err
		}
	}
	return s, receipts, nil
}

func (s *sharedSort) open(ctx context.Context, task *Task) (Writer, error) {
	options := s.options
	options.Reversed = options.KeepEqual
	sorter, err := extsort.New(options)
	if err != nil {
		return nil, err
	}
	writer, err := sorter.NewWriter(ctx, 0)
	return &runMaker{ctx: ctx, sorter: sorter, writer: writer, task: task, path: s.folder.Join(fmt.Sprintf("%s-%d", task.Name(), task.Attempt))}, err
}

// runMaker sorts one attempt's cells, and writes them as a run.
type runMaker struct {
	ctx    context.Context
	sorter *extsort.Sorter
	writer *extsort.Writer
	task   *Task
	path   storage.Path
}

func (m *runMaker) Write(batch cell.Batch) error { return m.writer.Add(batch.Cells) }

func (m *runMaker) Finish() (json.RawMessage, error) {
	m.writer.Finish()
	if _, err := m.sorter.Seal(m.ctx); err != nil {
		return nil, err
	}
	file := &runWriter{path: m.path, codec: m.sorter.Codec()}
	defer file.abort()
	superseded, err := m.sorter.Read(m.ctx, cell.Range{}, func(batch cell.Batch) error { return file.add(m.ctx, batch.Cells) })
	if err != nil {
		return nil, err
	}
	run, err := file.finish()
	if err != nil {
		return nil, err
	}
	m.task.Counters.Add(Group, CellsSuperseded, superseded)
	m.task.Counters.Add(Group, Spills, min(run.Size, 1))
	m.task.Counters.Add(Group, BytesSpilled, run.Size)
	output, err := json.Marshal(run)
	return output, errors.Join(err, m.sorter.Close())
}

func (m *runMaker) Abort() { _ = m.sorter.Close() } // the failure that led here is the one to report

func (s *sharedSort) Sample() extsort.Sample {
	var stretches []extsort.Stretch
	for _, run := range s.runs {
		stretches = append(stretches, run.Sample...)
	}
	return extsort.SampleOf(stretches)
}

func (s *sharedSort) Read(ctx context.Context, keys cell.Range, emit cell.Emit) (superseded int64, err error) {
	sorter, err := extsort.New(s.options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sorter.Close()) }()
	for i, run := range s.runs {
		if run.Size == 0 || run.Rows.Intersect(keys).Empty() {
			continue
		}
		writer, err := sorter.NewWriter(ctx, i)
		if err != nil {
			return 0, err
		}
		if err := run.read(ctx, s.folder, keys, writer.Add); err != nil {
			return 0, err
		}
		writer.Finish()
	}
	if _, err := sorter.Seal(ctx); err != nil {
		return 0, err
	}
	return sorter.Read(ctx, keys, emit)
}

func (*sharedSort) counters() Counters          { return nil }
func (*sharedSort) readers(wanted int) int      { return wanted }
func (*sharedSort) close(context.Context) error { return nil }

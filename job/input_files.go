package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
)

// Lines are text files, plain or compressed, named as files, folders or patterns.
type Lines struct {
	Paths []string
	// Map gets each line without its LF, CRLF or CR. A line may have 64 MiB.
	Map func(t *Task, line []byte) error
}

func (in Lines) open(_ context.Context, r *run) (openInput, error) {
	if in.Map == nil {
		return openInput{}, errNoMap(strings.Join(in.Paths, ", "))
	}
	lines, err := r.session.Lines(in.Paths)
	if err != nil {
		return openInput{}, err
	}
	return openInput{isText: true, plan: lines.Plan, read: func(t *Task) error {
		records := recordCount{task: t}
		defer records.report()
		return lines.Read(t.ctx, t.engine, func(line []byte) error {
			if err := records.add(0, len(line)); err != nil {
				return err
			}
			return t.call(func() error { return in.Map(t, slices.Clip(line)) })
		})
	}}, nil
}

// Edits are the edits in write-ahead logs. The flags choose them as they do for
// walplayer: by write time, row and family.
//
// Each log is mapped in the order of its writing, but a row's edits can lie in
// any of the logs. Where their order matters, emit it and compare in a reducer.
type Edits struct {
	// Paths are logs, patterns and folders.
	Paths []string
	// Tables are the tables whose edits are wanted; none is all but HBase's own.
	Tables []string
	Map    func(t *Task, edit Edit) error
}

// Edit is one atomic change of a region, or a part of a file that it bulk loaded.
type Edit struct {
	// Table is the table's name, and Region the region's encoded name.
	Table, Region []byte
	// Sequence orders the edits of a region.
	Sequence int64
	// WriteTime is the server's clock, in epoch milliseconds.
	WriteTime int64
	// Cells are values and delete markers, perhaps of several rows.
	Cells cell.Block
}

func (in Edits) open(ctx context.Context, r *run) (openInput, error) {
	paths := strings.Join(in.Paths, ",")
	if in.Map == nil {
		return openInput{}, errNoMap(paths)
	}
	options, err := r.session.Logs(ctx, paths, in.Tables)
	if err != nil {
		return openInput{}, err
	}
	logs := source.Edits{Options: options, Allow: r.session.Allow(), Settings: r.session.Settings}
	plan := func(ctx context.Context, _ mapreduce.Settings) (mapreduce.Plan, error) { return logs.Plan(ctx) }
	return openInput{plan: plan, read: func(t *Task) error {
		records := recordCount{task: t}
		defer records.report()
		return logs.Read(t.ctx, t.engine, func(entry *wal.Entry) error {
			cells := 0
			for range entry.Cells.Cells() {
				cells++
			}
			if err := records.add(cells, len(entry.Cells)); err != nil {
				return err
			}
			t.protected = r.mustProtect(entry.Cells)
			if err := t.call(func() error { return in.Map(t, Edit(*entry)) }); err != nil {
				return fmt.Errorf("the edit of row '%s' in %s: %w", cell.Escape(entry.Cells.First().Row()), entry.Table, err)
			}
			return nil
		})
	}}, nil
}

// recordCount reports and paces single records in batches.
type recordCount struct {
	task                 *Task
	records, cells, size int64
}

func (c *recordCount) add(cells, size int) error {
	const batch = 1024
	if c.records, c.cells, c.size = c.records+1, c.cells+int64(cells), c.size+int64(size); c.records == batch {
		c.report()
	}
	return c.task.engine.Pace(c.task.ctx, 1, int64(size))
}

func (c *recordCount) report() {
	c.task.took(c.records, c.cells, c.size)
	*c = recordCount{task: c.task}
}

package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/cli"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

// Input is one of [Rows], [Exports], [Custom], [Lines] and [Edits]: something to
// read, and its mapper.
type Input interface {
	open(context.Context, *run) (openInput, error)
}

// openInput is the way to plan an input, and to map one of its splits.
type openInput struct {
	plan func(context.Context, mapreduce.Settings) (mapreduce.Plan, error)
	read func(*Task) error
	// isText says that it has no cells, and so no traits.
	isText bool
}

// Rows is a scan of a table or of a snapshot. The flags that choose cells, such
// as --startrow and --filter, narrow it further, and --direct reads its files.
type Rows struct {
	// One of Table and Snapshot is set.
	Table, Snapshot string
	// Ranges are the rows to read; nil is all.
	Ranges []cell.Range
	// Columns are FAMILY or FAMILY:QUALIFIER; none is all. A row with none of them is not mapped.
	Columns []string
	// Versions is the most versions of a column; 0 is all.
	Versions int
	// Filter is an expression in HBase's filter language.
	Filter string
	// SplitAt are rows at which splits are cut, beside the borders of regions.
	SplitAt [][]byte

	Map func(t *Task, row Row) error
}

func (in Rows) open(ctx context.Context, r *run) (openInput, error) {
	if (in.Table == "") == (in.Snapshot == "") {
		return openInput{}, errors.New("give Rows either a Table or a Snapshot")
	}
	name := cmp.Or(in.Table, in.Snapshot)
	table, err := r.session.Table(ctx, name, in.Snapshot != "")
	if err != nil {
		return openInput{}, err
	}
	if err := in.narrow(&table.Selection); err != nil {
		return openInput{}, fmt.Errorf("the scan of %s: %w", name, err)
	}
	if err := r.admitScan(ctx, table); err != nil {
		return openInput{}, err
	}
	return openRows(name, cutAt{table.Cells(), slices.SortedFunc(slices.Values(in.SplitAt), bytes.Compare)}, in.Map)
}

// admitScan keeps a job from storing what it has made of a table that it can see only in part.
func (r *run) admitScan(ctx context.Context, table source.Table) error {
	if len(r.Outputs) == 0 {
		return nil
	}
	if table.Client != nil {
		r.scanned = append(r.scanned, table)
	}
	_, err := table.CheckComplete(ctx, r.session.Allow(), r.log)
	return cmp.Or(err, table.CheckMarkersKept(r.session.Allow()))
}

// narrow leaves of the flags' selection what the scan wants too.
func (in Rows) narrow(flags *source.Selection) error {
	if in.Ranges != nil {
		ranges := []cell.Range{}
		for _, rows := range in.Ranges {
			within := *flags
			within.Within(rows)
			ranges = append(ranges, within.Ranges...)
		}
		flags.Ranges = ranges
	}
	if in.Versions > 0 {
		flags.Versions = min(in.Versions, cmp.Or(flags.Versions, in.Versions))
	}
	if in.Filter != "" {
		expression, err := hbase.ParseFilter(in.Filter)
		if err != nil {
			return err
		}
		flags.Filter = filter.And(expression, flags.Filter)
	}
	if len(in.Columns) == 0 {
		return nil
	}
	families := flags.Columns
	flags.Columns = slices.DeleteFunc(parseColumns(in.Columns), func(column schema.Column) bool {
		return len(families) > 0 && !slices.ContainsFunc(families, func(f schema.Column) bool { return f.Family == column.Family })
	})
	if len(flags.Columns) == 0 {
		return cli.Usage(fmt.Errorf("--families leaves none of the columns %q", in.Columns))
	}
	return nil
}

func parseColumns(names []string) (columns []schema.Column) {
	for _, name := range names {
		family, qualifier, isColumn := strings.Cut(name, ":")
		if columns = append(columns, schema.Column{Family: family}); isColumn {
			columns[len(columns)-1].Qualifier = []byte(qualifier)
		}
	}
	return columns
}

// cutAt divides a table's splits at ascending rows.
type cutAt struct {
	mapreduce.Source
	rows [][]byte
}

func (c cutAt) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := c.Source.Plan(ctx, settings)
	whole := plan.Splits
	plan.Splits = nil
	for _, split := range whole {
		pieces := split.Keys.Cut(c.rows)
		split.Size /= int64(len(pieces))
		for _, split.Keys = range pieces {
			plan.Splits = append(plan.Splits, split)
		}
	}
	return plan, err
}

// Exports are folders that hbmr's or Java's Export wrote, oldest first. A row
// that several of them hold is mapped once for each. The flags that choose cells apply.
type Exports struct {
	Paths []string
	Map   func(t *Task, row Row) error
}

func (in Exports) open(ctx context.Context, r *run) (openInput, error) {
	cells, err := r.session.Exports(ctx, in.Paths)
	if err != nil {
		return openInput{}, err
	}
	return Custom{Name: strings.Join(in.Paths, ", "), Source: fileByFile{cells}, Map: in.Map}.open(ctx, r)
}

// fileByFile makes each file one split. A row can span records, so a cut could
// part it, and a split of several files could join the rows of two exports.
type fileByFile struct{ mapreduce.Source }

func (f fileByFile) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := f.Source.Plan(ctx, settings)
	packed := plan.Splits
	plan.Splits = nil
	for _, split := range packed {
		for _, file := range split.Files {
			if file.End = file.FileSize; file.Start == 0 {
				plan.Splits = append(plan.Splits, mapreduce.Split{Files: []mapreduce.FileRange{file}, Size: file.FileSize})
			}
		}
	}
	return plan, err
}

func (f fileByFile) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	task.KeepWhole()
	return f.Source.Read(ctx, task, emit)
}

// Custom is a source of your own, with its own splits. Each run of cells that
// share a row key is mapped as a row. The flags that choose cells apply.
type Custom struct {
	// Name stands for the source in errors.
	Name   string
	Source mapreduce.Source
	Map    func(t *Task, row Row) error
}

func (in Custom) open(_ context.Context, r *run) (openInput, error) {
	if in.Source == nil {
		return openInput{}, fmt.Errorf("the input %s has no Source", in.Name)
	}
	selection, err := r.session.Selection()
	if err != nil {
		return openInput{}, err
	}
	return openRows(in.Name, source.Select(in.Source, selection), in.Map)
}

func errNoMap(name string) error { return fmt.Errorf("the input %s has no Map", name) }

func openRows(name string, cells mapreduce.Source, mapRow func(*Task, Row) error) (openInput, error) {
	if mapRow == nil {
		return openInput{}, errNoMap(name)
	}
	paced := cells
	plan := func(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
		plan, err := cells.Plan(ctx, settings)
		if !plan.Paced {
			paced = mapreduce.Paced(cells)
		}
		return plan, err
	}
	return openInput{plan: plan, read: func(t *Task) error {
		rows := rowMapper{task: t, name: name, mapRow: mapRow}
		if err := t.run.guard(func() error { return paced.Read(t.ctx, t.engine, rows.add) }); err != nil {
			return err
		}
		return rows.mapHeld()
	}}, nil
}

// rowMapper maps one split's rows, each whole.
type rowMapper struct {
	task   *Task
	name   string
	mapRow func(*Task, Row) error
	// held is the start of a row that may go on in the next batch.
	held  cell.Block
	tally cell.Tally
}

func (m *rowMapper) add(batch cell.Batch) error {
	before := m.tally
	m.tally.Add(batch.Cells)
	m.task.took(m.tally.Rows-before.Rows, m.tally.Cells-before.Cells, int64(len(batch.Cells)))
	for rest := batch.Cells; len(rest) > 0; {
		var row cell.Block
		row, rest = rest.CutRow()
		if len(m.held) > 0 && !bytes.Equal(m.held.First().Row(), row.First().Row()) {
			if err := m.mapHeld(); err != nil {
				return err
			}
		}
		if len(m.held)+len(row) > m.task.run.maxRow {
			m.task.refuse(errTooLarge)
			return m.failure(row, m.task.mistake)
		}
		// Files and sources of the user's own may end a batch anywhere, so the last row always waits.
		if len(m.held) > 0 || len(rest) == 0 {
			m.held = append(m.held, row...)
		} else if err := m.mapOne(row); err != nil {
			return err
		}
	}
	return nil
}

func (m *rowMapper) mapHeld() error {
	row := m.held
	if m.held = m.held[:0]; len(row) == 0 {
		return nil
	}
	return m.mapOne(row)
}

func (m *rowMapper) mapOne(row cell.Block) error {
	m.task.protected = m.task.run.mustProtect(row)
	if err := m.task.call(func() error { return m.mapRow(m.task, Row(slices.Clip(row))) }); err != nil {
		return m.failure(row, err)
	}
	return nil
}

func (m *rowMapper) failure(row cell.Block, err error) error {
	return fmt.Errorf("row '%s' of %s: %w", cell.Escape(row.First().Row()), m.name, err)
}

// took counts records of a mapper's input.
func (t *Task) took(records, cells, size int64) {
	t.engine.Took(records, cells, size)
	t.engine.Counters.Add(frameworkGroup, mapInput, records)
}

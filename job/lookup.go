package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
)

const (
	// A task fetches its look-ups at this many, or at this many bytes that wait for them.
	queuedGets  = 2000
	queuedBytes = 4 << 20
	// fetchedBytes bounds the rows of a batch of several.
	fetchedBytes = 16 << 20
)

// Lookup is a table that tasks read by key, through its region servers.
type Lookup struct {
	Table string
	// Columns are FAMILY or FAMILY:QUALIFIER; none is all. Each yields its newest version.
	Columns []string
	// Found is called once for each [Task.Get], with its note. The row is empty
	// if the table has none.
	Found func(t *Task, note []byte, row Row) error
}

// Get asks for a row, and returns at once. Rows are fetched in batches, and each
// goes to from.Found during a later call of a method of t, or when the task
// ends. What Found writes takes the place of this call in the order of the output.
//
// The note carries whatever Found needs: a key, a value, or a whole [Row].
func (t *Task) Get(from *Lookup, key, note []byte) {
	index := slices.Index(t.run.Lookups, from)
	if index < 0 {
		t.refuse(errors.New("it reads from a Lookup that is not in the job's Lookups"))
	}
	if t.stopped() {
		return
	}
	q := &t.queued
	start := len(q.bytes)
	q.bytes = append(append(q.bytes, key...), note...)
	q.gets = append(q.gets, get{
		lookup: index, at: len(q.cells), protected: t.protected,
		key: slices.Clip(q.bytes[start : start+len(key)]), note: slices.Clip(q.bytes[start+len(key):]),
	})
	t.flushIfFull()
}

type openLookup struct {
	scan hbase.Scan
	// get is the cluster's [hbase.Client.Get].
	get    func(context.Context, hbase.Scan, [][]byte, func(int, cell.Block) error) error
	traits mapreduce.Traits
}

func (r *run) openLookups(ctx context.Context) error {
	for _, lookup := range r.Lookups {
		if lookup.Found == nil {
			return fmt.Errorf("the look-up in %s has no Found", lookup.Table)
		}
		client, name, err := r.session.Lookup(ctx, lookup.Table)
		if err != nil {
			return err
		}
		scan := hbase.Scan{Table: name, Columns: parseColumns(lookup.Columns), Versions: 1}
		// Any key shows a wrong table or family before the job starts.
		if err := client.Get(ctx, scan, [][]byte{{0}}, func(int, cell.Block) error { return nil }); err != nil {
			return err
		}
		table := source.Table{Client: client, Name: name, Columns: scan.Columns}
		if err := r.admitScan(ctx, table); err != nil {
			return err
		}
		table.Ranges = []cell.Range{} // only the traits are wanted
		plan, err := table.Cells().Plan(ctx, r.session.Settings)
		if err != nil {
			return err
		}
		r.lookups = append(r.lookups, openLookup{scan, client.Get, plan.Traits})
	}
	return nil
}

// queue is a stretch of a task's output, with the look-ups that belong within it.
type queue struct {
	cells cell.Block
	gets  []get
	bytes []byte // their keys and notes
}

type get struct {
	lookup    int
	at        int // in the queue's cells
	key, note []byte
	protected bool // as the task was when it asked
	row       Row
}

func (q *queue) full() bool {
	return len(q.gets) >= queuedGets || len(q.cells)+len(q.bytes) >= queuedBytes
}

// resolve replays the queue into a new one, with Found's output in place of each look-up.
func (t *Task) resolve() error {
	if t.resolving == len(t.fetchers) {
		t.fetchers = append(t.fetchers, &fetcher{size: queuedGets})
	}
	f, old, protected := t.fetchers[t.resolving], t.queued, t.protected
	t.queued, t.resolving = queue{f.spare.cells[:0], f.spare.gets[:0], f.spare.bytes[:0]}, t.resolving+1
	defer func() { f.spare, t.resolving, t.protected = old, t.resolving-1, protected }()
	copied := 0
	for gets := old.gets; len(gets) > 0; {
		size, err := f.fetchSome(t, gets)
		if err != nil {
			return err
		}
		for _, g := range gets[:size] {
			if t.queued.full() { // each Found may ask for many more
				t.flush()
			}
			t.queued.cells, copied = append(t.queued.cells, old.cells[copied:g.at]...), g.at
			t.protected = g.protected || t.run.mustProtect(cell.Block(g.row))
			lookup := t.run.Lookups[g.lookup]
			if err := t.call(func() error { return lookup.Found(t, g.note, g.row) }); err != nil {
				return cmp.Or(t.failure, fmt.Errorf("look-up of row '%s' in %s: %w", cell.Escape(g.key), lookup.Table, err))
			}
		}
		gets = gets[size:]
	}
	t.queued.cells = append(t.queued.cells, old.cells[copied:]...)
	return nil
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB; choose fewer columns or versions", MaxRow>>20)

// fetcher holds the rows of one batch of look-ups.
type fetcher struct {
	size   int // of the next batch
	spare  queue
	sorted []*get
	keys   [][]byte
	rows   []Row // by key
	bytes  []byte
}

// fetchSome fills in the rows of as many of the first look-ups as fit in memory.
func (f *fetcher) fetchSome(t *Task, gets []get) (int, error) {
	for {
		size, limit := min(f.size, len(gets)), t.run.maxRow
		if size > 1 {
			limit = min(limit, fetchedBytes)
		}
		err := f.fetch(t, gets[:size], limit)
		if errors.Is(err, errTooLarge) && size > 1 {
			f.size = (size + 7) / 8
			continue
		}
		if size == f.size && len(f.bytes) < fetchedBytes/4 {
			f.size = min(2*size, queuedGets)
		}
		return size, err
	}
}

// fetch asks for each key once.
func (f *fetcher) fetch(t *Task, gets []get, limit int) error {
	f.bytes = f.bytes[:0]
	for index, lookup := range t.run.lookups {
		f.choose(gets, index)
		if len(f.keys) == 0 {
			continue
		}
		err := lookup.get(t.ctx, lookup.scan, f.keys, func(i int, cells cell.Block) error {
			start := len(f.bytes)
			if start+len(cells) > limit {
				return fmt.Errorf("look-up of row '%s' in %s: %w", cell.Escape(f.keys[i]), lookup.scan.Table, errTooLarge)
			}
			f.bytes = append(f.bytes, cells...)
			f.rows[i] = slices.Clip(f.bytes[start:])
			return nil
		})
		if err != nil {
			return err
		}
		i := 0
		for _, g := range f.sorted {
			if !bytes.Equal(g.key, f.keys[i]) {
				i++
			}
			g.row = f.rows[i]
		}
		t.engine.Counters.Add(mapreduce.Group, "ROWS_LOOKED_UP", int64(len(f.keys)))
	}
	return nil
}

// choose sorts one table's look-ups, and lists their keys. It leaves out those that no row can have.
func (f *fetcher) choose(gets []get, lookup int) {
	f.sorted, f.keys = f.sorted[:0], f.keys[:0]
	for i := range gets {
		if g := &gets[i]; g.lookup == lookup && len(g.key) > 0 && len(g.key) <= cell.MaxRowLength {
			f.sorted = append(f.sorted, g)
		}
	}
	slices.SortFunc(f.sorted, func(a, b *get) int { return bytes.Compare(a.key, b.key) })
	for _, g := range f.sorted {
		f.keys = append(f.keys, g.key)
	}
	f.keys = slices.CompactFunc(f.keys, bytes.Equal)
	f.rows = slices.Grow(f.rows[:0], len(f.keys))[:len(f.keys)]
}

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

// A task fetches its look-ups at this many, or at this many bytes that wait for them.
const (
	queuedGets  = 2000
	queuedBytes = 4 << 20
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
		lookup: index, at: len(q.cells), key: slices.Clip(q.bytes[start : start+len(key)]), note: slices.Clip(q.bytes[start+len(key):]),
	})
	t.flushIfFull()
}

type openLookup struct {
	client *hbase.Client
	scan   hbase.Scan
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
		if err := r.checkComplete(ctx, source.Table{Client: client, Name: name, Selection: source.Selection{Columns: scan.Columns}}); err != nil {
			return err
		}
		r.lookups = append(r.lookups, openLookup{client, scan})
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
	row       Row
}

func (q *queue) full() bool {
	return len(q.gets) >= queuedGets || len(q.cells)+len(q.bytes) >= queuedBytes
}

// resolve replays the queue into a new one, with Found's output in place of each look-up.
func (t *Task) resolve() error {
	old := t.queued
	t.queued, t.resolving = queue{t.spare.cells[:0], t.spare.gets[:0], t.spare.bytes[:0]}, true
	defer func() { t.spare, t.resolving = old, false }()
	copied := 0
	for gets, size := old.gets, len(old.gets); len(gets) > 0; {
		size = min(size, len(gets))
		if err := t.fetcher.fetch(t, gets[:size]); errors.Is(err, errTooLarge) && size > 1 {
			size = (size + 7) / 8
			continue
		} else if err != nil {
			return err
		}
		for _, g := range gets[:size] {
			t.queued.cells, copied = append(t.queued.cells, old.cells[copied:g.at]...), g.at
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
	sorted []*get
	keys   [][]byte
	rows   []Row // by key
	bytes  []byte
}

// fetch fills in the rows. It asks for each key once.
func (f *fetcher) fetch(t *Task, gets []get) error {
	f.bytes = f.bytes[:0]
	for index, lookup := range t.run.lookups {
		f.choose(gets, index)
		if len(f.keys) == 0 {
			continue
		}
		err := lookup.client.Get(t.ctx, lookup.scan, f.keys, func(i int, cells cell.Block) error {
			start := len(f.bytes)
			if start+len(cells) > t.run.maxRow {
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

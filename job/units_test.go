package job

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// testTask returns a task that can write to the family d of two outputs, and discards it.
// Each of its look-ups finds the stored cells.
func testTask(t testing.TB, j Job, stored ...byte) *Task {
	j.Outputs = []*Output{{}, {}}
	r := &run{Job: j, maxRow: MaxRow, log: slog.New(slog.DiscardHandler), outputs: slices.Repeat([]openOutput{{families: [][]byte{[]byte("d")}, traits: mapreduce.Traits{Markers: true}}}, 2)}
	r.protects = true
	for range j.Lookups {
		r.lookups = append(r.lookups, openLookup{get: func(_ context.Context, _ hbase.Scan, keys [][]byte, found func(int, cell.Block) error) (err error) {
			for i := 0; i < len(keys) && err == nil; i++ {
				err = found(i, stored)
			}
			return err
		}})
	}
	return &Task{ctx: t.Context(), run: r, engine: &mapreduce.Task{Counters: mapreduce.Counters{}}, drain: func(cell.Block) error { return nil }}
}

func discard(cell.Batch) error { return nil }

func rowsOf(count int) (cells cell.Block) {
	for i := range count {
		cells = cells.Append(&cell.Fields{Row: fmt.Appendf(nil, "row%06d", i/2), Family: []byte("d"), Qualifier: []byte{'a' + byte(i%2)}, Type: cell.Put, Value: FromInt64(1)})
	}
	return cells
}

func TestRowsAreWholeWhereverBatchesEnd(t *testing.T) {
	cells := rowsOf(40)
	rapid.Check(t, func(r *rapid.T) {
		var got []cell.Block
		m := rowMapper{task: testTask(t, Job{}), mapRow: func(_ *Task, row Row) error {
			got = append(got, slices.Clone(cell.Block(row)))
			return nil
		}}
		for batch := range slices.Chunk(cells, len(cells)/40*rapid.IntRange(1, 40).Draw(r, "cells in a batch")) {
			if err := m.add(cell.Batch{Cells: batch}); err != nil {
				r.Fatal(err)
			}
		}
		if err := m.mapHeld(); err != nil || !slices.EqualFunc(got, slices.Collect(cells.Rows()), slices.Equal) {
			r.Fatalf("got %d rows and the error %v", len(got), err)
		}
	})

	m := rowMapper{task: testTask(t, Job{}), name: "orders"}
	m.task.run.maxRow = len(rowsOf(2)) - 1
	if err := m.add(cell.Batch{Cells: cells}); !strings.HasPrefix(fmt.Sprint(err), "row 'row000000' of orders: it is larger than the limit") {
		t.Errorf("a row above the limit gave %v", err)
	}
}

func emitNumber(t *Task, row Row) error {
	t.Emit(row.Key(), FromInt64(ToInt64(row.Value("d", "b"))+1))
	return nil
}

// paths returns each of the library's paths as a function that moves 10,000 cells.
func paths(t testing.TB) map[string]func() error {
	batch := cell.Batch{Cells: rowsOf(10_000)}
	mapping := func(task *Task, mapRow func(*Task, Row) error) func() error {
		m := &rowMapper{task: task, mapRow: mapRow}
		return func() error { return m.add(batch) }
	}
	shuffling := func(j Job) func() error {
		task := testTask(t, j)
		task.shuffles, task.drain = true, newShuffler(task, discard).add
		return mapping(task, emitNumber)
	}
	reducing := testTask(t, Job{Reduce: func(t *Task, key []byte, values *Values) error {
		var sum int64
		for value := range values.All() {
			sum += ToInt64(value)
		}
		t.Put(t.run.Outputs[0], key, "d", "sum", FromInt64(sum))
		return nil
	}})
	values := &Values{task: reducing, next: func() (cell.Block, bool) { return nil, false }}
	lookup := &Lookup{Found: func(t *Task, note []byte, row Row) error {
		t.Put(t.run.Outputs[0], note, "d", "found", row.Value("d", "a"))
		return nil
	}}
	streamed := &rowSorter{out: cell.Batcher{Emit: discard}}
	routed := &routedWriter{}
	routed.Writer, _ = mapreduce.NoCells{}.Open(t.Context(), nil)
	return map[string]func() error{
		"write": mapping(testTask(t, Job{}), func(t *Task, row Row) error {
			t.Put(t.run.Outputs[1], row.Key(), "d", "a qualifier that is longer than a buffer on the stack", row.Value("d", "a"))
			t.DeleteRow(t.run.Outputs[0], row.Key())
			t.Count("ROWS", 1)
			return nil
		}),
		"look up": mapping(testTask(t, Job{Lookups: []*Lookup{lookup}}, rowsOf(2)...), func(t *Task, row Row) error {
			t.Get(lookup, row.Key(), row.Key())
			return nil
		}),
		"stream":  func() error { return streamed.add(batch.Cells) },
		"emit":    shuffling(Job{Partition: ByHash(7)}),
		"combine": shuffling(Job{Combine: Sum}),
		"reduce":  func() error { values.cells = batch.Cells; return reducers{run: reducing.run}.reduce(values) },
		"route":   func() error { return routed.Write(batch) },
	}
}

func TestNothingIsAllocatedPerCell(t *testing.T) {
	for name, path := range paths(t) {
		allocations := testing.AllocsPerRun(10, func() {
			if err := path(); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 20 { // buffers may still grow
			t.Errorf("%s: %.0f allocations for 10,000 cells", name, allocations)
		}
	}
}

// Each look-up asks for 40 more, three deep, and the leaves count up.
func TestLookupsThatFanOutStayInOrderAndInBounds(t *testing.T) {
	const fan = 40
	lookup, longest := &Lookup{}, 0
	lookup.Found = func(t *Task, note []byte, _ Row) error {
		if longest = max(longest, len(t.queued.gets)); len(note) == 3 {
			t.Put(t.run.Outputs[0], note, "d", "v", nil)
			return nil
		}
		for i := range byte(fan) {
			t.Get(lookup, []byte("key"), append(note, i))
		}
		return nil
	}
	var rows []string
	task := testTask(t, Job{Lookups: []*Lookup{lookup}})
	task.drain = func(cells cell.Block) error {
		for c := range cells.Cells() {
			rows = append(rows, string(c.Row()))
		}
		return nil
	}
	task.Get(lookup, []byte("key"), nil)
	if err := task.finish(nil); err != nil || len(rows) != fan*fan*fan || !slices.IsSorted(rows) || longest > queuedGets {
		t.Errorf("%d rows, with up to %d look-ups waiting: %v", len(rows), longest, err)
	}
}

func TestLargeRowsAreLookedUpInSmallBatches(t *testing.T) {
	found, most := 0, 0
	lookup := &Lookup{Found: func(t *Task, _ []byte, _ Row) error {
		found, most = found+1, max(most, len(t.fetchers[0].bytes))
		return nil
	}}
	task := testTask(t, Job{Lookups: []*Lookup{lookup}}, cell.Block{}.Append(&cell.Fields{Value: make([]byte, 1<<20)})...)
	for i := range int64(40) {
		task.Get(lookup, FromInt64(i), nil)
	}
	if err := task.finish(nil); err != nil || found != 40 || most > fetchedBytes {
		t.Errorf("%d rows, of up to %d bytes at once: %v", found, most, err)
	}
}

func TestProtectionFollowsALookup(t *testing.T) {
	secret := cell.Block{}.Append(&cell.Fields{Row: []byte("r"), Type: cell.Put, Tags: cell.Tags{}.Append(cell.TagACL, nil)})
	lookup := &Lookup{Found: func(t *Task, note []byte, _ Row) error { t.Put(t.run.Outputs[0], note, "d", "v", nil); return nil }}
	for _, c := range []struct{ mapped, stored cell.Block }{{secret, nil}, {rowsOf(1), secret}} {
		task := testTask(t, Job{Lookups: []*Lookup{lookup}}, c.stored...)
		m := rowMapper{task: task, mapRow: func(t *Task, row Row) error { t.Get(lookup, row.Key(), row.Key()); return nil }}
		if err := task.finish(m.mapOne(c.mapped)); !strings.Contains(fmt.Sprint(err), "--allow labels") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOutputsInheritFromAllThatIsRead(t *testing.T) {
	encrypted := &schema.Table{Families: []schema.Family{{Name: "d", Attributes: schema.Settings{}.With("ENCRYPTION", "AES")}}}
	read := []mapreduce.Traits{
		{ClusterID: "a", Labels: cell.Labels{2: "secret"}},
		{ClusterID: "a", Labels: cell.Labels{3: "staff"}, LabelsDropped: true, Schema: encrypted},
		{ClusterID: "b", Labels: cell.Labels{2: "public"}, ACLs: true},
	}
	var one, two mapreduce.Traits
	if inheritProtection(&one, read[:2]); one.ClusterID != "a" || len(one.Labels) != 2 || !one.LabelsDropped || one.ACLs {
		t.Errorf("one cluster gave %+v", one)
	}
	if inheritProtection(&two, read); two.ClusterID != "" || two.Labels != nil || !two.ACLs {
		t.Errorf("two clusters gave %+v", two)
	}
	folder := &openOutput{}
	for _, read := range [][]mapreduce.Traits{read, {{}, {Undescribed: true}}} {
		if err := folder.checkEncrypted(t.Context(), read, nil); err == nil || folder.checkEncrypted(t.Context(), read, loss.Allowed{loss.Encryption}) != nil {
			t.Errorf("an input that may be encrypted gave %v", err)
		}
	}
}

func BenchmarkPaths(b *testing.B) {
	for name, path := range paths(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := path(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

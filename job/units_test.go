package job

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// testTask returns a task that can write to the family d of two outputs, and discards it.
func testTask(t testing.TB, j Job) *Task {
	j.Outputs = []*Output{{}, {}}
	r := &run{Job: j, maxRow: MaxRow, log: slog.New(slog.DiscardHandler), outputs: slices.Repeat([]openOutput{{families: [][]byte{[]byte("d")}, traits: mapreduce.Traits{Markers: true}}}, 2)}
	return r.newTask(t.Context(), &mapreduce.Task{Counters: mapreduce.Counters{}}, discard)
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
	routed := &routedWriter{}
	routed.Writer, _ = mapreduce.NoCells{}.Open(t.Context(), nil)
	return map[string]func() error{
		"write": mapping(testTask(t, Job{}), func(t *Task, row Row) error {
			t.Put(t.run.Outputs[1], row.Key(), "d", "a qualifier that is longer than a buffer on the stack", row.Value("d", "a"))
			t.DeleteRow(t.run.Outputs[0], row.Key())
			t.Count("ROWS", 1)
			return nil
		}),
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

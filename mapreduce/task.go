package mapreduce

import "fmt"

// Task is one attempt at one split. Its counters count only if it succeeds.
// It belongs to the goroutine that Read and Write run on.
type Task struct {
	// Index is the split's place in the plan, and Attempt counts from 0.
	Index, Attempt int
	// Piece is above 0 if Split is the rest of one that ran long.
	Piece    int
	Split    Split
	Counters Counters
	// Note is what the source has learnt from the split, for Plan.Collect.
	Note []byte

	process  string // tells apart the attempts of different processes
	cutting  *cutting
	progress *Progress
	fraction float64
	pacing   *pacing
	input    *intake
}

// Name tells the task's output from that of every other task and process.
func (t *Task) Name() string {
	name := fmt.Sprintf("%05d", t.Index)
	if t.Piece > 0 {
		name += fmt.Sprintf("_%04d", t.Piece)
	}
	return name + t.process
}

// Part returns a task for one of the splits that a mapper has joined into t's.
// It shares t's counters and rate.
func (t *Task) Part(index int, split Split) *Task {
	return &Task{Index: index, Attempt: t.Attempt, Split: split, Counters: t.Counters, pacing: t.pacing}
}

// intake is how much an attempt has read. Copies of a Task share it.
type intake struct {
	rows, cells, size int64
	// reported says that the source counts it, through Took.
	reported bool
}

// Took is for a source that does not emit what it reads. From the first call on,
// which must precede any batch, progress and counters follow these figures.
func (t *Task) Took(rows, cells, size int64) {
	if t.input != nil {
		t.input.reported = true
		t.count(rows, cells, size)
	}
}

func (t *Task) count(rows, cells, size int64) {
	t.input.rows, t.input.cells, t.input.size = t.input.rows+rows, t.input.cells+cells, t.input.size+size
	t.progress.add(0, rows, size)
}

// SetProgress reports how much of the split has been read, from 0 to 1.
func (t *Task) SetProgress(fraction float64) {
	t.progress.add((fraction-t.fraction)*t.Split.weight(), 0, 0)
	t.fraction = fraction
}

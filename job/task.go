package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
)

// A task's counters go into its receipt, and their names into lines that scripts read.
const (
	maxCounters    = 10_000
	maxCounterName = 1024
)

// Task is one attempt at one split of the input, or at one partition of the
// keys. What is done through it counts once, and only if the attempt succeeds.
//
// Its methods return no errors: a fault fails the job when your function returns.
// It is not for other goroutines.
type Task struct {
	ctx    context.Context
	run    *run
	engine *mapreduce.Task
	// shuffles says that the task emits pairs and cannot write.
	shuffles bool

	// protected says that the record in hand has a cell with an ACL or labels.
	protected bool

	// queued is the output that has not reached drain.
	queued queue
	drain  func(cell.Block) error
	// fetchers has one for each level of look-ups. The first resolving are in use.
	fetchers  []*fetcher
	resolving int
	row       []byte

	// Either ends the task. A mistake is the user's, and still lacks the name of its record.
	mistake, failure error
}

// Context ends when the job fails or is interrupted.
func (t *Task) Context() context.Context { return t.ctx }

// Index is the place of the task's split, or of its partition, from 0.
func (t *Task) Index() int { return t.engine.Index }

// Now is the job's timestamp in epoch milliseconds. It is the same in every task,
// and in a resumed run.
func (t *Task) Now() int64 { return t.run.now }

// Count adds to a counter. A task may have 10,000. A name is up to 1,024 bytes of
// UTF-8 without control characters; [cell.Escape] makes such text of any bytes.
func (t *Task) Count(name string, n int64) {
	before := len(t.engine.Counters)
	t.engine.Counters.Add(t.run.group, name, n)
	switch count := len(t.engine.Counters); {
	case count == before:
	case count > maxCounters:
		t.refuse(fmt.Errorf("the task has more than %d counters; use Emit and Reduce for so many figures", maxCounters))
	case len(name) > maxCounterName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		t.refuse(fmt.Errorf("the counter %.100q needs a name of up to %d bytes of text; see cell.Escape", name, maxCounterName))
	}
}

// Emit passes a pair from a mapper to [Job.Reduce]. A key may be empty, and has
// at most the 32,767 bytes of a row key.
func (t *Task) Emit(key, value []byte) {
	switch {
	case !t.shuffles:
		t.refuse(errors.New("only the mappers of a job with a Reduce can call Emit"))
	case len(key) > cell.MaxRowLength || len(value) > cell.MaxSize:
		t.refuse(fmt.Errorf("a pair has a key of %d bytes and a value of %d; the limits are %d and %d", len(key), len(value), cell.MaxRowLength, cell.MaxSize))
	case t.mayDropTags("Emit"):
		t.add(&cell.Fields{Row: key, Type: cell.Put, Value: value})
	}
}

// Put writes a value at the timestamp [Task.Now].
//
// Put, [Task.DeleteRow] and [Task.Emit] carry no tags. So in a job with outputs
// they fail on a record that has an ACL or visibility labels, without --allow labels.
func (t *Task) Put(to *Output, row []byte, family, qualifier string, value []byte) {
	if t.mayDropTags("Put") {
		t.Write(to, cell.Fields{Row: row, Family: []byte(family), Qualifier: []byte(qualifier), Timestamp: cell.Latest, Type: cell.Put, Value: value})
	}
}

// DeleteRow hides a row's cells up to [Task.Now], in the families of the output.
// As in HBase, that includes what the same job puts there, and no cell with labels.
func (t *Task) DeleteRow(to *Output, row []byte) {
	if index := t.outputIndex(to); index >= 0 && t.mayDropTags("DeleteRow") {
		for _, family := range t.run.outputs[index].families {
			t.Write(to, cell.Fields{Row: row, Family: family, Timestamp: cell.Latest, Type: cell.DeleteFamily})
		}
	}
}

// Write writes any cell or delete marker, with the tags that you give it. The timestamp
// [cell.Latest] stands for [Task.Now].
func (t *Task) Write(to *Output, fields cell.Fields) {
	index := t.outputIndex(to)
	if index < 0 {
		return
	}
	if err := t.run.outputs[index].admit(&fields); err != nil {
		t.refuse(err)
		return
	}
	if fields.Timestamp == cell.Latest {
		fields.Timestamp = t.run.now
	}
	if len(t.run.outputs) > 1 {
		t.row = append(appendPart(t.row[:0], index), fields.Row...)
		fields.Row = t.row
	}
	t.add(&fields)
}

// outputIndex returns -1 if the task cannot write there.
func (t *Task) outputIndex(to *Output) int {
	if t.shuffles {
		t.refuse(errors.New("a mapper cannot write in a job with a Reduce; call Emit, and write from the reducer"))
		return -1
	}
	index := slices.Index(t.run.Outputs, to)
	if index < 0 {
		t.refuse(errors.New("it writes to an Output that is not in the job's Outputs"))
	}
	return index
}

func (t *Task) refuse(mistake error) { t.mistake = cmp.Or(t.mistake, mistake) }

func (t *Task) stopped() bool { return t.mistake != nil || t.failure != nil }

func (t *Task) add(fields *cell.Fields) {
	if !t.stopped() {
		t.queued.cells = t.queued.cells.Append(fields)
		t.flushIfFull()
	}
}

// flushIfFull also runs within the user's calls, since one of them may write any amount.
func (t *Task) flushIfFull() {
	if q := &t.queued; len(q.gets) == 0 && len(q.cells) >= cell.BatchSize || t.resolving == 0 && q.full() {
		t.flush()
	}
}

// flush answers the queued look-ups, and passes on all output.
func (t *Task) flush() {
	for len(t.queued.gets) > 0 && t.failure == nil {
		t.failure = t.resolve()
	}
	if len(t.queued.cells) > 0 && t.failure == nil {
		t.failure = t.drain(t.queued.cells)
	}
	t.queued.cells = t.queued.cells[:0]
}

// call runs the user's function for one record. The caller names that record in the error.
func (t *Task) call(function func() error) error {
	if t.ctx.Err() != nil {
		t.failure = cmp.Or(t.failure, context.Cause(t.ctx))
	}
	if !t.stopped() {
		t.refuse(t.run.guard(function))
	}
	return cmp.Or(t.failure, t.mistake)
}

// finish ends a task whose input ended with err. A source may have taken the
// user's error, such as io.EOF, for its own end, so that counts here too.
func (t *Task) finish(err error) error {
	if err = cmp.Or(err, t.mistake); err == nil {
		t.flush()
	}
	return cmp.Or(t.failure, err)
}

// write runs a task whose cells go to the outputs.
func (t *Task) write(emit cell.Emit, read func(*Task) error) error {
	if !t.run.Stream {
		t.drain = func(cells cell.Block) error { return emit(cell.Batch{Cells: cells}) }
		return t.finish(read(t))
	}
	rows := &rowSorter{out: cell.Batcher{Emit: emit}}
	t.drain = rows.add
	if err := t.finish(read(t)); err != nil {
		return err
	}
	return rows.finish()
}

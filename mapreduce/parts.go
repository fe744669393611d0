// Package mapreduce is the engine under every tool. A job moves batches of
// cells from a [Source] to a [Sink] in three steps: plan splits that tile the
// input, work through them in parallel, and commit their receipts. When the
// sink needs an order that the source lacks, the engine sorts in between.
//
// The engine knows neither HBase's RPC nor its file formats.
package mapreduce

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// Source is a job's input. A mapper is a Source that wraps another.
type Source interface {
	// Plan divides the input. It changes nothing.
	Plan(context.Context, Settings) (Plan, error)
	// Read emits the task's split. It runs concurrently for different tasks.
	// The split may be from an earlier process's plan, or a part of one, and only
	// the task's counters, note and cells outlive this process.
	Read(context.Context, *Task, cell.Emit) error
}

// Sink is a job's output. The engine calls Check, Prepare, Open for each
// attempt, and then Commit. If anything fails from Prepare on, it calls Discard,
// unless the job can be resumed.
//
// A resumed run and each worker call Check and Prepare again, and Commit may be
// repeated too. Package journal lets them find what an earlier call has made.
type Sink interface {
	// Check refuses input that the sink cannot hold. It changes nothing, so a
	// dry run ends with it.
	Check(context.Context, Traits) (Needs, error)
	// Prepare creates what is missing. After a sort, Traits.SplitPoints divide
	// the data evenly if the source had none.
	Prepare(context.Context, Traits) error
	// Open starts an attempt's output. It runs concurrently for different tasks.
	Open(context.Context, *Task) (Writer, error)
	// Commit makes the output whole, given receipts that cover the splits, in order.
	Commit(context.Context, []Receipt) error
	// Discard removes unfinished output where that is possible. Its context
	// outlives the job's. Prepare may follow it, for a fresh start.
	Discard(context.Context) error
}

// Writer takes one attempt's batches. Finish or Abort ends it; Abort also
// follows a Finish that failed.
type Writer interface {
	Write(cell.Batch) error
	// Finish returns once the output is durable, or acknowledged by a server.
	// Its result reaches Commit as Receipt.Output, and may be nil.
	Finish() (json.RawMessage, error)
	Abort()
}

// Order says how a source's cells are arranged.
type Order int

const (
	// Unordered input may repeat a key. The cell that comes later, by split
	// and then by position, wins.
	Unordered Order = iota
	// PresumedSorted input should be Sorted, but nothing vouches for it. The
	// engine checks as it reads, and starts again with a sort if it is not.
	PresumedSorted
	// Sorted input has ascending rows in each split, no row in two splits and
	// no key twice. In a row, each family's cells are together and in order.
	Sorted
)

// Traits is what a source declares about its cells.
type Traits struct {
	Order Order
	// Once says that the input cannot be read twice, as with a pipe.
	Once bool
	// Markers says that delete markers can occur.
	Markers bool
	// Versions is the most versions of a column that were asked for; 0 is all.
	Versions int
	// Families names the families that can occur; nil is unknown.
	Families []string
	// Schema describes the table that the cells come from, cut down to
	// Families; nil is unknown.
	Schema *schema.Table
	// Undescribed says that the cells come from a table whose schema this user may not read.
	Undescribed bool
	// SplitPoints are the rows at which a new table for these cells should split.
	SplitPoints [][]byte
	// ClusterID names the cluster that the cells come from; "" is unknown.
	ClusterID string
	// Labels are the visibility labels that can occur; nil is unknown.
	Labels cell.Labels
	// LabelsDropped says that a filter takes such labels off the cells.
	LabelsDropped bool
	// ACLs says that some cell is known to have an ACL.
	ACLs bool
}

// Needs is what a sink asks of the engine.
type Needs struct {
	// Sorted asks for input in the order [Sorted], which also settles equal keys.
	Sorted bool
	// Borders are ascending rows that a sort's splits should not cross. Nil
	// leaves them to the sort; empty but not nil is a table of one region.
	Borders [][]byte
	// Open are ascending ranges between Borders in which the borders are left to the sort too.
	Open []cell.Range
	// MaxPieces bounds a sort's splits between two borders; 0 is no bound.
	MaxPieces int
	// Serial asks for one split at a time, in order, and no second attempt. A
	// sort then yields a single split.
	Serial bool
	// Workers is how many workers the sink can keep busy; 0 is no opinion.
	Workers int
	// Paced asks for Settings.Rate after a sort, even if the source kept to it before.
	Paced bool
	// ShortestPiece lets a split that has run so long end early, and go on with
	// another Writer, so that a resume repeats less. 0 keeps splits whole, as a sink
	// needs if its writers depend on where a split ends.
	ShortestPiece time.Duration
	// Confirm, if set, makes durable what finished writers have written. No receipt
	// is saved before it. Commit must do as much.
	Confirm func(context.Context) error
}

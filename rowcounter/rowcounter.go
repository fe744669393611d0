// Package rowcounter counts a table's rows.
package rowcounter

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
)

// Group holds the counters, as in Java.
const Group = "org.apache.hadoop.hbase.mapreduce.RowCounter$RowCounterMapper$Counters"

// Options says what to count. With Table.Raw, deleted rows count too, and so
// does each kind of delete marker.
type Options struct {
	Table    source.Table
	Settings mapreduce.Settings
}

// Result is a finished count.
type Result struct {
	mapreduce.Report
	Rows int64
}

// Run counts the rows that have at least one selected cell.
func Run(ctx context.Context, options Options) (Result, error) {
	report, err := mapreduce.Run(ctx, options.Table.RowKeys(), counter{}, options.Settings)
	if err != nil {
		return Result{}, err // a script could take a part's ROWS for the whole
	}
	report.Counters.Add(Group, "ROWS", 0) // scripts find the line for an empty table too
	return Result{Report: report, Rows: report.Counters.Get(Group, "ROWS")}, nil
}

// counter is a sink whose only output is counters.
type counter struct{ mapreduce.NoOutput }

func (counter) Check(context.Context, mapreduce.Traits) (mapreduce.Needs, error) {
	return mapreduce.Needs{ShortestPiece: time.Second}, nil
}

func (counter) Open(_ context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return &tally{counters: task.Counters}, nil
}

type tally struct {
	counters mapreduce.Counters
	rows     cell.Tally

	markers       [cell.DeleteFamily + 1]int64
	markedRows    int64
	lastMarkedRow []byte
}

func (t *tally) Write(batch cell.Batch) error {
	t.rows.Add(batch.Cells)
	for c := range batch.Cells.Cells() {
		if c.Type() == cell.Put {
			continue
		}
		t.markers[c.Type()]++
		if !bytes.Equal(c.Row(), t.lastMarkedRow) {
			t.markedRows++
			t.lastMarkedRow = append(t.lastMarkedRow[:0], c.Row()...)
		}
	}
	return nil
}

func (t *tally) Finish() (json.RawMessage, error) {
	for name, n := range map[string]int64{
		"ROWS":                    t.rows.Rows,
		"DELETE":                  t.markers[cell.Delete],
		"DELETE_COLUMN":           t.markers[cell.DeleteColumn],
		"DELETE_FAMILY":           t.markers[cell.DeleteFamily],
		"DELETE_FAMILY_VERSION":   t.markers[cell.DeleteFamilyVersion],
		"ROWS_WITH_DELETE_MARKER": t.markedRows,
	} {
		t.counters.AddNonzero(Group, name, n)
	}
	return nil, nil
}

func (t *tally) Abort() {}

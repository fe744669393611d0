package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

// listSource reads one list of rows per split. A cell's value is its place in the input.
type listSource struct {
	splits [][]byte
	traits Traits
	// fail, if set, can end an attempt after its rows.
	fail func(*Task) error
}

func (l *listSource) Plan(context.Context, Settings) (Plan, error) {
	plan := Plan{Traits: l.traits}
	for i := range l.splits {
		plan.Splits = append(plan.Splits, Split{Files: []FileRange{{URL: fmt.Sprint(i)}}, Server: fmt.Sprint(i % 3)})
	}
	return plan, nil
}

func (l *listSource) Read(_ context.Context, task *Task, emit cell.Emit) error {
	for position, row := range l.splits[task.Index] {
		fields := cell.Fields{Row: []byte{row}, Family: []byte("d"), Type: cell.Put, Value: fmt.Append(nil, task.Index, position)}
		if err := emit(cell.Batch{Cells: cell.Block{}.Append(&fields)}); err != nil {
			return err
		}
	}
	if l.fail != nil {
		return l.fail(task)
	}
	return nil
}

// mapSink keeps what the committed attempts wrote, and refuses a repeated row.
type mapSink struct {
	needs     Needs
	rows      map[byte]string
	discarded int
}

type mapWriter struct{ cells cell.Block }

func (m *mapSink) Check(context.Context, Traits) (Needs, error) { return m.needs, nil }
func (m *mapSink) Prepare(context.Context, Traits) error        { return nil }
func (m *mapSink) Open(context.Context, *Task) (Writer, error)  { return &mapWriter{}, nil }
func (m *mapSink) Discard(context.Context) error                { m.discarded++; return nil }
func (w *mapWriter) Write(batch cell.Batch) error {
	w.cells = append(w.cells, batch.Cells...)
	return nil
}
func (w *mapWriter) Finish() (json.RawMessage, error) { return json.Marshal(w.cells) }
func (w *mapWriter) Abort()                           {}

func (m *mapSink) Commit(_ context.Context, receipts []Receipt) error {
	m.rows = map[byte]string{}
	for _, receipt := range receipts {
		var cells cell.Block
		if err := json.Unmarshal(receipt.Output, &cells); err != nil {
			return err
		}
		for c := range cells.Cells() {
			if _, repeated := m.rows[c.Row()[0]]; repeated {
				return fmt.Errorf("row %d came twice", c.Row()[0])
			}
			m.rows[c.Row()[0]] = string(c.Value())
		}
	}
	return nil
}

func TestTheLaterCellWinsAndCountsOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := &listSource{
			splits: rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange(0, 30), 0, 4), 0, 6).Draw(t, "splits"),
			traits: Traits{Order: rapid.SampledFrom([]Order{Unordered, PresumedSorted}).Draw(t, "order")},
		}
		sink := &mapSink{needs: Needs{Sorted: true, Serial: rapid.Bool().Draw(t, "serial")}}
		flaky := rapid.IntRange(0, 6).Draw(t, "flaky split")
		source.fail = func(task *Task) error {
			if task.Index == flaky && task.Attempt == 0 {
				return &net.OpError{Op: "read", Err: errors.New("reset")}
			}
			return nil
		}
		want, cells := map[byte]string{}, int64(0)
		for index, rows := range source.splits {
			for position, row := range rows {
				want[row] = fmt.Sprint(index, position)
				cells++
			}
		}
		report, err := Run(context.Background(), source, sink, Settings{Parallel: rapid.IntRange(1, 5).Draw(t, "workers")})
		if err != nil || !maps.Equal(sink.rows, want) || report.Counters.Get(Group, CellsRead) != cells {
			t.Fatalf("got %v and %v, want %v: %v", sink.rows, report.Counters, want, err)
		}
	})
}

func TestSortedInputIsNotSortedAgain(t *testing.T) {
	source := &listSource{splits: [][]byte{{5, 6}, {}, {1, 2}}, traits: Traits{Order: PresumedSorted}}
	sink := &mapSink{needs: Needs{Sorted: true}}
	if report, err := Run(t.Context(), source, sink, Settings{}); err != nil || report.Sorts || len(sink.rows) != 4 {
		t.Errorf("got %+v and %v: %v", report, sink.rows, err)
	}
}

func TestAFailureCommitsNothing(t *testing.T) { synctest.Test(t, failWithEachCause) }

func failWithEachCause(t *testing.T) {
	for _, test := range []struct {
		failure  error
		needs    Needs
		attempts int
	}{
		{errors.New("damaged"), Needs{}, 1},
		{&net.OpError{Op: "read", Err: errors.New("reset")}, Needs{}, maxAttempts},
		{&net.OpError{Op: "read", Err: errors.New("reset")}, Needs{Serial: true}, 1}, // a pipe cannot take a split twice
	} {
		attempts := 0
		source := &listSource{splits: [][]byte{{1}}, fail: func(*Task) error { attempts++; return test.failure }}
		sink := &mapSink{needs: test.needs}
		if _, err := Run(t.Context(), source, sink, Settings{}); !errors.Is(err, test.failure) || attempts != test.attempts || sink.rows != nil || sink.discarded != 1 {
			t.Errorf("%v after %d attempts; the sink has %v", err, attempts, sink.rows)
		}
	}
}

func TestAFailureCountsTheFinishedSplits(t *testing.T) {
	for _, needs := range []Needs{{}, {Sorted: true}} {
		source := &listSource{splits: [][]byte{{1, 2}, {3}}, fail: func(task *Task) error { return []error{nil, errors.New("damaged")}[task.Index] }}
		report, err := Run(t.Context(), source, &mapSink{needs: needs}, Settings{Parallel: 1})
		if err == nil || report.Counters.Get(Group, RowsRead) != 2 {
			t.Errorf("%+v: %v with %v", needs, err, report.Counters)
		}
	}
}

func TestSplitsMustTile(t *testing.T) {
	keys := func(list string) (ranges []cell.Range, splits []Split) {
		for bounds := range strings.FieldsSeq(list) {
			start, stop, _ := strings.Cut(bounds, "-")
			ranges = append(ranges, cell.Range{Start: []byte(start), Stop: []byte(stop)})
			splits = append(splits, Split{Keys: ranges[len(ranges)-1]})
		}
		return ranges, splits
	}
	input, _ := keys("-c e-")
	for list, tiles := range map[string]bool{"-c e-": true, "f- a-c -a e-f": true, "-c": false, "-a b-c e-": false, "-b a-c e-": false, "-": false} {
		_, splits := keys(list)
		if err := (&Plan{Keys: input, Splits: splits}).CheckTiling(); (err == nil) != tiles {
			t.Errorf("%s: %v", list, err)
		}
	}
	for second, tiles := range map[[2]int64]bool{{4, 9}: true, {5, 9}: false, {3, 9}: false, {4, 8}: false} {
		plan := Plan{Splits: []Split{{Files: []FileRange{{"f", second[0], second[1], 9, 0}}}, {Files: []FileRange{{"e", 0, 0, 0, 0}, {"f", 0, 4, 9, 0}}}}}
		if err := plan.CheckTiling(); (err == nil) != tiles {
			t.Errorf("%v: %v", second, err)
		}
	}
}

func TestWorkersSpreadOverServers(t *testing.T) {
	var splits []Split
	for _, server := range "aaaaabbc" {
		splits = append(splits, Split{Server: string(server)})
	}
	q, order := newQueue(splits, false), ""
	for index, found := q.take(); found; index, found = q.take() {
		order += splits[index].Server
	}
	if order != "abcabaaa" {
		t.Errorf("splits start in the order %s", order)
	}
}

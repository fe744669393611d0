package mapreduce

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

// skewedSource repeats the same rows in every split, with the split's number
// as the value. Nine rows in ten start with "hot".
type skewedSource struct {
	splits, rows int
	traits       Traits
	// flaky makes each first attempt emit a stray row, and then fail.
	flaky bool
}

func (s skewedSource) Plan(context.Context, Settings) (Plan, error) {
	plan := Plan{Traits: s.traits}
	for i := range s.splits {
		plan.Splits = append(plan.Splits, Split{Files: []FileRange{{URL: fmt.Sprint(i)}}})
	}
	return plan, nil
}

func (s skewedSource) Read(_ context.Context, task *Task, emit cell.Emit) error {
	f := cell.Fields{Row: []byte("stray"), Type: cell.Put, Value: fmt.Appendf(nil, "%0200d", task.Index)}
	if s.flaky && task.Attempt == 0 {
		return errors.Join(emit(cell.Batch{Cells: cell.Block{}.Append(&f)}), &net.OpError{Err: errors.New("reset")})
	}
	batcher := cell.Batcher{Emit: emit}
	for i := range s.rows {
		if f.Row = f.Row[:0]; i%10 > 0 {
			f.Row = append(f.Row, "hot"...)
		}
		f.Row = fmt.Appendf(f.Row, "%08x", uint32(i)*0x9E3779B9)
		batcher.Cells = batcher.Cells.Append(&f)
		if err := batcher.EndRow(); err != nil {
			return err
		}
	}
	return batcher.Flush()
}

// sortedSink checks each split's order and values, and counts its rows.
type sortedSink struct {
	needs    Needs
	value    []byte
	traits   Traits
	receipts []Receipt
}

func (s *sortedSink) Check(context.Context, Traits) (Needs, error) { return s.needs, nil }
func (s *sortedSink) Discard(context.Context) error                { return nil }

func (s *sortedSink) Prepare(_ context.Context, traits Traits) error {
	s.traits = traits
	return nil
}

func (s *sortedSink) Open(_ context.Context, task *Task) (Writer, error) {
	return &sortedWriter{task: task, value: s.value}, nil
}

func (s *sortedSink) Commit(_ context.Context, receipts []Receipt) error {
	s.receipts = receipts
	return nil
}

type sortedWriter struct {
	task  *Task
	value []byte
	order orderCheck
}

func (w *sortedWriter) Write(batch cell.Batch) error {
	for c := range batch.Cells.Cells() {
		if !w.task.Split.Keys.Contains(c.Row()) || !bytes.Equal(c.Value(), w.value) {
			return fmt.Errorf("%s in %s is %s", c.Key(), w.task.Split, c.Value())
		}
		w.task.Counters.Add("test", "rows", 1)
	}
	return w.order.add(batch.Cells)
}

func (w *sortedWriter) Finish() (json.RawMessage, error) { return nil, nil }
func (w *sortedWriter) Abort()                           {}

func runSorted(t *testing.T, source skewedSource, needs Needs, settings Settings) (*sortedSink, Counters) {
	t.Helper()
	needs.Sorted, settings.Progress, settings.WorkDir = true, &Progress{}, t.TempDir()
	sink := &sortedSink{needs: needs, value: fmt.Appendf(nil, "%0200d", source.splits-1)}
	report, err := Run(t.Context(), source, sink, settings)
	if err != nil {
		t.Fatal(err)
	}
	rows, superseded := report.Counters.Get("test", "rows"), report.Counters.Get(Group, CellsSuperseded)
	if rows != int64(source.rows) || superseded != int64(source.rows*(source.splits-1)) {
		t.Errorf("%+v gave %d rows and %d superseded cells", source, rows, superseded)
	}
	if status := settings.Progress.Status(); status.Stage != 2 || status.Fraction < 0.999 || status.Rows != rows {
		t.Errorf("the job ended at %+v", status)
	}
	return sink, report.Counters
}

func TestSortKeepsTheLastSplit(t *testing.T) {
	for _, settings := range []Settings{{Parallel: 1}, {Parallel: 7}, {Parallel: 1, Memory: 4 << 20}, {Parallel: 7, Memory: 6 << 20}} {
		_, counters := runSorted(t, skewedSource{splits: 2000, rows: 30, flaky: true}, Needs{}, settings)
		if spills, size := counters.Get(Group, Spills), counters.Get(Group, BytesSpilled); (spills > 0) != (settings.Memory > 0) || size < spills {
			t.Errorf("%+v: %d spills of %d bytes", settings, spills, size)
		}
	}
}

func TestSortDividesForTheSink(t *testing.T) {
	const large = 100000
	hot := [][]byte{[]byte("8"), []byte("hot")}
	for name, c := range map[string]struct {
		source              skewedSource
		needs               Needs
		splits, splitPoints int
		even                bool
	}{
		"a new table":             {source: skewedSource{rows: large}, splits: 4, splitPoints: 3, even: true},
		"tiny input":              {source: skewedSource{rows: 1000}, splits: 1},
		"no input":                {splits: 1},
		"a hot region":            {source: skewedSource{rows: large}, needs: Needs{Borders: hot}, splits: 2 + 4},
		"few pieces":              {source: skewedSource{rows: large}, needs: Needs{Borders: hot, MaxPieces: 2}, splits: 2 + 2},
		"one region":              {source: skewedSource{rows: large}, needs: Needs{Borders: [][]byte{}, MaxPieces: 2}, splits: 2},
		"tiny input with borders": {source: skewedSource{rows: 1000}, needs: Needs{Borders: hot}, splits: 3},
		"the source's points":     {source: skewedSource{rows: large, traits: Traits{SplitPoints: hot}}, splits: 2 + 4, splitPoints: 2},
		"serial":                  {source: skewedSource{rows: large}, needs: Needs{Borders: hot, Serial: true}, splits: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c.source.splits = 1
			sink, _ := runSorted(t, c.source, c.needs, Settings{Parallel: 4})
			if len(sink.receipts) != c.splits || len(sink.traits.SplitPoints) != c.splitPoints || sink.traits.Order != Sorted {
				t.Errorf("got %d splits and %+v", len(sink.receipts), sink.traits)
			}
			for _, receipt := range sink.receipts {
				keys, rows := receipt.Split.Keys, receipt.Counters.Get("test", "rows")
				if !c.needs.Serial && len(keys.Cut(c.needs.Borders))+len(keys.Cut(sink.traits.SplitPoints)) > 2 {
					t.Errorf("%s crosses a border", keys)
				}
				if c.even && rows > large/4*11/10 {
					t.Errorf("%s has %d of %d rows", keys, rows, large)
				}
			}
		})
	}
}

func TestSortRefusesBadSettingsFirst(t *testing.T) {
	for flag, settings := range map[string]Settings{"--memory": {Memory: 512}, "--map-output-codec": {MapOutputCodec: "rar"}} {
		settings.Progress = &Progress{}
		_, err := Run(t.Context(), skewedSource{splits: 1}, &sortedSink{needs: Needs{Sorted: true}}, settings)
		if err == nil || !strings.Contains(err.Error(), flag) || settings.Progress.Status().Stage != 0 {
			t.Errorf("%s: %v at %+v", flag, err, settings.Progress.Status())
		}
	}
}

package mapreduce

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
)

// evenSource has splits of equal rows, each split in a single batch.
type evenSource struct {
	splits, rows int
	order        Order
	pause        func(split int) time.Duration
}

func evenRow(cells cell.Block, split, row int) cell.Block {
	for _, qualifier := range []string{"a", "b"} {
		cells = cells.Append(&cell.Fields{Row: fmt.Appendf(nil, "%03d%06d", split, row), Family: []byte("d"), Qualifier: []byte(qualifier), Type: cell.Put})
	}
	return cells
}

func (e evenSource) Plan(context.Context, Settings) (Plan, error) {
	plan := Plan{Traits: Traits{Order: e.order}}
	for i := range e.splits {
		plan.Splits = append(plan.Splits, Split{Files: []FileRange{{URL: fmt.Sprint(i)}}})
	}
	return plan, nil
}

func (e evenSource) Read(_ context.Context, task *Task, emit cell.Emit) error {
	if e.pause != nil {
		time.Sleep(e.pause(task.Index))
	}
	var cells cell.Block
	for row := range e.rows {
		cells = evenRow(cells, task.Index, row)
	}
	return emit(cell.Batch{Cells: cells})
}

// clockedSink notes how many rows had arrived at each moment. It is its own writer.
type clockedSink struct {
	NoOutput
	needs Needs
	pause time.Duration

	mu       sync.Mutex
	rows     int64
	arrivals map[time.Time]int64
}

func (c *clockedSink) Check(context.Context, Traits) (Needs, error) { return c.needs, nil }
func (c *clockedSink) Open(context.Context, *Task) (Writer, error)  { return c, nil }
func (c *clockedSink) Finish() (json.RawMessage, error)             { return nil, nil }
func (c *clockedSink) Abort()                                       {}

func (c *clockedSink) Write(batch cell.Batch) error {
	time.Sleep(c.pause)
	var tally cell.Tally
	tally.Add(batch.Cells)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arrivals == nil {
		c.arrivals = map[time.Time]int64{}
	}
	c.rows += tally.Rows // a row that was cut would count twice
	c.arrivals[time.Now()] = c.rows
	return nil
}

func runTimed(t interface{ Fatal(...any) }, source Source, sink Sink, settings Settings) Times {
	settings.Progress = &Progress{}
	if _, err := Run(context.Background(), source, sink, settings); err != nil {
		t.Fatal(err)
	}
	return settings.Progress.Times()
}

func near(got, want time.Duration) bool { return (got - want).Abs() <= want/100+time.Millisecond }

func TestTheRateHoldsAtEveryMoment(t *testing.T) {
	rowSize := int64(len(evenRow(nil, 0, 0)))
	rapid.Check(t, func(t *rapid.T) {
		even := evenSource{splits: rapid.IntRange(1, 6).Draw(t, "splits"), rows: rapid.IntRange(1, 300).Draw(t, "rows"), order: Sorted}
		perSecond := rapid.Int64Range(1, 2000).Draw(t, "rate")
		settings := Settings{Parallel: rapid.IntRange(1, 8).Draw(t, "parallel"), Rate: Rate{Rows: perSecond}}
		if rapid.Bool().Draw(t, "bytes") {
			settings.Rate = Rate{Bytes: perSecond * rowSize}
		}
		source := rapid.SampledFrom([]Source{even, Paced(even)}).Draw(t, "source")
		rapid.SyncTest(t, func(t *rapid.T) {
			sink, start := &clockedSink{}, time.Now()
			runTimed(t, source, sink, settings)
			rows := int64(even.splits * even.rows)
			if want := time.Duration(rows) * time.Second / time.Duration(perSecond); sink.rows != rows || !near(time.Since(start), want) {
				t.Fatalf("%d rows took %s, want %d in %s", sink.rows, time.Since(start), rows, want)
			}
			for at, arrived := range sink.arrivals {
				if allowed := at.Sub(start).Seconds() * float64(perSecond); float64(arrived) > allowed+0.01 {
					t.Fatalf("%d rows had arrived after %s", arrived, at.Sub(start))
				}
			}
		})
	})
}

func TestWorkCountsTowardsTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		times := runTimed(t, evenSource{splits: 1, rows: 2000}, &clockedSink{pause: 100 * time.Millisecond}, Settings{Rate: Rate{Rows: 100}})
		if !near(times.Total(), 20*time.Second) || !near(times.Sink, 8*time.Second) {
			t.Errorf("got %+v, want 20s, with 80 writes of 100ms", times)
		}
	})
}

func TestAroundASortTheRateHoldsWhereTheClusterIs(t *testing.T) {
	files := evenSource{splits: 2, rows: 500, order: Unordered}
	for name, test := range map[string]struct {
		source           Source
		toCluster        bool
		firstRow, finish time.Duration
	}{
		"file to table":  {files, true, 250 * time.Millisecond, 10 * time.Second},
		"table to file":  {Paced(files), false, 10 * time.Second, 10 * time.Second},
		"table to table": {Paced(files), true, 10250 * time.Millisecond, 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sink, start := &clockedSink{needs: Needs{Sorted: true, Paced: test.toCluster}}, time.Now()
				times := runTimed(t, test.source, sink, Settings{Parallel: 2, Rate: Rate{Rows: 100}, WorkDir: t.TempDir()})
				first := test.finish
				for at := range sink.arrivals {
					first = min(first, at.Sub(start))
				}
				if !near(first, test.firstRow) || !near(times.Throttle, test.finish) {
					t.Errorf("the first row came after %s, with %+v; want %s and %s", first, times, test.firstRow, test.finish)
				}
			})
		})
	}
}

func TestAWaitForTheRateEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, start := errors.New("too late"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), 1500*time.Millisecond, late)
		defer cancel()
		if err := NewThrottle(Rate{Bytes: 1}).Wait(ctx, 0, 1<<20); !errors.Is(err, late) || time.Since(start) != 1500*time.Millisecond {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestTimesAddUpAndASlowSplitIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		source := evenSource{splits: 5, rows: 1, pause: func(split int) time.Duration { return []time.Duration{2, 2, 2, 2, 32}[split] * time.Second }}
		times := runTimed(t, source, &clockedSink{pause: 2 * time.Second},
			Settings{Parallel: 2, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
		if !near(times.Total(), 42*time.Second) || !near(times.Source, 4*times.Sink) {
			t.Errorf("got %+v, want 42s, four fifths in the source", times)
		}
		if strings.Count(log.String(), "slow split") != 1 || !strings.Contains(log.String(), "took 34s, where its size suggests 4s") {
			t.Error(log.String())
		}
	})
}

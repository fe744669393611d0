package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
)

// world is what outlives a job's processes: its input, and the store that it writes.
type world struct {
	// Split i reads the numbers from rows*i/splits on. order says what rows they become.
	rows, splits int
	order        Order
	valueSize    int
	needs        Needs
	// shift is added to the numbers of Unordered rows, and makes the plan vary if it is not 0.
	shift int
	// A row takes so long to read, and to write.
	readTime, writeTime time.Duration

	mu sync.Mutex
	// files are by task. Those that no flush has confirmed are lost in a crash.
	files       map[string]cell.Block
	unconfirmed []string
	committed   map[string]string
	collected   int
	dead        bool

	read, written atomic.Int64
	// event is called for each row that is read or written, and around the commit.
	event func() error
}

func number(n int) []byte { return fmt.Appendf(nil, "%07d", n) }

// row makes Unordered input, and one PresumedSorted in two, repeat its keys.
func (w *world) row(n int) []byte {
	if w.order == Unordered || w.order == PresumedSorted && w.rows%2 == 1 {
		n = (n*7919 + w.shift) % (w.rows*2/3 + 1)
	}
	return number(n)
}

func (w *world) value(n int) []byte { return fmt.Appendf(nil, "%0*d", w.valueSize, n) }

func (w *world) want() map[string]string {
	rows := map[string]string{}
	for n := range w.rows {
		rows[string(w.row(n))] = string(w.value(n))
	}
	return rows
}

func (w *world) Plan(context.Context, Settings) (Plan, error) {
	plan := Plan{Traits: Traits{Order: w.order}, Varies: w.shift > 0, Collect: func(_ context.Context, receipts []Receipt) error {
		notes, err := DecodeNotes[int](receipts)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.collected = 0
		for _, rows := range notes {
			w.collected += rows
		}
		return err
	}}
	for i := range w.splits {
		start, end := w.rows*i/w.splits, w.rows*(i+1)/w.splits
		split := Split{Size: int64(end - start)}
		if w.order == Sorted {
			split.Keys = cell.Range{Start: number(start), Stop: number(end)}
			plan.Keys = append(plan.Keys, split.Keys)
		} else {
			split.Files = []FileRange{{URL: "input", Start: int64(start), End: int64(end), FileSize: int64(w.rows)}}
		}
		plan.Splits = append(plan.Splits, split)
	}
	return plan, nil
}

func (w *world) Read(_ context.Context, task *Task, emit cell.Emit) (err error) {
	var count int
	read := func(n int, emit cell.Emit) error {
		time.Sleep(w.readTime)
		w.read.Add(1)
		if err := w.event(); err != nil {
			return err
		}
		count++
		task.Counters.Add("test", "read", 1)
		return emit(cell.Batch{Cells: cell.Block{}.Append(&cell.Fields{Row: w.row(n), Type: cell.Put, Value: w.value(n)})})
	}
	if w.order == Sorted {
		keys := task.Split.Keys
		err = task.ReadRows(emit, func(emit cell.Emit) (err error) {
			for n := 0; n < w.rows && err == nil; n++ {
				if keys.Contains(number(n)) {
					err = read(n, emit)
				}
			}
			return err
		})
	} else {
		for n := task.Split.Files[0].Start; n < task.Split.Files[0].End && err == nil && !task.EndAt(0, n); n++ {
			err = read(int(n), emit)
		}
	}
	if err == nil {
		task.Note, err = EncodeNote(count)
	}
	return err
}

func (w *world) Check(context.Context, Traits) (Needs, error) { return w.needs, nil }
func (w *world) Prepare(context.Context, Traits) error        { return nil }

func (w *world) Discard(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.dead {
		clear(w.files)
	}
	return nil
}

func (w *world) confirm(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.dead {
		w.unconfirmed = nil
	}
	return nil
}

type worldWriter struct {
	*world
	name  string
	cells cell.Block
}

func (w *world) Open(_ context.Context, task *Task) (Writer, error) {
	return &worldWriter{world: w, name: task.Name()}, nil
}

func (w *worldWriter) Write(batch cell.Batch) error {
	for range batch.Cells.Cells() {
		time.Sleep(w.writeTime)
		w.written.Add(1)
		if err := w.event(); err != nil {
			return err
		}
	}
	w.cells = append(w.cells, batch.Cells...)
	return nil
}

func (w *worldWriter) Finish() (json.RawMessage, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.files[w.name] = w.cells; w.needs.Confirm != nil {
		w.unconfirmed = append(w.unconfirmed, w.name)
	}
	return json.Marshal(w.name)
}

func (*worldWriter) Abort() {}

func (w *world) Commit(ctx context.Context, receipts []Receipt) error {
	if err := errors.Join(w.event(), w.confirm(ctx)); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committed = map[string]string{}
	for _, receipt := range receipts {
		var name string
		if err := json.Unmarshal(receipt.Output, &name); err != nil {
			return err
		}
		cells, found := w.files[name]
		if !found {
			return fmt.Errorf("the file %s is lost", name)
		}
		for c := range cells.Cells() {
			if _, twice := w.committed[string(c.Row())]; twice || len(receipt.Split.Files) == 0 && !receipt.Split.Keys.Contains(c.Row()) {
				return fmt.Errorf("row %s came twice, or is not in %s", c.Row(), receipt.Split)
			}
			w.committed[string(c.Row())] = string(c.Value())
		}
	}
	return nil
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// judge compares a finished job with what its input says.
func (w *world) judge(t failer, report Report) {
	t.Helper()
	want := w.want()
	if !maps.Equal(w.committed, want) || w.collected != w.rows {
		t.Fatalf("%d rows were committed and %d noted, want %d and %d, or else their values differ", len(w.committed), w.collected, len(want), w.rows)
	}
	for counter, n := range map[Counter]int{{"test", "read"}: w.rows, {Group, CellsRead}: w.rows, {Group, CellsSuperseded}: w.rows - len(want)} {
		if report.Counters[counter] != int64(n) {
			t.Fatalf("%v is %d, want %d", counter, report.Counters[counter], n)
		}
	}
}

type ending int

const (
	failing ending = iota
	interrupted
	killed
)

var errEnded = errors.New("the process has ended")

// freeze copies a folder as a kill would leave it: the segments come first, since
// they refer only to what was written before them.
func freeze(dir, to string) error {
	for _, segments := range []bool{true, false} {
		err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			copied := filepath.Join(to, strings.TrimPrefix(name, dir))
			if err == nil && entry.IsDir() {
				return os.MkdirAll(copied, 0o700)
			} else if err != nil || strings.HasPrefix(entry.Name(), "segment") != segments {
				return err
			}
			content, err := os.ReadFile(name)
			if errors.Is(err, fs.ErrNotExist) { // a draft has got its name
				return nil
			}
			return errors.Join(err, os.WriteFile(copied, content, 0o600))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// process runs the job with --resume, and ends it as soon as due says so.
func (w *world) process(t failer, dir string, settings Settings, how ending, due func() bool) (Report, error) {
	t.Helper()
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	j, err := journal.Open(ctx, journal.Options{Dir: dir, Resume: true, Now: time.Now()})
	must(t, err)
	var once sync.Once
	var frozen error
	w.dead, w.event = false, func() error {
		if !due() {
			return nil
		}
		once.Do(func() {
			if how == killed {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.dead, frozen = true, freeze(dir, dir+".frozen")
			}
			if how != failing {
				cancel(errEnded)
			}
		})
		return errEnded
	}
	report, err := Run(j.Context(ctx), w, w, settings)
	if j.Close(ctx, err); w.dead {
		must(t, errors.Join(frozen, os.RemoveAll(dir), os.Rename(dir+".frozen", dir)))
	}
	for _, name := range w.unconfirmed {
		delete(w.files, name)
	}
	w.unconfirmed = nil
	if err != nil && !errors.Is(err, errEnded) {
		t.Fatalf("%v", err)
	}
	return report, err
}

func never() bool { return false }

func drawWorld(t *rapid.T) *world {
	w := &world{
		rows: rapid.IntRange(6, 300).Draw(t, "rows"), splits: rapid.IntRange(1, 6).Draw(t, "splits"),
		order:     rapid.SampledFrom([]Order{Unordered, PresumedSorted, Sorted}).Draw(t, "order"),
		valueSize: rapid.SampledFrom([]int{1, 1, 30 << 10}).Draw(t, "value size"),
		needs:     Needs{Sorted: true, Borders: [][]byte{number(20), number(90)}, ShortestPiece: time.Second},
		readTime:  time.Second, writeTime: time.Second, files: map[string]cell.Block{},
	}
	if rapid.Bool().Draw(t, "needs a flush") {
		w.needs.Confirm = w.confirm
	}
	return w
}

func TestAResumedJobEqualsAnUnbrokenOne(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w, dir := drawWorld(r), filepath.Join(t.TempDir(), "state")
		w.needs.Serial = rapid.IntRange(0, 9).Draw(r, "serial") == 0
		type run struct {
			settings Settings
			how      ending
			events   int64
		}
		runs := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) run {
			return run{
				Settings{
					Parallel: rapid.IntRange(1, 3).Draw(r, "workers"), Memory: rapid.SampledFrom([]int64{4 << 20, 0}).Draw(r, "memory"),
					MapOutputCodec: rapid.SampledFrom([]string{"", "none"}).Draw(r, "codec"), Checkpoint: rapid.SampledFrom([]time.Duration{time.Minute, 20 * time.Second}).Draw(r, "checkpoint"),
				},
				rapid.SampledFrom([]ending{killed, interrupted, failing}).Draw(r, "ending"), int64(w.rows*rapid.IntRange(0, 8).Draw(r, "quarters")/4 + 1),
			}
		}), 2, 4).Draw(r, "runs")
		rapid.SyncTest(r, func(r *rapid.T) {
			for i, run := range runs {
				var events atomic.Int64
				report, err := w.process(r, dir, run.settings, run.how, func() bool { return i+1 < len(runs) && events.Add(1) >= run.events })
				if err == nil {
					w.judge(r, report)
					break
				}
			}
		})
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			r.Fatalf("the finished job has left %v, %v", left, err)
		}
	})
}

// The clock is simulated, so the job takes its default checkpoints over an hour or so.
func TestAKillAtNineTenthsRepeatsATenthAtMost(t *testing.T) {
	const rows = 2000
	for name, c := range map[string]struct {
		order           Order
		splits, workers int
		// inLoad kills the job while it writes from a sort that took no time.
		inLoad bool
	}{
		"one region":       {order: Sorted, splits: 1, workers: 4},
		"a region each":    {order: Sorted, splits: 4, workers: 4},
		"many regions":     {order: Sorted, splits: 100, workers: 4},
		"one file to sort": {order: Unordered, splits: 1, workers: 4},
		"files to sort":    {order: Unordered, splits: 16, workers: 4},
		"after a sort":     {order: Unordered, splits: 1, workers: 1, inLoad: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{
					rows: rows, splits: c.splits, order: c.order, readTime: 2 * time.Second, files: map[string]cell.Block{},
					needs: Needs{Sorted: true, ShortestPiece: time.Minute},
				}
				done, total := &w.read, int64(rows)
				if c.inLoad {
					w.readTime, w.writeTime, w.valueSize, done, total = 0, 2*time.Second, 16<<10, &w.written, int64(len(w.want()))
				}
				dir, settings := filepath.Join(t.TempDir(), "state"), Settings{Parallel: c.workers}
				if _, err := w.process(t, dir, settings, killed, func() bool { return done.Load() >= total*9/10 }); err == nil {
					t.Fatal("the job was not killed")
				}
				report, _ := w.process(t, dir, settings, killed, never)
				w.judge(t, report)
				repeated := done.Load() - total
				t.Logf("%.1f%% was repeated", 100*float64(repeated)/float64(total))
				if repeated > total/10 || c.inLoad && w.read.Load() != rows {
					t.Errorf("%d of %d rows were repeated, and %d were read", repeated, total, w.read.Load())
				}
			})
		})
	}
}

func TestAShortJobWritesNoCheckpointOrSpill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{rows: 300, splits: 10, readTime: 10 * time.Millisecond, files: map[string]cell.Block{}, needs: Needs{Sorted: true, ShortestPiece: time.Minute}}
		dir := t.TempDir()
		report, err := w.process(t, dir, Settings{Parallel: 1}, failing, func() bool {
			spills, _ := filepath.Glob(dir + "/*/files-*")
			return len(spills) > 0
		})
		if must(t, err); len(w.files) != 1 {
			t.Errorf("three seconds of sorting gave %d files", len(w.files))
		}
		w.judge(t, report)
	})
}

func TestOutputsOfAMapperThatVariesAreNotMixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{rows: 30, splits: 1, shift: 1, writeTime: 200 * time.Millisecond, files: map[string]cell.Block{}}
		w.needs = Needs{Sorted: true, Borders: [][]byte{number(5)}}
		dir := filepath.Join(t.TempDir(), "state")
		if _, err := w.process(t, dir, Settings{Parallel: 1}, killed, func() bool { return w.written.Load() > 15 }); err == nil {
			t.Fatal("the job was not killed")
		}
		w.shift++
		report, _ := w.process(t, dir, Settings{}, killed, never)
		w.shift--
		if w.judge(t, report); w.read.Load() > int64(w.rows) {
			t.Errorf("%d rows were read for %d", w.read.Load(), w.rows)
		}
	})
}

// planned is a source that has only a plan.
type planned struct {
	plan Plan
	fail error
}

func (p planned) Plan(context.Context, Settings) (Plan, error) { return p.plan, nil }
func (p planned) Read(context.Context, *Task, cell.Emit) error { return p.fail }

func TestChangedInputIsRefused(t *testing.T) {
	files := func(files ...FileRange) Plan { return Plan{Splits: []Split{{Files: files}}} }
	a, b, rows := FileRange{"a", 0, 5, 5, 1}, FileRange{"b", 0, 5, 5, 1}, cell.Range{Start: []byte("k")}
	for want, plans := range map[string][2]Plan{
		"b is gone":                {files(a, b), files(a)},
		"b is new":                 {files(a), files(a, b)},
		"b where it had a":         {files(a, b), files(b, a)},
		"a has 6 bytes and had 5":  {files(a), files(FileRange{"a", 0, 6, 6, 1})},
		"a has been written again": {files(a), files(FileRange{"a", 0, 5, 5, 2})},
		"of the cluster":           {files(a), {Splits: files(a).Splits, Traits: Traits{ClusterID: "other"}}},
		"has been replaced":        {files(a), {Splits: files(a).Splits, Fingerprint: "other"}},
		"it has the rows":          {{Splits: []Split{{}}, Keys: []cell.Range{{}}}, {Splits: []Split{{Keys: rows}}, Keys: []cell.Range{rows}}},
	} {
		dir := t.TempDir()
		for i, plan := range plans {
			j, err := journal.Open(t.Context(), journal.Options{Dir: dir, Resume: true})
			must(t, err)
			_, err = Run(j.Context(t.Context()), planned{plan, errEnded}, &mapSink{}, Settings{})
			if !j.Close(t.Context(), err) || i == 1 && !strings.Contains(err.Error(), want) {
				t.Errorf("run %d: got %v, want %q and a journal that is kept", i, err, want)
			}
		}
	}
}

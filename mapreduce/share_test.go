package mapreduce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/storage"
)

// sharedJob runs a program as the processes of a shared job would.
type sharedJob struct {
	folder  storage.Path
	workers int
	program func(context.Context) error
}

func newSharedJob(t failer, dir string, workers int, program func(context.Context) error) *sharedJob {
	folder, err := storage.NewResolver(&conf.Config{}).Resolve(filepath.Join(dir, "plan"))
	must(t, err)
	j, err := journal.Create(context.Background(), folder, time.Now(), nil)
	must(t, err)
	must(t, journal.Begin(j.Context(context.Background()), nil))
	return &sharedJob{folder, workers, program}
}

// lead returns nil once the job is finished.
func (s *sharedJob) lead(t failer) *Pending {
	t.Helper()
	ctx := context.Background()
	j, err := journal.Continue(ctx, s.folder, nil)
	must(t, err)
	err = s.program((&Share{Workers: s.workers}).Context(j.Context(ctx)))
	j.Close(ctx, err)
	pending, found := errors.AsType[*Pending](err)
	if !found {
		must(t, err)
	}
	return pending
}

func (s *sharedJob) work(splits ...int) error {
	ctx := context.Background()
	j, err := journal.Join(ctx, s.folder, nil)
	if err != nil {
		return err
	}
	share := &Share{Workers: s.workers, Choose: func(int) ([]int, error) { return splits, nil }}
	if err := s.program(share.Context(j.Context(ctx))); !errors.Is(err, ErrWorked) && !errors.Is(err, errEnded) {
		return fmt.Errorf("the worker of %v ended with %w", splits, err)
	}
	return nil
}

// finish gives each split one worker.
func (s *sharedJob) finish(t failer) {
	for pending := s.lead(t); pending != nil; pending = s.lead(t) {
		for _, split := range pending.Missing {
			must(t, s.work(split))
		}
	}
}

func TestWorkersEqualOneProcess(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		w := drawWorld(r)
		w.readTime, w.writeTime, w.needs.Serial = 0, 0, rapid.IntRange(0, 9).Draw(r, "serial") == 0
		var untilFailure atomic.Int64
		w.event = func() error {
			if untilFailure.Add(-1) == 0 {
				return errEnded
			}
			return nil
		}
		if w.needs.Serial && w.order == Sorted { // it would need no worker
			w.order = Unordered
		}
		var final atomic.Pointer[Report]
		s := newSharedJob(r, t.TempDir(), rapid.IntRange(0, 4).Draw(r, "workers"), func(ctx context.Context) error {
			report, err := Run(ctx, w, w, Settings{Parallel: 2, Memory: 8 << 20})
			final.Store(&report)
			return err
		})
		for pending := s.lead(r); pending != nil; pending = s.lead(r) {
			// Workers run at once, one may fail, and splits are left out or given twice.
			untilFailure.Store(rapid.Int64Range(0, 100).Draw(r, "failure"))
			var workers errgroup.Group
			for range rapid.IntRange(1, 3).Draw(r, "processes") {
				splits := rapid.SliceOfNDistinct(rapid.IntRange(0, len(pending.Splits)-1), 0, len(pending.Splits), rapid.ID).Draw(r, "splits")
				workers.Go(func() error { return s.work(splits...) })
			}
			must(r, workers.Wait())
			untilFailure.Store(0)
			must(r, s.work(pending.Missing[0]))
		}
		w.judge(r, *final.Load())
		if _, err := s.folder.Stat(context.Background()); !errors.Is(err, os.ErrNotExist) {
			r.Fatalf("the plan's folder is left: %v", err)
		}
	})
}

// valueList is a sink of the values of a gathered source, in order.
type valueList struct {
	mapSink
	values []string
}

func (v *valueList) Commit(_ context.Context, receipts []Receipt) error {
	v.values = nil
	for _, receipt := range receipts {
		var cells cell.Block
		if err := json.Unmarshal(receipt.Output, &cells); err != nil {
			return err
		}
		for c := range cells.Cells() {
			v.values = append(v.values, string(c.Value()))
		}
	}
	return nil
}

func TestWorkersKeepTheOrderOfEqualKeys(t *testing.T) {
	source, sink := &listSource{splits: [][]byte{{2, 1, 1, 2, 1}, {}, {1, 3, 1}}}, &valueList{}
	program := func(ctx context.Context) error {
		gathered, _, err := Gather(ctx, source, Settings{})
		if err != nil {
			return err
		}
		_, err = Run(ctx, gathered.Part(nil, Traits{Order: Sorted}, Needs{Borders: [][]byte{{2}}}), sink, Settings{})
		return errors.Join(err, gathered.Close())
	}
	newSharedJob(t, t.TempDir(), 2, program).finish(t)
	if want := []string{"2 2", "2 0", "0 4", "0 2", "0 1", "0 3", "0 0", "2 1"}; !slices.Equal(sink.values, want) {
		t.Errorf("got %q, want %q", sink.values, want)
	}
}

func TestADamagedRunStopsItsReader(t *testing.T) {
	w, dir := &world{rows: 30, splits: 1, needs: Needs{Sorted: true}, files: map[string]cell.Block{}, event: func() error { return nil }}, t.TempDir()
	s := newSharedJob(t, dir, 1, func(ctx context.Context) error {
		_, err := Run(ctx, w, w, Settings{MapOutputCodec: "none"})
		return err
	})
	must(t, s.work(s.lead(t).Missing...))
	second := s.lead(t).Missing
	runs, _ := filepath.Glob(dir + "/plan/files-*/step1/spills/*")
	content, err := os.ReadFile(runs[0])
	must(t, err)
	for at := 0; at < len(content); at += 7 {
		content[at] ^= 0x40
		must(t, os.WriteFile(runs[0], content, 0o600))
		if err := s.work(second...); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Fatalf("a flipped bit in byte %d: %v", at, err)
		}
		content[at] ^= 0x40
	}
}

// simulated returns the plan of so many regions, on a thousand servers, or of so many files.
func simulated(regions, files int) (plan Plan) {
	for i := range regions {
		keys := cell.Range{Start: number(i), Stop: number(i + 1)}
		plan.Splits, plan.Keys = append(plan.Splits, Split{Keys: keys, Server: fmt.Sprint("server", i%1000), Size: 1 << 30}), append(plan.Keys, keys)
	}
	for i := range files {
		if i%10 == 0 {
			plan.Splits = append(plan.Splits, Split{Size: 10})
		}
		last := &plan.Splits[len(plan.Splits)-1]
		last.Files = append(last.Files, FileRange{URL: fmt.Sprintf("hdfs://namenode:8020/data/events/%03d/part-%07d.csv", i%997, i), End: 1, FileSize: 1})
	}
	return plan
}

// BenchmarkLargePlans is all that the engine does for a job but its cells: the plan,
// one worker that runs every split, and the commit.
func BenchmarkLargePlans(b *testing.B) {
	for _, size := range [][2]int{{10_000, 0}, {100_000, 0}, {0, 100_000}, {0, 1_000_000}} {
		b.Run(fmt.Sprintf("%d regions, %d files", size[0], size[1]), func(b *testing.B) {
			source := planned{plan: simulated(size[0], size[1])}
			var planning time.Duration
			for b.Loop() {
				s := newSharedJob(b, b.TempDir(), 1, func(ctx context.Context) error {
					_, err := Run(ctx, source, NoCells{}, Settings{})
					return err
				})
				began := time.Now()
				pending := s.lead(b)
				planning += time.Since(began)
				if must(b, s.work(pending.Missing...)); s.lead(b) != nil {
					b.Fatal("splits are missing")
				}
			}
			b.ReportMetric(planning.Seconds()/float64(b.N), "plan-s/op")
		})
	}
}

// storedWorld is the job of which testdata has journals: one was killed in its
// second stage, and the other's workers have done the first.
func storedWorld() *world {
	return &world{rows: 40, splits: 3, needs: Needs{Sorted: true}, files: map[string]cell.Block{}, event: func() error { return nil }}
}

func TestJournalsOfVersion1AreRead(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	w := storedWorld()
	report, _ := w.process(t, dir+"/local", Settings{}, failing, never)
	w.judge(t, report)

	folder, err := storage.NewResolver(&conf.Config{}).Resolve(dir + "/plan")
	must(t, err)
	w.committed = nil
	(&sharedJob{folder, 1, func(ctx context.Context) (err error) {
		report, err = Run(ctx, w, w, Settings{})
		return err
	}}).finish(t)
	if w.judge(t, report); w.read.Load() > 0 {
		t.Errorf("%d rows were read again", w.read.Load())
	}
}

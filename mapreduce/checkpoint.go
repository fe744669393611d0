package mapreduce

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
)

// A kill loses the attempts under way and the receipts since the last checkpoint.
// Each is held to a share of the time that the job has run, and together they
// stay below a tenth.
const (
	pieceShare      = 16
	checkpointShare = 32
	// A checkpoint that has to write out a sort or flush a table is not worth
	// taking sooner than this.
	costlyAfter = 10 * time.Second
	// No job goes longer than this without saving what it can.
	longestGap = 15 * time.Minute
)

// cadence says when a job saves its progress.
type cadence struct {
	began time.Time
	// fixed is Settings.Checkpoint.
	fixed   time.Duration
	longest time.Duration
}

func newCadence(ctx context.Context, settings Settings) cadence {
	c := cadence{began: time.Now(), fixed: settings.Checkpoint, longest: longestGap}
	if deadline, found := ctx.Deadline(); found { // each of a series of such runs has to get further
		c.longest = min(c.longest, max(time.Until(deadline)/pieceShare, time.Millisecond))
	}
	return c
}

// gap returns a share of the job's time so far, and not much less than least.
func (c cadence) gap(share, least time.Duration) time.Duration {
	if c.fixed > 0 {
		return c.fixed
	}
	return min(max(time.Since(c.began)/share, least), c.longest)
}

func (c cadence) allowsCostly() bool { return c.fixed > 0 || time.Since(c.began) >= costlyAfter }

// checkpoint is what a stage has confirmed since its last one.
type checkpoint struct {
	Receipts []Receipt
	// Sort holds the receipts' cells, in a stage that sorts.
	Sort *extsort.Saved
	// Unsorted is a worker's finding that the input is not as was presumed.
	Unsorted bool
}

// ledger saves a stage's receipts in the journal. A nil ledger saves nothing.
type ledger struct {
	name    string
	cadence cadence
	log     *slog.Logger
	// settle, if set, makes durable what receipts rest on, and then calls record.
	// It is costly.
	settle func(_ context.Context, record func(*extsort.Saved) error) error

	saving sync.Mutex
	saved  bool // the journal has a checkpoint of this stage

	mu      sync.Mutex
	pending []Receipt
}

func (j *job) newLedger(ctx context.Context, name string) *ledger {
	if !journal.Active(ctx) {
		return nil
	}
	return &ledger{name: name, cadence: j.cadence, log: j.settings.Logger()}
}

// load returns what earlier processes have saved.
func (l *ledger) load(ctx context.Context) (receipts []Receipt, sorts []extsort.Saved, _ error) {
	if l == nil {
		return nil, nil, nil
	}
	checkpoints, err := journal.All[checkpoint](ctx, l.name)
	for _, c := range checkpoints {
		if receipts = append(receipts, c.Receipts...); c.Sort != nil {
			sorts = append(sorts, *c.Sort)
		}
	}
	l.saved = len(checkpoints) > 0
	return receipts, sorts, err
}

func (l *ledger) add(receipt Receipt) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending = append(l.pending, receipt)
	}
}

// keepSaving takes checkpoints until stop is called.
func (l *ledger) keepSaving(ctx context.Context) (stop func()) {
	if l == nil {
		return func() {}
	}
	ticking, cancel := context.WithCancel(ctx)
	var saver sync.WaitGroup
	saver.Go(func() {
		for wait.Sleep(ticking, l.cadence.gap(checkpointShare, time.Second/4)) == nil {
			if l.worthSaving(ctx) && (l.cadence.fixed > 0 || time.Since(l.cadence.began) >= time.Second) {
				if l.trySave(ctx) && journal.Flush(ctx) == nil { // the job's next flush repeats a failure
					l.log.Debug("saved a checkpoint", "stage", l.name)
				}
			}
		}
	})
	return func() {
		cancel()
		saver.Wait()
	}
}

// worthSaving reports whether there are new receipts, and their cost is due.
func (l *ledger) worthSaving(ctx context.Context) bool {
	return l.hasPending() && (l.settle == nil || l.cadence.allowsCostly() || ctx.Err() != nil)
}

func (l *ledger) hasPending() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending) > 0
}

// trySave is save for a job that goes on regardless.
func (l *ledger) trySave(ctx context.Context) (saved bool) {
	err := l.save(ctx)
	if err != nil {
		l.log.Warn("a checkpoint failed: " + err.Error())
	}
	return err == nil
}

// save takes a checkpoint, even after ctx has ended. Receipts that need no
// settling are durable with the journal's next flush.
func (l *ledger) save(ctx context.Context) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	receipts := l.pending
	l.mu.Unlock()
	patient, cancel := wait.Linger(ctx, discardTimeout)
	defer cancel()
	record := func(sort *extsort.Saved) error {
		if journal.InWorker(ctx) {
			return journal.Send(patient, l.name, checkpoint{Receipts: receipts})
		}
		journal.Add(ctx, l.name, checkpoint{Receipts: receipts, Sort: sort})
		journal.Keep(ctx)
		if sort == nil {
			return nil
		}
		return journal.Flush(ctx) // the sorter goes on to remove what only earlier ones need
	}
	var err error
	if l.settle == nil {
		err = record(nil)
	} else {
		err = l.settle(patient, record)
	}
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending, l.saved = l.pending[len(receipts):], true
	}
	return err
}

// hasSaved reports whether the journal has a checkpoint of the stage.
func (l *ledger) hasSaved() bool {
	if l == nil {
		return false
	}
	l.saving.Lock()
	defer l.saving.Unlock()
	return l.saved
}

package mapreduce

import (
	"context"
	"errors"
	"time"

	"github.com/hbmr/hbmr/internal/extsort"
	"github.com/hbmr/hbmr/journal"
)

// discardTimeout bounds the saving, and the cleaning up, after a failure or an interrupt.
const discardTimeout = 10 * time.Second

// Report says what a job did or, after a dry run, would do.
type Report struct {
	Splits  []Split
	Workers int
	// Sorts says that the cells pass through a sort.
	Sorts    bool
	Counters Counters
}

// Run moves all of source into sink. It returns nil only if every split
// arrived and the sink committed them. With an error, the report counts the
// splits that had finished.
//
// If ctx carries a journal, Run records its progress there, and does only what
// earlier processes have left. Each call is a [journal.Step].
func Run(ctx context.Context, source Source, sink Sink, settings Settings) (Report, error) {
	ctx, j, err := newJob(ctx, source, settings)
	if err != nil {
		return Report{}, err
	}
	if j.needs, err = sink.Check(ctx, j.plan.Traits); err != nil {
		return Report{}, err
	}
	j.sink = sink
	// A presumption is only safe to act on if the job can start again.
	traits := j.plan.Traits
	presume := traits.Order == PresumedSorted && !traits.Once && !j.needs.Serial && !journal.Has(ctx, unsortedName)
	result, done, err := journal.Get[outcome](ctx, doneName)
	if !done {
		result.Sorts, result.SplitPoints = j.needs.Sorted && traits.Order != Sorted && !presume, traits.SplitPoints
	}
	switch {
	case err != nil || settings.DryRun:
	case done:
		err = j.replay(ctx, &result)
	default:
		err = j.run(ctx, &result, j.needs.Sorted && presume)
	}
	return Report{Splits: j.plan.Splits, Workers: j.workers(), Sorts: result.Sorts, Counters: result.counters()}, err
}

type job struct {
	source   Source
	sink     Sink
	settings Settings
	plan     Plan
	needs    Needs
	cadence  cadence
	share    *Share // nil if this process does all
}

func (j *job) run(ctx context.Context, result *outcome, checkOrder bool) (err error) {
	if !result.Sorts {
		only := j.sourceStage(streamName)
		only.checkOrder = checkOrder
		result.Delivered, err = j.deliver(ctx, only, j.plan.Traits)
		if result.Sorts = errors.Is(err, errUnsorted); result.Sorts {
			j.settings.Logger().Info("the input is not in key order; starting again with a sort")
			journal.Set(ctx, unsortedName, true)
			result.Delivered = nil
		}
	}
	if result.Sorts {
		return j.sortAndDeliver(ctx, result)
	}
	if err == nil {
		journal.Set(ctx, doneName, result)
	}
	return err
}

// workers returns the number of workers that write to the sink.
func (j *job) workers() int {
	if j.needs.Serial {
		return 1
	}
	return j.settings.Workers(max(j.settings.Workers(j.plan.Workers), j.needs.Workers))
}

// sourceStage returns a stage that reads the source, and still lacks an output.
func (j *job) sourceStage(name string) *stage {
	return &stage{
		name: name, number: 1, of: 1, splits: j.plan.Splits, read: j.source.Read, repeatable: !j.plan.Traits.Once,
		progress: j.settings.Progress, log: j.settings.Logger(), rate: j.settings.Rate, sourcePaces: j.plan.Paced,
		cadence: j.cadence, share: j.share,
	}
}

// deliver runs the stage that feeds the sink, and commits its output. After a
// failure it discards that, unless the job can go on with it.
func (j *job) deliver(ctx context.Context, s *stage, traits Traits) (receipts []Receipt, err error) {
	j.connect(ctx, s)
	if journal.InWorker(ctx) && (s.share == nil || !journal.Has(ctx, s.openedName()) || journal.Has(ctx, s.closedName())) {
		return nil, ErrStageOver
	}
	earlier, _, err := s.ledger.load(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		resumable := journal.Saving(ctx) && (s.ledger.hasSaved() || journal.Has(ctx, s.openedName()))
		if errors.Is(err, errUnsorted) || errors.Is(err, ErrAborted) || err != nil && !resumable && !waits(err) {
			err = j.discard(ctx, err)
		}
	}()

	// Whatever the sink does has to find the job's time and plan on record.
	_, storesNothing := j.sink.(interface{ storesNothing() })
	step := func(do func() error) error {
		if !storesNothing {
			if err := journal.Flush(ctx); err != nil {
				return err
			}
		}
		return s.progress.timed(Times{Sink: 1}, do)
	}
	if err := step(func() error { return j.sink.Prepare(ctx, traits) }); err != nil {
		return nil, err
	}
	if !storesNothing {
		journal.Keep(ctx)
	}
	if receipts, err = s.runSaving(ctx, earlier); err != nil {
		return receipts, err
	}
	if s.number == 1 {
		if err := j.plan.collect(ctx, receipts); err != nil {
			return receipts, err
		}
	}
	return receipts, step(func() error { return j.sink.Commit(ctx, receipts) })
}

// connect makes the sink a stage's output.
func (j *job) connect(ctx context.Context, s *stage) {
	s.open, s.workers = j.sink.Open, j.workers()
	if j.needs.Serial { // its writers share one stream, which only this process has
		s.inOrder, s.repeatable, s.share = true, false, nil
		return
	}
	s.ledger, s.shortestPiece = j.newLedger(ctx, s.name), j.needs.ShortestPiece
	if s.ledger != nil && j.needs.Confirm != nil {
		s.ledger.settle = func(ctx context.Context, record func(*extsort.Saved) error) error {
			if err := j.needs.Confirm(ctx); err != nil {
				return err
			}
			return record(nil)
		}
	}
}

// discard has the sink remove its output, and returns the job's error.
func (j *job) discard(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	if err := j.sink.Discard(ctx); err != nil {
		j.settings.Logger().Warn("unfinished output is left behind: " + err.Error())
		if errors.Is(cause, errUnsorted) {
			return err // a fresh start would mix with it
		}
	}
	return cause
}

package mapreduce

import (
	"context"
	"errors"
	"time"
)

// discardTimeout bounds the cleaning up after a failure or an interrupt.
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
func Run(ctx context.Context, source Source, sink Sink, settings Settings) (Report, error) {
	start := time.Now()
	plan, err := source.Plan(ctx, settings)
	settings.Progress.spend(start, Times{Source: 1})
	if err != nil {
		return Report{}, err
	}
	if err := plan.CheckTiling(); err != nil {
		return Report{}, err
	}
	needs, err := sink.Check(ctx, plan.Traits)
	if err != nil {
		return Report{}, err
	}
	j := &job{source: source, sink: sink, settings: settings, plan: plan, needs: needs}

	// A presumption is only safe to act on if the job can start again.
	presume := plan.Traits.Order == PresumedSorted && !plan.Traits.Once && !needs.Serial
	sorts := needs.Sorted && plan.Traits.Order != Sorted && !presume
	report := Report{Splits: plan.Splits, Workers: j.workers(), Sorts: sorts, Counters: Counters{}}
	if settings.DryRun {
		return report, nil
	}

	var receipts []Receipt
	if !sorts {
		first := j.sourceStage()
		first.checkOrder = needs.Sorted && presume
		receipts, err = j.deliver(ctx, first, plan.Traits)
		if report.Sorts = errors.Is(err, errUnsorted); report.Sorts {
			settings.Logger().Info("the input is not in key order; starting again with a sort")
		}
	}
	if report.Sorts {
		receipts, err = j.sortAndDeliver(ctx)
	}
	for _, receipt := range receipts {
		report.Counters.Merge(receipt.Counters)
	}
	return report, err
}

type job struct {
	source   Source
	sink     Sink
	settings Settings
	plan     Plan
	needs    Needs
}

// workers returns the number of workers that write to the sink.
func (j *job) workers() int {
	if j.needs.Serial {
		return 1
	}
	return j.settings.Workers(max(j.settings.Workers(j.plan.Workers), j.needs.Workers))
}

// sourceStage returns a stage that reads the source, and still lacks an output.
func (j *job) sourceStage() *stage {
	return &stage{
		number: 1, of: 1, splits: j.plan.Splits, read: j.source.Read, repeatable: !j.plan.Traits.Once,
		progress: j.settings.Progress, log: j.settings.Logger(), rate: j.settings.Rate, sourcePaces: j.plan.Paced,
	}
}

// deliver runs the stage that feeds the sink, and commits or discards its output.
func (j *job) deliver(ctx context.Context, s *stage, traits Traits) (receipts []Receipt, err error) {
	s.open, s.workers = j.sink.Open, j.workers()
	if j.needs.Serial {
		s.inOrder, s.repeatable = true, false
	}
	defer func() {
		if err == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
		defer cancel()
		if discardErr := j.sink.Discard(ctx); discardErr != nil {
			s.log.Warn("unfinished output is left behind: " + discardErr.Error())
			if errors.Is(err, errUnsorted) {
				err = discardErr // a fresh start would mix with it
			}
		}
	}()
	if err := s.progress.timed(Times{Sink: 1}, func() error { return j.sink.Prepare(ctx, traits) }); err != nil {
		return nil, err
	}
	if receipts, err = s.work(ctx); err != nil {
		return receipts, err
	}
	return receipts, s.progress.timed(Times{Sink: 1}, func() error { return j.sink.Commit(ctx, receipts) })
}

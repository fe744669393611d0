package mapreduce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
)

// The names of a step's values in the journal.
const (
	planName     = "plan"
	unsortedName = "unsorted"
	doneName     = "done"
	// The stages: the source into the sink, the source into the sort, and the sort into the sink.
	streamName = "stream"
	gatherName = "gather"
	sortedName = "sorted"
)

// savedPlan is what must stay as it was in the first process.
type savedPlan struct {
	Splits      []Split
	Keys        []cell.Range
	SplitPoints [][]byte
	Order       Order
	ClusterID   string
	Fingerprint string
}

// newJob plans a step, or takes its splits from the journal. The context that it
// returns is the step's.
func newJob(ctx context.Context, source Source, settings Settings) (context.Context, *job, error) {
	ctx = journal.Step(ctx)
	j := &job{source: source, settings: settings, cadence: newCadence(ctx, settings), share: shareOf(ctx)}
	saved, resumed, err := journal.Get[savedPlan](ctx, planName)
	if err != nil {
		return nil, nil, err
	}
	planning := settings
	if planning.Parallel = cmp.Or(j.share.workers(), settings.Parallel); resumed || settings.DryRun && journal.Resumed(ctx) {
		planning.SplitSize = math.MaxInt64 // finding cuts takes time, and they would not be used
	}
	err = settings.Progress.timed(Times{Source: 1}, func() (err error) {
		j.plan, err = source.Plan(ctx, planning)
		return err
	})
	if err == nil {
		err = j.plan.CheckTiling()
	}
	if err != nil {
		return nil, nil, err
	}
	traits := &j.plan.Traits
	current := savedPlan{j.plan.Splits, cell.Union(j.plan.Keys), traits.SplitPoints, traits.Order, traits.ClusterID, j.plan.Fingerprint}
	switch {
	case settings.DryRun:
	case traits.Once && j.share != nil:
		return nil, nil, errors.New("workers cannot share input that can be read only once; give files")
	case traits.Once:
		ctx = journal.Without(ctx)
	case !resumed && journal.InWorker(ctx):
		return nil, nil, ErrStageOver
	case !resumed:
		journal.Set(ctx, planName, current)
	default:
		if change := saved.change(&current); change != "" {
			return nil, nil, fmt.Errorf("the input has changed since the job began at %s: %s; %s",
				journal.Now(ctx).UTC().Format(time.RFC3339), change, journal.Afresh)
		}
		j.plan.Splits, traits.SplitPoints = saved.Splits, saved.SplitPoints
	}
	return ctx, j, nil
}

// change describes a way in which the input is no longer the same, if there is one.
func (p *savedPlan) change(now *savedPlan) string {
	before, after := wholeFiles(p.Splits), wholeFiles(now.Splits)
	for i := range min(len(before), len(after)) {
		switch a, b := before[i], after[i]; {
		case a.URL != b.URL:
			return fmt.Sprintf("it has %s where it had %s", b.URL, a.URL)
		case a.FileSize != b.FileSize:
			return fmt.Sprintf("%s has %d bytes and had %d", a.URL, b.FileSize, a.FileSize)
		case a.Modified != b.Modified:
			return a.URL + " has been written again"
		}
	}
	switch {
	case len(before) > len(after):
		return before[len(after)].URL + " is gone"
	case len(after) > len(before):
		return after[len(before)].URL + " is new"
	case p.ClusterID != now.ClusterID:
		return fmt.Sprintf("it is of the cluster %q and was of %q", now.ClusterID, p.ClusterID)
	case !slices.EqualFunc(p.Keys, now.Keys, cell.Range.Equal):
		return fmt.Sprintf("it has the rows %s and had %s", now.Keys, p.Keys)
	case p.Order != now.Order || p.Fingerprint != now.Fingerprint:
		return "it has been replaced"
	}
	return ""
}

// Digest returns a Fingerprint for a mapper's plan, in which p's splits do not show.
func (p *Plan) Digest() string {
	sum := sha256.New()
	fmt.Fprintln(sum, p.Fingerprint, p.Traits.ClusterID, cell.Union(p.Keys))
	for _, file := range wholeFiles(p.Splits) {
		fmt.Fprintln(sum, file.URL, file.FileSize, file.Modified)
	}
	return string(sum.Sum(nil))
}

// wholeFiles returns the first range of each file, in the input's order.
func wholeFiles(splits []Split) (files []FileRange) {
	for _, split := range splits {
		for _, part := range split.Files {
			if part.Start == 0 {
				files = append(files, part)
			}
		}
	}
	return files
}

// outcome is a finished step, as far as a later process needs it.
type outcome struct {
	// Gathered are the receipts of the stage before a sort, if Sorts, and
	// Delivered those that the sink committed.
	Gathered, Delivered []Receipt
	Sorts               bool
	SplitPoints         [][]byte
	// Counters are the sort's own.
	Counters Counters
}

func (o *outcome) counters() Counters {
	total := Counters{}
	total.Merge(o.Counters)
	for _, receipt := range slices.Concat(o.Gathered, o.Delivered) {
		total.Merge(receipt.Counters)
	}
	return total
}

// replay gives the source and the sink of a finished step its results again.
func (j *job) replay(ctx context.Context, done *outcome) error {
	traits, read := j.plan.Traits, done.Delivered
	if traits.SplitPoints = done.SplitPoints; done.Sorts {
		traits.Order, read = Sorted, done.Gathered
	}
	if err := j.plan.collect(ctx, read); err != nil {
		return err
	}
	if err := j.sink.Prepare(ctx, traits); err != nil {
		return err
	}
	return j.sink.Commit(ctx, done.Delivered)
}

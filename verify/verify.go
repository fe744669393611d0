package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Options says what to compare, and what to do about differences.
type Options struct {
	Source, Target Side
	// Selection chooses the cells of both sides.
	Selection        source.Selection
	IgnoreTimestamps bool
	IgnoreTags       bool
	Recheck          Recheck
	// Repair writes what the target lacks or has wrong, and Delete then also
	// removes what only the target has.
	Repair, Delete bool
	// SkipPuts leaves a repair only its deletes.
	SkipPuts bool
	// Timestamp, unless 0, replaces that of the cells that a repair writes.
	Timestamp int64
	Allow     loss.Allowed
	// OnRow, if set, receives the rows that differ, in key order, once all are known.
	OnRow func(Row) error
	// OnEqualRow, if set, receives the rows that are equal at the first reading, from all workers at once.
	OnEqualRow func(key []byte, cells int64) error
	Settings   mapreduce.Settings
}

// Recheck has rows that differ read again before they count, where a side is
// live. A row is read until it is equal, differs as it did before, or has had
// all Tries. Delay comes before each of them.
type Recheck struct {
	Tries int
	Delay time.Duration
	// Growth, if above 1, multiplies the delay after each try.
	Growth float64
	// Patient goes on with a row that differs as it did before.
	Patient bool
}

// delay returns the wait before a try, counted from 0.
func (r Recheck) delay(try int) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // keeps the product from overflowing
	growth := min(math.Pow(max(r.Growth, 1), float64(try)), float64(century))
	return time.Duration(min(float64(r.Delay)*growth, float64(century)))
}

// Check refuses options that could not give a true answer, or a safe repair.
func (o *Options) Check() error {
	from, to, filter := o.Source.Table, o.Target.Table, o.Selection.Filter
	switch {
	case o.Source.live() && o.Target.live() && from.Client.ID() == to.Client.ID() && from.Name == to.Name:
		return fmt.Errorf("%s would be compared with itself; name another table, or another cluster with --peer.adr", from.Name)
	case filter.Sequential():
		return errors.New("this filter depends on earlier rows, so one difference would shift all later ones; choose rows with --startrow and --stoprow")
	case o.Delete && !o.Repair:
		return errors.New("--delete is a part of a repair; give --repair too")
	case !o.Repair:
		return nil
	case !o.Target.live():
		return errors.New("only a live table can be repaired; give it as the second of the two")
	case o.IgnoreTimestamps:
		return errors.New("a repair writes and deletes versions by their timestamps, so it cannot ignore them; use synctable for that")
	case filter.DropsTags():
		return errors.New("a repair would write the empty values that KeyOnlyFilter yields; leave that filter out")
	case o.Delete && o.Selection.Raw:
		return errors.New("a delete adds a marker, which --all.cells would find as one more difference; give one of the two")
	case o.Delete && o.Source.Export != nil && !o.Source.Export.Whole(o.Selection):
		return o.Allow.Check(loss.Gap, fmt.Sprintf("no manifest shows that %s holds all of the chosen cells, and --delete would remove those that it left out", o.Source.Export))
	case o.Delete && o.reach() == 0:
		return o.Allow.Check(loss.Gap, "the source's files do not say up to when they are complete, and --delete would remove later writes: give that time as --endtime")
	}
	return o.Selection.CheckMarkersKept(o.Allow)
}

// reach returns the time from which the source may lack a cell just because it is
// of the past. It is 0 if nothing tells.
func (o *Options) reach() int64 {
	switch taken := o.Source.Table.AsOf(); {
	case o.Source.live():
		return math.MaxInt64
	case o.Source.Export != nil:
		return cmp.Or(o.Source.Export.Reach(o.Selection), o.Selection.Time.End)
	case !taken.IsZero():
		return taken.UnixMilli()
	}
	return o.Selection.Time.End
}

// Run compares the two sides over all of the selected rows. Differences are no
// error: [CountsOf] reads them from the report's counters.
func Run(ctx context.Context, options Options) (_ mapreduce.Report, err error) {
	if err := options.Check(); err != nil {
		return mapreduce.Report{}, err
	}
	j, err := newJob(ctx, options)
	if err != nil {
		return mapreduce.Report{}, err
	}
	defer func() { err = errors.Join(err, j.from.close(), j.to.close(), j.folder.Close()) }()

	sorting := options.Settings
	if options.Source.Export != nil && options.Target.Export != nil {
		sorting.Memory = max(cmp.Or(sorting.Memory, mapreduce.DefaultMemory)/2, leastSortMemory)
	}
	for _, side := range []*input{&j.from, &j.to} {
		if err := side.open(ctx, options.Selection, sorting); err != nil {
			return mapreduce.Report{}, err
		}
	}
	return mapreduce.Run(ctx, j, j, options.Settings)
}

const leastSortMemory = 4 << 20

// job is the engine's source, which reads the source side, and its sink, which
// compares that with the target. Nothing in it changes once the work has begun.
type job struct {
	Options
	mapreduce.NoOutput
	from, to input
	folder   journal.Scratch

	first pair
	// again is for the rows that differ. It reads the servers where first read a direct snapshot.
	again pair
	// whole is the source without a filter or a limit on versions, for Delete.
	whole   *ranged
	repairs mapreduce.Sink
}

// newJob refuses sides that may hide cells from this user.
func newJob(ctx context.Context, options Options) (*job, error) {
	j := &job{Options: options, from: input{Side: options.Source}, to: input{Side: options.Target}}
	j.folder.Dir = options.Settings.WorkDir
	partial, err := j.from.checkComplete(ctx, &options)
	if err == nil && partial && options.Delete {
		err = options.Allow.Check(loss.Gap, fmt.Sprintf("%s may hide cells from this user, and the repair would delete those on the target", j.from.Table.Name))
	}
	if err == nil {
		_, err = j.to.checkComplete(ctx, &options)
	}
	return j, err
}

type pair struct{ source, target *ranged }

// comparison excuses a cell that has expired since its side was read.
func (j *job) comparison() Comparison {
	return Comparison{IgnoreTimestamps: j.IgnoreTimestamps, IgnoreTags: j.IgnoreTags, excused: func(kind Kind, c cell.Cell) bool {
		holder := j.first.source
		if kind == Extra {
			holder = j.first.target
		}
		return kind != Different && store.Expired(holder.plan.Traits.Schema, c, time.Now().UnixMilli())
	}}
}

func (j *job) rechecks() bool { return j.Recheck.Tries > 0 && (j.from.live() || j.to.live()) }

// Plan takes the splits of the larger side. They tile the selected rows, so they
// also cover those that only the other side has.
func (j *job) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	var group errgroup.Group
	plan := func(result **ranged, side *input) {
		group.Go(func() (err error) {
			*result, err = planRanged(ctx, side.cells(j.Selection), settings)
			return err
		})
	}
	planCurrent := func(result **ranged, side *input, selection source.Selection) {
		group.Go(func() (err error) {
			*result, err = side.current(ctx, selection, settings)
			return err
		})
	}
	plan(&j.first.source, &j.from)
	plan(&j.first.target, &j.to)
	if j.rechecks() || j.Repair {
		planCurrent(&j.again.source, &j.from, j.Selection)
		planCurrent(&j.again.target, &j.to, j.Selection)
	}
	if j.Delete {
		whole := j.Selection
		whole.Filter, whole.Versions = nil, 0
		planCurrent(&j.whole, &j.from, whole)
	}
	if err := group.Wait(); err != nil {
		return mapreduce.Plan{}, err
	}

	from, to := j.first.source, j.first.target
	j.nameLabels()
	result := from.plan
	result.Fingerprint = from.plan.Digest() + to.plan.Digest()
	result.Collect = func(ctx context.Context, receipts []mapreduce.Receipt) error {
		for _, side := range []*ranged{from, to} {
			if side.plan.Collect == nil {
				continue
			}
			if err := side.plan.Collect(ctx, receipts); err != nil {
				return err
			}
		}
		return nil
	}
	if cmp.Or(cmp.Compare(to.size(), from.size()), cmp.Compare(len(to.plan.Splits), len(from.plan.Splits))) > 0 {
		result.Splits = to.plan.Splits
	}
	result.Workers = max(from.plan.Workers, to.plan.Workers)
	return result, nil
}

func (j *job) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return j.first.source.read(ctx, task, emit)
}

// Check refuses, for a repair, a target that cannot hold the source's cells.
func (j *job) Check(ctx context.Context, traits mapreduce.Traits) (mapreduce.Needs, error) {
	if !j.Repair {
		return mapreduce.Needs{}, nil
	}
	to := sink.Table{Client: j.Target.Table.Client, Name: j.Target.Table.Name, Create: sink.CreateNever, Allow: j.Allow}
	if j.from.live() { // so that replication does not bring the repair back
		to.Write.Origin = j.Source.Table.Client.ID()
	}
	j.repairs = to.Sink(j.Settings)
	_, err := j.repairs.Check(ctx, traits)
	return mapreduce.Needs{}, err
}

func (j *job) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return j.judge(ctx, task), nil
}

func (j *job) judge(ctx context.Context, task *mapreduce.Task) *judge {
	rows, how := task.Split.Keys, j.comparison()
	how.OnEqualRow = j.OnEqualRow
	writer := newJudge(ctx, task, how, &j.folder, func(counters mapreduce.Counters) Reader {
		return j.first.target.reader(counters, rows)
	})
	// A sort has few readers. Workers that took those of two sorts in either order could block each other.
	if j.Target.Export == nil {
		writer.target.start()
	}
	if j.rechecks() || j.Repair {
		writer.settle = func(findings spool, counts *Counts) (spool, error) {
			return (&review{job: j, task: task, counts: counts}).run(ctx, findings)
		}
	}
	return writer
}

func (j *job) Commit(ctx context.Context, receipts []mapreduce.Receipt) error {
	if j.OnRow == nil {
		return nil
	}
	return list(ctx, receipts, j.OnRow)
}

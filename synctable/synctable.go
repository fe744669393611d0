// Package synctable makes a table equal to another, given the other's hashes.
// It reads the source only where a batch of the target has another hash.
package synctable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hashtable"
	"github.com/hbmr/hbmr/internal/hashfolder"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
	"github.com/hbmr/hbmr/verify"
)

// Group holds the counters, as in Java. "Source missing" means that only the target has it.
const Group = "org.apache.hadoop.hbase.mapreduce.SyncTable$SyncMapper$Counter"

// Options says what to synchronize. With neither Puts nor Deletes, it only counts.
type Options struct {
	// Hashes is the folder that hashtable wrote for Source. It chooses the cells.
	Hashes storage.Path
	// Source and Target are live tables, whose selections are not used.
	Source, Target source.Table
	// Puts writes what the target lacks or has wrong.
	Puts bool
	// Deletes removes what only the target has.
	Deletes bool
	// IgnoreTimestamps must be as it was for the hashes. What is put then gets Timestamp.
	IgnoreTimestamps bool
	Timestamp        int64
	Allow            loss.Allowed
	Settings         mapreduce.Settings
}

// Result is a finished run.
type Result struct {
	mapreduce.Report
	// Differing counts the rows that differed, and Repaired those of them that are equal now.
	Differing, Repaired int64
}

// Run hashes the target, and compares and mends the batches that differ.
func Run(ctx context.Context, options Options) (_ Result, err error) {
	hashes, err := hashfolder.Open(ctx, options.Hashes)
	if err != nil {
		return Result{}, err
	}
	if err := options.check(hashes); err != nil {
		return Result{}, err
	}
	options.Target.Selection = hashtable.Selection(hashes.Scan)
	compare := verify.Options{
		Source: verify.Side{Table: options.Source}, Target: verify.Side{Table: options.Target}, Selection: options.Target.Selection,
		// Tags are not hashed, so most differences in them could not be seen.
		IgnoreTimestamps: options.IgnoreTimestamps, IgnoreTags: true,
		Repair: options.Puts || options.Deletes, SkipPuts: !options.Puts, Delete: options.Deletes,
		Allow: options.Allow, Settings: options.Settings,
	}
	compare.Settings.SplitSize = math.MaxInt64 // finding places to cut would read the source
	if options.IgnoreTimestamps {
		compare.Timestamp = options.Timestamp
	}
	ranges, err := verify.NewRanges(ctx, compare)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, ranges.Close()) }()

	j := &job{Source: options.Target.Cells(), hashes: hashes, ranges: ranges, ignoreTimestamps: options.IgnoreTimestamps}
	report, err := mapreduce.Run(ctx, j, j, options.Settings)
	return Result{
		Report: report, Differing: report.Counters.Get(Group, "ROWSWITHDIFFS"), Repaired: report.Counters.Get(mapreduce.Group, verify.RowsRepaired),
	}, err
}

// check refuses hashes that say nothing about the source, and writes that would do harm.
func (o *Options) check(hashes *hashfolder.Folder) error {
	from, to := o.Source, o.Target
	ours := cmp.Or(hashes.Ours, &hashfolder.Additions{IgnoreTimestamps: o.IgnoreTimestamps})
	switch {
	case from.Client.ID() == to.Client.ID() && from.Name == to.Name:
		return fmt.Errorf("%s would be synchronized with itself; name another table, --sourcezkcluster or --targetzkcluster", from.Name)
	case ours.IgnoreTimestamps != o.IgnoreTimestamps:
		return fmt.Errorf("%s was hashed with --ignoreTimestamps=%t, so no hash could match; give synctable the same", hashes.Path, ours.IgnoreTimestamps)
	case o.IgnoreTimestamps && (o.Puts && hashes.Versions > 1 || (o.Puts || o.Deletes) && hashes.Raw):
		return fmt.Errorf("%s covers older versions or delete markers, which under --ignoreTimestamps would be written over the newest values; "+
			"hash without --versions and --rawScan, or only count with --dryrun", hashes.Path)
	case hashes.Table != from.Name:
		return o.Allow.Check(loss.Hashes, fmt.Sprintf("%s holds the hashes of %s, not of %s", hashes.Path, hashes.Table, from.Name))
	case ours.ClusterID != "" && ours.ClusterID != from.Client.ID():
		return o.Allow.Check(loss.Hashes, fmt.Sprintf("%s was hashed on another cluster than the source, %s", hashes.Path, from.Client))
	}
	return nil
}

// job is the engine's source, which reads the target, and its sink, which
// hashes that. A split answers for the batches that start in it.
type job struct {
	mapreduce.Source
	mapreduce.NoOutput
	hashes           *hashfolder.Folder
	ranges           *verify.Ranges
	ignoreTimestamps bool
}

// Read emits the target's rows in the split's batches.
func (j *job) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	split, rows := task.Split.Keys, j.hashes.Rows
	start, found, err := j.batchStart(ctx, split.Start)
	if err != nil || !found || !split.StopsAfter(start) {
		return err
	}
	if rows.Start = start; len(split.Stop) > 0 {
		if stop, found, err := j.batchStart(ctx, split.Stop); err != nil {
			return err
		} else if found {
			rows.Stop = stop
		}
	}
	task.Split.Keys = rows
	defer func() { task.Split.Keys = split }()
	return j.Source.Read(ctx, task, emit)
}

// batchStart returns the first row at or after from at which a batch starts.
func (j *job) batchStart(ctx context.Context, from []byte) (row []byte, found bool, err error) {
	for batch, err := range j.hashes.Batches(ctx, from) {
		return batch.Rows.Start, true, err
	}
	return nil, false, nil
}

func (j *job) Open(ctx context.Context, task *mapreduce.Task) (mapreduce.Writer, error) {
	return newMatcher(ctx, j, task)
}

// Package exportsnapshot copies a snapshot and its HFiles to another root
// directory, in the layout that HBase restores from.
package exportsnapshot

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// Group holds the counters, as in Java.
const Group = "org.apache.hadoop.hbase.snapshot.ExportSnapshot$Counter"

// Options says what to copy, and where to.
type Options struct {
	// From and To are root directories.
	From, To storage.Path
	Snapshot string
	// Target is the copy's name; "" keeps the snapshot's.
	Target string
	// Overwrite replaces a snapshot of that name.
	Overwrite bool
	// ResetTTL makes a copy that never expires.
	ResetTTL bool
	// Mode is that of the files written; 0 follows each source file.
	Mode fs.FileMode
	// Owner, if set, gets the snapshot's files and the folders made for them.
	Owner storage.Owner
	// Bandwidth bounds the bytes a second read from each side; 0 is no bound.
	Bandwidth int64
	// SkipChecksums compares files by their lengths alone.
	SkipChecksums bool
	// SkipSourceCheck accepts a snapshot that has expired or lacks MOB files.
	SkipSourceCheck bool
	// SkipTargetCheck accepts an expired copy, and leaves out a last look for each file.
	SkipTargetCheck bool
	Settings        mapreduce.Settings
}

// Run copies the files that To lacks, and then makes the snapshot appear there.
// If it fails, it leaves the HFiles that it copied, for the next run to skip.
func Run(ctx context.Context, options Options) (mapreduce.Report, error) {
	options.Target = cmp.Or(options.Target, options.Snapshot)
	if options.From.String() == options.To.String() && options.Target == options.Snapshot {
		return mapreduce.Report{}, fmt.Errorf("snapshot %s would be copied onto itself; give another --copy-to or --target", options.Snapshot)
	}
	if err := snapshot.CheckName(options.Target); err != nil {
		return mapreduce.Report{}, err
	}
	source, err := snapshot.Load(ctx, options.From, options.Snapshot)
	if err != nil {
		return mapreduce.Report{}, err
	}
	if !options.SkipSourceCheck || !options.SkipTargetCheck && !options.ResetTTL {
		if err := source.CheckExpiry(time.Now()); err != nil {
			return mapreduce.Report{}, err
		}
	}
	files := newCopier(&options, source.Files)
	if !options.SkipSourceCheck {
		if err := files.checkMOB(ctx, source); err != nil {
			return mapreduce.Report{}, err
		}
	}
	report, err := mapreduce.Run(ctx, files, &publisher{Options: &options, source: source, copier: files}, options.Settings)
	if err != nil {
		return report, err
	}
	maps.DeleteFunc(report.Counters, func(c mapreduce.Counter, _ int64) bool { return c.Group != Group }) // no rows were read
	for _, name := range []string{"MISSING_FILES", "COPY_FAILED", "FILES_COPIED", "FILES_SKIPPED", "BYTES_EXPECTED", "BYTES_SKIPPED", "BYTES_COPIED"} {
		report.Counters.Add(Group, name, 0)
	}
	return report, nil
}

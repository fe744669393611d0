package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/copytable"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/moment"
	"github.com/hbmr/hbmr/internal/since"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// defaultOverlap is twenty times the clock skew that HBase allows its own servers.
const defaultOverlap = 10 * time.Minute

// sinceFlags make a run one of a series, in which each takes what changed
// since the last success.
type sinceFlags struct {
	path    string
	overlap *time.Duration

	last   *since.File // nil in the first run
	series since.Series
	next   int64
	// written is the table that a copy fills.
	written *sink.Table
}

func (f *sinceFlags) register(flags *pflag.FlagSet) {
	nameFlag(flags, &f.path, "since-file", "take what changed since the last successful run with this local `FILE`, deletes included; the first run takes everything")
	flags.Func("overlap", "start this long before the time in --since-file, for clock skew and writes in flight (`DURATION`, default 10m)", func(text string) error {
		overlap, ok := moment.ParseAge(text)
		if f.overlap = &overlap; !ok {
			return errors.New("write a duration such as 30s, 10m or 1d")
		}
		return nil
	})
}

// narrow makes the selection this run's increment. It comes before the table is opened.
func (f *sinceFlags) narrow(ctx context.Context, a *app, cells *selectionFlags) error {
	if f.path == "" {
		if f.overlap != nil {
			return usagef("--overlap needs --since-file")
		}
		return nil
	}
	// Also in the first run, since a failed try may have copied cells that are deleted by now.
	cells.Raw = true
	// Workers lack the file, and a resumed run keeps its window.
	found, err := journal.Pin(ctx, "since", func() (found struct{ Last *since.File }, err error) {
		found.Last, err = since.Read(f.path)
		return found, err
	})
	if f.last = found.Last; err != nil || f.last == nil {
		return err
	}
	cells.Time.Start = max(f.last.Next-cmp.Or(f.overlap, new(defaultOverlap)).Milliseconds(), 0)
	if cells.Time.Start > a.now.UnixMilli() {
		return fmt.Errorf("%s reaches %s, which has not come yet: a clock is or was wrong; set it, and name a new file", f.path, moment.Format(f.last.Next))
	}
	return nil
}

// begin checks that the run belongs to the series, and fixes how far it will reach.
func (f *sinceFlags) begin(a *app, from source.Table, target string) error {
	if f.path == "" {
		return nil
	}
	f.series = since.Series{Table: from.Name.String(), Selection: from.Scope(), Target: target}
	if from.Client != nil {
		f.series.ClusterID = from.Client.ID()
	}
	if f.next = min(a.now.UnixMilli(), from.Time.Limit()); !from.AsOf().IsZero() {
		f.next = min(f.next, from.AsOf().UnixMilli())
	} else if f.next != from.Time.Limit() {
		return usagef("--since-file cannot tell up to when these files are complete; give that time as --endtime")
	}
	if f.last != nil {
		if other := f.last.Differs(f.series); other != "" {
			return fmt.Errorf("%s is for %s; give each series of runs a file of its own", f.path, other)
		}
		f.next = max(f.next, f.last.Next)
		a.log.Info("taking what changed from " + moment.Format(from.Time.Start) + " on")
	}
	if a.isWorker() {
		return nil
	}
	return cmp.Or(f.checkKept(), since.CheckWritable(f.path))
}

// checkKept refuses to go on with an increment whose file has since been removed
// or set back, which asks for more than the increment takes.
func (f *sinceFlags) checkKept() error {
	now, err := since.Read(f.path)
	if err == nil && f.last != nil && (now == nil || now.Next < f.last.Next || now.Differs(f.series) != "") {
		return fmt.Errorf("%s has been removed or replaced since this job began; put it back, or %s", f.path, journal.Afresh)
	}
	return err
}

// beginCopy is begin for a copy, whose target must have had the earlier runs.
func (f *sinceFlags) beginCopy(ctx context.Context, a *app, options copytable.Options) error {
	target := fmt.Sprintf("%s on the cluster %s", options.To.Name, options.To.Client.ID())
	for _, family := range slices.Sorted(maps.Keys(options.Renames)) {
		target += fmt.Sprintf(", %s as %s", family, options.Renames[family])
	}
	if options.Keep != nil {
		target += ", through " + options.Keep.String()
	}
	if err := f.begin(a, options.From, target); err != nil {
		return err
	}
	if f.last != nil {
		f.series.TargetLineage = f.last.TargetLineage
	}
	if options.To.HFileOutput != nil {
		return nil
	}
	if f.written = &options.To; f.last == nil {
		return nil
	}
	return f.checkTarget(ctx)
}

// checkTarget refuses a table that lacks what the earlier runs have copied.
func (f *sinceFlags) checkTarget(ctx context.Context) error {
	client, name := f.written.Client, f.written.Name
	_, err := client.Regions(ctx, name)
	kept := true
	if earlier := hbase.Lineage(f.last.TargetLineage); err == nil && earlier != (hbase.Lineage{}) {
		kept, err = client.Continues(ctx, name, earlier)
	}
	if err == nil && !kept {
		err = fmt.Errorf("table %s on %s has been truncated, dropped or restored since the last run", name, client)
	} else if !errors.Is(err, hbase.ErrNoTable) {
		return err
	}
	return fmt.Errorf("%w, and would get only the latest changes; remove %s to copy everything", err, f.path)
}

// advance records the run if it has succeeded, as its last step.
func (f *sinceFlags) advance(ctx context.Context, a *app, failure error) error {
	if failure != nil || a.isWorker() || f.path == "" || a.summary.DryRun {
		return failure
	}
	if f.written != nil {
		lineage, err := f.written.Client.Lineage(ctx, f.written.Name)
		if err == nil && f.last != nil { // a bulk load does not notice what precedes its first file
			err = f.checkTarget(ctx)
		}
		if err != nil {
			return err
		}
		f.series.TargetLineage = since.Lineage(lineage)
	}
	return since.Write(f.path, f.series, f.next)
}

func (a *app) isWorker() bool { return a.shared != nil && a.shared.command == "worker" }

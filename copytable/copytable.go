// Package copytable copies a table, within a cluster or to another.
package copytable

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
)

// Options says what to copy, and where to.
type Options struct {
	From source.Table
	To   sink.Table
	// Keep, if set, filters what From yields, as Java's import.filter.class does.
	Keep    *hbase.Filter
	Renames source.Renames
	// Timestamp, if set, is given to the newest version of each column, and the
	// older ones are left out.
	Timestamp *int64
	// Verify, if set, has the target read back, and receives the rows that do not
	// show as they were written.
	Verify   func(verify.Row) error
	Settings mapreduce.Settings
}

// Run copies the selected cells with their timestamps and tags. It creates a
// missing target, and deletes nothing on it unless From.Raw copies markers.
func Run(ctx context.Context, options Options) (mapreduce.Report, error) {
	if options.readsWhatItWrites() {
		return mapreduce.Report{}, fmt.Errorf("%s would be copied onto itself; give another --new.name or --peer.adr", options.From.Name)
	}
	keep := source.Selection{Filter: options.Keep, Raw: options.From.Raw}
	if err := cmp.Or(options.From.CheckMarkersKept(options.To.Allow), keep.CheckMarkersKept(options.To.Allow)); err != nil {
		return mapreduce.Report{}, err
	}
	if _, err := options.From.CheckComplete(ctx, options.To.Allow, options.Settings.Logger()); err != nil {
		return mapreduce.Report{}, err
	}
	cells := source.Select(options.From.Cells(), keep)
	if options.Timestamp != nil {
		cells = source.Retime(cells, *options.Timestamp)
	}
	if options.From.Client != nil { // only a table of the present is known to have these cells
		options.To.Write.Origin = options.From.Client.ID()
	}
	return verify.Write(ctx, cells, options.Renames, options.To, options.Settings, options.Verify)
}

// readsWhatItWrites leaves room for one family to be copied to another in the
// same table, and for a snapshot to be restored into its own.
func (o *Options) readsWhatItWrites() bool {
	if o.From.Client == nil || o.From.Client.ID() != o.To.Client.ID() || o.From.Name != o.To.Name || o.To.HFileOutput != nil {
		return false
	}
	return len(o.From.Columns) == 0 || slices.ContainsFunc(o.From.Columns, func(read schema.Column) bool {
		return slices.ContainsFunc(o.From.Columns, func(other schema.Column) bool { return o.Renames.Of(other.Family) == read.Family })
	})
}

// Package export writes a table to files: SequenceFiles that Java's Import
// reads, JSON Lines, Parquet, CSV or TSV.
package export

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// Options says what to export, where to and how.
type Options struct {
	From source.Table
	// Dir is a folder that is missing or empty.
	Dir storage.Path
	// Stream, if set, takes one file with no manifest, in place of Dir.
	Stream   io.Writer
	Format   sink.ExportFormat
	Allow    loss.Allowed
	Settings mapreduce.Settings
}

// Check refuses options that do not go together. It needs no cluster.
func (o *Options) Check() error {
	if o.Format.Columns != "" && (o.From.Raw || o.From.Versions > 1) {
		return errors.New("a record of --columns holds a row's newest values, and no older versions or delete markers: leave out --columns to keep those")
	}
	return o.Format.Check()
}

// Run exports the selected cells with their timestamps and tags. If it fails,
// it removes what it wrote to Dir, unless a journal in ctx can resume it.
func Run(ctx context.Context, options Options) (mapreduce.Report, error) {
	if err := cmp.Or(options.Check(), options.From.CheckMarkersKept(options.Allow)); err != nil {
		return mapreduce.Report{}, err
	}
	if options.Format.Columns != "" {
		options.From.Versions = 1
	}
	partial, err := options.From.CheckComplete(ctx, options.Allow, options.Settings.Logger())
	if err != nil {
		return mapreduce.Report{}, err
	}
	var out mapreduce.Sink
	if options.Stream != nil {
		ctx = journal.Without(ctx) // a stream cannot be resumed
		out, err = sink.NewExportStream(options.Stream, options.Format, options.Allow)
	} else {
		// A resumed export reaches only as far as its first rows do.
		var began time.Time
		if began, err = journal.Pin(ctx, "began "+options.Dir.String(), func() (time.Time, error) { return options.From.AsOf(), nil }); err == nil {
			out, err = sink.NewExport(options.Dir, options.Format, options.Allow, describe(options.From, began, partial))
		}
	}
	if err != nil {
		return mapreduce.Report{}, err
	}
	return mapreduce.Run(ctx, options.From.Cells(), out, options.Settings)
}

// describe returns what the manifest says about the selection.
func describe(from source.Table, began time.Time, partial bool) manifest.Manifest {
	return manifest.Manifest{Table: from.Name.String(), Window: manifest.NewWindow(from.Time, began), Selection: manifest.Selection{Scope: from.Scope(), Partial: partial}}
}

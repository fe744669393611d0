// Package importer loads exports into a table, whether hbmr or Java's Export
// wrote them.
package importer

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

// Options says what to import, and where to.
type Options struct {
	// From names a full export and its increments, oldest first.
	From source.ExportOptions
	To   sink.Table
	// Selection chooses among each export's cells, by their families' old names.
	Selection source.Selection
	Renames   source.Renames
	Settings  mapreduce.Settings
}

// Run applies the exports in order, and creates a missing table from their
// manifests. Before the first write it checks every export's files and window,
// and that the table can hold them all.
func Run(ctx context.Context, options Options) (mapreduce.Report, error) {
	total := mapreduce.Report{Counters: mapreduce.Counters{}}
	all, err := source.OpenExport(ctx, options.From)
	if err != nil {
		return total, err
	}
	options.Selection.Raw = all.Raw()
	if err := options.Selection.CheckMarkersKept(options.To.Allow); err != nil {
		return total, err
	}
	exports := all.Each()
	if options.To.HFileOutput != nil {
		exports = []*source.Export{all} // one set of files, in which a sort lets the later export win
	}
	for _, later := range exports[1:] {
		if _, err := options.cells(later).Plan(ctx, mapreduce.Settings{}); err != nil {
			return total, fmt.Errorf("%s: %w", later, err)
		}
	}
	for i, export := range exports {
		if len(exports) > 1 {
			options.Settings.Logger().Info(fmt.Sprintf("export %d of %d: %s", i+1, len(exports), export))
		}
		report, err := mapreduce.Run(ctx, options.cells(export), options.To.Sink(options.Settings), options.Settings)
		if err != nil && i > 0 {
			return total, fmt.Errorf("%w; the exports before %s are in the table", err, export)
		} else if err != nil {
			return total, err
		}
		total.Splits = append(total.Splits, report.Splits...)
		total.Workers, total.Sorts = max(total.Workers, report.Workers), total.Sorts || report.Sorts
		total.Counters.Merge(report.Counters)
	}
	return total, nil
}

func (o *Options) cells(export *source.Export) mapreduce.Source {
	return source.RenameFamilies(source.Select(export, o.Selection), o.Renames, o.To.Allow)
}

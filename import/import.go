// Package importer loads exports into a table, whether hbmr or Java's Export
// wrote them.
package importer

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
)

// Options says what to import, and where to.
type Options struct {
	// From names a full export and its increments, oldest first.
	From source.ExportOptions
	To   sink.Table
	// Selection chooses among each export's cells, by their families' old names.
	Selection source.Selection
	Renames   source.Renames
	// Verify, if set, has the table read back after each export, and receives
	// the rows that do not show as they were written.
	Verify   func(verify.Row) error
	Settings mapreduce.Settings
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
		cells := source.RenameFamilies(source.Select(later, options.Selection), options.Renames, options.To.Allow)
		if _, err := cells.Plan(ctx, mapreduce.Settings{}); err != nil {
			return total, fmt.Errorf("%s: %w", later, err)
		}
	}
	for i, export := range exports {
		if len(exports) > 1 {
			options.Settings.Logger().Info(fmt.Sprintf("export %d of %d: %s", i+1, len(exports), export))
		}
		report, err := verify.Write(ctx, source.Select(export, options.Selection), options.Renames, options.To, options.Settings, options.Verify)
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

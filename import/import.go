// Package importer loads exports into a table, whether hbmr or Java's Export
// wrote them.
package importer

import (
	"context"
	"fmt"
	"slices"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/filter"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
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
	// JavaFilter narrows Selection. As in Java it may drop delete markers.
	JavaFilter *hbase.Filter
	Renames    source.Renames
	Settings   mapreduce.Settings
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
	if err := options.checkMarkersKept(all); err != nil {
		return total, err
	}
	if options.JavaFilter != nil && all.Raw() {
		options.Settings.Logger().Warn("the input has delete markers: a filter that does not choose whole rows can bring deleted cells back")
	}
	options.Selection.Filter = filter.And(options.Selection.Filter, options.JavaFilter)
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

// checkMarkersKept refuses a selection that could leave out a delete marker
// and keep a cell that it hides.
func (o *Options) checkMarkersKept(export *source.Export) error {
	namesColumn := slices.ContainsFunc(o.Selection.Columns, func(c schema.Column) bool { return c.Qualifier != nil })
	if !export.Raw() || o.Selection.Filter == nil && !namesColumn {
		return nil
	}
	return o.To.Allow.Check(loss.Deleted, "the input has delete markers, and a filter or a choice of columns that drops one brings deleted cells back, "+
		"as --prefix, --startrow and whole --families do not")
}

func (o *Options) cells(export *source.Export) mapreduce.Source {
	return source.RenameFamilies(source.Select(export, o.Selection), o.Renames, o.To.Allow)
}

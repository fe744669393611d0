// Package cellcounter measures a table: its rows, cells, versions and bytes by
// family, column and region. It can also write the report of Java's CellCounter.
package cellcounter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// The groups of counters, as in Java.
const (
	Group       = "org.apache.hadoop.hbase.mapreduce.CellCounter$CellCounterMapper$Counters"
	FamilyGroup = "CF"
	ColumnGroup = "Q"
)

// MaxTop bounds Options.Top, since every split keeps that many keys.
const MaxTop = 1000

// reportMemory is the budget for sorting a report, unless Settings has one.
const reportMemory = 96 << 20

// Options says what to measure.
type Options struct {
	Table source.Table
	// Top is how many of the largest rows and cells the profile lists.
	Top int
	// Dir, if set, gets Java's report. It must be missing or empty.
	Dir *storage.Path
	// Separator joins row, family and qualifier in the report and in counters'
	// names. As in Java, "" is ":".
	Separator string
	Settings  mapreduce.Settings
}

// Result is a finished count.
type Result struct {
	mapreduce.Report
	Profile Profile
}

// Run reads the selected cells once.
func Run(ctx context.Context, options Options) (Result, error) {
	return run(ctx, options.Table.Cells(), options)
}

// run measures a Sorted source.
func run(ctx context.Context, cells mapreduce.Source, options Options) (result Result, err error) {
	if options.Top < 0 || options.Top > MaxTop {
		return Result{}, fmt.Errorf("cannot list the %d largest rows and cells: ask for 0 to %d", options.Top, MaxTop)
	}
	options.Separator = cmp.Or(options.Separator, ":")
	if options.Dir == nil {
		total := &profiler{top: options.Top}
		result.Report, err = mapreduce.Run(ctx, cells, total, options.Settings)
		result.Profile = total.profile
	} else {
		options.Settings.Memory = cmp.Or(options.Settings.Memory, reportMemory)
		lines := &lineSource{cells: cells, separator: options.Separator, top: options.Top}
		result.Report, err = mapreduce.Run(ctx, lines, &reportSink{sink.Folder{Path: *options.Dir}}, options.Settings)
		result.Profile = lines.profile
	}
	if err != nil {
		return Result{}, err
	}
	setCounters(result.Counters, &result.Profile, options.Separator)
	return result, nil
}

func setCounters(counters mapreduce.Counters, p *Profile, separator string) {
	set := func(group, name string, n int64) { counters[mapreduce.Counter{Group: group, Name: name}] = n }
	set(Group, "ROWS", p.Rows)
	set(Group, "CELLS", p.Cells)
	set(Group, "SIZE", p.Bytes)
	// Under a report, the engine has counted its lines.
	const lengthSize = 4
	set(mapreduce.Group, mapreduce.RowsRead, p.Rows)
	set(mapreduce.Group, mapreduce.CellsRead, p.Cells)
	set(mapreduce.Group, mapreduce.BytesRead, p.Bytes+lengthSize*p.Cells)
	delete(counters, mapreduce.Counter{Group: mapreduce.Group, Name: mapreduce.CellsSuperseded})

	for _, family := range p.Families {
		counters.Add(FamilyGroup, family.Name.String(), family.Rows)
		counters.Add(FamilyGroup, family.Name.String()+sizeSuffix, family.Bytes)
		for _, column := range family.Columns {
			counters.Add(ColumnGroup, family.Name.String()+separator+column.Qualifier.String()+sizeSuffix, column.Bytes)
		}
	}
}

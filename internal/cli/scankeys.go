package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/schema"
)

// The keys of Java's TableInputFormat that choose cells.
const (
	scanRowStartKey  = "hbase.mapreduce.scan.row.start"
	scanRowStopKey   = "hbase.mapreduce.scan.row.stop"
	scanColumnsKey   = "hbase.mapreduce.scan.columns"
	scanFamiliesKey  = "hbase.mapreduce.scan.column.family"
	scanTimestampKey = "hbase.mapreduce.scan.timestamp"
	scanTimeStartKey = "hbase.mapreduce.scan.timerange.start"
	scanTimeEndKey   = "hbase.mapreduce.scan.timerange.end"
	scanVersionsKey  = "hbase.mapreduce.scan.maxversions"
)

// readScanKeys takes from TableInputFormat's keys what no flag has set.
func (f *selectionFlags) readScanKeys(a *app) (err error) {
	config := a.config
	for key, row := range map[string]*[]byte{scanRowStartKey: &f.startRow, scanRowStopKey: &f.stopRow} {
		if len(*row) > 0 {
			continue
		}
		if *row, err = parseKey(a.untrimmed(key)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if text := config.Get(scanVersionsKey, ""); text != "" && f.Versions == 0 {
		if err := f.setVersions(text); err != nil {
			return fmt.Errorf("%s: %w", scanVersionsKey, err)
		}
	}
	if len(f.families) == 0 {
		f.Columns = scanColumns(config)
	}
	if f.Time == (cell.TimeRange{}) {
		f.Time, err = scanTime(config)
	}
	return err
}

// scanColumns follows Java's Scan, where naming a family replaces its columns,
// and naming a column replaces its whole family.
func scanColumns(config *conf.Config) (columns []schema.Column) {
	for _, text := range append(strings.Fields(config.Get(scanColumnsKey, "")), commaList(config.Get(scanFamiliesKey, ""))...) {
		family, qualifier, isColumn := strings.Cut(text, ":")
		columns = slices.DeleteFunc(columns, func(c schema.Column) bool { return c.Family == family && (!isColumn || c.Qualifier == nil) })
		column := schema.Column{Family: family}
		if isColumn {
			column.Qualifier = []byte(qualifier)
		}
		columns = append(columns, column)
	}
	return columns
}

// scanTime prefers a range to a single timestamp, as Java does.
func scanTime(config *conf.Config) (cell.TimeRange, error) {
	const unset = -1
	var times [3]int64
	for i, key := range []string{scanTimestampKey, scanTimeStartKey, scanTimeEndKey} {
		var err error
		if times[i], err = config.Int(key, unset); err != nil {
			return cell.TimeRange{}, err
		} else if times[i] < 0 && config.Get(key, "") != "" {
			return cell.TimeRange{}, fmt.Errorf("%s is negative; write epoch milliseconds", key)
		}
	}
	switch at, start, end := times[0], times[1], times[2]; {
	case end == 0:
		return cell.TimeRange{}, fmt.Errorf("%s=0 leaves no cells; leave it out for an open end", scanTimeEndKey)
	case start != unset || end != unset || at == unset:
		return cell.TimeRange{Start: max(start, 0), End: max(end, 0)}, nil
	default:
		return cell.TimeRange{Start: at, End: min(at, cell.Latest-1) + 1}, nil
	}
}

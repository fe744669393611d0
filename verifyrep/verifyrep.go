// Package verifyrep is [verify.Run] with the defaults and counters of Java's
// VerifyReplication.
package verifyrep

import (
	"context"

	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/verify"
)

// Group holds the counters, as in Java.
const Group = "org.apache.hadoop.hbase.mapreduce.replication.VerifyReplication$Verifier$Counters"

// CounterOf returns Java's name for a kind of bad row.
func CounterOf(kind verify.Kind) string {
	return [...]string{
		verify.Missing: "ONLY_IN_SOURCE_TABLE_ROWS", verify.Extra: "ONLY_IN_PEER_TABLE_ROWS", verify.Different: "CONTENT_DIFFERENT_ROWS",
	}[kind]
}

// Result is a finished comparison.
type Result struct {
	mapreduce.Report
	Rows verify.Tally
}

// Run compares a table with its peer's. A Selection.Versions of 0 is 1, and a
// row that differs gets all of Recheck's tries, since a peer may lag for long.
func Run(ctx context.Context, options verify.Options) (Result, error) {
	options.Selection.Versions = max(options.Selection.Versions, 1)
	options.Recheck.Patient = true
	report, err := verify.Run(ctx, options)
	if err != nil || options.Settings.DryRun {
		return Result{Report: report}, err // a script could take a part's BADROWS for the whole
	}
	rows := verify.CountsOf(report.Counters).Rows
	reread, caughtUp := report.Counters.Get(mapreduce.Group, verify.RowsReread), report.Counters.Get(mapreduce.Group, verify.RowsCaughtUp)
	for name, n := range map[string]int64{
		"GOODROWS": rows.Equal, "BADROWS": rows.Differences(),
		CounterOf(verify.Missing): rows.Missing, CounterOf(verify.Extra): rows.Extra, CounterOf(verify.Different): rows.Different,
		"RECOMPARES": reread, "FAILED_RECOMPARE": reread - caughtUp,
	} {
		report.Counters.AddNonzero(Group, name, n)
	}
	return Result{Report: report, Rows: rows}, nil
}

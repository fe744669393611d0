package main

import (
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestReportsMayDifferOnlyWhereJavaIsWrong(t *testing.T) {
	const reference = "Total ROWS\t2\nTotal SIZE\t9\nd:text_Size\t7\nd_Size\t9\n"
	for report, same := range map[string]bool{
		"Total ROWS\t2\nTotal SIZE\t50\nd:text_Size\t7\nd_Size\t50\n": true,
		"Total ROWS\t2\nTotal SIZE\t9\nd:text_Size\t8\nd_Size\t9\n":   false,
		"Total ROWS\t2\nTotal SIZE\t9\nd:text_Size\t7\n":              false,
		reference + "e\t1\n": false,
	} {
		if err := compareReports(strings.NewReader(report), strings.NewReader(reference)); (err == nil) != same {
			t.Errorf("%q: %v", report, err)
		}
	}
	if compareReports(strings.NewReader(""), strings.NewReader("")) == nil {
		t.Error("two empty reports passed")
	}
}

func TestTableShowsTheQuickestRuns(t *testing.T) {
	r, err := newRequest(allRows(fullLines), "", "count, tsv bulk")
	if err != nil {
		t.Fatal(err)
	}
	best := scores{}
	for _, seconds := range []time.Duration{9, 6, 7} {
		best.add(entry{"count", java}, testcluster.Result{Wall: seconds * time.Second, CPU: 4 * time.Second, PeakRSS: 600 << 20})
	}
	best.add(entry{"count", hbmr}, testcluster.Result{Wall: 3 * time.Second, CPU: time.Second, PeakRSS: 20 << 20})
	const want = `| count | 6.00 | 4.00 | 600 | 3.00 | 1.00 | 20 | 2.00x | 4.0x | 1.7x, 5x | no: CPU |
| tsv bulk |  |  |  |  |  |  |  |  | 10x, 5x |  |
`
	if got := best.table(r.rows); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestLinesHaveTheStatedSize(t *testing.T) {
	const lines = 10_000
	g, size := newGenerator(), 0
	for range lines {
		size += len(g.next())
	}
	if mean := size / lines; mean < 91 || mean > 93 {
		t.Errorf("a line has %d bytes on average, not about 92", mean)
	}
}

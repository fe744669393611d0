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

func TestTableAndChartShowTheMedianRuns(t *testing.T) {
	r, err := newRequest(headlineRows(fullLines), "", "count*, tsv bulk")
	if err != nil {
		t.Fatal(err)
	}
	count, s := r.rows[0], scores{}
	for _, seconds := range []time.Duration{9, 5, 6} {
		s[count.entry(java)] = append(s[count.entry(java)], timing{Wall: seconds * time.Second, CPU: 4 * time.Second, PeakRSS: 600 << 20})
	}
	s[count.entry(hbmr)] = timings{{testcluster.Result{Wall: 3 * time.Second, CPU: time.Second, PeakRSS: 20 << 20}, 5 * time.Second}}
	const want = `| count | 2.0x | 4.0x | 1.7x, 5x | no: CPU | 6.00 (5.00–9.00) | 4.00 | 600 | 3.00 | 1.00 | 20 | 5.00 | 3.5 |
| count snapshot |  |  | 10x, 5x |  | 6.00 (5.00–9.00) | 4.00 | 600 |  |  |  |  | 0.5 |
| tsv bulk |  |  | 10x, 5x |  |  |  |  |  |  |  |  | 2.5 |
`
	if got := s.table(r.rows); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
	if chart := s.chart(r.rows); !strings.Contains(chart, ">2.0x<") || strings.Contains(chart, "tsv bulk") {
		t.Errorf("got\n%s", chart)
	}
}

func TestLinesHaveTheStatedSize(t *testing.T) {
	const lines = 10_000
	g, size := newGenerator(plainRows()), 0
	for range lines {
		size += len(g.next())
	}
	if mean := size / lines; mean < 91 || mean > 93 {
		t.Errorf("a line has %d bytes on average, not about 92", mean)
	}
}

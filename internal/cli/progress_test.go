package cli

import (
	"testing"
	"time"

	"github.com/hbmr/hbmr/mapreduce"
)

func TestProgressFitsTheTerminal(t *testing.T) {
	now := time.Now()
	m := meter{stage: 2, since: now.Add(-1000 * time.Second)}
	text := m.describe(mapreduce.Status{Stage: 2, Stages: 2, Fraction: 0.2, Rows: 2e9, Bytes: 250_000 << 20}, now)
	for width, want := range map[int]string{
		120: "2/2: 2,000,000,000 rows, ETA 1h6m40s, 2,000,000 rows/s, 250 MiB/s",
		80:  "2/2: 2,000,000,000 rows, ETA 1h6m40s, 2,000,000 rows/s",
		10:  "",
	} {
		if got := fit(text, width-barWidth); got != want {
			t.Errorf("in %d columns: %q, want %q", width, got, want)
		}
	}
}

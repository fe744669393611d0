package verify

import "github.com/hbmr/hbmr/mapreduce"

// Counters in [mapreduce.Group], beside those that [CountsOf] reads.
const (
	// RowsReread counts each reading of a row after the first, before a repair.
	RowsReread = "ROWS_REREAD"
	// RowsCaughtUp differed at first, and were equal when they were read again.
	RowsCaughtUp = "ROWS_CAUGHT_UP"
	// RowsRepaired differed, and are equal now. They count as differences too.
	RowsRepaired = "ROWS_REPAIRED"
)

// figures names each of the counts.
func (c *Counts) figures() map[string]*int64 {
	return map[string]*int64{
		"ROWS_EQUAL": &c.Rows.Equal, "ROWS_MISSING": &c.Rows.Missing, "ROWS_EXTRA": &c.Rows.Extra, "ROWS_DIFFERENT": &c.Rows.Different,
		"CELLS_EQUAL": &c.Cells.Equal, "CELLS_MISSING": &c.Cells.Missing, "CELLS_EXTRA": &c.Cells.Extra, "CELLS_DIFFERENT": &c.Cells.Different,
	}
}

func (c Counts) addTo(counters mapreduce.Counters) {
	for name, n := range c.figures() {
		counters.Add(mapreduce.Group, name, *n)
	}
}

// CountsOf returns what [Run] or [Write] found, before any repair.
func CountsOf(counters mapreduce.Counters) (counts Counts) {
	for name, n := range counts.figures() {
		*n = counters.Get(mapreduce.Group, name)
	}
	return counts
}

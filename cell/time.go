package cell

// TimeRange is the timestamps from Start up to, but not including, End. An End
// of 0 is open, so the zero TimeRange holds them all.
type TimeRange struct {
	Start, End int64
}

// Limit returns the first timestamp after the range.
func (t TimeRange) Limit() int64 {
	if t.End == 0 {
		return Latest
	}
	return t.End
}

// Contains reports whether timestamp lies in the range.
func (t TimeRange) Contains(timestamp int64) bool {
	return timestamp >= t.Start && (t.Limit() == Latest || timestamp < t.End)
}

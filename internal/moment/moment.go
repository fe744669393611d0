// Package moment reads the times that flags take.
package moment

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Parse returns the epoch milliseconds of text: a decimal number of them, an
// ISO date or time (UTC unless it names a zone), or an age before now, such as
// 90m, 24h or 7d.
func Parse(text string, now time.Time) (int64, error) {
	milliseconds, found := parse(strings.TrimSpace(text), now)
	if !found {
		return 0, fmt.Errorf("%q is not a time: write epoch milliseconds, 2026-03-01, 2026-03-01T12:00:00Z or an age such as 24h", text)
	}
	if milliseconds < 0 {
		return 0, fmt.Errorf("%q lies before 1970, where timestamps start", text)
	}
	return milliseconds, nil
}

func parse(text string, now time.Time) (int64, bool) {
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return milliseconds, true
	}
	if age, found := ParseAge(text); found {
		return now.Add(-age).UnixMilli(), true
	}
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, clock := range []string{"", "T15:04", "T15:04:05"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return t.UnixMilli(), true
			}
		}
	}
	return 0, false
}

// ParseAge reads a duration that is not negative, such as 90m, 24h or 7d.
func ParseAge(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseFloat(number, 64)
		return time.Duration(days * float64(day)), err == nil && days >= 0 && days < float64(math.MaxInt64/day)
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// Format writes epoch milliseconds both as they are and as a time in UTC.
func Format(milliseconds int64) string {
	return fmt.Sprintf("%d (%s)", milliseconds, time.UnixMilli(milliseconds).UTC().Format(time.RFC3339))
}

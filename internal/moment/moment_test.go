package moment

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	const march, hour = 1772323200000, 3_600_000
	now := time.UnixMilli(march)
	for text, want := range map[string]int64{
		"0": 0, "010": 10, "2026-03-01": march, "2026-03-01T01:00": march + hour, "2026-03-01 01:00:00.5": march + hour + 500,
		"2026-03-01t01:00:00z": march + hour, "2026-03-01T01:00:00+01:00": march, "2026-03-01 01:00:00 +0100": march,
		"2026-03-01 00:00:00 UTC": march, "24h": march - 24*hour, "1h30m": march - 3*hour/2, "7d": march - 7*24*hour,
	} {
		if got, err := Parse(text, now); got != want || err != nil {
			t.Errorf("%q is %d, want %d: %v", text, got, want, err)
		}
	}
	// 1M is a month to some and a minute to others.
	for _, text := range []string{"", "-1", "-1h", "01/02/2026", "2026-13-01", "1969-12-31", "1e99d", "NaNd", "0x10", "1M", "2026-03-01 00:00 CET"} {
		if got, err := Parse(text, now); err == nil {
			t.Errorf("%q is accepted as %d", text, got)
		}
	}
}

package source

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/hbmr/hbmr/internal/column"
)

// DateOrder says how to read a date such as 01/02/2024.
type DateOrder int

const (
	// DateOrderUnstated reads such a date only where one order is impossible.
	DateOrderUnstated DateOrder = iota
	// DayFirst reads it as 1 February.
	DayFirst
	// MonthFirst reads it as 2 January.
	MonthFirst
)

// dateReader reads a file's timestamps: milliseconds since 1970, or a date and
// an optional time, which is UTC unless it has an offset.
type dateReader struct {
	order         DateOrder
	dates, clocks layouts
}

// layouts are the spellings of a date or a time. The last that fitted is first,
// so a file that keeps to one pays for one.
type layouts []string

func (l layouts) parse(text []byte) (time.Time, bool) {
	for i, layout := range l {
		if t, err := time.Parse(layout, string(text)); err == nil {
			l[0], l[i] = l[i], l[0]
			return t, true
		}
	}
	return time.Time{}, false
}

func (d *dateReader) read(text []byte) (int64, error) {
	var millis int64
	var err error
	if column.IsNumeral(text) {
		if millis, err = strconv.ParseInt(string(text), 10, 64); err != nil {
			return 0, badTimestamp(text)
		}
	} else if millis, err = d.readDate(text); err != nil {
		return 0, err
	}
	if millis < 0 {
		return 0, fmt.Errorf("the timestamp %s is before 1970, which HBase cannot store", column.Quote(text))
	}
	return millis, nil
}

func badTimestamp(text []byte) error {
	return fmt.Errorf("the timestamp %s is neither milliseconds since 1970 nor a date such as 2024-01-31 or 2024-01-31T12:00:00Z", column.Quote(text))
}

func (d *dateReader) readDate(text []byte) (int64, error) {
	if d.dates == nil {
		d.dates = layouts{
			"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006",
		}
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
				d.clocks = append(d.clocks, clock+zone)
			}
		}
	}
	date, sinceMidnight := text, time.Duration(0)
	if colon := bytes.IndexByte(text, ':'); colon >= 0 {
		space := bytes.LastIndexAny(text[:colon], " T")
		clock, ok := d.clocks.parse(text[space+1:])
		if space < 0 || !ok {
			return 0, badTimestamp(text)
		}
		date, sinceMidnight = text[:space], clock.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC))
	}
	day, ok, err := d.readDayAndMonth(date)
	if !ok && err == nil {
		if day, ok = d.dates.parse(date); !ok {
			err = badTimestamp(text)
		}
	}
	return day.Add(sinceMidnight).UnixMilli(), err
}

// readDayAndMonth reads a date of three numbers that ends in its year. With
// points, the day is first wherever that form is in use.
func (d *dateReader) readDayAndMonth(text []byte) (day time.Time, ok bool, err error) {
	const year = len("2006")
	if len(text) <= year {
		return day, false, nil
	}
	var dayFirst, monthFirst string
	order := d.order
	switch text[len(text)-year-1] {
	case '/':
		dayFirst, monthFirst = "2/1/2006", "1/2/2006"
	case '-':
		dayFirst, monthFirst = "2-1-2006", "1-2-2006"
	case '.':
		if dayFirst, monthFirst = "2.1.2006", "1.2.2006"; order == DateOrderUnstated {
			order = DayFirst
		}
	}
	if dayFirst == "" || text[len(text)-year] < '1' || bytes.ContainsAny(text[len(text)-year:], "/-.") {
		return day, false, nil
	}
	if order != MonthFirst {
		day, ok = layouts{dayFirst}.parse(text)
	}
	if order == DayFirst {
		return day, ok, nil
	}
	other, otherOK := layouts{monthFirst}.parse(text)
	switch {
	case ok && otherOK && !day.Equal(other):
		return day, false, fatalLineError{fmt.Errorf("the date %s is %s or %s: say which with --date-order dmy or mdy",
			column.Quote(text), day.Format("2 January"), other.Format("2 January"))}
	case otherOK:
		return other, true, nil
	}
	return day, ok, nil
}

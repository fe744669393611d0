package manifest

import (
	"fmt"
	"slices"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/moment"
	"github.com/hbmr/hbmr/loss"
)

// Window is an export's place in time, in milliseconds since 1970.
type Window struct {
	// Start and End bound the timestamps that were asked for. An End of 0 is no bound.
	Start int64 `json:"start"`
	End   int64 `json:"end,omitempty"`
	// Next is the latest time at which an increment may start: End or, if that
	// is earlier, when the export began. A later write may have missed the scan.
	Next int64 `json:"next"`
}

// NewWindow returns the window of an export of the table as it was at began.
// If that is zero, for unknown, only an end in the past vouches for any time.
func NewWindow(asked cell.TimeRange, began time.Time) Window {
	w := Window{Start: asked.Start, Next: min(asked.Limit(), began.UnixMilli())}
	if began.IsZero() {
		if w.Next = asked.Limit(); w.Next > time.Now().UnixMilli() {
			w.Next = w.Start
		}
	}
	if asked.Limit() != cell.Latest {
		w.End = asked.End
	}
	return w
}

// Link is one of a series of exports. Manifest is nil for an export without one.
type Link struct {
	Name     string
	Manifest *Manifest
}

// CheckSeries reports whether the exports are in order of time, with no gap
// before any increment but the first. An export without a manifest is taken on
// trust to fill the gap that it stands in.
func CheckSeries(series []Link, allowed loss.Allowed) (err error) {
	for i, link := range series {
		if link.Manifest == nil || i == 0 {
			continue
		}
		window := link.Manifest.Window
		base, found := latestCovering(series[:i], link.Manifest)
		switch {
		case found && window.Next != window.Start && window.Next < base.Manifest.Window.Next:
			return fmt.Errorf("%s reaches %s, but comes after %s, which reaches %s; give the exports oldest first",
				link.Name, moment.Format(window.Next), base.Name, moment.Format(base.Manifest.Window.Next))
		case found && base.Manifest.Columns != "" && link.Manifest.Columns == "":
			return fmt.Errorf("the cells of %s get the time of the import, and would hide the later ones of %s; export both with --columns, or neither",
				base.Name, link.Name)
		case window.Start <= 0 || series[i-1].Manifest == nil:
		case !found:
			err = allowed.Check(loss.Gap, fmt.Sprintf("%s is an increment of table %s, but no export before it has its rows and columns of that table",
				link.Name, link.Manifest.Table))
		case window.Start > base.Manifest.Window.Next:
			err = allowed.Check(loss.Gap, fmt.Sprintf("no export covers the gap from %s, where %s ends, to %s, where %s starts",
				moment.Format(base.Manifest.Window.Next), base.Name, moment.Format(window.Start), link.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// latestCovering returns the export that reaches furthest of those that hold m's part of its table.
func latestCovering(earlier []Link, m *Manifest) (latest Link, found bool) {
	for _, link := range earlier {
		e := link.Manifest
		if e != nil && e.Table == m.Table && e.Selection.Covers(m.Selection.Scope) && (!found || e.Window.Next >= latest.Manifest.Window.Next) {
			latest, found = link, true
		}
	}
	return latest, found
}

// Covers reports whether s is known to hold all of other.
func (s Scope) Covers(other Scope) bool {
	return (len(s.Rows) == 0 || slices.Equal(s.Rows, other.Rows)) &&
		(len(s.Columns) == 0 || slices.Equal(s.Columns, other.Columns)) &&
		(s.Filter == "" || s.Filter == other.Filter)
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/importtsv"
	"github.com/hbmr/hbmr/internal/column"
)

type importTSVResult struct {
	GoodLines int64           `json:"good_lines"`
	BadLines  int64           `json:"bad_lines"`
	Rejects   []string        `json:"rejects,omitempty"`
	Reasons   string          `json:"reasons,omitempty"`
	Preview   []previewedCell `json:"preview,omitempty"`
}

// previewedCell has its bytes escaped, as HBase prints them.
type previewedCell struct {
	Row       string `json:"row"`
	Column    string `json:"column"`
	Timestamp int64  `json:"timestamp"`
	TTL       int64  `json:"ttl,omitempty"`
	Value     string `json:"value"`
}

// reportImportTSV prints the result, and makes bad lines the exit code unless
// skipping them was asked for.
func reportImportTSV(a *app, report *importtsv.Report, skipAsked bool) error {
	result := importTSVResult{GoodLines: report.GoodLines, BadLines: report.BadLines, Rejects: report.Rejects, Reasons: report.Reasons}
	for c := range report.Preview.Cells() {
		shown := previewedCell{
			Row: cell.Escape(c.Row()), Column: cell.Escape(c.Family()) + ":" + cell.Escape(c.Qualifier()),
			Timestamp: c.Timestamp(), Value: cell.Escape(c.Value()),
		}
		for kind, payload := range c.Tags().All() {
			if kind == cell.TagTTL {
				shown.TTL = column.Integer(payload)
			}
		}
		result.Preview = append(result.Preview, shown)
	}
	err := a.result(result, func(out io.Writer) {
		if a.summary.DryRun {
			result.printDryRun(out)
		}
	})
	if err != nil || report.BadLines == 0 {
		return err
	}
	message := fmt.Sprintf("%d of %d lines are bad", report.BadLines, report.GoodLines+report.BadLines)
	if !a.summary.DryRun {
		message += " and were not loaded"
	}
	if len(report.Rejects) > 0 {
		message += fmt.Sprintf("; correct and load %s, and see %s for the reasons", strings.Join(report.Rejects, " and "), report.Reasons)
	}
	message += "; the first is " + report.FirstFault
	if skipAsked {
		a.log.Warn(message)
		return nil
	}
	return exitError{exitRejected, errors.New(message)}
}

func (r *importTSVResult) printDryRun(out io.Writer) {
	const shownValue = 200
	for i, c := range r.Preview {
		if i == 0 || c.Row != r.Preview[i-1].Row {
			fmt.Fprintln(out, c.Row)
		}
		when := time.UnixMilli(c.Timestamp).UTC().Format("2006-01-02T15:04:05.000Z")
		if c.TTL > 0 {
			when += fmt.Sprintf(", TTL %d ms", c.TTL)
		}
		if len(c.Value) > shownValue {
			c.Value = c.Value[:shownValue] + "..."
		}
		fmt.Fprintf(out, "  %s @ %s = %s\n", c.Column, when, c.Value)
	}
	fmt.Fprintf(out, "Dry run: %d good lines and %d bad. Nothing was loaded.\n", r.GoodLines, r.BadLines)
}

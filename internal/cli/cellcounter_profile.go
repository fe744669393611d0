package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/hbmr/hbmr/cellcounter"
)

// printProfile prints a section for each part of a profile. Figures come
// before names, which can be of any length.
func printProfile(out io.Writer, p *cellcounter.Profile) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush() // out keeps its first error
	line := func(columns ...string) {
		last := len(columns) - 1
		fmt.Fprintf(table, "%s\t  %s\n", strings.Join(columns[:last], "\t"), columns[last])
	}
	section := func(headings ...string) {
		fmt.Fprintln(table)
		line(headings...)
	}
	totals := func(rows string, t cellcounter.Totals, name string) {
		line(rows, humanize.Comma(t.Cells), humanize.Comma(t.MaxVersions), byteSize(t.Bytes), name)
	}

	line("ROWS", "CELLS", "MAX VERSIONS", "BYTES", "COLUMN")
	totals(humanize.Comma(p.Rows), p.Totals, "(all)")
	for _, family := range p.Families {
		totals(humanize.Comma(family.Rows), family.Totals, family.Name.String())
		for _, column := range family.Columns {
			totals(humanize.Comma(column.Rows), column.Totals, fmt.Sprintf("  %s:%s", family.Name, shorten(column.Qualifier)))
		}
		if family.Other.Cells > 0 {
			totals("-", family.Other, fmt.Sprintf("  (other columns of %s)", family.Name))
		}
	}
	if p.Cells == 0 {
		return
	}

	bars := regionBars(p.Regions)
	if len(bars) == len(p.Regions) {
		section("REGION", "ROWS", "BYTES", "", "START")
	} else {
		section("REGIONS", "ROWS", "BYTES", "LARGEST REGION", "ITS START")
	}
	for _, bar := range bars {
		line(bar.numbers, humanize.Comma(bar.rows), byteSize(bar.bytes), bar.drawing, "'"+shorten(bar.largest.Start)+"'")
	}

	if len(p.LargestRows) == 0 {
		return
	}
	section("BYTES", "CELLS", "LARGEST ROWS")
	for _, row := range p.LargestRows {
		line(byteSize(row.Bytes), humanize.Comma(row.Cells), shorten(row.Key))
	}
	section("BYTES", "TIMESTAMP", "LARGEST CELLS")
	for _, c := range p.LargestCells {
		line(byteSize(c.Bytes), fmt.Sprint(c.Timestamp), fmt.Sprintf("%s  %s:%s", shorten(c.Row), c.Family, shorten(c.Qualifier)))
	}
}

// regionBar is one line of the chart: a region or, if there are many, some
// neighbours. It draws the largest of them, so that no hot spot is averaged away.
type regionBar struct {
	numbers, drawing string
	rows, bytes      int64
	largest          cellcounter.Region
}

// regionBars charts regions, which must not all be empty.
func regionBars(regions []cellcounter.Region) (bars []regionBar) {
	const maxBars, width = 40, 30
	byBytes := func(a, b cellcounter.Region) int { return cmp.Compare(a.Bytes, b.Bytes) }
	most, first := slices.MaxFunc(regions, byBytes).Bytes, 1
	for group := range slices.Chunk(regions, (len(regions)+maxBars-1)/maxBars) {
		bar := regionBar{numbers: fmt.Sprint(first), largest: slices.MaxFunc(group, byBytes)}
		for _, region := range group {
			bar.rows += region.Rows
			bar.bytes += region.Bytes
		}
		// Rounded up, so that only an empty region has no bar.
		bar.drawing = fmt.Sprintf("%-*s", width, strings.Repeat("#", int((bar.largest.Bytes*width+most-1)/most)))
		if first += len(group); len(regions) > maxBars {
			bar.numbers += fmt.Sprint("-", first-1)
			bar.drawing = byteSize(bar.largest.Bytes) + " " + bar.drawing
		}
		bars = append(bars, bar)
	}
	return bars
}

// shorten escapes a name, and cuts one that would fill the screen.
func shorten(name cellcounter.Name) string {
	const longest = 100
	if len(name) <= longest {
		return name.String()
	}
	return fmt.Sprintf("%s... (%d bytes)", name[:longest], len(name))
}

package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws the wall ratios as SVG, on a scale of doublings, with the worst row first.
func (s scores) chart(rows []row) string {
	const width, left, top, rowHeight, perDoubling, doublings = 760, 250, 44, 20, 66, 7
	type bar struct {
		row
		ratio float64
	}
	var bars []bar
	for _, r := range rows {
		if got, measured := s.ratios(r); measured {
			bars = append(bars, bar{r, got.wall})
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.ratio, b.ratio) })
	x := func(ratio float64) float64 { return left + perDoubling*min(max(math.Log2(ratio), 0), doublings) }
	bottom := top + rowHeight*len(bars)

	var svg strings.Builder
	draw := func(format string, values ...any) { fmt.Fprintf(&svg, format+"\n", values...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`, width, bottom+24)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="%d" y="22" font-size="14">Times faster than the tuned Java tools. A black mark is the goal.</text>`, left)
	for i := range doublings + 1 {
		draw(`<path d="M%d %dV%d" stroke="#ddd"/><text x="%[1]d" y="%[4]d" text-anchor="middle">%dx</text>`, left+i*perDoubling, top-4, bottom, bottom+16, 1<<i)
	}
	for i, b := range bars {
		y, colour := top+i*rowHeight, "#4c87c6"
		if b.ratio < b.goal.wall {
			colour = "#d9822b"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+12, html.EscapeString(b.name))
		draw(`<path d="M%d %dH%.0f" stroke="%s" stroke-width="14"/>`, left, y+8, x(b.ratio), colour)
		draw(`<path d="M%.0f %dv18" stroke="black"/><text x="%.0f" y="%d">%.1fx</text>`, x(b.goal.wall), y-1, x(max(b.ratio, b.goal.wall))+5, y+12, b.ratio)
	}
	draw(`</svg>`)
	return svg.String()
}

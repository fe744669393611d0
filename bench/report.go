package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// timing is one run.
type timing struct {
	testcluster.Result
	// others is the CPU time of the rest of the machine, which is the servers'.
	others time.Duration
}

// timings are the runs of one side of a row.
type timings []timing

// median returns the run of the middle wall time, or the quicker of two.
func (t timings) median() timing { return t.sorted()[(len(t)-1)/2] }

func (t timings) sorted() timings {
	return slices.SortedFunc(slices.Values(t), func(a, b timing) int { return cmp.Compare(a.Wall, b.Wall) })
}

// figures returns the wall time with its range, the CPU time and the memory.
func (t timings) figures() []string {
	if len(t) == 0 {
		return make([]string, 3)
	}
	run, all := t.median(), t.sorted()
	wall := seconds(run.Wall)
	if len(all) > 1 {
		wall += fmt.Sprintf(" (%s–%s)", seconds(all[0].Wall), seconds(all[len(all)-1].Wall))
	}
	return []string{wall, seconds(run.CPU), fmt.Sprint(run.PeakRSS >> 20)}
}

func seconds(d time.Duration) string {
	if d >= 10*time.Second {
		return fmt.Sprintf("%.1f", d.Seconds())
	}
	return fmt.Sprintf("%.2f", d.Seconds())
}

type entry struct {
	work string
	side side
}

func (r row) entry(s side) entry {
	if s == java {
		return entry{r.javaKey(), s}
	}
	return entry{r.name, s}
}

type scores map[entry]timings

func (s scores) ratios(r row) (_ ratios, measured bool) {
	if len(s[r.entry(java)]) == 0 || len(s[r.entry(hbmr)]) == 0 {
		return ratios{}, false
	}
	theirs, ours := s[r.entry(java)].median(), s[r.entry(hbmr)].median()
	return ratios{theirs.Wall.Seconds() / ours.Wall.Seconds(), theirs.CPU.Seconds() / ours.CPU.Seconds()}, true
}

// table returns Markdown. What was not measured stays blank.
func (s scores) table(rows []row) string {
	var out strings.Builder
	line := func(cells []string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	line([]string{
		"Row", "Wall ratio", "CPU ratio", "Goals", "Met", "Java wall s", "Java CPU s", "Java MiB", "hbmr wall s", "hbmr CPU s", "hbmr MiB", "Servers' CPU s", "Floor s",
	})
	out.WriteString("| --- | ---: | ---: | ---: | --- |" + strings.Repeat(" ---: |", 8) + "\n")
	for _, r := range rows {
		var wall, cpu, verdict, servers, floor string
		if got, measured := s.ratios(r); measured {
			wall, cpu, verdict = fmt.Sprintf("%.1fx", got.wall), fmt.Sprintf("%.1fx", got.cpu), got.verdict(r.goal)
		}
		ours := s[r.entry(hbmr)]
		if len(ours) > 0 && ours.median().others > 0 {
			servers = seconds(ours.median().others)
		}
		if r.floor > 0 {
			floor = fmt.Sprint(r.floor)
		}
		line(slices.Concat([]string{r.name, wall, cpu, fmt.Sprintf("%gx, %gx", r.goal.wall, r.goal.cpu), verdict},
			s[r.entry(java)].figures(), ours.figures(), []string{servers, floor}))
	}
	return out.String()
}

func (r ratios) verdict(goal ratios) string {
	var missed []string
	if r.wall < goal.wall {
		missed = append(missed, "wall")
	}
	if r.cpu < goal.cpu {
		missed = append(missed, "CPU")
	}
	if missed == nil {
		return "yes"
	}
	return "no: " + strings.Join(missed, ", ")
}

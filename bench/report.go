package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/internal/testcluster"
)

type entry struct {
	row  string
	side side
}

// scores holds the quickest run of each entry.
type scores map[entry]testcluster.Result

func (s scores) add(e entry, run testcluster.Result) {
	if best, found := s[e]; !found || run.Wall < best.Wall {
		s[e] = run
	}
}

// table returns Markdown. What was not measured stays blank.
func (s scores) table(rows []row) string {
	var out strings.Builder
	line := func(cells []string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	line([]string{
		"Row", "Java wall s", "Java CPU s", "Java MiB", "hbmr wall s", "hbmr CPU s", "hbmr MiB",
		"Wall ratio", "CPU ratio", "Goal: wall, CPU", "Met",
	})
	out.WriteString("| --- |" + strings.Repeat(" ---: |", 9) + " --- |\n")
	for _, r := range rows {
		theirs, hasJava := s[entry{r.name, java}]
		ours, hasHbmr := s[entry{r.name, hbmr}]
		cells := append(append([]string{r.name}, figures(theirs, hasJava)...), figures(ours, hasHbmr)...)
		goal := fmt.Sprintf("%gx, %gx", r.goal.wall, r.goal.cpu)
		if !hasJava || !hasHbmr {
			line(append(cells, "", "", goal, ""))
			continue
		}
		got := ratios{theirs.Wall.Seconds() / ours.Wall.Seconds(), theirs.CPU.Seconds() / ours.CPU.Seconds()}
		line(append(cells, fmt.Sprintf("%.2fx", got.wall), fmt.Sprintf("%.1fx", got.cpu), goal, got.verdict(r.goal)))
	}
	return out.String()
}

func figures(run testcluster.Result, measured bool) []string {
	if !measured {
		return make([]string, 3)
	}
	return []string{fmt.Sprintf("%.2f", run.Wall.Seconds()), fmt.Sprintf("%.2f", run.CPU.Seconds()), fmt.Sprint(run.PeakRSS >> 20)}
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

// hardware describes the machine. Only Linux tells its processor and memory.
func hardware() string {
	text := fmt.Sprintf("%s/%s, %d cores shared by client and servers", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if model := procField("cpuinfo", `model name\s*: (.+)`); model != "" {
		text += ", " + model
	}
	if kibibytes, err := strconv.Atoi(procField("meminfo", `MemTotal:\s*(\d+)`)); err == nil {
		text += fmt.Sprintf(", %.1f GiB", float64(kibibytes)/(1<<20))
	}
	return text
}

func procField(file, pattern string) string {
	content, _ := os.ReadFile("/proc/" + file) // a missing file has no match
	if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return ""
}

//go:build faults

// Package faults runs the hbmr binary under faults, on real servers of its own.
// docs/reliability.md gives the method.
package faults

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var (
	binary  = flag.String("hbmr", "../../bin/hbmr", "the binary to test")
	seed    = flag.Uint64("seed", 1, "chooses the moments, the victims and each run's tuning")
	jobName = flag.String("job", "", "run only the jobs whose names hold this text")
)

// TestEveryFault needs a mount namespace of its own, which make faults provides.
func TestEveryFault(t *testing.T) {
	jobs := slices.DeleteFunc(allJobs(), func(j job) bool { return !strings.Contains(j.name, *jobName) })
	runSuite(t, allFaults(), jobs)
}

// TestSelection is short enough for CI, and needs no namespace.
func TestSelection(t *testing.T) {
	jobs := slices.DeleteFunc(allJobs(), func(j job) bool { return !j.inSelection })
	runSuite(t, []fault{hbmrKilled(), serverKilled()}, jobs)
}

func runSuite(t *testing.T, faults []fault, jobs []job) {
	l := newLab(t)
	l.measure(t, jobs)
	if t.Failed() {
		t.Fatal("jobs fail without any fault")
	}
	var table []tally
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) { table = append(table, l.inflict(t, f, jobs)) })
	}
	printTable(table)
}

// inflict repeats a fault until it has struck each job that it can touch.
func (l *lab) inflict(t *testing.T, f fault, jobs []job) tally {
	const maxRounds = 5
	result := tally{fault: f.name}
	waiting := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool {
		return f.touches != 0 && f.touches&j.traits == 0 || f.spares != nil && f.spares(j)
	})
	for number := 0; len(waiting) > 0; number++ {
		if number == maxRounds {
			t.Errorf("%d rounds have missed %d jobs, such as %s", maxRounds, len(waiting), waiting[0].name)
			break
		}
		r := l.newRound(t, f, waiting, number)
		r.play()
		waiting = nil
		for _, run := range r.runs {
			if run.struck || run.violation != nil {
				result.add(run)
			} else {
				waiting = append(waiting, run.job)
			}
		}
	}
	t.Log(result)
	return result
}

// tally is a line of the table.
type tally struct {
	fault                             string
	noticed, finished, resumed, wrong int
}

func (t *tally) add(r *run) {
	if r.noticed() {
		t.noticed++
	}
	switch {
	case r.violation != nil:
		t.wrong++
	case len(r.processes) == 1:
		t.finished++
	default:
		t.resumed++
	}
}

func printTable(table []tally) {
	fmt.Printf("\n| Fault | Runs | Noticed it | Finished | Failed, then resumed | Wrong |\n| --- |%s\n", strings.Repeat(" ---: |", 5))
	total := tally{fault: "All"}
	for _, t := range table {
		total = tally{total.fault, total.noticed + t.noticed, total.finished + t.finished, total.resumed + t.resumed, total.wrong + t.wrong}
	}
	for _, t := range append(table, total) {
		fmt.Println(t)
	}
}

func (t tally) String() string {
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d |", t.fault, t.finished+t.resumed+t.wrong, t.noticed, t.finished, t.resumed, t.wrong)
}

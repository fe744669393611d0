//go:build faults

package faults

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const usualHold = 3 * time.Second

// fault is one kind of trouble. Each of its functions may be nil.
type fault struct {
	name string
	// touches chooses the jobs; 0 is all.
	touches traits
	// spares leaves out some of those.
	spares func(job) bool
	// hold keeps jobs open for longer than usual, for a strike that takes time.
	hold time.Duration
	// evidence must be in a job's log for its run to count.
	evidence string
	// losesReplies says that a server may answer a call in vain.
	losesReplies bool
	// attributes go to the target tables.
	attributes map[string]string

	// setUp comes before the runs have tables and folders, and before after that.
	setUp, before func(*round)
	// strike hits all jobs at once, and returns once the fault is in effect. It
	// counts for those that were running from before its call to after its return, or that it has ended.
	strike func(*round)
	// heal lets the fault last for its time, and ends it.
	heal func(*round)
	// each hits one running job at a moment of its own choice, in place of strike.
	each func(*round, *run) error
}

// round is one occurrence of a fault, with many jobs in flight.
type round struct {
	*lab
	fault
	t      *testing.T
	random *rand.Rand
	// folder holds the runs' local folders.
	folder string
	runs   []*run
}

// seeded returns numbers that depend on nothing but the seed and the words.
func seeded(words ...string) *rand.Rand {
	hash := fnv.New64a()
	fmt.Fprint(hash, words)
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// newRound gives the jobs that earlier rounds have missed more time, and earlier moments.
func (l *lab) newRound(t *testing.T, f fault, jobs []job, number int) *round {
	r := &round{lab: l, fault: f, t: t, random: seeded(f.name, fmt.Sprint(number))}
	r.folder = filepath.Join(l.dir, fmt.Sprint("round", l.runCount))
	must(t, os.Mkdir(r.folder, 0o700))
	for _, j := range jobs {
		l.runCount++
		run := &run{lab: l, job: j, random: seeded(f.name, fmt.Sprint(number), j.name), target: fmt.Sprint("run", l.runCount)}
		run.local, run.missedBefore, run.mayLoseReplies = filepath.Join(r.folder, run.target), number > 0, f.losesReplies
		run.hold = cmp.Or(f.hold, usualHold) * time.Duration(1+number)
		run.moment = time.Duration(run.random.Float64() * float64(usualHold))
		if l.unbroken != nil {
			run.tune()
			if !run.missedBefore { // half of what goes beyond the hold comes before it, as a snapshot does
				run.moment = time.Duration(run.random.Float64() * float64(usualHold+min(run.expected()-run.hold, usualHold)/2))
			}
		}
		r.runs = append(r.runs, run)
	}
	return r
}

// measure runs each job unbroken, for its counters and its duration.
func (l *lab) measure(t *testing.T, jobs []job) {
	r := l.newRound(t, fault{name: "no fault", hold: time.Second, each: func(_ *round, run *run) error {
		run.last().await(hangAfter)
		run.struck = true
		return nil
	}}, jobs, 0)
	l.unbroken = map[string]*run{}
	for _, run := range r.runs {
		l.unbroken[run.name] = run
	}
	r.play()
	for _, run := range r.runs {
		if run.hold = r.hold; run.spills && run.last().summary().Counters["hbmr"]["SPILLS"] == 0 {
			t.Errorf("%s does not spill", run.name)
		}
	}
}

func (r *round) play() {
	ctx := r.t.Context()
	r.call(r.setUp)
	r.inParallel(func(run *run) error { return run.setUp(ctx, r.attributes) })
	r.call(r.before)
	if r.each != nil {
		r.strikeEach()
	} else {
		r.strikeAll()
	}
	r.call(r.heal)
	r.awaitJobs(hangAfter)
	r.inParallel(func(run *run) error {
		run.struck = run.struck && run.logged(r.evidence)
		run.violation = run.conclude(ctx)
		return nil
	})
	r.checkLitter()
	r.report()
	r.atOnce(func(run *run) error { return r.java.Drop(run.target) })
}

func (r *round) call(step func(*round)) {
	if step != nil {
		step(r)
	}
}

func (r *round) inParallel(work func(*run) error) { r.forEach(6, work) }

func (r *round) atOnce(work func(*run) error) { r.forEach(len(r.runs), work) }

func (r *round) forEach(parallel int, work func(*run) error) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, run := range r.runs {
		group.Go(func() error { return work(run) })
	}
	must(r.t, group.Wait())
}

// strikeAll starts the jobs in such an order that one strike finds each at its own moment.
func (r *round) strikeAll() {
	runs := slices.SortedFunc(slices.Values(r.runs), func(a, b *run) int { return cmp.Compare(b.moment, a.moment) })
	at := time.Now().Add(runs[0].moment)
	for _, run := range runs {
		time.Sleep(time.Until(at.Add(-run.moment)))
		must(r.t, run.launch(r.t.Context()))
	}
	time.Sleep(time.Until(at))
	runs = slices.DeleteFunc(runs, func(run *run) bool { return !run.last().running() })
	r.call(r.strike)
	for _, run := range runs {
		run.struck = run.struck || run.last().running() || !run.complete()
	}
}

func (r *round) strikeEach() {
	r.inParallel(func(run *run) error {
		if err := run.launch(r.t.Context()); err != nil {
			return err
		}
		return r.each(r, run)
	})
}

func (r *round) awaitJobs(patience time.Duration) {
	r.atOnce(func(run *run) error {
		run.last().await(patience)
		return nil
	})
}

func (r *round) system(command string, args ...string) {
	if out, err := exec.Command(command, args...).CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v: %s", command, err, out)
	}
}

// lastFor lets a fault go on for at most so long, while any job runs that passes the test.
func (r *round) lastFor(longest time.Duration, waitsFor func(*run) bool) {
	waits := func(run *run) bool { return run.last().running() && waitsFor(run) }
	for end := time.Now().Add(longest); time.Now().Before(end) && slices.ContainsFunc(r.runs, waits); {
		time.Sleep(50 * time.Millisecond)
	}
}

func anyJob(*run) bool { return true }

func (r *round) report() {
	for _, run := range r.runs {
		first := run.processes[0]
		outcome := "finished"
		if len(run.processes) > 1 {
			outcome = fmt.Sprintf("resumed after exit %d %s", first.code(), first.summary().Error)
		}
		if run.emptyStaging {
			outcome += "; an empty staging folder stays"
		}
		if run.violation != nil {
			r.t.Errorf("%v\n%s", run.violation, run)
		} else if !run.struck {
			outcome = "missed, and " + outcome
		}
		r.t.Logf("%s, at %.1fs of %.1fs: %s", run.name, run.moment.Seconds(), first.ended.Sub(first.began).Seconds(), strings.TrimSpace(outcome))
	}
}

//go:build faults

package faults

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// stopWithin bounds the time from a signal to the exit.
const stopWithin = 15 * time.Second

// hbmrKilled kills each job up to three times. Its hold is short, so that many
// kills fall into the sort, the commit and the load.
func hbmrKilled() fault {
	// A job on a pipe keeps no record, so its snapshot would stay until it expires.
	spares := func(j job) bool { return j.stdout && j.traits&snaps != 0 }
	return fault{name: "hbmr killed by SIGKILL", hold: time.Second, spares: spares, losesReplies: true, each: func(r *round, run *run) error {
		run.stopped = syscall.SIGKILL
		for kills := 0; ; {
			if !run.reachesAMoment() {
				return nil
			}
			run.last().signal(syscall.SIGKILL)
			if run.last().await(hangAfter); run.last().code() != 128+int(syscall.SIGKILL) {
				return nil
			}
			// With no checkpoint, it may have been killed after its end: see conclude.
			kept, err := os.ReadDir(run.workDir())
			if run.struck, kills = true, kills+1; kills == 3 || len(kept) == 0 {
				return err
			}
			if err := run.launch(r.t.Context(), "--resume"); err != nil {
				return err
			}
		}
	}}
}

func hbmrTerminated() fault {
	return fault{name: "hbmr stopped by SIGTERM", hold: time.Second, each: func(_ *round, run *run) error {
		if run.reachesAMoment() {
			run.stop(syscall.SIGTERM)
			run.struck = true
		}
		return nil
	}}
}

// reachesAMoment waits for a random time, and reports whether the job still runs.
// A job that was missed before gets a time that --rate makes sure it outlasts.
func (r *run) reachesAMoment() bool {
	span := r.expected()
	if r.missedBefore {
		span = r.hold / 2
	}
	r.moment = time.Duration(r.random.Float64() * float64(span))
	return !r.last().endsWithin(r.moment)
}

func (r *run) stop(signal syscall.Signal) {
	r.stopped = signal
	r.last().signal(signal)
	r.last().await(stopWithin)
}

// interruptedWhileFrozen leaves calls their usual minute, so that no timeout helps.
func interruptedWhileFrozen() fault {
	f := onServer("SIGINT while a region server is frozen", freeze, func(r *round, victim testcluster.Daemon) {
		time.Sleep(2 * time.Second)
		r.atOnce(func(run *run) error {
			run.stop(syscall.SIGINT)
			return nil
		})
		must(r.t, victim.Thaw())
	})
	f.hold, f.losesReplies = 2*usualHold, true
	f.setUp = func(r *round) {
		for _, run := range r.runs {
			run.flags = append(run.flags, "-Dhbase.rpc.timeout=60000")
		}
	}
	return f
}

// closedPipe ends the pipe that carries a job's cells, or else its stderr.
func closedPipe() fault {
	return fault{name: "A closed pipe", strike: func(r *round) {
		for _, run := range r.runs {
			switch p := run.last(); {
			case run.stdin:
				p.cutInput.Store(true)
			case run.stdout:
				run.stopped = syscall.SIGPIPE
				_ = p.stdout.pipe.Close() // it may have ended
			default:
				_ = p.stderr.pipe.Close()
			}
		}
	}}
}

// expiredLease stops the jobs, as a suspended machine does.
func expiredLease() fault {
	signalAll := func(r *round, signal syscall.Signal) {
		for _, run := range r.runs {
			run.last().signal(signal)
		}
	}
	return fault{
		name: "An expired scanner lease", touches: scans, evidence: "UnknownScannerException", hold: 2 * usualHold,
		strike: func(r *round) { signalAll(r, syscall.SIGSTOP) },
		heal: func(r *round) {
			time.Sleep(scannerLease + 3*time.Second)
			signalAll(r, syscall.SIGCONT)
		},
	}
}

// fullDisk puts checkpoints, spills and local output on a tmpfs, and keeps that full.
func fullDisk() fault {
	const size = "size=192m"
	var ballast *os.File
	fill := func(r *round) {
		for block := make([]byte, 1<<20); ; {
			if _, err := ballast.Write(block); errors.Is(err, syscall.ENOSPC) {
				return
			} else if err != nil {
				r.t.Fatal(err)
			}
		}
	}
	return fault{
		name: "A full disk",
		setUp: func(r *round) {
			r.system("mount", "-t", "tmpfs", "-o", size, "tmpfs", r.folder)
			r.t.Cleanup(func() { r.system("umount", "--lazy", r.folder) })
			var err error
			ballast, err = os.Create(filepath.Join(r.folder, "ballast"))
			must(r.t, err)
		},
		strike: fill,
		heal: func(r *round) {
			running := func(run *run) bool { return run.last().running() }
			for end := time.Now().Add(hangAfter); slices.ContainsFunc(r.runs, running) && time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
				fill(r)
			}
			r.awaitJobs(0)
			must(r.t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
		},
	}
}

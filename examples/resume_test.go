package examples

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// killAt kills a program once it has logged a text.
func killAt(t *testing.T, program *exec.Cmd, text string) {
	t.Helper()
	stderr, err := program.StderrPipe()
	must(t, err)
	must(t, program.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); !strings.Contains(lines.Text(), text); fmt.Fprintln(&log, lines.Text()) {
		if !lines.Scan() {
			t.Fatalf("the run ended without %q: %v\n%s", text, program.Wait(), &log)
		}
	}
	must(t, program.Process.Kill())
	_ = program.Wait() // it was killed
}

// wantGroupedOnce checks the output of group, and that each record counted once.
func (s *shop) wantGroupedOnce(t *testing.T, target, counters string) {
	t.Helper()
	s.want(t, target, testcluster.Scan{}, s.groups())
	for _, want := range []string{"Map input records=3000\n", "REGIONS_SCANNED=3\n", "INCOMPLETE_ROWS=300\n", "Reduce input records=2700\n", "Reduce input groups=287\n"} {
		if !strings.Contains(counters, want) {
			t.Errorf("want %q in:\n%s", want, counters)
		}
	}
	cells := s.Cells(t, target, testcluster.Scan{Raw: true})
	if slices.ContainsFunc(cells, func(c testcluster.Cell) bool { return c.Timestamp != cells[0].Timestamp }) {
		t.Error("the job's processes have used different timestamps")
	}
}

// At that rate the mappers would take minutes, so the kills land among them.
func (s *shop) killAndResume(t *testing.T) {
	target := s.TableName(t, "")
	args := []string{s.table, target, "d:city", "d:customer", "--separator", "+", "--resume", "-v", "--checkpoint", "30ms"}
	killAt(t, s.command(t, "group", append(args, "--rate", "20")...), `saved a checkpoint stage="gather"`)
	if s.Exists(t, target) {
		t.Fatal("the target was created before the mappers had finished")
	}
	killAt(t, s.command(t, "group", append(args, "--rate", "20", "-p", "1")...), `saved a checkpoint stage="gather"`)
	_, counters := s.run(t, "group", args...)
	if !strings.Contains(counters, "resuming the run of") {
		t.Errorf("the last run began afresh:\n%s", counters)
	}
	s.wantGroupedOnce(t, target, counters)
}

func (s *shop) plan(t *testing.T) {
	const anotherStage = 5
	target, folder := s.TableName(t, ""), "file://"+t.TempDir()+"/plan"
	s.run(t, "group", "plan", folder, "--workers", "2", "--", s.table, target, "d:city", "d:customer", "--separator", "+")
	for _, stage := range []string{"map", "reduce", "write"} {
		s.run(t, "group", "worker", folder, "--shard", "0/2")
		s.run(t, "group", "worker", folder, "--shard", "1/2")
		if stage == "write" {
			break
		}
		commit := s.command(t, "group", "commit", folder)
		if output, _ := commit.CombinedOutput(); commit.ProcessState.ExitCode() != anotherStage {
			t.Fatalf("the commit of the stage %s: %s\n%s", stage, commit.ProcessState, output)
		}
	}
	_, counters := s.run(t, "group", "commit", folder)
	s.wantGroupedOnce(t, target, counters)
}

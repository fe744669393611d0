package job_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/job"
)

// asProgram in the environment makes the test binary the program spread.
const asProgram = "HBMR_TEST_AS_PROGRAM"

const spreadRows = 3000

// spread makes many rows of one, so that a low rate slows only its writing.
var spread = job.Program{Usage: "spread TABLE", Define: func(args []string) (job.Job, error) {
	out := &job.Output{Table: args[0], Families: []string{"d"}}
	return job.Job{Outputs: []*job.Output{out}, Inputs: []job.Input{job.Custom{Source: letters("a"), Map: func(t *job.Task, _ job.Row) error {
		for i := range spreadRows {
			t.Put(out, fmt.Appendf(nil, "%04d", i), "d", "v", make([]byte, 500))
		}
		return nil
	}}}}, nil
}}

func TestAJobKilledWhileItWrites(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.TableName(t, "")
	args := []string{table, "--conf", c.ConfDir, "--work-dir", t.TempDir(), "--resume", "--checkpoint", "20ms", "-v"}
	self, err := os.Executable()
	must(t, err)
	start := func(binary string, more ...string) *exec.Cmd {
		program := exec.CommandContext(t.Context(), binary, append(more, args...)...)
		program.Env = append(os.Environ(), asProgram+"=1")
		return program
	}
	first := start(self, "--rate", "500KB", "-p", "1")
	stderr, err := first.StderrPipe()
	must(t, err)
	must(t, first.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan() && !strings.Contains(lines.Text(), `saved a checkpoint stage="sorted"`); {
		t.Log(lines.Text())
	}
	must(t, first.Process.Kill())
	if first.Wait() == nil {
		t.Fatal("the job ended before the kill")
	}

	binary, err := os.ReadFile(self)
	must(t, err)
	other := filepath.Join(t.TempDir(), "other")
	must(t, os.WriteFile(other, append(binary, 0), 0o700))
	refusal, _ := start(other).CombinedOutput()
	wantTexts(t, string(refusal), "the program has changed since the job began")

	wantTexts(t, runProgram(t, spread, 0, args...), "of stage 2 of 2 done", fmt.Sprintf("CELLS_STORED=%d\n", spreadRows))
	cells := c.Cells(t, table, testcluster.Scan{})
	if len(cells) != spreadRows || slices.ContainsFunc(cells, func(c testcluster.Cell) bool { return c.Timestamp != cells[0].Timestamp }) {
		t.Errorf("the table has %d cells, or several timestamps", len(cells))
	}
}

func TestWritingTables(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"}, []byte("b"))
	c.Write(t, table, value("a", "v", "1"), value("b", "v", "2"), value("c", "v", "3"))
	run := func(t *testing.T, j job.Job, code int, args ...string) string {
		t.Helper()
		return runJob(t, j, code, append([]string{"--conf", c.ConfDir, "--work-dir", t.TempDir()}, args...)...)
	}

	t.Run("streams", func(t *testing.T) {
		out := &job.Output{}
		// A row's cells come in the wrong order, and one of them twice.
		under := func(keys string) job.Job {
			return job.Job{Stream: true, Outputs: []*job.Output{out}, Inputs: []job.Input{job.Rows{Table: table, Map: func(t *job.Task, row job.Row) error {
				key := []byte{keys[row.Key()[0]-'a']}
				t.Put(out, key, "d", "w", nil)
				t.Put(out, key, "d", "v", row.Key())
				t.Put(out, key, "d", "w", row.Key())
				return nil
			}}}}
		}
		for _, way := range []struct {
			keys, flag string
			sorts      bool
		}{{"zyx", "--bulkload=false", false}, {"xyz", "--bulkload", false}, {"zyx", "--bulkload", true}} {
			out.Table = c.NewTable(t, []string{"d"})
			if output := run(t, under(way.keys), 0, way.flag); strings.Contains(output, "SPILLS=") != way.sorts {
				t.Errorf("%+v:\n%s", way, output)
			}
			var want []string
			for i, key := range way.keys {
				want = append(want, fmt.Sprintf("%c/v=%c", key, 'a'+i), fmt.Sprintf("%c/w=%c", key, 'a'+i))
			}
			slices.Sort(want)
			wantCells(t, c, out.Table, want...)
		}
		out.Table = table
		wantTexts(t, run(t, under("xyz"), 1), "it would read its own output")
	})

	// The reducer fails at its last key, and the rows before that stay written or staged.
	t.Run("a stream resumes", func(t *testing.T) {
		for _, flag := range []string{"--bulkload=false", "--bulkload"} {
			var reduced []byte
			out, broken := &job.Output{Table: c.NewTable(t, []string{"d"})}, true
			j := job.Job{
				Stream: true, Outputs: []*job.Output{out}, Partition: job.ByRange([]byte("b"), []byte("c")),
				Inputs: []job.Input{job.Custom{Source: letters("abc"), Map: func(t *job.Task, row job.Row) error { t.Emit(row.Key(), nil); return nil }}},
				Reduce: func(t *job.Task, key []byte, _ *job.Values) error {
					if broken && string(key) == "c" {
						return errors.New("no luck")
					}
					reduced = append(reduced, key...)
					t.Put(out, key, "d", "v", key)
					return nil
				},
			}
			args := []string{flag, "--work-dir", t.TempDir(), "--resume", "-p", "1"}
			wantTexts(t, run(t, j, 1, args...), "no luck")
			broken = false
			wantTexts(t, run(t, j, 0, args...), "CELLS_STORED=3\n")
			if wantCells(t, c, out.Table, "a/v=a", "b/v=b", "c/v=c"); string(reduced) != "abc" {
				t.Errorf("with %s the keys %s were reduced", flag, reduced)
			}
		}
	})

	t.Run("a reducer streams at the rate", func(t *testing.T) {
		out := &job.Output{Table: c.NewTable(t, []string{"d"})}
		j := job.Job{
			Stream: true, Outputs: []*job.Output{out},
			Inputs: []job.Input{job.Custom{Source: letters("a"), Map: func(t *job.Task, _ job.Row) error { t.Emit(nil, nil); return nil }}},
			Reduce: func(t *job.Task, _ []byte, _ *job.Values) error {
				for i := range int64(2000) {
					t.Put(out, job.FromInt64(i), "d", "v", nil)
				}
				return nil
			},
		}
		wantTexts(t, run(t, j, 1, "--rate", "20", "--timeout", "1s"), "stopped by --timeout")
	})

	t.Run("each new table is split", func(t *testing.T) {
		small, large := &job.Output{Table: c.TableName(t, ""), Families: []string{"d"}}, &job.Output{Table: c.TableName(t, ""), Families: []string{"d"}}
		output := run(t, job.Job{Outputs: []*job.Output{small, large}, Inputs: []job.Input{job.Custom{Source: letters("a"), Map: func(t *job.Task, _ job.Row) error {
			t.Put(small, []byte("k"), "d", "v", nil)
			for i := range 5000 {
				t.Put(large, fmt.Append(nil, i), "d", "v", make([]byte, 1000))
			}
			return nil
		}}}}, 0, "-p", "2")
		wantTexts(t, output, "CELLS_STORED=5001\n")
		if few, many := len(c.Regions(t, small.Table)), len(c.Regions(t, large.Table)); few != 1 || many != 2 {
			t.Errorf("the tables have %d and %d regions", few, many)
		}
	})

	// The folder refuses its cell once the table has been written.
	t.Run("a resume does not map its own output", func(t *testing.T) {
		same, folder := &job.Output{Table: table}, textOutput(t)
		folder.Folder = "file://" + folder.Folder
		j := job.Job{Outputs: []*job.Output{same, folder}, Inputs: []job.Input{job.Rows{Table: table, Map: func(t *job.Task, row job.Row) error {
			t.Put(same, row.Key(), "d", "v", append(row.Value("d", "v"), '+'))
			t.Write(folder, cell.Fields{Row: row.Key(), Family: []byte("d"), Qualifier: []byte("v"), Type: cell.Put, Tags: cell.Tags{}.Append(cell.TagACL, nil)})
			return nil
		}}}}
		args := []string{"--work-dir", t.TempDir(), "--resume", "-p", "1"}
		wantTexts(t, run(t, j, 1, args...), "--allow labels")
		wantCells(t, c, table, "a/v=1+", "b/v=2+", "c/v=3+")
		run(t, j, 0, append(args, "--allow", "labels")...)
		wantCells(t, c, table, "a/v=1+", "b/v=2+", "c/v=3+")
	})
}

package job_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/job"
	"github.com/hbmr/hbmr/mapreduce"
)

func TestAReducerMayKeepItsValues(t *testing.T) {
	sizes := append(slices.Repeat([]int{20}, 200), 6000) // many batches, and a key that spans several
	valueOf := func(key, i int) []byte { return fmt.Appendf(make([]byte, 1000), "%d/%d", key, i) }
	runJob(t, job.Job{
		Inputs: []job.Input{job.Custom{Source: letters("a"), Map: func(t *job.Task, _ job.Row) error {
			for key, size := range sizes {
				for i := range size {
					t.Emit(job.FromInt64(int64(key)), valueOf(key, i))
				}
			}
			return nil
		}}},
		Reduce: func(_ *job.Task, key []byte, values *job.Values) error {
			kept, number := slices.Collect(values.All()), int(job.ToInt64(key))
			for i := range sizes[number] {
				if !bytes.Equal(kept[i], valueOf(number, i)) {
					return fmt.Errorf("value %d has changed", i)
				}
			}
			return nil
		},
	}, 0, "-p", "1")
}

func TestInputsMayShareAFile(t *testing.T) {
	count := func(name string) func(*job.Task, []byte) error {
		return func(t *job.Task, _ []byte) error { t.Count(name, 1); return nil }
	}
	paths := writeFile(t, "in.txt", strings.Repeat("a line\n", 20))
	j := job.Job{Inputs: []job.Input{job.Lines{Paths: paths, Map: count("FIRST")}, job.Lines{Paths: paths, Map: count("SECOND")}}}
	wantTexts(t, runJob(t, j, 0, "--split-size", "30"), "FIRST=20\n", "SECOND=20\n")
}

// stepwise is one split with a batch for each row, which can end after any.
type stepwise struct {
	rows string
	tags cell.Tags
	// careless takes the mapper's io.EOF for its own.
	careless bool
}

func (stepwise) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	return mapreduce.Plan{Keys: []cell.Range{{}}, Splits: []mapreduce.Split{{}}}, nil
}

func (s stepwise) Read(_ context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return task.ReadRows(emit, func(emit cell.Emit) (err error) {
		for _, row := range []byte(s.rows) {
			if key := []byte{row}; err == nil && task.Split.Keys.Contains(key) {
				err = emit(cell.Batch{Cells: cell.Block{}.Append(&cell.Fields{Row: key, Family: []byte("d"), Type: cell.Put, Tags: s.tags})})
			}
		}
		if s.careless && errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func TestSeveralInputsResumeInsideASplit(t *testing.T) {
	var mapped []byte
	out, broken := textOutput(t), true
	put := func(t *job.Task, row job.Row) error {
		if broken && string(row.Key()) == "y" {
			return errors.New("no luck")
		}
		mapped = append(mapped, row.Key()...)
		t.Put(out, []byte("last"), "d", "v", row.Key())
		return nil
	}
	j := job.Job{Outputs: []*job.Output{out}, Inputs: []job.Input{
		job.Custom{Source: stepwise{rows: "abc"}, Map: put}, job.Custom{Source: stepwise{rows: "wxyz"}, Map: put},
	}}
	// An interrupt saves what has been done.
	args := []string{"--work-dir", t.TempDir(), "--checkpoint", "1ns", "--resume", "-p", "1"}
	ctx, interrupt := context.WithCancel(t.Context())
	first := j
	first.Inputs = []job.Input{j.Inputs[0], job.Custom{Source: stepwise{rows: "wxyz"}, Map: func(t *job.Task, row job.Row) error {
		err := put(t, row)
		if err != nil {
			interrupt()
		}
		return err
	}}}
	job.Run(ctx, job.Program{Usage: "test", Define: func([]string) (job.Job, error) { return first, nil }}, args, io.Discard, io.Discard)
	broken = false
	wantTexts(t, runJob(t, j, 0, args...), "Map input records=7\n")
	if got := readText(t, out); string(mapped) != "abcwxyz" || got["last"] != "z" {
		t.Errorf("the rows %s were mapped, into %v", mapped, got)
	}
}

func TestASourceCannotSwallowAMappersError(t *testing.T) {
	input := job.Custom{Source: stepwise{rows: "abc", careless: true}, Map: func(_ *job.Task, row job.Row) error {
		if string(row.Key()) == "a" {
			return io.EOF
		}
		return nil
	}}
	wantTexts(t, runJob(t, job.Job{Inputs: []job.Input{input}}, 1), "EOF")
}

func TestProtectionIsNotDroppedQuietly(t *testing.T) {
	for _, kind := range []cell.TagType{cell.TagACL, cell.TagVisibility} {
		out := &job.Output{Families: []string{"d"}}
		try := func(j job.Job, act func(*job.Task, job.Row), code int, args ...string) string {
			out.Folder = filepath.Join(t.TempDir(), "out")
			j.Inputs = []job.Input{job.Custom{
				Name: "secrets", Source: stepwise{rows: "a", tags: cell.Tags{}.Append(kind, []byte{2})},
				Map: func(t *job.Task, row job.Row) error { act(t, row); return nil },
			}}
			return runJob(t, j, code, args...)
		}
		put := func(t *job.Task, row job.Row) { t.Put(out, row.Key(), "d", "v", nil) }
		emit := func(t *job.Task, row job.Row) { t.Emit(row.Key(), nil) }
		ignore := func(*job.Task, []byte, *job.Values) error { return nil }
		writes := job.Job{Outputs: []*job.Output{out}}
		wantTexts(t, try(writes, put, 1), "row 'a' of secrets: it has an ACL or visibility labels, which Put", "--allow labels")
		wantTexts(t, try(writes, func(t *job.Task, row job.Row) { t.DeleteRow(out, row.Key()) }, 1), "which DeleteRow")
		wantTexts(t, try(job.Job{Outputs: writes.Outputs, Reduce: ignore}, emit, 1), "which Emit")
		try(writes, put, 0, "--allow", "labels")
		try(writes, func(t *job.Task, row job.Row) { t.Write(out, cell.Block(row).First().Fields()) }, 0)
		try(job.Job{Reduce: ignore}, emit, 0)
	}
}

func TestValuePassesOverDeletedVersions(t *testing.T) {
	for want, marker := range map[string]cell.Fields{
		"3":  {Qualifier: []byte("other"), Type: cell.DeleteColumn, Timestamp: 9},
		"2":  {Qualifier: []byte("v"), Type: cell.Delete, Timestamp: 3},
		"2 ": {Type: cell.DeleteFamilyVersion, Timestamp: 3},
		"":   {Qualifier: []byte("v"), Type: cell.DeleteColumn, Timestamp: 3},
		" ":  {Type: cell.DeleteFamily, Timestamp: 3},
		"3 ": {Type: cell.DeleteFamily, Timestamp: 2},
	} {
		marker.Row, marker.Family = []byte("r"), []byte("d")
		row := cell.Block{}.Append(&marker)
		for _, version := range []int64{3, 2} {
			row = row.Append(&cell.Fields{Row: marker.Row, Family: marker.Family, Qualifier: []byte("v"), Type: cell.Put, Timestamp: version, Value: fmt.Append(nil, version)})
		}
		if got := job.Row(row).Value("d", "v"); string(got) != strings.TrimSpace(want) {
			t.Errorf("under %s the value is %q, want %q", row.First().Key(), got, want)
		}
	}
}

func TestTheRowsOfExportsStayApart(t *testing.T) {
	var folders []string
	for _, value := range []string{"old", "new"} {
		out := &job.Output{Folder: filepath.Join(t.TempDir(), value), Families: []string{"d"}}
		put := func(t *job.Task, row job.Row) error { t.Put(out, row.Key(), "d", "v", []byte(value)); return nil }
		runJob(t, job.Job{Inputs: []job.Input{job.Custom{Source: letters("a"), Map: put}}, Outputs: []*job.Output{out}}, 0)
		folders = append(folders, out.Folder)
	}
	out := textOutput(t)
	put := func(t *job.Task, row job.Row) error { t.Put(out, row.Key(), "d", "v", row.Value("d", "v")); return nil }
	runJob(t, job.Job{Inputs: []job.Input{job.Exports{Paths: folders, Map: put}}, Outputs: []*job.Output{out}}, 0, "-p", "1", "--split-size", "1GiB")
	if got := readText(t, out); !maps.Equal(got, map[string]string{"a": "new"}) {
		t.Errorf("got %v", got)
	}
}

func TestTheLongestKeysPassBothSorts(t *testing.T) {
	key, outputs := strings.Repeat("k", cell.MaxRowLength), []*job.Output{textOutput(t), textOutput(t)}
	runJob(t, job.Job{
		Inputs: []job.Input{job.Lines{Paths: writeFile(t, "in.txt", key+" 1\n"), Map: emitPair}}, Outputs: outputs,
		Reduce: func(t *job.Task, key []byte, _ *job.Values) error {
			t.Put(outputs[1], key, "d", "v", []byte("1"))
			return nil
		},
	}, 0, "--checkpoint", "1ms")
	if got := readText(t, outputs[1]); got[key] != "1" {
		t.Errorf("the row is not among the %d written", len(got))
	}
}

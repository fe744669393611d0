package job_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/job"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		job.Main(spread)
	}
	// No test may find the machine's own cluster.
	state, err := os.MkdirTemp("", "hbmr-state-")
	if err := errors.Join(err, os.Setenv("XDG_STATE_HOME", state), os.Setenv("HBASE_CONF_DIR", ""), os.Setenv("HADOOP_CONF_DIR", "")); err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

// runProgram fails the test unless the program has that exit code, and returns all that it printed.
func runProgram(t *testing.T, program job.Program, code int, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	if got := job.Run(t.Context(), program, args, &output, &output); got != code {
		t.Fatalf("%q: exit %d, want %d:\n%.3000s", args, got, code, &output)
	}
	return output.String()
}

func runJob(t *testing.T, j job.Job, code int, args ...string) string {
	t.Helper()
	return runProgram(t, job.Program{Usage: "test", Define: func([]string) (job.Job, error) { return j, nil }}, code, args...)
}

func wantTexts(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("want %q in:\n%.3000s", text, output)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name, content string) []string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return []string{path}
}

func textOutput(t *testing.T) *job.Output {
	return &job.Output{
		Folder: filepath.Join(t.TempDir(), "out"), Families: []string{"d"}, Format: sink.ExportFormat{Name: "tsv", Columns: "HBASE_ROW_KEY,d:v"},
	}
}

// readText returns the rows of a textOutput.
func readText(t *testing.T, output *job.Output) map[string]string {
	rows := map[string]string{}
	files, err := filepath.Glob(output.Folder + "/*.tsv")
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, line := range slices.Collect(strings.Lines(string(text)))[1:] {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			rows[key] = value
		}
	}
	return rows
}

func emitPair(t *job.Task, line []byte) error {
	key, value, _ := bytes.Cut(line, []byte(" "))
	t.Emit(key, value)
	return nil
}

// Joining values is associative but not commutative, so it shows any value that is lost, repeated or moved.
func TestTuningNeverChangesAResult(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		joined, last := map[string]string{}, map[string]string{}
		var files [][]string
		for range rapid.IntRange(1, 3).Draw(r, "inputs") {
			var text strings.Builder
			for _, line := range rapid.SliceOfN(rapid.StringMatching(`[a-c]{0,2} [x-z]{1,3}`), 0, 40).Draw(r, "lines") {
				key, value, _ := strings.Cut(line, " ")
				joined["k"+key], last["k"+key] = joined["k"+key]+value, value
				text.WriteString(line + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "end"))
			}
			files = append(files, writeFile(t, "in.txt", text.String()))
		}
		first, second := textOutput(t), textOutput(t)
		j, want := job.Job{Outputs: []*job.Output{second, first}[:rapid.IntRange(1, 2).Draw(r, "outputs")]}, last
		put := func(t *job.Task, key, value []byte) {
			for _, output := range j.Outputs {
				t.Put(output, append([]byte("k"), key...), "d", "v", value)
			}
		}
		mapLine := func(t *job.Task, line []byte) error {
			key, value, _ := bytes.Cut(line, []byte(" "))
			put(t, key, value)
			return nil
		}
		if rapid.Bool().Draw(r, "reduces") {
			mapLine, want = emitPair, joined
			j.Partition = rapid.SampledFrom([]job.Partition{{}, job.ByHash(3), job.ByRange([]byte("b"), []byte("ab"), []byte("b"), nil)}).Draw(r, "partition")
			j.Reduce = func(t *job.Task, key []byte, values *job.Values) error {
				var all []byte
				for value := range values.All() {
					all = append(all, value...)
					put(t, key, all)
				}
				return nil
			}
			if rapid.Bool().Draw(r, "combines") {
				j.Combine = func(earlier, later []byte) []byte { return append(earlier, later...) }
			}
		}
		for _, paths := range files {
			j.Inputs = append(j.Inputs, job.Lines{Paths: paths, Map: mapLine})
		}
		runJob(t, j, 0, "--memory", "16MiB", "-p", fmt.Sprint(rapid.IntRange(1, 4).Draw(r, "workers")),
			"--split-size", fmt.Sprint(rapid.IntRange(20, 300).Draw(r, "split size")))
		for _, output := range j.Outputs {
			if got := readText(t, output); !maps.Equal(got, want) {
				r.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestAKeysValuesMayExceedMemory(t *testing.T) {
	const count, padding = 200_000, 100
	emitMany := func(t *job.Task, line []byte) error {
		value := make([]byte, 8+padding)
		for i := range int64(count) {
			copy(value, job.FromInt64(i))
			t.Emit(line, value)
		}
		return nil
	}
	output := runJob(t, job.Job{
		Inputs: []job.Input{job.Lines{Paths: writeFile(t, "in.txt", "skipped\nwalked\n"), Map: emitMany}},
		Reduce: func(t *job.Task, key []byte, values *job.Values) error {
			var next int64
			for value := range values.All() {
				if job.ToInt64(value[:8]) != next {
					return fmt.Errorf("value %d is out of order", next)
				}
				if next++; string(key) == "skipped" {
					break
				}
			}
			t.Count(string(key), next)
			return nil
		},
	}, 0, "--memory", "8MiB")
	wantTexts(t, output, "skipped=1\n", "walked=200000\n", "ROWS_READ=2\n", "Map input records=2\n", "Reduce input groups=2\n", "Reduce input records=400000\n")
	if strings.Contains(output, "SPILLS=0\n") {
		t.Errorf("nothing was spilled:\n%s", output)
	}
}

func TestPartitionsDealKeysToTasks(t *testing.T) {
	deal := func(partition job.Partition) (tasks [3]string) {
		runJob(t, job.Job{
			Inputs:    []job.Input{job.Lines{Paths: writeFile(t, "in.txt", "h\ng\nf\ne\nd\nc\nb\na\n"), Map: emitPair}},
			Partition: partition,
			Reduce:    func(t *job.Task, key []byte, _ *job.Values) error { tasks[t.Index()] += string(key); return nil },
		}, 0)
		return tasks
	}
	if got := deal(job.ByRange([]byte("g"), []byte("c"))); got != [3]string{"ab", "cdef", "gh"} {
		t.Errorf("ByRange dealt %q", got)
	}
	hashed := deal(job.ByHash(3))
	for _, keys := range hashed {
		if keys == "" || !slices.IsSorted([]byte(keys)) || len(strings.Join(hashed[:], "")) != 8 {
			t.Errorf("ByHash dealt %q", hashed)
		}
	}
}

func TestFaultsFailTheJobAndNameTheRecord(t *testing.T) {
	lines := writeFile(t, "in.txt", strings.Repeat("fine 12345678\n", 50)+"fine bad\n")
	out := textOutput(t)
	onBad := func(act func(*job.Task)) []job.Input {
		return []job.Input{job.Lines{Paths: lines, Map: func(t *job.Task, line []byte) error {
			if bytes.HasSuffix(line, []byte("bad")) {
				act(t)
			}
			return nil
		}}}
	}
	pairs := []job.Input{job.Lines{Paths: lines, Map: emitPair}}
	ignore := func(*job.Task, []byte, *job.Values) error { return nil }
	for want, j := range map[string]job.Job{
		"in.txt, line 51: panic: runtime error: index out of range [5] with length 1 (at job_test.go:": {Inputs: onBad(func(*job.Task) { _ = lines[5] })},
		"line 51: cannot write to file://" + out.Folder + `: the family "x" is not among ["d"]`:        {Inputs: onBad(func(t *job.Task) { t.Put(out, []byte("k"), "x", "v", nil) })},
		"a folder takes delete markers only":        {Inputs: onBad(func(t *job.Task) { t.DeleteRow(out, []byte("k")) })},
		"the row key is empty":                      {Inputs: onBad(func(t *job.Task) { t.Put(out, nil, "d", "v", nil) })},
		"the timestamp -1 is negative":              {Inputs: onBad(func(t *job.Task) { t.Write(out, cell.Fields{Row: []byte("k"), Type: cell.Put, Timestamp: -1}) })},
		"line 51: it writes to an Output that":      {Inputs: onBad(func(t *job.Task) { t.DeleteRow(&job.Output{}, nil) })},
		"line 51: it reads from a Lookup that":      {Inputs: onBad(func(t *job.Task) { t.Get(nil, nil, nil) })},
		"line 51: a mapper cannot write":            {Inputs: onBad(func(t *job.Task) { t.Put(out, []byte("k"), "d", "v", nil) }), Reduce: ignore},
		"line 51: a pair has a key of 40000 bytes":  {Inputs: onBad(func(t *job.Task) { t.Emit(make([]byte, 40_000), nil) }), Reduce: ignore},
		`line 51: the counter "a\nROWS" needs a`:    {Inputs: onBad(func(t *job.Task) { t.Count("a\nROWS", 1) })},
		`line 51: the counter "\xff" needs a`:       {Inputs: onBad(func(t *job.Task) { t.Count("\xff", 1) })},
		"line 1: only the mappers of a job with":    {Inputs: pairs},
		"hbmr: combine key 'fine': panic: a value ": {Inputs: pairs, Combine: job.Sum, Reduce: ignore},
		"reduce key 'fine': no luck":                {Inputs: pairs, Reduce: func(*job.Task, []byte, *job.Values) error { return errors.New("no luck") }},
		"reduce key 'fine': panic: no luck":         {Inputs: pairs, Reduce: func(*job.Task, []byte, *job.Values) error { panic("no luck") }},
		"ByHash has 0 tasks":                        {Inputs: pairs, Reduce: ignore, Partition: job.ByHash(0)},
		"and no Reduce":                             {Inputs: pairs, Combine: job.Sum},
		"has no Map":                                {Inputs: []job.Input{job.Lines{Paths: lines}}},
		"Stream needs one Output, which is a table": {Inputs: pairs, Stream: true},
		"the job has no Inputs":                     {},
	} {
		j.Outputs = []*job.Output{out}
		output := runJob(t, j, 1, "--split-size", "200", "-p", "1")
		if wantTexts(t, output, want); strings.Contains(output, "goroutine") {
			t.Errorf("a stack was printed:\n%s", output)
		}
		if _, err := os.Stat(out.Folder); !errors.Is(err, os.ErrNotExist) {
			t.Fatalf("%s: the output is left behind (%v)", want, err)
		}
	}
}

func TestTheCommandLine(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write([]byte("one\n\nthree"))
	must(t, zipper.Close())
	file := writeFile(t, "in.txt.gz", packed.String())[0]

	program := func(flagName string) job.Program {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		weight := flags.Int64(flagName, 1, "count each line `N` times")
		return job.Program{Usage: "lines FILE [MORE]", Help: "Count lines.", Flags: flags, Define: func(args []string) (job.Job, error) {
			if *weight < 0 {
				return job.Job{}, errors.New("the weight is negative")
			}
			return job.Job{
				Inputs: []job.Input{job.Lines{Paths: args, Map: func(t *job.Task, _ []byte) error { t.Count("LINES", *weight); return nil }}},
				Result: func(counters map[string]int64) string { return fmt.Sprint(counters) },
			}, nil
		}}
	}
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{file}, 0, "\tlines\n\t\tLINES=3\n"},
		{[]string{"run", "-weight", "2", file}, 0, "map[LINES:6]\n"},
		{[]string{file, "--weight=3", "--json"}, 0, `"result":"map[LINES:9]"`},
		{[]string{file, "--dry-run"}, 0, "Dry run: 1 splits"},
		{[]string{"--help"}, 0, "count each line N times"},
		{nil, 2, "accepts between 1 and 2 arg(s)"},
		{[]string{file, "--weight=-1"}, 2, "the weight is negative (see 'lines run --help')"},
		{[]string{file, "--prefix", "a"}, 2, "--prefix applies to none of this job's inputs and outputs"},
		{[]string{file, "--bulkload"}, 2, "--bulkload applies to none"},
		{[]string{file + ".missing"}, 1, "in.txt.gz.missing"},
	} {
		wantTexts(t, runProgram(t, program("weight"), c.code, c.args...), c.want)
	}
	wantTexts(t, runProgram(t, program("parallel"), 1, file), "--parallel is one of hbmr's")
}

func TestAResumedJobDoesNotMapAgain(t *testing.T) {
	var mapped atomic.Int64
	outputs, broken := []*job.Output{textOutput(t), textOutput(t)}, true
	mapLine := func(t *job.Task, line []byte) error { mapped.Add(1); return emitPair(t, line) }
	j := job.Job{
		Inputs:    []job.Input{job.Lines{Paths: writeFile(t, "a", "a 1\nb 2\n"), Map: mapLine}, job.Lines{Paths: writeFile(t, "b", "b 3\n"), Map: mapLine}},
		Partition: job.ByRange([]byte("b")), Outputs: outputs,
		Reduce: func(t *job.Task, key []byte, values *job.Values) error {
			for value := range values.All() {
				t.Put(outputs[t.Index()], value, "d", "v", fmt.Append(nil, t.Now()))
				t.Count("VALUES", 1)
			}
			if broken && string(key) == "b" {
				return errors.New("no luck")
			}
			return nil
		},
	}
	args := []string{"--work-dir", t.TempDir(), "--resume", "-p", "1"}
	wantTexts(t, runJob(t, j, 1, args...), "no luck")
	broken = false
	wantTexts(t, runJob(t, j, 0, args...), "resuming the run of", "Map input records=3\n", "VALUES=3\n")
	first, second := readText(t, outputs[0]), readText(t, outputs[1])
	if now := first["1"]; mapped.Load() != 3 || len(first) != 1 || !maps.Equal(second, map[string]string{"2": now, "3": now}) {
		t.Errorf("%d lines were mapped, into %v and %v", mapped.Load(), first, second)
	}
}

// noted is a source that fails the job with the notes of its tasks.
type noted struct{ letters }

func (n noted) Plan(ctx context.Context, settings mapreduce.Settings) (mapreduce.Plan, error) {
	plan, err := n.letters.Plan(ctx, settings)
	plan.Collect = func(_ context.Context, receipts []mapreduce.Receipt) error {
		return fmt.Errorf("%d receipts, the last of %s with the note %s", len(receipts), receipts[1].Split, receipts[1].Note)
	}
	return plan, err
}

func (n noted) Read(_ context.Context, task *mapreduce.Task, _ cell.Emit) error {
	task.Note = task.Split.Keys.Start
	return nil
}

func TestACustomSourceCollectsItsOwnReceipts(t *testing.T) {
	ignore := func(*job.Task, job.Row) error { return nil }
	output := runJob(t, job.Job{Inputs: []job.Input{job.Custom{Source: letters("abc"), Map: ignore}, job.Custom{Source: noted{"bd"}, Map: ignore}}}, 1)
	wantTexts(t, output, `2 receipts, the last of rows ['d', 'd\x00') with the note d`)
}

func TestAJobReadsAnothersExport(t *testing.T) {
	folder := &job.Output{Folder: filepath.Join(t.TempDir(), "out"), Families: []string{"d"}}
	var now int64
	runJob(t, job.Job{Outputs: []*job.Output{folder}, Inputs: []job.Input{job.Lines{
		Paths: writeFile(t, "in.txt", "b\nab\naa\n"),
		Map:   func(t *job.Task, line []byte) error { now = t.Now(); t.Put(folder, line, "d", "v", nil); return nil },
	}}}, 0)
	var got sync.Map
	output := runJob(t, job.Job{Inputs: []job.Input{job.Exports{Paths: []string{folder.Folder}, Map: func(_ *job.Task, row job.Row) error {
		got.Store(cell.Block(row).First().Key().String(), row.Value("d", "v") != nil && row.Value("d", "w") == nil)
		return nil
	}}}}, 0, "--prefix", "a")
	wantTexts(t, output, "Map input records=2\n")
	for _, row := range []string{"aa", "ab"} {
		if valueIsRight, _ := got.Load(fmt.Sprintf("%s/d:v/%d/Put", row, now)); valueIsRight != true {
			t.Errorf("row %s is missing, or its empty value passes for none", row)
		}
	}
}

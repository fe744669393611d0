package job_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/cli"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/job"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// wantCells compares a table, as the Java client reads it, with "row/qualifier=value" texts.
func wantCells(t *testing.T, c *testcluster.Cluster, table string, want ...string) {
	t.Helper()
	var got []string
	for _, found := range c.Cells(t, table, testcluster.Scan{}) {
		got = append(got, fmt.Sprintf("%s/%s=%s", found.Row, found.Qualifier, found.Value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %d cells, %.500s; want %d, %.500s", table, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func value(row, qualifier, value string) testcluster.Cell {
	return testcluster.Cell{Row: []byte(row), Family: "d", Qualifier: []byte(qualifier), Timestamp: 5, Value: []byte(value)}
}

func takeSnapshot(t *testing.T, c *testcluster.Cluster, table string) string {
	config, err := conf.Load(c.ConfDir)
	must(t, err)
	client, err := hbase.Connect(t.Context(), config, nil)
	must(t, err)
	t.Cleanup(client.Close)
	name, err := schema.ParseTableName(table)
	must(t, err)
	snapshot, err := client.TakeTemporarySnapshot(t.Context(), name, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(snapshot.Remove)
	return snapshot.Name
}

// letters is a source with a split for each of its rows.
type letters string

func (l letters) Plan(context.Context, mapreduce.Settings) (plan mapreduce.Plan, _ error) {
	for _, row := range []byte(l) {
		keys := cell.RowRange([]byte{row})
		plan.Keys, plan.Splits = append(plan.Keys, keys), append(plan.Splits, mapreduce.Split{Keys: keys})
	}
	return plan, nil
}

func (letters) Read(_ context.Context, task *mapreduce.Task, emit cell.Emit) error {
	fields := cell.Fields{Row: task.Split.Keys.Start, Family: []byte("d"), Qualifier: []byte("v"), Type: cell.Put, Value: []byte("custom")}
	return emit(cell.Batch{Cells: cell.Block{}.Append(&fields)})
}

func TestOnHBase(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d", "huge"}, []byte("m"))
	c.Write(t, table, value("a", "v", "old"), value("n", "v", "old"))
	snapshot := takeSnapshot(t, c, table)
	c.Write(t, table, value("a", "v", "n"), value("b", "v", "a"), value("n", "v", "z"), value("z", "v", "nobody"), value("z", "w", "other"))
	c.HugeRow(t, table, []byte("h"), "huge", 9)
	run := func(t *testing.T, j job.Job, code int, args ...string) string {
		t.Helper()
		return runJob(t, j, code, append(args, "--conf", c.ConfDir)...)
	}

	t.Run("several inputs and HFile trees", func(t *testing.T) {
		joined := &job.Output{Table: c.NewTable(t, []string{"d"}, []byte("c"))}
		tasks := &job.Output{Table: c.TableName(t, "library"), Families: []string{"d"}}
		emit := func(t *job.Task, row job.Row) error { t.Emit(row.Key(), row.Value("d", "v")); return nil }
		j := job.Job{
			Inputs: []job.Input{
				job.Rows{Snapshot: snapshot, Map: emit},
				job.Rows{Table: table, Columns: []string{"d:v"}, Filter: "ValueFilter(!=, 'binary:a')", Map: emit},
				job.Rows{Table: table, Ranges: []cell.Range{cell.PrefixRange([]byte("b")), {Start: []byte("y")}}, Map: emit},
				job.Custom{Source: letters("bcz"), Map: emit},
			},
			Partition: job.ByRegion(table),
			Reduce: func(t *job.Task, key []byte, values *job.Values) error {
				var all []string
				for v := range values.All() {
					all = append(all, string(v))
				}
				t.Put(joined, key, "d", "all", []byte(strings.Join(all, "+")))
				t.Put(tasks, fmt.Append(nil, t.Index()), "d", "last", key)
				return nil
			},
			Outputs: []*job.Output{joined, tasks},
		}
		tree := c.HDFS + "/tmp/" + table
		run(t, j, 0, "--stoprow", "z", "--hfile-output", tree)
		wantCells(t, c, joined.Table)
		// Java takes seconds to start, so it loads only one of the trees.
		if loaded := c.RunTool(t, "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool", tree+"/"+strings.ReplaceAll(tasks.Table, ":", "/"), tasks.Table); loaded.ExitCode != 0 {
			t.Fatalf("Java cannot load the tree of %s: %+v", tasks.Table, loaded)
		}
		load := []string{"completebulkload", tree + "/" + joined.Table, joined.Table, "--conf", c.ConfDir}
		if code := cli.Run(t.Context(), load, cli.Streams{Out: t.Output(), Err: t.Output()}); code != 0 {
			t.Fatalf("%q: exit %d", load, code)
		}
		wantCells(t, c, joined.Table, "a/all=old+n", "b/all=a+custom", "c/all=custom", "n/all=old+z")
		wantCells(t, c, tasks.Table, "0/last=c", "1/last=n")
		wantTexts(t, run(t, j, 1, "--hfile-output", tree), "already holds")
	})

	t.Run("huge rows, splits and panics", func(t *testing.T) {
		rows := job.Rows{Table: table, SplitAt: [][]byte{[]byte("x"), []byte("b")}, Map: func(t *job.Task, row job.Row) error {
			t.Count(fmt.Sprintf("%s in task %d has %d MiB", row.Key(), t.Index(), len(row)>>20), 1)
			return nil
		}}
		for _, flag := range []string{"--direct=false", "--direct"} {
			wantTexts(t, run(t, job.Job{Inputs: []job.Input{rows}}, 0, flag, "--split-size", "1GiB"),
				"a in task 0 has 0 MiB=1\n", "h in task 1 has 9 MiB=1\n", "n in task 2 has 0 MiB=1\n", "z in task 3 has 0 MiB=1\n", "Map input records=5\n")
		}
		out := &job.Output{Table: c.TableName(t, ""), Families: []string{"d"}}
		rows.Map = func(t *job.Task, row job.Row) error {
			if t.Put(out, row.Key(), "d", "v", nil); string(row.Key()) == "z" {
				panic("no luck")
			}
			return nil
		}
		wantTexts(t, run(t, job.Job{Inputs: []job.Input{rows}, Outputs: []*job.Output{out}}, 1), "row 'z' of "+table+": panic: no luck (at hbase_test.go:")
		if c.Exists(t, out.Table) {
			t.Error("the failed job has created its table")
		}
	})

	// Each line starts a chain of look-ups, which ends at a value that is no row's key.
	t.Run("look-ups", func(t *testing.T) {
		const lines = 5000 // more than one batch
		out := &job.Output{Table: c.TableName(t, ""), Families: []string{"d"}}
		chain := &job.Lookup{Table: table, Columns: []string{"d:v"}}
		chain.Found = func(t *job.Task, line []byte, row job.Row) error {
			if len(row) > 0 {
				t.Put(out, line, "d", "reached", row.Key())
				t.Put(out, line, "d", "winner", []byte("look-up"))
				t.Get(chain, row.Value("d", "v"), line)
			}
			return nil
		}
		var text strings.Builder
		var want []string
		for i := range lines {
			line := fmt.Sprintf("%04d%s", i, []string{"b", "z", "", "q"}[i%4])
			if text.WriteString(line + "\n"); i%4 < 2 {
				want = append(want, line+"/reached=z")
			}
			want = append(want, line+"/winner=mapper")
		}
		j := job.Job{Lookups: []*job.Lookup{chain}, Outputs: []*job.Output{out}, Inputs: []job.Input{job.Lines{
			Paths: []string{"file://" + writeFile(t, "in.txt", text.String())[0]},
			Map: func(t *job.Task, line []byte) error {
				t.Get(chain, line[4:], line)
				t.Put(out, line, "d", "winner", []byte("mapper"))
				return nil
			},
		}}}
		run(t, j, 0)
		wantCells(t, c, out.Table, want...)

		chain.Found = func(*job.Task, []byte, job.Row) error { panic("no luck") }
		wantTexts(t, run(t, j, 1), "hbmr: look-up of row 'b' in "+table+": panic: no luck")
		chain.Columns = []string{"x"}
		wantTexts(t, run(t, j, 1, "--dry-run"), "NoSuchColumnFamily")
	})

	t.Run("look-ups of more than memory holds", func(t *testing.T) {
		keys := []string{"file://" + writeFile(t, "in.txt", "abnzabn")[0]}
		rows := &job.Lookup{Table: table, Columns: []string{"d:v"}, Found: func(t *job.Task, _ []byte, row job.Row) error {
			t.Count("FOUND "+string(row.Value("d", "v")), 1)
			return nil
		}}
		j := job.Job{Lookups: []*job.Lookup{rows}, Inputs: []job.Input{job.Lines{Paths: keys, Map: func(t *job.Task, line []byte) error {
			for _, key := range line {
				t.Get(rows, []byte{key}, nil)
			}
			return nil
		}}}}
		const oneRow = 40
		wantTexts(t, job.RunWithMaxRow(t.Context(), j, oneRow, "--conf", c.ConfDir), "FOUND n=2\n", "FOUND a=2\n", "FOUND z=2\n", "FOUND nobody=1\n")
		wantTexts(t, job.RunWithMaxRow(t.Context(), j, oneRow/2, "--conf", c.ConfDir), "look-up of row 'a' in "+table+": it is larger than the limit")
	})

	t.Run("edits", func(t *testing.T) {
		out := &job.Output{Table: c.TableName(t, ""), Families: []string{"d"}}
		j := job.Job{
			Inputs: []job.Input{job.Edits{Paths: []string{"/hbase/WALs", "/hbase/oldWALs"}, Tables: []string{table}, Map: func(t *job.Task, edit job.Edit) error {
				for c := range edit.Cells.Cells() {
					t.Put(out, c.Row(), "d", string(c.Value()), edit.Table)
				}
				return nil
			}}},
			Outputs: []*job.Output{out},
		}
		run(t, j, 0, "--families", "d", "--stoprow", "z")
		wantCells(t, c, out.Table, "a/n="+table, "a/old="+table, "b/a="+table, "n/old="+table, "n/z="+table)
		wantTexts(t, run(t, j, 1, "--starttime", "2001-01-01"), "--allow gap")
	})
}

package cli

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestAReplacedTableIsNoticed(t *testing.T) {
	const replaced, rows, aWhile = "has been truncated, dropped or restored since", 100, "--rate=50"
	c := testcluster.Main(t)
	empty := func(t *testing.T) string { return c.NewTable(t, []string{"d"}) }
	filled := func(t *testing.T) string {
		table := empty(t)
		c.Fill(t, table, testcluster.Rows{Family: "d", Count: rows, Columns: 1, ValueSize: 10})
		return table
	}
	truncate := func(t *testing.T, table string) {
		c.Disable(t, table)
		must(t, c.Fixture().Truncate(table))
	}
	from := filled(t)
	copyTo := func(t *testing.T, target string) resumable {
		return newResumable(t, c, "copytable", from, "--new.name", target)
	}
	// during changes a table while a job is held still.
	during := func(r resumable, change func()) outcome {
		program, wait := r.startUntil(savedStream, aWhile)
		must(r, program.Process.Signal(syscall.SIGSTOP))
		change()
		must(r, program.Process.Signal(syscall.SIGCONT))
		return wait()
	}
	together(t, map[string]func(*testing.T){
		"a target, truncated during a run": func(t *testing.T) {
			target := empty(t)
			r := copyTo(t, target)
			during(r, func() { truncate(t, target) }).want(t, exitFailed, replaced)
			r.run("--resume").want(t, exitFailed, replaced)
			r.run().want(t, exitDone)
			wantSameVisibleCells(t, c, from, c, target)
		},
		"a source, made again during a run": func(t *testing.T) {
			table := filled(t)
			r := newResumable(t, c, "rowcounter", table)
			c.Flush(t, table)
			during(r, func() {
				c.Drop(t, table)
				c.CreateTable(t, testcluster.Table{Name: table, Families: []testcluster.Family{{Name: "d"}}})
			}).want(t, exitFailed, replaced)
			r.run("--resume").want(t, exitFailed, replaced)
		},
		"a target, restored between runs": func(t *testing.T) {
			target := empty(t)
			snapshot, r := snapshotsOf(t, c).take(t, target, 0), copyTo(t, target)
			r.killAt(savedStream, "--rate=5")
			c.Disable(t, target)
			must(t, c.Fixture().Restore(target, snapshot))
			must(t, c.Fixture().Enable(target))
			r.run("--resume").want(t, exitFailed, replaced)
		},
		"a target, truncated in mid-load": func(t *testing.T) {
			target := c.NewTable(t, []string{"d"}, []byte("b"))
			folder := folderOf(t, c, map[string][]byte{
				"d/a0": hfileOf(t, hfile.Options{}, "d", "v", "a"), "d/a1": hfileOf(t, hfile.Options{}, "d", fmt.Sprintf("%0200000d", 0), "b"),
			})
			r := newResumable(t, c, "completebulkload", folder.String(), target)
			r.killAt("loaded a region's files", "--rate=10KB", "-p", "1")
			truncate(t, target)
			r.run("--resume").want(t, exitFailed, replaced)
		},
		"a target that was only disabled": func(t *testing.T) {
			target := empty(t)
			r := copyTo(t, target)
			r.killAt(savedStream, "--rate=5")
			c.Disable(t, target)
			must(t, c.Fixture().Enable(target))
			r.finish(exitDone)
			wantSameVisibleCells(t, c, from, c, target)
		},
		"a series whose target splits, and is then truncated": func(t *testing.T) {
			target := empty(t)
			r, series := copyTo(t, target), "--since-file="+filepath.Join(t.TempDir(), "since")
			r.run(series).want(t, exitDone)
			c.Split(t, target, testcluster.RowKey(rows/2))
			r.run(series).want(t, exitDone)
			truncate(t, target)
			r.run(series).want(t, exitFailed, replaced, "only the latest changes")
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

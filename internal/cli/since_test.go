package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/since"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// edit returns a cell of a row that Fill writes, at the server's time.
func edit(kind testcluster.CellType, row int, value string) testcluster.Cell {
	return testcluster.Cell{Row: testcluster.RowKey(row), Family: "d", Qualifier: []byte("q"), Timestamp: math.MaxInt64, Type: kind, Value: []byte(value)}
}

func deleteRow(row int) testcluster.Cell {
	return testcluster.Cell{Row: testcluster.RowKey(row), Family: "d", Timestamp: math.MaxInt64, Type: testcluster.DeleteFamily}
}

func wantSameVisibleCells(t *testing.T, from *testcluster.Cluster, source string, to *testcluster.Cluster, target string) {
	t.Helper()
	if want, got := from.Digest(t, source, testcluster.Scan{}), to.Digest(t, target, testcluster.Scan{}); got != want || want.Cells == 0 {
		t.Errorf("%s holds %+v, want %+v", target, got, want)
	}
}

func TestSinceFileTakesWhatChanged(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table, target := c.NewTable(t, []string{"d", "e"}, testcluster.RowKey(50)), peer.TableName(t, "")
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 100, Columns: 2, ValueSize: 10})
	file := filepath.Join(t.TempDir(), "since")
	run := func(more ...string) outcome {
		return hbmr(t, c, append([]string{"copytable", table, "--peer.adr", peer.Key, "--new.name", target, "--since-file", file}, more...)...)
	}
	reached := func() int64 {
		last, err := since.Read(file)
		must(t, err)
		if last == nil {
			return 0
		}
		return last.Next
	}

	if run("--dry-run").want(t, 0); reached() != 0 {
		t.Error("a dry run wrote the file")
	}
	run().want(t, 0, "ROWS_READ=100\n")
	first := reached()

	// The overlap takes in a writer whose clock is five minutes behind.
	late := edit(testcluster.Put, 200, "late")
	late.Timestamp = first - 5*time.Minute.Milliseconds()
	c.Write(t, table, edit(testcluster.Put, 0, "new"), deleteRow(50), late)
	run("--dry-run").want(t, 0)
	run("--families", "d").want(t, exitFailed, "another choice of rows or columns")
	run("--new.name", target+"x").want(t, exitFailed, "is for copies to "+target)
	hbmr(t, c, "export", table, "file://"+t.TempDir(), "--since-file", file).want(t, exitFailed, "is for copies to")
	hbmr(t, c, "copytable", c.NewTable(t, []string{"d"}), "--peer.adr", peer.Key, "--new.name", target, "--since-file", file).want(t, exitFailed, "is for the table "+table)
	if reached() != first {
		t.Error("the file advanced without a success")
	}
	run("--starttime", "0").want(t, 0, "ROWS_READ=3\n")
	wantSameVisibleCells(t, c, table, peer, target)

	time.Sleep(2 * time.Millisecond)
	c.Write(t, table, edit(testcluster.DeleteColumn, 0, ""))
	run("--overlap", "0s", "--direct").want(t, 0, "ROWS_READ=1\n")
	wantSameVisibleCells(t, c, table, peer, target)

	second := reached()
	peer.Disable(t, target)
	run().want(t, exitFailed, "disabled")
	peer.Drop(t, target)
	run().want(t, exitFailed, "only the latest changes")
	if reached() != second || second <= first {
		t.Errorf("the file reached %d, %d and then %d", first, second, reached())
	}
}

func TestSinceFileStopsAtTheEndTime(t *testing.T) {
	c, file := testcluster.Peer(t), filepath.Join(t.TempDir(), "since")
	table, dir := c.NewTable(t, []string{"d"}), "file://"+t.TempDir()
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10, Columns: 1, ValueSize: 10})
	end := strconv.Itoa(testcluster.FillTimestamp)
	hbmr(t, c, "export", table, dir+"/1", "--since-file", file, "--endtime", end).want(t, 0, "ROWS_READ=0\n")
	hbmr(t, c, "export", table, dir+"/2", "--since-file", file, "--overlap", "0s").want(t, 0, "ROWS_READ=10\n")
	hbmr(t, c, "export", table, dir+"/3", "--since-file", file).want(t, 0, "ROWS_READ=0\n")

	ahead := fmt.Sprintf(`{"version":1,"table":%q,"next":%d}`, table, time.Now().Add(time.Hour).UnixMilli())
	must(t, os.WriteFile(file, []byte(ahead), 0o600))
	for _, refusal := range []struct {
		code int
		text string
		args []string
	}{
		{exitFailed, "a clock is or was wrong", []string{dir + "/4", "--since-file", file}},
		{exitFailed, "its folder must exist", []string{dir + "/4", "--since-file", file + "s/since"}},
		{exitUsage, "pipe's reader", []string{"-", "--since-file", file}},
		{exitUsage, "needs --since-file", []string{dir + "/4", "--overlap", "1h"}},
	} {
		wantOneLine(t, hbmr(t, c, append([]string{"export", table}, refusal.args...)...).want(t, refusal.code, refusal.text))
	}
}

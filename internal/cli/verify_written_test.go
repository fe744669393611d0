package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestWrittenAwkwardTablesPassTheirCheck(t *testing.T) {
	c := testcluster.Main(t)
	table, target, dir := c.Awkward(t, "verify", 6), testcluster.AwkwardSchema(c.TableName(t, "verify")), "file://"+t.TempDir()
	target.Splits = [][]byte{[]byte("3"), []byte("row")}
	c.CreateTable(t, target)
	hbmr(t, c, "export", table, dir, "--all.cells").want(t, 0)

	want := c.Digest(t, table, testcluster.Scan{})
	check := func(args ...string) {
		t.Helper()
		o := hbmr(t, c, append(args, "--verify")...).wantRows(t, 0)
		if o.counter("ROWS_EQUAL") != want.Rows || o.counter("CELLS_EQUAL") != want.Cells {
			t.Errorf("%q: want the counts of %+v, got %s", args, want, o)
		}
	}
	check("copytable", table, "--new.name", target.Name)
	check("copytable", table, "--new.name", target.Name, "--all.cells", "--bulkload")
	check("import", target.Name, dir)
	wantSameVisible(t, c, table, c, target.Name)
	// The first run creates the table, and the new names reverse the order of two families.
	renamed := c.TableName(t, "verify")
	check("import", renamed, dir, "-DHBASE_IMPORTER_RENAME_CFS=a:z", "--bulkload")
	check("copytable", table, "--new.name", renamed, "--all.cells", "-DHBASE_IMPORTER_RENAME_CFS=a:z")
	if o := hbmr(t, c, "copytable", table, "--new.name", renamed, "--families=a:z", "--prefix=none", "--verify").wantRows(t, 0); o.counter("ROWS_EQUAL") != 0 {
		t.Errorf("nothing was copied, but got %s", o)
	}
	hbmr(t, c, "import", renamed, dir, "--verify", "--hfile-output", dir+"/files").want(t, exitUsage, "verify")
}

func TestWrittenCellsThatDoNotShowAreDifferences(t *testing.T) {
	c := testcluster.Main(t)
	from := versionedTable(t, c, "1")
	c.Write(t, from, valueAt("deleted", "q", 5, "v"), markerAt("deleted", "q", 7, testcluster.DeleteColumn),
		valueAt("masked", "q", 5, "v"), valueAt("outdated", "q", 5, "v"), valueAt("replaced", "q", 5, "a value that is hashed"),
		valueAt("shadowed", "q", 4, "hidden at home too"), valueAt("shadowed", "q", 5, "v"))

	for _, way := range [][]string{nil, {"--bulkload"}} {
		to := versionedTable(t, c, "1", []byte("n"))
		c.Write(t, to, valueAt("before", "q", 1, "v"), valueAt("deleted", "q", 6, "v"), valueAt("deleted", "other", 6, "v"),
			markerAt("masked", "", 9, testcluster.DeleteFamily), valueAt("outdated", "q", 6, "newer"),
			valueAt("replaced", "q", 5, "old"), valueAt("replaced", "r", 5, "stays"))
		since := filepath.Join(t.TempDir(), "since")
		hbmr(t, c, slices.Concat([]string{"copytable", from, "--new.name", to, "--since-file", since, "--verify"}, way)...).
			wantRows(t, exitDifference, "missing\tmasked\tmissing=1 extra=0 different=0", "missing\toutdated\tmissing=1 extra=0 different=0")
		if _, err := os.Stat(since); !os.IsNotExist(err) {
			t.Errorf("a failed check advanced the since-file: %v", err)
		}

		// Of equal keys the later wins, and a pipe cannot be read twice.
		const lines = `{"row":"equal","family":"a","qualifier":"q","timestamp":1,"type":"Put","value":"the earlier value"}
{"row":"masked","family":"a","qualifier":"q","timestamp":9,"type":"Put","value":"v"}
{"row":"equal","family":"a","qualifier":"q","timestamp":1,"type":"Put","value":"the later value"}
`
		o := hbmrWithInput(t, c, lines, slices.Concat([]string{"import", to, "-", "--verify"}, way)...).
			wantRows(t, exitDifference, "missing\tmasked\tmissing=1 extra=0 different=0")
		if got := c.Get(t, to, [][]byte{[]byte("equal")}); o.counter("CELLS_EQUAL") != 1 || len(got) != 1 || string(got[0].Value) != "the later value" {
			t.Errorf("got %v and %s", got, o)
		}
	}
}

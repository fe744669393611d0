package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/since"
	"github.com/hbmr/hbmr/internal/testcluster"
)

func TestChecksResumeAndAreShared(t *testing.T) {
	c, key := testcluster.Main(t), testcluster.RowKey
	// The first region is done at once, and the second takes minutes at the rate slowly.
	filled := func(t *testing.T, columns int) string {
		table := c.NewTable(t, []string{"d"}, key(1))
		c.Fill(t, table, testcluster.Rows{Family: "d", Count: fixtureRows, Columns: columns, ValueSize: 5})
		return table
	}
	f := resumeFixture{c: c, table: filled(t, 2)}
	f.want = c.Digest(t, f.table, testcluster.Scan{})
	// Every row differs, so the findings do not fit in a receipt.
	half := filled(t, 1)
	unbroken := verifyNow(t, c, f.table, half).want(t, exitDifference)
	wantUnbroken := func(t *testing.T, o outcome) {
		t.Helper()
		if wantSameCounters(t, o, unbroken); o.stdout != unbroken.stdout || strings.Count(o.stdout, "\n") != fixtureRows {
			t.Errorf("got %s", o)
		}
	}

	together(t, map[string]func(*testing.T){
		"verify": func(t *testing.T) {
			args := []string{"verify", f.table, half, "--recheck-delay=0s"}
			r := newResumable(t, c, args...)
			r.killAt(savedStream, slowly)
			wantUnbroken(t, r.finish(exitDifference))
			wantUnbroken(t, f.plan(t, args...).finish(exitDifference, 1))
		},
		"a repair of some rows from an export": func(t *testing.T) {
			dir, target := "file://"+t.TempDir(), filled(t, 3)
			hbmr(t, c, "export", f.table, dir).want(t, exitDone)
			f.plan(t, "verify", dir, target, "--export", "--repair", "--delete", "--rechecks=0", "--prefix=row").finish(exitDone, 2)
			f.wantCopy(t, target)
		},
		"verifyrep": func(t *testing.T) {
			args := []string{"verifyrep", c.Key, f.table, "--peerTableName", half}
			r := newResumable(t, c, args...)
			r.killAt(savedStream, slowly)
			for _, o := range []outcome{r.finish(exitDifference), f.plan(t, args...).finish(exitDifference, 1)} {
				if o.counter("BADROWS") != fixtureRows || strings.Count(o.stdout, "\n") != fixtureRows {
					t.Errorf("got %s", o)
				}
			}
		},
		"hashtable and synctable": func(t *testing.T) {
			hashes, target := newHashDir(t), filled(t, 1)
			f.plan(t, "hashtable", f.table, hashes).finish(exitDone, 1)
			if o := f.plan(t, "synctable", hashes, f.table, target, "--dryrun").finish(exitDifference, 1); o.counter("ROWSWITHDIFFS") != fixtureRows {
				t.Errorf("got %s", o)
			}
			r := newResumable(t, c, "synctable", hashes, f.table, target)
			r.killAt(savedStream, slowly)
			r.finish(exitDone)
			f.wantCopy(t, target)
		},
		"a since-file": func(t *testing.T) {
			file, target := filepath.Join(t.TempDir(), "since"), c.TableName(t, "")
			r := newResumable(t, c, "copytable", f.table, "--new.name", target, "--since-file", file, "--verify")
			r.run("--endtime=1").want(t, exitDone)
			r.killAt(savedStream, slowly)
			killed := time.Now().UnixMilli()
			must(t, os.Rename(file, file+".old"))
			r.run("--resume").want(t, exitFailed, "has been removed or replaced")
			must(t, os.Rename(file+".old", file))
			r.finish(exitDone)
			f.wantCopy(t, target)
			// The first rows were read before the kill, so the file vouches for no later write.
			if last, err := since.Read(file); err != nil || last.Next == 1 || last.Next > killed {
				t.Errorf("the file holds %+v, %v after a kill at %d", last, err, killed)
			}
		},
		"only the last commit prints what --verify found": func(t *testing.T) {
			own, target, dir := versionedTable(t, c, "1"), versionedTable(t, c, "1"), "file://"+t.TempDir()
			c.Write(t, own, valueAt("masked", "q", 5, "v"), valueAt("later", "q", 15, "v"))
			c.Write(t, target, markerAt("masked", "q", 9, testcluster.DeleteColumn))
			hbmr(t, c, "export", own, dir+"/1", "--endtime=10").want(t, exitDone)
			hbmr(t, c, "export", own, dir+"/2", "--starttime=10").want(t, exitDone)
			f.plan(t, "import", target, dir+"/1", dir+"/2", "--verify").finish(exitDifference, 4).
				wantRows(t, exitDifference, "missing\tmasked\tmissing=1 extra=0 different=0")
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

func TestASourceOfThePastDeletesNoLaterWrite(t *testing.T) {
	c, dir := testcluster.Main(t), "file://"+t.TempDir()
	table := versionedTable(t, c, "1")
	c.Write(t, table, valueAt("kept", "q", 1, "v"))
	taken := snapshotsOf(t, c).take(t, table, 0)
	hbmr(t, c, "export", table, dir).want(t, exitDone)
	later := time.Now().Add(time.Hour).UnixMilli()
	c.Write(t, table, valueAt("later", "q", later, "v"))

	repair := func(args ...string) outcome { return verifyNow(t, c, append(args, "--repair", "--delete")...) }
	repair(taken, table, "--snapshot").want(t, exitFailed, fmt.Sprint("later/a:q/", later), "--endtime", "--allow gap")
	repair(dir, table, "--export").want(t, exitFailed, "--allow gap")
	repair(taken, table, "--snapshot", "--endtime=10").wantRows(t, exitDone)
	repair(taken, table, "--snapshot", "--allow=gap").wantRows(t, exitDone, "extra\tlater\tmissing=0 extra=1 different=0\trepaired")
}

func TestARepairNeverLeavesAStaleColumnEmpty(t *testing.T) {
	c := testcluster.Main(t)
	from, to := versionedTable(t, c, "1"), versionedTable(t, c, "1")
	c.Write(t, from, valueAt("stale", "q", 9, "new"))
	c.Write(t, to, valueAt("stale", "q", 5, "old"))
	verifyNow(t, c, from, to, "--repair", "--delete").wantRows(t, exitDone, "different\tstale\tmissing=1 extra=1 different=0\trepaired")
	for _, stored := range c.Cells(t, to, testcluster.Scan{Raw: true}) {
		if stored.Type != testcluster.Put {
			t.Errorf("the old value was deleted before the new one replaced it: %v", stored)
		}
	}
}

func TestMinVersionsKeepExpiredCellsInTheCheck(t *testing.T) {
	c, dir := testcluster.Main(t), "file://"+t.TempDir()
	from, to := testcluster.Table{Name: c.TableName(t, "")}, versionedTable(t, c, "2")
	from.Families = []testcluster.Family{{Name: "a", Settings: map[string]string{"VERSIONS": "2", "MIN_VERSIONS": "1", "TTL": "60"}}}
	c.CreateTable(t, from)
	c.Write(t, from.Name, valueAt("masked", "q", 5, "v"))
	c.Write(t, to, markerAt("masked", "q", 9, testcluster.DeleteColumn))
	hbmr(t, c, "export", from.Name, dir).want(t, exitDone)
	hbmr(t, c, "import", to, dir, "--verify").wantRows(t, exitDifference, "missing\tmasked\tmissing=1 extra=0 different=0")
}

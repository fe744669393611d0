package cli

import (
	"crypto/rand"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/storage"
)

// filesUnder returns each file's content, but for Hadoop's local checksums.
func filesUnder(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, ".crc") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func TestExportedSnapshotsPassBetweenJavaAndUs(t *testing.T) {
	c, peer, s3 := testcluster.Main(t), testcluster.Peer(t), tests3.Fake(t, nil)
	s, table, clone := snapshotsOf(t, c), c.TableName(t, "direct"), c.TableName(t, "direct")
	c.CreateTable(t, testcluster.Table{
		Name: table, Attributes: map[string]string{"COMPACTION_ENABLED": "false"}, Splits: [][]byte{testcluster.RowKey(100)},
		Families: []testcluster.Family{{Name: testcluster.OddFamily}, {Name: "m", Settings: map[string]string{"IS_MOB": "true", "MOB_THRESHOLD": "10"}}},
	})
	c.Fill(t, table, testcluster.Rows{Family: testcluster.OddFamily, Count: 400, Columns: 2, ValueSize: 20})
	c.Fill(t, table, testcluster.Rows{Family: "m", Count: 300, Columns: 1, ValueSize: 50})
	c.Flush(t, table)
	c.Split(t, table, testcluster.RowKey(250))

	name, lacking, javas, ours := s.name(t), s.name(t), t.TempDir(), t.TempDir()
	java := c.RunJava(t, "testdata/SnapshotSteps.java", "snapshot "+name+" "+table, "clone "+name+" "+clone, "snapshot "+lacking+" "+clone,
		"export -snapshot "+name+" -copy-to file://"+javas+" -no-checksum-verify -target renamed")
	o := hbmr(t, c, "org.apache.hadoop.hbase.snapshot.ExportSnapshot", "-snapshot", name, "-copy-to", "file://"+ours, "-mappers", "3", "-target", "renamed").want(t, 0)
	for _, counter := range []string{"FILES_COPIED", "BYTES_COPIED", "BYTES_EXPECTED"} {
		if o.counter(counter) != java.Counter(counter) || o.stdout != "renamed\n" {
			t.Errorf("want %s=%d, got %s", counter, java.Counter(counter), o)
		}
	}
	files := storage.NewResolver(s3.Configure(&conf.Config{}))
	defer files.Close()
	bucket, err := files.Resolve(s3.URL() + "/java")
	must(t, err)
	written := filesUnder(t, ours)
	for name, content := range filesUnder(t, javas) {
		if written[name] != content {
			t.Errorf("%s differs from Java's", name)
		}
		delete(written, name)
		must(t, bucket.Join(name).WriteFile(t.Context(), []byte(content), 0o666))
	}
	for name := range written {
		t.Errorf("Java does not write %s", name)
	}
	wantCells(t, allCells(t, c, table), nil, s3Keys(s3, "renamed", "--snapshot", "--rootdir", bucket.String())...)

	// From S3 into another cluster, which restores it.
	there := snapshotsOf(t, peer)
	imported, restored := there.name(t), peer.TableName(t, "")
	args := []string{"exportsnapshot", "--snapshot", "renamed", "--copy-from", bucket.String(), "--copy-to", there.root.String(), "--target", imported}
	for _, key := range s3Keys(s3) {
		args = append(args, "-D"+exportFromPrefix+key[2:])
	}
	hbmr(t, nil, args...).want(t, 0)

	// A clone has links, references to links, and the MOB files of another table.
	linked, restoredClone := there.name(t), peer.TableName(t, "")
	hbmr(t, c, "exportsnapshot", "--table", clone, "--copy-to", there.root.String(), "--target", linked).want(t, 0, "FILES_SKIPPED=6", "FILES_COPIED=0")

	// The Java client's snapshot of that clone leaves the MOB files out.
	refused := t.TempDir()
	hbmr(t, c, "exportsnapshot", "--snapshot", lacking, "--copy-to", "file://"+refused).want(t, exitFailed, "needs the MOB file", "/mobdir/", "--table")
	if files := filesUnder(t, refused); len(files) > 0 {
		t.Errorf("a refused export wrote %d files", len(files))
	}

	peer.RunJava(t, "testdata/SnapshotSteps.java", "clone "+imported+" "+restored, "clone "+linked+" "+restoredClone)
	scan := testcluster.Scan{IgnoreTags: true}
	for _, restored := range []string{restored, restoredClone} {
		if got, want := peer.Digest(t, restored, scan), c.Digest(t, table, scan); got != want {
			t.Errorf("%s holds %+v, want %+v", restored, got, want)
		}
	}
}

// exportedTable exports a new table of two store files to a local root, as the snapshot "s".
func exportedTable(t *testing.T, valueSize int) (dir string, hfiles []string) {
	c := testcluster.Main(t)
	table, dir := c.NewTable(t, []string{"d"}, testcluster.RowKey(1000)), t.TempDir()
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 2000, Columns: 1, ValueSize: valueSize})
	args := []string{"exportsnapshot", "--table", table, "--copy-to", "file://" + dir, "--target", "s"}
	hbmr(t, c, append(args, "--dry-run")...).want(t, 0, "takes no snapshot")
	if files := filesUnder(t, dir); len(files) > 0 {
		t.Fatalf("a dry run wrote %d files", len(files))
	}
	hbmr(t, c, args...).want(t, 0, "FILES_COPIED=2")
	wantOneLine(t, hbmr(t, c, args...).want(t, exitFailed, "--overwrite"))
	if left := snapshotsOf(t, c).temporary(t, table); left != nil {
		t.Errorf("%q are left behind", left)
	}
	hfiles, _ = filepath.Glob(dir + "/archive/data/default/*/*/d/*")
	return dir, hfiles
}

func TestDamagedStoreFilesAreNamedAndNeverSpread(t *testing.T) {
	source, hfiles := exportedTable(t, 100)
	target := t.TempDir()
	file, copied := hfiles[0], target+strings.TrimPrefix(hfiles[0], source)
	good, err := os.ReadFile(file)
	must(t, err)
	flipped := slices.Clone(good)
	flipped[1000] ^= 1
	export := func(more ...string) outcome {
		return hbmr(t, nil, append([]string{"exportsnapshot", "--snapshot", "s", "--copy-from", "file://" + source, "--copy-to", "file://" + target}, more...)...)
	}
	read := func(root string) outcome {
		return hbmr(t, nil, "rowcounter", "s", "--snapshot", "--rootdir", "file://"+root, "--expectedCount", "2000")
	}

	must(t, os.Remove(file))
	read(source).want(t, exitFailed, filepath.Base(file), "is missing")
	export().want(t, exitFailed, filepath.Base(file), "is missing")
	must(t, os.WriteFile(file, good[:len(good)-1], 0o600))
	read(source).want(t, exitFailed, file, "is damaged")
	export().want(t, exitFailed, file, "is damaged")
	read(target).want(t, exitFailed, "there is no snapshot")

	must(t, os.WriteFile(file, good, 0o600))
	export().want(t, 0)
	export("--overwrite").want(t, 0, "FILES_SKIPPED=2", "FILES_COPIED=0")
	must(t, os.WriteFile(copied, flipped, 0o600))
	read(target).want(t, exitFailed, filepath.Base(file))
	export("--overwrite", "--no-checksum-verify").want(t, 0, "FILES_SKIPPED=2")
	export("--overwrite").want(t, 0, "FILES_SKIPPED=1", "FILES_COPIED=1", copied+" is damaged")

	must(t, os.WriteFile(file, flipped, 0o600))
	export("--overwrite").want(t, exitFailed, file, "is kept")
	read(target).want(t, 0)
	if files := filesUnder(t, target); len(files) != 4 {
		t.Errorf("the target has %d files, want two HFiles and the snapshot's two", len(files))
	}
}

func TestOverwriteAlwaysLeavesAWholeSnapshot(t *testing.T) {
	source, _ := exportedTable(t, 10)
	var changesLeft atomic.Int64
	s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead && changesLeft.Add(-1) < 0 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	export := s3Keys(s3, "exportsnapshot", "--snapshot", "s", "--copy-from", "file://"+source, "--copy-to", s3.URL(), "--overwrite")
	whole := func(name string) bool {
		return hbmr(t, nil, s3Keys(s3, "rowcounter", name, "--snapshot", "--rootdir", s3.URL(), "--expectedCount", "2000")...).code == 0
	}
	// The store turns read-only after each number of changes in turn.
	for changes, code := int64(0), exitFailed; code != 0; changes++ {
		changesLeft.Store(1000)
		hbmr(t, nil, export...).want(t, 0)
		changesLeft.Store(changes)
		if code = hbmr(t, nil, export...).code; !whole("s") && (code == 0 || !whole("s.hbmr-new")) {
			t.Fatalf("no snapshot is whole after %d changes and exit %d", changes, code)
		}
	}
	if whole("s.hbmr-new") {
		t.Error("the spare is left behind")
	}
}

func TestExportSnapshotReadsBackWhatItWrote(t *testing.T) {
	source, hfiles := exportedTable(t, 10)
	s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, filepath.Base(hfiles[0])) {
			w = rottenStore{w}
		}
		next.ServeHTTP(w, r)
	})
	hbmr(t, nil, s3Keys(s3, "exportsnapshot", "--snapshot", "s", "--copy-from", "file://"+source, "--copy-to", s3.URL())...).
		want(t, exitFailed, filepath.Base(hfiles[0]), "does not read back")
	hbmr(t, nil, s3Keys(s3, "rowcounter", "s", "--snapshot", "--rootdir", s3.URL())...).want(t, exitFailed, "there is no snapshot")
}

type rottenStore struct{ http.ResponseWriter }

func (w rottenStore) Write(b []byte) (int, error) {
	return w.ResponseWriter.Write(make([]byte, len(b)))
}

func TestExportSnapshotKeepsToItsBandwidth(t *testing.T) {
	source, _ := exportedTable(t, 1000)
	began := time.Now()
	o := hbmr(t, nil, "exportsnapshot", "--snapshot", "s", "--copy-from", "file://"+source, "--copy-to", "file://"+t.TempDir(), "--bandwidth", "2").want(t, 0)
	const burst = 256 << 10
	if allowed := burst + time.Since(began).Seconds()*(2<<20); float64(o.counter("BYTES_COPIED")) > allowed || o.counter("BYTES_COPIED") < 2e6 {
		t.Errorf("want 2 MB and at most %.0f bytes, got %s", allowed, o)
	}
}

func TestExportSnapshotSetsOwnersAndModes(t *testing.T) {
	source, _ := exportedTable(t, 10)
	c := testcluster.Main(t)
	root := snapshotsOf(t, c).root.Dir().Join("owned-" + rand.Text())
	defer func() { must(t, root.RemoveAll(t.Context())) }()
	export := []string{"exportsnapshot", "--snapshot", "s", "--copy-from", "file://" + source, "-chuser", "hbmr-nobody", "-chgroup", "backup", "-chmod", "640", "--copy-to"}
	hbmr(t, c, append(export, root.String())...).want(t, 0)
	listing, err := c.Tool(t.Context(), "org.apache.hadoop.fs.FsShell", "-ls", "-R", root.String())
	must(t, err)
	owned := regexp.MustCompile(`(?m)^(-rw-r-----|drwxr-x---) +\S+ +hbmr-nobody +backup `).FindAllString(listing.Stdout, -1)
	if len(owned) < 4 || len(owned) != strings.Count(listing.Stdout, root.Base()) {
		t.Errorf("want all files and folders changed, got\n%s", listing.Stdout)
	}

	local := t.TempDir()
	hbmr(t, nil, append(export, "file://"+local)...).want(t, exitFailed, "unknown user hbmr-nobody")
	if left, _ := os.ReadDir(local); len(left) > 0 {
		t.Errorf("%v is left with the wrong owner", left)
	}
}

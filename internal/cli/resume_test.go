package cli

import (
	"bufio"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// What a run logs once it can be resumed in each stage.
const (
	savedStream = `saved a checkpoint stage="stream"`
	savedGather = `saved a checkpoint stage="gather"`
	savedSorted = `saved a checkpoint stage="sorted"`
)

// resumable is one job, with a work folder of its own.
type resumable struct {
	*testing.T
	cluster *testcluster.Cluster
	dir     string
	args    []string
}

func newResumable(t *testing.T, c *testcluster.Cluster, args ...string) resumable {
	dir := t.TempDir()
	return resumable{t, c, dir, append(args, "--work-dir", dir)}
}

// killAt runs the real program with more flags, and kills it once it has logged
// a text. A low --rate among the flags keeps it from finishing first.
func (r resumable) killAt(text string, flags ...string) {
	r.Helper()
	program, wait := r.startUntil(text, flags...)
	_ = program.Process.Kill() // a job without a rate may be over
	wait()
}

func (r resumable) startUntil(text string, flags ...string) (_ *exec.Cmd, wait func() outcome) {
	r.Helper()
	if r.args[0] != "completebulkload" && r.args[0] != "worker" {
		flags = append(flags, "--checkpoint", "30ms")
	}
	program := hbmrCommand(r, r.cluster, slices.Concat(r.args, flags, []string{"-v"})...)
	stderr, err := program.StderrPipe()
	must(r, err)
	must(r, program.Start())
	var log strings.Builder
	lines := bufio.NewScanner(stderr)
	for !strings.Contains(lines.Text(), text) {
		if !lines.Scan() {
			r.Fatalf("the run ended without %q: %v\n%s", text, program.Wait(), &log)
		}
		fmt.Fprintln(&log, lines.Text())
	}
	return program, func() outcome {
		for lines.Scan() {
			fmt.Fprintln(&log, lines.Text())
		}
		_ = program.Wait() // the exit code tells
		return outcome{code: program.ProcessState.ExitCode(), stderr: log.String()}
	}
}

func (r resumable) run(flags ...string) outcome {
	return hbmr(r, r.cluster, slices.Concat(r.args, flags)...)
}

// finish resumes the job, which must have made progress and must leave no checkpoint.
func (r resumable) finish(code int) outcome {
	r.Helper()
	must(r, filepath.WalkDir(r.dir, func(name string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && name != r.dir && (!entry.IsDir() || filepath.Dir(name) == r.dir) && info.Mode().Perm()&0o077 != 0 {
			r.Errorf("%s is open to other users", name)
		}
		return err
	}))
	o := r.run("--resume").want(r, code, "resuming ")
	r.wantClean()
	return o
}

func (r resumable) wantClean() {
	r.Helper()
	if left, err := os.ReadDir(r.dir); err != nil || len(left) > 0 {
		r.Errorf("the work folder holds %v, %v", left, err)
	}
}

// wantSameCounters leaves out those that measure the effort, and not the result.
func wantSameCounters(t *testing.T, got, want outcome) {
	t.Helper()
	effort := []string{"RPC_CALLS", "RPC_RETRIES", "REGIONS_SCANNED", "SPILLS", "BYTES_SPILLED", "FILE_BYTES_WRITTEN"}
	counters := func(o outcome) map[string]string {
		found := map[string]string{}
		for _, match := range regexp.MustCompile(`(?m)^\t\t(.+)=(\d+)$`).FindAllStringSubmatch(o.stderr, -1) {
			if !slices.Contains(effort, match[1]) {
				found[match[1]] = match[2]
			}
		}
		return found
	}
	if a, b := counters(got), counters(want); !maps.Equal(a, b) || len(a) == 0 {
		t.Errorf("the counters are %v, want %v", a, b)
	}
}

// resumeFixture is a table that takes minutes at the rate slowly.
type resumeFixture struct {
	c     *testcluster.Cluster
	table string
	want  testcluster.Digest
}

const (
	fixtureRows = 6000
	slowly      = "--rate=40"
	// A direct read can end a piece only between batches of its own size.
	slowlyFromFiles = "--rate=500KB"
)

func newResumeFixture(t *testing.T) resumeFixture {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"}, testcluster.RowKey(fixtureRows/2))
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: fixtureRows, Columns: 2, ValueSize: 2000})
	return resumeFixture{c, table, c.Digest(t, table, testcluster.Scan{})}
}

func (f resumeFixture) wantCopy(t *testing.T, table string) {
	t.Helper()
	if got := f.c.Digest(t, table, testcluster.Scan{}); got != f.want {
		t.Errorf("%s holds %+v, want %+v", table, got, f.want)
	}
	wantNoStaging(t, f.c, table)
}

func (f resumeFixture) wantExport(t *testing.T, dir string) {
	t.Helper()
	restored := f.c.NewTable(t, []string{"d"})
	hbmr(t, f.c, "import", restored, dir).want(t, exitDone)
	f.wantCopy(t, restored)
	files, err := clusterPath(t, f.c, dir).List(t.Context())
	must(t, err)
	for _, file := range files {
		if name := file.Path.Base(); name != "_SUCCESS" && name != "_manifest.json" && !strings.HasPrefix(name, "part-m-") {
			t.Errorf("%s is left in the export", name)
		}
	}
}

// hdfsDir returns the URL of a missing folder, which is removed when the test ends.
func (f resumeFixture) hdfsDir(t *testing.T) string {
	return folderOf(t, f.c, nil).String()
}

// textInput has lines whose keys repeat, and a bad one in every thousand.
func textInput(t *testing.T) string {
	var text strings.Builder
	for i := range 20_000 {
		if fmt.Fprintf(&text, "key%d\t%060d\n", i*7919%15_000, i); i%1000 == 0 {
			fmt.Fprintf(&text, "bad\tline\t%d\n", i)
		}
	}
	return textFiles(t, "in.tsv", text.String())
}

func TestKilledJobsResume(t *testing.T) {
	f := newResumeFixture(t)
	c := f.c
	together(t, map[string]func(*testing.T){
		"rowcounter, across a split": func(t *testing.T) {
			own := c.NewTable(t, []string{"d"})
			c.Fill(t, own, testcluster.Rows{Family: "d", Count: fixtureRows, Columns: 1, ValueSize: 5})
			r := newResumable(t, c, "rowcounter", own)
			r.killAt(savedStream, slowly)
			c.Split(t, own, testcluster.RowKey(100))
			r.killAt(savedStream, slowly, "--resume")
			o := r.finish(exitDone)
			if wantSameCounters(t, o, r.run()); o.stdout != fmt.Sprintln(fixtureRows) {
				t.Errorf("got %s", o)
			}
		},
		"cellcounter's report": func(t *testing.T) {
			dir, unbroken := t.TempDir()+"/report", t.TempDir()+"/report"
			r := newResumable(t, c, "cellcounter", f.table, "file://"+dir)
			r.killAt(savedGather, slowly)
			wantSameCounters(t, r.finish(exitDone), hbmr(t, c, "cellcounter", f.table, "file://"+unbroken))
			if !maps.Equal(filesUnder(t, dir), filesUnder(t, unbroken)) {
				t.Error("the reports differ")
			}
		},
		"copytable without a WAL, verified": func(t *testing.T) {
			target := c.TableName(t, "")
			r := newResumable(t, c, "copytable", f.table, "--new.name", target, "--verify", "-D"+writeWALKey+"=false")
			r.killAt(savedStream, slowly)
			if len(c.StoreFiles(t, target)) == 0 {
				t.Error("a checkpoint counts writes that are not flushed")
			}
			if o := r.finish(exitDone); o.counter("CELLS_STORED") != 2*fixtureRows {
				t.Errorf("got %s", o)
			}
			f.wantCopy(t, target)
		},
		"copytable, direct and in bulk": func(t *testing.T) {
			own, target := c.TableName(t, ""), c.TableName(t, "")
			hbmr(t, c, "copytable", f.table, "--new.name", own).want(t, exitDone)
			r := newResumable(t, c, "copytable", own, "--new.name", target, "--direct", "--bulkload")
			r.killAt(savedStream, slowlyFromFiles)
			c.Write(t, own, testcluster.Cell{Row: []byte("later than the snapshot"), Family: "d", Timestamp: 1})
			r.finish(exitDone)
			f.wantCopy(t, target)
			if left := snapshotsOf(t, c).temporary(t, own); len(left) > 0 {
				t.Errorf("%q are left", left)
			}
		},
		"export, and an import to HFiles": func(t *testing.T) {
			dir, files, target := f.hdfsDir(t), f.hdfsDir(t), c.NewTable(t, []string{"d"})
			r := newResumable(t, c, "export", f.table, dir)
			r.killAt(savedStream, slowly)
			r.finish(exitDone)
			f.wantExport(t, dir)
			r = newResumable(t, c, "import", target, dir, "--hfile-output", files)
			r.killAt(savedStream, slowlyFromFiles, "--split-size", "200KB")
			r.finish(exitDone)
			if o := hbmr(t, c, "completebulkload", files, target).want(t, exitDone); o.counter("HIDDEN_NAMES_SKIPPED") != 1 {
				t.Errorf("want only _SUCCESS beside the HFiles, got %s", o)
			}
			f.wantCopy(t, target)
		},
		"importtsv": func(t *testing.T) {
			input, target, unbroken, rejects := textInput(t), c.TableName(t, ""), c.TableName(t, ""), t.TempDir()
			flags := []string{"--columns", "HBASE_ROW_KEY,d:v", "--memory", "4MiB", "--split-size", "50KB"}
			r := newResumable(t, c, append([]string{"importtsv", target, input, "--rejects", rejects + "/ours"}, flags...)...)
			r.killAt(savedSorted, "--rate=100KB", "-p", "1")
			o := r.finish(exitRejected)
			// All cells have the first run's time.
			cells := c.Cells(t, target, testcluster.Scan{Raw: true})
			flags = append(flags, "--timestamp", fmt.Sprint(cells[0].Timestamp))
			wantSameCounters(t, o, hbmr(t, c, append([]string{"importtsv", unbroken, input, "--rejects", rejects + "/unbroken"}, flags...)...))
			wantSameCells(t, c, unbroken, testcluster.Scan{}, c, target)
			if saved := filesUnder(t, rejects); len(cells) != 15_000 || saved["ours"] != saved["unbroken"] || saved["ours.log"] != saved["unbroken.log"] {
				t.Errorf("%d cells were loaded, and the rejects are %q", len(cells), saved)
			}
		},
		"walplayer": func(t *testing.T) {
			target := c.NewTable(t, []string{"d"})
			r := newResumable(t, c, "walplayer", allLogs, f.table, target)
			r.killAt(savedStream, slowlyFromFiles)
			if o := r.finish(exitDone); o.counter("CELLS_WRITTEN") != 2*fixtureRows || o.counter("CELLS_STORED") != 2*fixtureRows {
				t.Errorf("got %s", o)
			}
			f.wantCopy(t, target)
		},
		"exportsnapshot": func(t *testing.T) {
			own := c.NewTable(t, []string{"d", "large"})
			c.Fill(t, own, testcluster.Rows{Family: "d", Count: 10, Columns: 1, ValueSize: 10})
			c.Fill(t, own, testcluster.Rows{Family: "large", Count: 1000, Columns: 1, ValueSize: 2000})
			root := f.hdfsDir(t)
			r := newResumable(t, c, "exportsnapshot", "--table", own, "--copy-to", root, "--split-size", "1")
			r.killAt(savedStream, "--rate=10KB")
			o := r.finish(exitDone)
			drafts, err := clusterPath(t, c, root).Join("archive/data/*/*/*/*/.*").Glob(t.Context())
			if o.counter("FILES_COPIED") != 2 || err != nil || len(drafts) > 0 || len(snapshotsOf(t, c).temporary(t, own)) > 0 {
				t.Errorf("drafts: %v, %v; %s", drafts, err, o)
			}
			target := c.TableName(t, "")
			hbmr(t, c, "copytable", "--snapshot", strings.TrimSpace(o.stdout), "--rootdir", root, "--new.name", target).want(t, exitDone)
			wantSameCells(t, c, own, testcluster.Scan{}, c, target)
		},
		"hashtable": func(t *testing.T) {
			own := c.NewTable(t, []string{"d"}, testcluster.RowKey(1))
			c.Fill(t, own, testcluster.Rows{Family: "d", Count: fixtureRows, Columns: 1, ValueSize: 5})
			dir, unbroken := t.TempDir()+"/hashes", t.TempDir()+"/hashes"
			r := newResumable(t, c, "hashtable", own, "file://"+dir)
			r.killAt(savedStream, slowly)
			wantSameCounters(t, r.finish(exitDone), hbmr(t, c, "hashtable", own, "file://"+unbroken))
			_, got := readHashes(t, "file://"+dir)
			if _, want := readHashes(t, "file://"+unbroken); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Error("the hashes differ")
			}
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

func TestAKilledLoadResumes(t *testing.T) {
	c := testcluster.Main(t)
	const regions = 6
	var borders [][]byte
	var want []string
	files := map[string][]byte{}
	for i := range regions {
		row := fmt.Sprint("row", i)
		// The large files keep the rate waiting.
		value := strings.Repeat("v", 1+min(i, 1)*200_000)
		borders, want, files[fmt.Sprintf("d/%x", 0xa0+i)] = append(borders, []byte(row)), append(want, row+"/="+value), hfileOf(t, hfile.Options{}, "d", value, row)
	}
	table, folder := c.NewTable(t, []string{"d"}, borders[1:]...), folderOf(t, c, files)
	r := newResumable(t, c, "completebulkload", folder.String(), table)
	r.killAt("loaded a region's files", "--rate=10KB", "-p", "1")
	// As if the kill had come while a file was on its way.
	root := folder
	for root != root.Dir() {
		root = root.Dir()
	}
	staging, err := root.Join("hbase/staging/*__" + table + "__*").Glob(t.Context())
	must(t, err)
	must(t, folder.Join("d/a5").Rename(t.Context(), staging[0].Path.Join("d", stagedName(folder.Join("d/a5").String()))))
	if o := r.finish(exitDone); o.counter("HFILES_LOADED") != regions || countHFiles(t, folder) != 0 || len(c.StoreFiles(t, table)) != regions {
		t.Errorf("got %s", o)
	}
	wantValues(t, c, table, want...)
	wantNoStaging(t, c, table)

	// Wherever in its load this kill lands, no file is loaded twice or left out.
	target := c.NewTable(t, []string{"d"}, borders[1:]...)
	r = newResumable(t, c, "copytable", table, "--new.name", target, "--bulkload")
	r.killAt("loaded a region's files")
	if o := r.run("--resume").want(t, exitDone); strings.Contains(o.stderr, "resuming") && len(c.StoreFiles(t, target)) != regions {
		t.Errorf("the table has the files %q after %s", c.StoreFiles(t, target), o)
	}
	wantValues(t, c, target, want...)
	wantNoStaging(t, c, target)
}

func TestStoppingAndStartingAgain(t *testing.T) {
	f := newResumeFixture(t)
	c := f.c
	together(t, map[string]func(*testing.T){
		"the last line resumes": func(t *testing.T) {
			dir := t.TempDir() + "/it's $HOME"
			r := newResumable(t, c, "export", f.table, "file://"+dir, "--filter", "PrefixFilter('row')", "-Dfs.s3a.secret.key=hunter2")
			program, wait := r.startUntil(savedStream, slowly)
			r.run().want(t, exitFailed, "the same job is running already")
			must(t, program.Process.Signal(syscall.SIGTERM))
			o := wait().want(t, exitSignal+int(syscall.SIGTERM))
			_, line, _ := strings.Cut(o.stderr, "hbmr: to resume, run: ")
			if strings.Count(line, "\n") != 1 || strings.Contains(o.stderr, "hunter2") || !strings.HasSuffix(line, "--resume # and the value of -Dfs.s3a.secret.key\n") {
				t.Fatalf("got %s", o)
			}
			r.run("--resume", "--format", "jsonl").want(t, exitFailed, "other options (without --format=jsonl)")
			shell := exec.CommandContext(t.Context(), "sh", "-c", strings.NewReplacer(slowly, "", "30ms", "1h").Replace(line))
			shell.Env = append([]string{"PATH=" + filepath.Dir(program.Path)}, program.Env...)
			if output, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(output), "resuming with") {
				t.Fatalf("%s: %v: %s", line, err, output)
			}
			r.wantClean()
			f.wantExport(t, "file://"+dir)
		},
		"a timeout": func(t *testing.T) {
			r := newResumable(t, c, "rowcounter", f.table, "--resume")
			r.run(slowly, "--timeout", "300ms").want(t, exitFailed, "stopped by --timeout 300ms")
			if o := r.run("--timeout", "1h").want(t, exitDone); o.stdout != fmt.Sprintln(fixtureRows) {
				t.Errorf("got %s", o)
			}
			r.wantClean()
		},
		"two counts at once": func(t *testing.T) {
			r := newResumable(t, c, "rowcounter", f.table)
			program, wait := r.startUntil(savedStream, slowly)
			if o := r.run().want(t, exitDone, "saves no progress"); o.stdout != fmt.Sprintln(fixtureRows) {
				t.Errorf("got %s", o)
			}
			r.run("--resume").want(t, exitFailed, "the same job is running already")
			must(t, program.Process.Kill())
			wait()
			r.finish(exitDone)

			own := c.TableName(t, "")
			hbmr(t, c, "copytable", f.table, "--new.name", own).want(t, exitDone)
			r = newResumable(t, c, "rowcounter", own, "--direct")
			program, wait = r.startUntil("took the snapshot", "--rate=1")
			r.run().want(t, exitFailed, "the same job is running already")
			must(t, program.Process.Kill())
			wait()
			r.run().want(t, exitDone)
		},
		"a fresh start cleans up": func(t *testing.T) {
			own, target, s := c.TableName(t, ""), c.TableName(t, ""), snapshotsOf(t, c)
			hbmr(t, c, "copytable", f.table, "--new.name", own).want(t, exitDone)
			r := newResumable(t, c, "copytable", own, "--new.name", target, "--direct", "--bulkload")
			r.killAt(savedStream, slowlyFromFiles)
			r.killAt(savedStream, slowlyFromFiles)
			kept := s.temporary(t, own)
			if len(kept) != 1 {
				t.Fatalf("the snapshots are %q", kept)
			}
			must(t, s.client.DeleteSnapshot(t.Context(), kept[0]))
			if o := r.run("--resume").want(t, exitFailed, kept[0]+" has been deleted, or has expired", "without --resume"); strings.Contains(o.stderr, "to resume") {
				t.Errorf("got %s", o)
			}
			r.run().want(t, exitDone)
			r.wantClean()
			f.wantCopy(t, target)
		},
		"a fresh start with other options": func(t *testing.T) {
			dir := f.hdfsDir(t)
			r := newResumable(t, c, "export", f.table, dir)
			r.killAt(savedStream, slowly, "--format", "jsonl")
			r.run().want(t, exitDone)
			r.wantClean()
			f.wantExport(t, dir)
		},
		"changed input and a dropped target": func(t *testing.T) {
			input, target := textInput(t), c.TableName(t, "")
			r := newResumable(t, c, "importtsv", target, input, "--columns", "HBASE_ROW_KEY,d:v", "--rejects", t.TempDir()+"/rejects")
			r.killAt(savedSorted, "--rate=100KB")
			c.Drop(t, target)
			r.run("--resume").want(t, exitFailed, "has been dropped since the job began")
			must(t, os.WriteFile(strings.TrimPrefix(input, "file://")+"/more.tsv", []byte("key1\t1\n"), 0o600))
			r.run("--resume").want(t, exitFailed, "the input has changed", "more.tsv is new")
			r.run().want(t, exitRejected)
			r.wantClean()
		},
		"pipes, and no state folder": func(t *testing.T) {
			hbmr(t, c, "export", f.table, "-", "--resume", "--stoprow", "a").want(t, exitDone, "cannot be resumed")
			file := filepath.Join(t.TempDir(), "file")
			must(t, os.WriteFile(file, nil, 0o600))
			for flag, succeeds := range map[string]bool{"--quiet": true, "--resume": false} {
				program := hbmrCommand(t, c, "rowcounter", f.table, flag)
				program.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "HOME=" + file, "TMPDIR=" + file}
				if output, err := program.CombinedOutput(); (err == nil) != succeeds || !succeeds && !strings.Contains(string(output), "--work-dir") {
					t.Errorf("%s: %v: %s", flag, err, output)
				}
			}
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

// stagedName is how a user's file is named in a staging folder.
func stagedName(url string) string {
	sum := sha256.Sum256([]byte(url))
	return "hbmr" + base32.StdEncoding.EncodeToString(sum[:])[:26] + "ANYTHING"
}

//go:build faults

package faults

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// traits say what a job depends on, and so which faults can touch it.
type traits int

const (
	scans traits = 1 << iota // reads through region servers
	puts                     // writes through them
	loads                    // has them take HFiles
	snaps                    // takes a snapshot
	hdfs
	s3

	hbase = scans | puts | loads | snaps
)

// job is a command line. In it, TARGET is a table of the run's own, LOCAL, HDFS
// and S3 are its folders, and INPUT is the lab's local folder.
type job struct {
	name, line string
	traits     traits
	// exit is the exit code of a complete run.
	exit int
	// inBytes says that --rate takes a size.
	inBytes bool
	// repairs says that a repeat finds less to do, and so has other counters.
	repairs bool
	// countsFiles says that its counters follow the source's files, which flushes and splits change.
	countsFiles   bool
	spills        bool
	creates       bool // its target
	stdin, stdout bool // carry cells
	inSelection   bool
	// prepare follows the creation of TARGET. check follows the job's end, and comes
	// before the digest of TARGET.
	prepare, check func(context.Context, *run) error
}

func allJobs() []job {
	const (
		small = " --memory 4MiB"
		tsv   = "importtsv TARGET file://INPUT/in.tsv --columns HBASE_ROW_KEY,a:c0,a:c1,b:c0 --timestamp 1700000000000 --rejects LOCAL/rejects" + small
	)
	return []job{
		{name: "rowcounter", line: "rowcounter source", traits: scans, check: countsTheRows, inSelection: true},
		{name: "rowcounter direct", line: "rowcounter source --direct", traits: snaps | hdfs, check: countsTheRows},
		{name: "cellcounter", line: "cellcounter source HDFS" + small, traits: scans | hdfs, check: reportsAsUnbroken},
		{name: "copytable", line: "copytable source --new.name TARGET", traits: scans | puts, inSelection: true},
		{name: "copytable to a new table", line: "copytable source --new.name TARGET --verify", traits: scans | puts, creates: true},
		{name: "copytable bulkload", line: "copytable source --new.name TARGET --bulkload", traits: scans | loads | hdfs},
		{name: "copytable direct bulkload", line: "copytable source --new.name TARGET --direct --bulkload", traits: snaps | loads | hdfs, inSelection: true},
		{name: "export to disk", line: "export source file://LOCAL/out --format jsonl", traits: scans, check: readsBack("import TARGET file://LOCAL/out")},
		{name: "export to HDFS", line: "export source HDFS", traits: scans | hdfs, check: readsBack("import TARGET HDFS"), inSelection: true},
		{name: "export direct to S3", line: "export source S3 --direct --format parquet", traits: snaps | hdfs | s3, check: readsBack("import TARGET S3")},
		{name: "export direct to a pipe", line: "export source - --direct", traits: snaps | hdfs, stdout: true, check: readsStdoutBack},
		{name: "import from S3", line: "import TARGET s3://hbmr-test/in/export", traits: puts | s3},
		{name: "import from a pipe", line: "import TARGET -" + small, traits: puts, stdin: true},
		{name: "import without the WAL", line: "import TARGET /in/export -Dimport.wal.durability=SKIP_WAL", traits: puts | hdfs},
		{name: "import bulkload", line: "import TARGET /in/export --bulkload", traits: loads | hdfs},
		{name: "importtsv", line: tsv, traits: puts, exit: 3, spills: true, check: savesTheBadLine},
		{name: "importtsv bulkload", line: tsv + " --bulkload", traits: loads | hdfs, exit: 3, spills: true, check: savesTheBadLine, inSelection: true},
		{name: "walplayer", line: "walplayer /in/logs source TARGET" + small, traits: puts | hdfs, spills: true, inSelection: true},
		{name: "walplayer bulkload", line: "walplayer /in/logs source TARGET --bulkload" + small, traits: loads | hdfs, spills: true},
		{name: "completebulkload", line: "completebulkload HDFS TARGET", traits: loads | hdfs, inBytes: true, prepare: copyHFiles},
		{name: "exportsnapshot to HDFS", line: "exportsnapshot --table source --target copy --copy-to HDFS", traits: snaps | hdfs, inBytes: true,
			countsFiles: true, check: holdsTheSnapshot},
		{name: "exportsnapshot to S3", line: "exportsnapshot --snapshot kept --copy-from /in/root --copy-to S3", traits: hdfs | s3, inBytes: true,
			check: readsBack("copytable kept --snapshot --rootdir S3 --new.name TARGET")},
		{name: "verify and repair", line: "verify source TARGET --repair --delete", traits: scans | puts, repairs: true, prepare: makeStale, inSelection: true},
		{name: "hashtable", line: "hashtable source HDFS", traits: scans | hdfs, prepare: makeStale, check: hashesServe},
		{name: "synctable", line: "synctable /in/hashes source TARGET", traits: scans | puts | hdfs, repairs: true, prepare: makeStale},
		{name: "verifyrep", line: "verifyrep CLUSTER source --peerTableName replica", traits: scans, exit: 4, check: findsAsUnbroken},
	}
}

// hasTarget reports whether the job, or else the check that reads its output back, fills TARGET.
func (j job) hasTarget() bool {
	return strings.Contains(j.line, "TARGET") || strings.HasPrefix(j.line, "export") || strings.HasPrefix(j.line, "hashtable")
}

func makeStale(_ context.Context, r *run) error { return r.makeStale(r.target) }

// copyHFiles gives the run files to move. Those of one source region span two of the target's.
func copyHFiles(ctx context.Context, r *run) error {
	files, err := r.path("/in/hfiles/[ab]/*").Glob(ctx)
	for _, file := range files {
		if err := copyFile(ctx, file.Path, r.path(r.expand("HDFS")).Join(file.Path.Dir().Base(), file.Path.Base())); err != nil {
			return err
		}
	}
	return err
}

func readsBack(line string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		_, err := r.plainly(ctx, strings.Fields(r.expand(line))...)
		return err
	}
}

func holdsTheSnapshot(ctx context.Context, r *run) error {
	files, err := r.path(r.expand("HDFS/archive/data/default/source/*/*/*")).Glob(ctx)
	if err != nil {
		return err
	}
	if counted := r.last().summary().steadyCounters()["FILES_COPIED"]; r.complete() && counted != int64(len(files)) {
		return fmt.Errorf("it counts %d files, and the copy has %d", counted, len(files))
	}
	return readsBack("copytable copy --snapshot --rootdir HDFS --new.name TARGET")(ctx, r)
}

func readsStdoutBack(ctx context.Context, r *run) error {
	command := r.command(ctx, "import", r.target, "-")
	command.Stdin = strings.NewReader(r.last().stdout.String())
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("import what it printed: %w: %s", err, out)
	}
	return nil
}

func countsTheRows(_ context.Context, r *run) error {
	if got, want := string(r.last().summary().Result), fmt.Sprintf(`{"rows":%d}`, r.want.Rows); got != want {
		return fmt.Errorf("the result is %s, want %s", got, want)
	}
	return nil
}

func findsAsUnbroken(_ context.Context, r *run) error {
	if got, want := r.last().summary().Result, r.model().last().summary().Result; !bytes.Equal(got, want) {
		return fmt.Errorf("the result is %.300s, want %.300s", got, want)
	}
	return nil
}

func reportsAsUnbroken(ctx context.Context, r *run) error {
	got, err := readFile(ctx, r.path(r.expand("HDFS/part-r-00000")))
	if err != nil {
		return err
	}
	want, err := readFile(ctx, r.path(r.model().expand("HDFS/part-r-00000")))
	if err == nil && (!bytes.Equal(got, want) || bytes.Count(got, []byte("\n")) < int(r.want.Cells)) {
		return fmt.Errorf("the report of %d bytes is not the unbroken run's, of %d", len(got), len(want))
	}
	return err
}

func savesTheBadLine(_ context.Context, r *run) error {
	saved, err := os.ReadFile(filepath.Join(r.expand("LOCAL"), "rejects"))
	if err == nil && string(saved) != badLine {
		return fmt.Errorf("the rejects are %q", saved)
	}
	return err
}

// hashesServe repairs a stale table by the hashes, all of which must then match.
// The files themselves depend on where regions begin.
func hashesServe(ctx context.Context, r *run) error {
	sync := []string{"synctable", r.expand("HDFS"), source, r.target, "--json"}
	if _, err := r.plainly(ctx, sync...); err != nil {
		return err
	}
	out, err := r.plainly(ctx, sync...)
	if counters := parseSummary(string(out)).steadyCounters(); err == nil && (counters["HASHES_NOT_MATCHED"] != 0 || counters["HASHES_MATCHED"] == 0) {
		return fmt.Errorf("the hashes do not match their table: %s", out)
	}
	return err
}

// checkResult compares a complete run with the Java client's digest and with an unbroken run's counters.
func (r *run) checkResult(ctx context.Context) error {
	got, want := r.last().summary().steadyCounters(), r.model().last().summary().steadyCounters()
	mayDiffer := r.countsFiles || r.repairs && (len(r.processes) > 1 || r.logged("repeating"))
	if !maps.Equal(got, want) && !mayDiffer || len(want) == 0 {
		return fmt.Errorf("the counters are\n%v, want\n%v", got, want)
	}
	return r.checkOutput(ctx)
}

func (r *run) checkOutput(ctx context.Context) error {
	if r.check != nil {
		if err := r.check(ctx, r); err != nil {
			return err
		}
	}
	if !r.hasTarget() {
		return nil
	}
	got, err := r.java.Digest(r.target, testcluster.Scan{})
	if err == nil && got != r.want {
		return fmt.Errorf("%s holds %+v, want %+v", r.target, got, r.want)
	}
	return err
}

// steadyCounters leaves out those that count effort, files or regions, and not data.
func (s summary) steadyCounters() map[string]int64 {
	unsteady := strings.Fields("FILE_BYTES_WRITTEN BYTES_EXPECTED SPILLS BYTES_SPILLED QUOTA_REPLIES OVERLOAD_REPLIES")
	// exportsnapshot skips what an earlier attempt has copied.
	skippedAsCopied := strings.NewReplacer("FILES_SKIPPED", "FILES_COPIED", "BYTES_SKIPPED", "BYTES_COPIED")
	steady := map[string]int64{}
	for group, counters := range s.Counters {
		for name, value := range counters {
			if group != "HBaseCounters" && !slices.Contains(unsteady, name) && value != 0 {
				steady[skippedAsCopied.Replace(name)] += value
			}
		}
	}
	return steady
}

package main

import "fmt"

// row is one job, as both sides run it. Command lines are split at spaces.
type row struct {
	name   string
	needs  []input
	target *layout  // of an empty table that each run gets
	java   []string // tools, whose times add up
	hbmr   string   // with no tuning flags
	check  check
	goal   ratios
	// floor is an estimate of the least seconds that any client could take, if there is one.
	floor    float64
	kerberos string // the protection of the cluster that it needs, if any
	distant  bool   // both sides get every reply late
}

// ratios are Java's times divided by hbmr's.
type ratios struct{ wall, cpu float64 }

// The goals are set for fullLines. Below minLines a region could be empty.
const (
	fullLines = 4_000_000
	minLines  = 1_000
)

// Where the runs write. Paths are on HDFS, the cluster's default file system.
const (
	target = "target"
	output = "/bench/output"
)

// In a command line, these stand for the cluster's key, a local folder and the S3 bucket.
const (
	clusterKey  = "CLUSTER_KEY"
	localOutput = "LOCAL_OUTPUT"
	s3Output    = "S3_OUTPUT"
)

func headlineRows(lines int) []row {
	var (
		plain   = plainRows()
		source  = newTable("source", plain, lines)
		small   = newTable("small", plain, scale(1_500, lines))
		quarter = newTable("quarter", plain, scale(1_000_000, lines))
		// The same cells as the source's, in files of their own.
		twin = newTable("twin", plain, lines)
		// The same 20 MB, as small files and as the table that they must give.
		loaf   = newTable("files", plain, scale(217_000, lines))
		crumbs = text{shape: plain, lines: loaf.from.lines, files: scale(1_000, lines)}
	)
	small.regions = 4
	private := exportLive(source).as("export privacy", 2, 3, 0)
	private.kerberos = "privacy"
	return []row{
		countLive(small).as("small count", 30, 5, 0),
		countLive(source).as("count", 1.7, 5, 3.5),
		countSnapshot(source).as("count snapshot", 10, 5, 0.5),
		countCells(source).as("cellcounter", 10, 5, 0.6),
		copyLive(source).as("copy", 1.4, 5, 22),
		copySnapshotBulk(source).as("copy snapshot bulk", 8, 5, 2),
		exportLive(source).as("export", 2, 3, 5),
		exportSnapshot(source).as("export snapshot", 5, 3, 2),
		importLive(source).as("import", 1.4, 5, 20),
		importBulk(source).as("import bulk", 12, 5, 2.5),
		tsvLive(quarter.from, quarter).as("tsv", 2, 5, 0),
		tsvBulk(source.from, source).as("tsv bulk", 10, 5, 2.5),
		tsvLive(crumbs, loaf).as("1000 files", 15, 5, 0),
		replayLive(quarter).as("wal", 2, 5, 0),
		replayBulk(quarter).as("wal bulk", 10, 5, 1),
		verifyLive(source, twin).as("verify", 1.7, 5, 8),
		verifySnapshots(source, twin).as("verify snapshots", 8, 5, 0),
		private,
	}
}

// scale returns a size, given for fullLines, in proportion to lines.
func scale(full, lines int) int { return max(1, full*lines/fullLines) }

func (r row) as(name string, wall, cpu, floor float64) row {
	r.name, r.goal, r.floor = name, ratios{wall, cpu}, floor
	return r
}

// javaKey is the same for rows in which Java does the same work, and which share its runs.
func (r row) javaKey() string { return fmt.Sprint(r.java, r.target, r.kerberos, r.distant) }

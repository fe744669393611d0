package main

import "fmt"

// row is one job, as both sides run it. Command lines are split at spaces.
type row struct {
	name       string
	needs      []input
	usesTarget bool     // each run gets an empty target table
	java       []string // tools, whose times add up
	hbmr       string   // with no tuning flags
	check      check
	goal       ratios
	kerberos   string // the protection of the cluster that it needs, if any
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

// Java at its best. The cluster's mapred-site.xml adds two slots and a large sort buffer.
const (
	javaCount  = "RowCounter -Dhbase.client.scanner.caching=5000 "
	javaExport = "Export -Dhbase.export.scanner.caching=5000" +
		" -Dmapreduce.output.fileoutputformat.compress=true" +
		" -Dmapreduce.output.fileoutputformat.compress.type=BLOCK" +
		" -Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.SnappyCodec "
	javaCellCounter = "CellCounter -Dhbase.mapreduce.scan.cachedrows=5000 -Dhbase.mapreduce.scan.row.stop=" + firstSplit + " "
	javaTSV         = "ImportTsv -Dimporttsv.columns=" + columns + " -Dimporttsv.timestamp=" + timestamp + " "
	javaLoad        = "BulkLoadHFilesTool " + output + " "
	javaVerify      = "VerifyReplication -Dhbase.client.scanner.caching=5000 -Dhbase.mapreduce.scan.cachedrows=5000 "
)

// clusterKey stands for the cluster's key in Java's command lines.
const clusterKey = "CLUSTER_KEY"

func javaBulkTSV(table string, from text) []string {
	return []string{javaTSV + "-Dimporttsv.bulk.output=" + output + " " + table + " " + from.dir(), javaLoad + table}
}

func hbmrTSV(from text) string {
	return fmt.Sprintf("importtsv %s %s --columns %s --timestamp %s", target, from.dir(), columns, timestamp)
}

func allRows(lines int) []row {
	scaled := func(full int) int { return max(1, full*lines/fullLines) }
	var (
		source  = table{name: "source", lines: lines, regions: regions}
		small   = table{name: "small", lines: scaled(1_500), regions: 4}
		quarter = table{name: "quarter", lines: scaled(1_000_000), regions: regions}
		// The same 20 MB, as small files and as the table that they must give.
		crumbs = text{lines: scaled(217_000), files: scaled(1_000)}
		loaf   = table{name: "files", lines: crumbs.lines, regions: regions}

		export = javaOutput{dir: "/bench/export", tool: javaExport, from: source}
		report = javaOutput{dir: "/bench/report", tool: javaCellCounter, from: source}
		frozen = snapshot{name: "frozen", of: source}
		wal    = logs{from: quarter.text()}

		// The same cells as the source's, in files of their own.
		twin       = table{name: "twin", lines: lines, regions: regions}
		frozenTwin = snapshot{name: "frozen-twin", of: twin}
		javaTwins  = javaVerify + "--peerTableName=" + twin.name + " " + clusterKey + " " + source.name
	)
	return []row{
		{
			name: "small count", goal: ratios{30, 5}, needs: []input{small},
			java:  []string{javaCount + small.name},
			hbmr:  "rowcounter " + small.name,
			check: counted(small),
		},
		{
			name: "count", goal: ratios{1.7, 5}, needs: []input{source},
			java:  []string{javaCount + source.name},
			hbmr:  "rowcounter " + source.name,
			check: counted(source),
		},
		{
			name: "count snapshot", goal: ratios{10, 5}, needs: []input{frozen},
			java:  []string{javaCount + source.name},
			hbmr:  "rowcounter --snapshot " + frozen.name,
			check: counted(source),
		},
		{
			name: "cellcounter", goal: ratios{10, 5}, needs: []input{report},
			java:  []string{javaCellCounter + source.name + " " + output},
			hbmr:  "cellcounter " + source.name + " " + output + " --stoprow " + firstSplit,
			check: reported(report),
		},
		{
			name: "copy", goal: ratios{1.4, 5}, needs: []input{source}, usesTarget: true,
			java:  []string{"CopyTable --cacheRow=5000 --new.name=" + target + " " + source.name},
			hbmr:  "copytable " + source.name + " --new.name " + target,
			check: loaded(source),
		},
		{
			name: "copy snapshot bulk", goal: ratios{8, 5}, needs: []input{frozen}, usesTarget: true,
			java:  []string{"CopyTable --snapshot --bulkload --new.name=" + target + " " + frozen.name},
			hbmr:  "copytable --snapshot --bulkload --new.name " + target + " " + frozen.name,
			check: loaded(source),
		},
		{
			name: "export", goal: ratios{2, 3}, needs: []input{source},
			java:  []string{javaExport + source.name + " " + output},
			hbmr:  "export " + source.name + " " + output,
			check: exported(source),
		},
		{
			name: "export snapshot", goal: ratios{5, 3}, needs: []input{frozen},
			java:  []string{javaExport + source.name + " " + output},
			hbmr:  "export --snapshot " + frozen.name + " " + output,
			check: exported(source),
		},
		{
			name: "import", goal: ratios{1.4, 5}, needs: []input{export}, usesTarget: true,
			java:  []string{"Import " + target + " " + export.dir},
			hbmr:  "import " + target + " " + export.dir,
			check: loaded(source),
		},
		{
			name: "import bulk", goal: ratios{12, 5}, needs: []input{export}, usesTarget: true,
			java:  []string{"Import -Dimport.bulk.output=" + output + " " + target + " " + export.dir, javaLoad + target},
			hbmr:  "import " + target + " " + export.dir + " --bulkload",
			check: loaded(source),
		},
		{
			name: "tsv", goal: ratios{2, 5}, needs: []input{quarter}, usesTarget: true,
			java:  []string{javaTSV + target + " " + quarter.text().dir()},
			hbmr:  hbmrTSV(quarter.text()),
			check: loaded(quarter),
		},
		{
			name: "tsv bulk", goal: ratios{10, 5}, needs: []input{source}, usesTarget: true,
			java:  javaBulkTSV(target, source.text()),
			hbmr:  hbmrTSV(source.text()) + " --bulkload",
			check: loaded(source),
		},
		{
			name: "1000 files", goal: ratios{15, 5}, needs: []input{crumbs, loaf}, usesTarget: true,
			java:  []string{javaTSV + target + " " + crumbs.dir()},
			hbmr:  hbmrTSV(crumbs),
			check: loaded(loaf),
		},
		{
			name: "wal", goal: ratios{2, 5}, needs: []input{quarter, wal}, usesTarget: true,
			java:  []string{"WALPlayer " + wal.String() + " " + target},
			hbmr:  "walplayer " + wal.String() + " " + target,
			check: loaded(quarter),
		},
		{
			name: "wal bulk", goal: ratios{10, 5}, needs: []input{quarter, wal}, usesTarget: true,
			java:  []string{"WALPlayer -Dwal.bulk.output=" + output + " " + wal.String() + " " + target, javaLoad + target},
			hbmr:  "walplayer " + wal.String() + " " + target + " --bulkload",
			check: loaded(quarter),
		},
		{
			name: "verify", goal: ratios{1.7, 5}, needs: []input{source, twin},
			java:  []string{javaTwins},
			hbmr:  "verify " + source.name + " " + twin.name,
			check: verified(source, twin),
		},
		{
			name: "verify snapshots", goal: ratios{8, 5}, needs: []input{frozen, frozenTwin},
			java:  []string{javaTwins},
			hbmr:  "verify --snapshot " + frozen.name + " --peer.snapshot " + frozenTwin.name,
			check: verified(source, twin),
		},
		{
			name: "export privacy", goal: ratios{2, 3}, needs: []input{source}, kerberos: "privacy",
			java:  []string{javaExport + source.name + " " + output},
			hbmr:  "export " + source.name + " " + output,
			check: exported(source),
		},
	}
}

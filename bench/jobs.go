package main

import (
	"cmp"
	"fmt"
)

// Java at its best. The cluster's mapred-site.xml adds two slots and a large sort buffer.
const (
	javaCount  = "RowCounter -Dhbase.client.scanner.caching=5000 "
	javaCopy   = "CopyTable --new.name=" + target
	javaLoad   = "BulkLoadHFilesTool " + output + " "
	javaScans  = " -Dhbase.client.scanner.caching=5000 -Dhbase.mapreduce.scan.cachedrows=5000 "
	javaSnappy = "SnappyCodec"
)

func javaExport(t table, dir, codec string) string {
	const compress = " -Dmapreduce.output.fileoutputformat.compress"
	return fmt.Sprintf("Export -Dhbase.export.scanner.caching=5000%[1]s=true%[1]s.type=BLOCK%[1]s.codec=org.apache.hadoop.io.compress.%s %s %s %d",
		compress, codec, t, dir, cmp.Or(t.versions, 1))
}

func javaVersions(t table) string { return fmt.Sprintf(" --versions=%d ", cmp.Or(t.versions, 1)) }

func javaTSV(from text) string {
	return "ImportTsv -Dimporttsv.columns=" + from.shape.columns + " -Dimporttsv.timestamp=" + timestamp + " "
}

func javaBulkTSV(table string, from text) []string {
	return []string{fmt.Sprintf("%s-Dimporttsv.bulk.output=%s %s %s", javaTSV(from), output, table, from), javaLoad + table}
}

func countLive(t table) row {
	return row{name: "count", needs: []input{t}, java: []string{javaCount + t.name}, hbmr: "rowcounter " + t.name, check: counted(t)}
}

func countSnapshot(t table) row { return countLive(t).fromSnapshot(t, "rowcounter --snapshot %s") }

// fromSnapshot has hbmr alone read a snapshot, since that Java tool cannot.
func (r row) fromSnapshot(t table, command string) row {
	r.name, r.needs, r.hbmr = r.name+" snapshot", []input{snapshot{t}}, fmt.Sprintf(command, snapshot{t})
	return r
}

func countCells(t table) row {
	tool := "CellCounter -Dhbase.mapreduce.scan.cachedrows=5000 -Dhbase.mapreduce.scan.row.stop=" + firstSplit + " " + t.name + " "
	report := written{dir: "/bench/report", by: java, command: tool + "/bench/report", from: t}
	return row{
		name: "cellcounter", needs: []input{report}, check: reported(report),
		java: []string{tool + output},
		hbmr: "cellcounter " + t.name + " " + output + " --stoprow " + firstSplit,
	}
}

// into is a row whose runs must fill the target with the cells of t.
func into(t table, name string, needs input, ours string, theirs ...string) row {
	return row{name: name, needs: []input{t, needs}, target: &t.layout, hbmr: ours, java: theirs, check: loaded(t)}
}

func copyLive(t table) row {
	return into(t, "copy", t, "copytable "+t.name+" --new.name "+target, javaCopy+" --cacheRow=5000"+javaVersions(t)+t.name)
}

func copySnapshotBulk(t table) row {
	frozen := snapshot{t}
	return into(t, "copy snapshot bulk", frozen,
		"copytable --snapshot --bulkload --new.name "+target+" "+frozen.String(),
		javaCopy+" --snapshot --bulkload"+javaVersions(t)+frozen.String())
}

func exportLive(t table) row {
	return row{
		name: "export", needs: []input{t}, check: exported(t),
		java: []string{javaExport(t, output, javaSnappy)},
		hbmr: "export " + t.name + " " + output,
	}
}

func exportSnapshot(t table) row {
	return exportLive(t).fromSnapshot(t, "export --snapshot %s "+output)
}

func exportByJava(t table) written {
	dir := "/bench/export-" + t.name
	return written{dir: dir, by: java, command: javaExport(t, dir, javaSnappy), from: t}
}

func importLive(t table) row {
	export := exportByJava(t)
	return into(t, "import", export, "import "+target+" "+export.dir, "Import "+target+" "+export.dir)
}

func importBulk(t table) row {
	export := exportByJava(t)
	return into(t, "import bulk", export, "import "+target+" "+export.dir+" --bulkload",
		"Import -Dimport.bulk.output="+output+" "+target+" "+export.dir, javaLoad+target)
}

func hbmrTSV(from text) string {
	return fmt.Sprintf("importtsv %s %s --columns %s --timestamp %s", target, from, from.shape.columns, timestamp)
}

func tsvLive(from text, gives table) row {
	return into(gives, "tsv", from, hbmrTSV(from), javaTSV(from)+target+" "+from.String())
}

func tsvBulk(from text, gives table) row {
	return into(gives, "tsv bulk", from, hbmrTSV(from)+" --bulkload", javaBulkTSV(target, from)...)
}

func replayLive(t table) row {
	wal := logs{from: t.from}
	return into(t, "wal", wal, fmt.Sprintf("walplayer %s %s", wal, target), fmt.Sprintf("WALPlayer %s %s", wal, target))
}

func replayBulk(t table) row {
	wal := logs{from: t.from}
	return into(t, "wal bulk", wal, fmt.Sprintf("walplayer %s %s --bulkload", wal, target),
		fmt.Sprintf("WALPlayer -Dwal.bulk.output=%s %s %s", output, wal, target), javaLoad+target)
}

func verifyLive(t, twin table) row {
	return row{
		name: "verify", needs: []input{t, twin}, check: verified(t, twin),
		java: []string{fmt.Sprintf("VerifyReplication%s--peerTableName=%s %s %s", javaScans, twin, clusterKey, t)},
		hbmr: fmt.Sprintf("verify %s %s", t, twin),
	}
}

func verifySnapshots(t, twin table) row {
	r := verifyLive(t, twin)
	r.name, r.needs = "verify snapshots", []input{snapshot{t}, snapshot{twin}}
	r.hbmr = fmt.Sprintf("verify --snapshot %s --peer.snapshot %s", snapshot{t}, snapshot{twin})
	return r
}

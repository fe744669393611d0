package main

import (
	"fmt"
	"slices"
	"strings"
)

// wideRows are shapes, formats and commands beyond the headline rows. Their one
// goal is never to be slower than Java.
func wideRows(lines int) []row {
	plain := plainRows()
	quarter := newTable("quarter", plain, scale(1_000_000, lines))
	many := quarter
	many.name, many.regions, many.loading = "many", scale(2_000, lines), live
	// Java's bulk copy into so many regions would have as many reducers.
	fromMany := copySnapshotBulk(many)
	fromMany.target = &quarter.layout
	// It writes a file for each region of the source, and by default loads 32 into one.
	fromMany.java[0] = strings.Replace(fromMany.java[0], " ", " -Dhbase.mapreduce.bulkload.max.hfiles.perRegion.perFamily=2000 ", 1)

	rows := slices.Concat(
		shapeRows(quarter, lines), textRows(quarter), encodingRows(quarter), formatRows(quarter), commandRows(quarter), distantRows(quarter),
		// These come last, since so many regions weigh on the server.
		group("2000 regions", countLive(many), countSnapshot(many), exportLive(many), exportSnapshot(many), fromMany),
	)
	for i := range rows {
		rows[i].goal = ratios{1, 1}
	}
	return rows
}

func group(name string, rows ...row) []row {
	for i := range rows {
		rows[i].name = name + ": " + rows[i].name
	}
	return rows
}

func shapeRows(quarter table, lines int) []row {
	versions := newTable("versions", versionedRows(), shapeVersions*scale(60_000, lines))
	versions.versions, versions.loading = shapeVersions, withDeletes
	columns := table{name: "columns", regions: 1, from: text{lines: scale(30, lines)}, loading: filled}
	single, scattered := quarter, quarter
	single.name, single.regions = "single", 1
	scattered.name, scattered.from.files, scattered.loading = "scattered", 10, fileByFile

	each := func(name string, t table) []row {
		return group(name, countLive(t), countSnapshot(t), exportLive(t), exportSnapshot(t), copyLive(t), copySnapshotBulk(t), importBulk(t))
	}
	return slices.Concat(
		each("1 KB rows", newTable("kilobyte", wordRows(10, 100), scale(200_000, lines))),
		each("tiny cells", newTable("tiny", wordRows(1, 1), scale(3_000_000, lines))),
		each("100000 columns", columns),
		each("1 MB values", newTable("megabyte", wordRows(1, 1<<20), scale(300, lines))),
		each("20 versions", versions),
		each("long prefixes", newTable("prefixed", prefixedRows(), scale(400_000, lines))),
		each("one region", single),
		each("ten files", scattered)[:6], // its export is like any other
	)
}

func textRows(quarter table) []row {
	both := func(name string, from text, gives table) []row {
		return group(name, tsvLive(from, gives), tsvBulk(from, gives))
	}
	sorted, skewed := newTable("sorted", sortedRows(quarter.rows()), quarter.rows()), newTable("skewed", skewedRows(), quarter.rows())
	zipped, csv := quarter.from, quarter.from
	zipped.saved, csv.saved = gzipped, quoted
	// Java cannot read quotes, and gets the same lines as plain TSV.
	quotes := both("quoted CSV", csv, quarter)
	for i, plain := range both("", quarter.from, quarter) {
		quotes[i].java = plain.java
	}
	return slices.Concat(both("sorted", sorted.from, sorted), both("skewed", skewed.from, skewed), both("gzip", zipped, quarter), quotes)
}

func encodingRows(quarter table) (rows []row) {
	for _, y := range []layout{{encoding: "NONE", codec: "NONE"}, {encoding: "PREFIX", codec: "GZ"}, {encoding: "DIFF", codec: "LZ4"}, {encoding: "ROW_INDEX_V1", codec: "ZSTD"}} {
		t := quarter
		t.name, t.layout = y.encoding, y
		rows = append(rows, group(y.encoding+" "+y.codec, countSnapshot(t), copySnapshotBulk(t))...)
	}
	return rows
}

// formatRows stand against Java's SequenceFiles on HDFS: with the same codec if it has that, or else Snappy.
func formatRows(t table) (rows []row) {
	const columns = " --columns " + plainColumns
	for _, f := range []struct{ name, flags, javaCodec string }{
		{"seq gzip", "--compress gzip", "GzipCodec"},
		{"seq lz4", "--compress lz4", "Lz4Codec"},
		{"seq zstd", "--compress zstd", javaSnappy},
		{"jsonl", "--format jsonl", javaSnappy},
		{"parquet", "--format parquet", javaSnappy},
		{"parquet rows", "--format parquet" + columns, javaSnappy},
		{"csv", "--format csv" + columns, javaSnappy},
	} {
		dir := fmt.Sprint("/bench/format-", len(rows))
		files := written{dir: dir, by: hbmr, command: fmt.Sprintf("export %s %s %s", t, dir, f.flags), from: t}
		out, in := exportLive(t), importBulk(t)
		out.java, out.hbmr, out.check = []string{javaExport(t, output, f.javaCodec)}, out.hbmr+" "+f.flags, importable(t, output)
		in.needs, in.hbmr, in.check = append(in.needs, files), "import "+target+" "+dir+" --bulkload", loadedValues(t)
		rows = append(rows, group(f.name, out, in)...)
	}
	return slices.Concat(rows, group("local disk", exportTo(t, localOutput)), group("S3", exportTo(t, s3Output)))
}

func exportTo(t table, folder string) row {
	r := exportLive(t)
	r.hbmr, r.check = "export "+t.name+" "+folder, importable(t, folder)
	return r
}

func commandRows(t table) []row {
	twin := t
	twin.name = "twin"
	hash := "HashTable" + javaScans + t.name + " "
	hashes := written{dir: "/bench/hashes", by: java, command: hash + "/bench/hashes", from: t}
	replica := verifyLive(t, twin)
	replica.name, replica.hbmr = "verifyrep", fmt.Sprintf("verifyrep --peerTableName=%s %s %s", twin, clusterKey, t)
	direct := countLive(t)
	direct.name, direct.hbmr = "count direct", direct.hbmr+" --direct"
	move := fmt.Sprintf(" -snapshot %s -copy-to %s", snapshot{t}, output)
	sync := fmt.Sprintf("%s %s %s", hashes, t, twin)
	return group("tools", replica, direct,
		row{name: "hashtable", needs: []input{t}, java: []string{hash + output}, hbmr: "hashtable " + t.name + " " + output, check: hashed(t)},
		row{name: "synctable", needs: []input{hashes, twin}, java: []string{"SyncTable" + javaScans + sync}, hbmr: "synctable " + sync, check: matched},
		row{name: "exportsnapshot", needs: []input{snapshot{t}}, java: []string{"ExportSnapshot" + move + " -mappers 2"}, hbmr: "exportsnapshot" + move, check: moved(t)},
		into(t, "library copy", t, libraryJob+" "+t.name+" "+target, copyLive(t).java...),
		into(t, "library copy snapshot bulk", snapshot{t}, fmt.Sprintf("%s %s %s --snapshot --bulkload", libraryJob, snapshot{t}, target), copySnapshotBulk(t).java...),
	)
}

func distantRows(t table) []row {
	toS3 := exportTo(t, s3Output)
	toS3.name = "export to S3"
	files := written{dir: "s3://" + bucket + "/export", by: hbmr, command: "export " + t.name + " s3://" + bucket + "/export", from: t}
	fromS3 := importBulk(t)
	fromS3.name, fromS3.needs, fromS3.hbmr = "import bulk from S3", append(fromS3.needs, files), "import "+target+" "+files.dir+" --bulkload"
	rows := group("20 ms away", countLive(t), countSnapshot(t), exportLive(t), exportSnapshot(t), toS3, copyLive(t), copySnapshotBulk(t), importBulk(t), fromS3)
	for i := range rows {
		rows[i].distant = true
	}
	return rows
}

package testcluster

// Fixture is the real Java client of a cluster, in one JVM that starts on first
// use. It is safe for concurrent use, and every call ends when its work is done.
// Tests use the Cluster methods of the same names, which fail the test instead.
type Fixture struct {
	cluster *Cluster
	pipe
}

// Fixture returns the cluster's Java client.
func (c *Cluster) Fixture() *Fixture { return &c.fixture }

// CreateTable creates a table, and its namespace if that is missing.
func (f *Fixture) CreateTable(table Table) error {
	return f.do(request{Op: "create", Table: table.Name, Schema: table})
}

// Drop removes a table, if it exists.
func (f *Fixture) Drop(table string) error { return f.do(request{Op: "drop", Table: table}) }

// Disable takes a table offline.
func (f *Fixture) Disable(table string) error { return f.do(request{Op: "disable", Table: table}) }

// Enable brings a disabled table back.
func (f *Fixture) Enable(table string) error { return f.do(request{Op: "enable", Table: table}) }

// Truncate empties and enables a disabled table, and keeps its split points.
func (f *Fixture) Truncate(table string) error { return f.do(request{Op: "truncate", Table: table}) }

// Restore sets a disabled table back to a snapshot.
func (f *Fixture) Restore(table, snapshot string) error {
	return f.do(request{Op: "restore", Table: table, Key: []byte(snapshot)})
}

// Exists reports whether a table exists.
func (f *Fixture) Exists(table string) (bool, error) {
	return call[bool](f, request{Op: "exists", Table: table})
}

// Describe returns a table's schema and split points.
func (f *Fixture) Describe(table string) (Description, error) {
	return call[Description](f, request{Op: "describe", Table: table})
}

// Write stores puts and markers.
func (f *Fixture) Write(table string, cells ...Cell) error {
	return f.do(request{Op: "write", Table: table, Cells: cells})
}

// Fill writes plain rows.
func (f *Fixture) Fill(table string, rows Rows) error {
	return f.do(request{Op: "fill", Table: table, Fill: rows, Timestamp: FillTimestamp})
}

// HugeRow writes one row of that many cells, each of 1 MiB of random bytes.
func (f *Fixture) HugeRow(table string, row []byte, family string, mebibytes int) error {
	return f.do(request{Op: "hugeRow", Table: table, Key: row, Timestamp: FillTimestamp,
		Fill: Rows{Family: family, Columns: mebibytes, ValueSize: 1 << 20}})
}

// Cells returns the cells of a scan.
func (f *Fixture) Cells(table string, scan Scan) ([]Cell, error) {
	return call[[]Cell](f, request{Op: "cells", Table: table, Scan: scan})
}

// Get returns every visible version in the given rows, by one Get each, which
// consults Bloom filters. With columns it returns only those.
func (f *Fixture) Get(table string, rows [][]byte, columns ...Column) ([]Cell, error) {
	return call[[]Cell](f, request{Op: "get", Table: table, Rows: rows, Scan: Scan{Columns: columns}})
}

// Digest sums up the cells of a scan, however many and large they are.
func (f *Fixture) Digest(table string, scan Scan) (Digest, error) {
	return call[Digest](f, request{Op: "digest", Table: table, Scan: scan})
}

// Flush writes a table's memstores to store files.
func (f *Fixture) Flush(table string) error { return f.do(request{Op: "flush", Table: table}) }

// MajorCompact rewrites a table's store files and waits until the old ones are
// gone, which an open scanner can delay.
func (f *Fixture) MajorCompact(table string) error {
	return f.do(request{Op: "majorCompact", Table: table})
}

// Split makes key the start of a region.
func (f *Fixture) Split(table string, key []byte) error {
	return f.do(request{Op: "split", Table: table, Key: key})
}

// Merge joins the region that holds key with the one before it, and so undoes
// a Split at the same key.
func (f *Fixture) Merge(table string, key []byte) error {
	return f.do(request{Op: "merge", Table: table, Key: key})
}

// Move moves the region that holds key to another server.
func (f *Fixture) Move(table string, key []byte) error {
	return f.do(request{Op: "move", Table: table, Key: key})
}

// Regions lists a table's regions in key order.
func (f *Fixture) Regions(table string) ([]Region, error) {
	return call[[]Region](f, request{Op: "regions", Table: table})
}

// StoreFiles lists the URLs, unescaped as Hadoop prints them, of the files in
// the family directories of a table's regions.
func (f *Fixture) StoreFiles(table string) ([]string, error) {
	return call[[]string](f, request{Op: "storeFiles", Table: table})
}

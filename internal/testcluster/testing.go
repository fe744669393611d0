package testcluster

import (
	"crypto/rand"
	"strings"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must takes the results of a call, as in must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// TableName returns an unused table name in namespace, which may be empty. It
// creates nothing. A table of that name is dropped when the test ends.
func (c *Cluster) TableName(t testing.TB, namespace string) string {
	name := "t_" + strings.ToLower(rand.Text()[:12])
	if namespace != "" {
		name = namespace + ":" + name
	}
	t.Cleanup(func() { c.Drop(t, name) })
	return name
}

// NewTable creates a table under a name from TableName, with families of
// default settings, and returns the name.
func (c *Cluster) NewTable(t testing.TB, families []string, splits ...[]byte) string {
	t.Helper()
	table := Table{Name: c.TableName(t, ""), Splits: splits}
	for _, name := range families {
		table.Families = append(table.Families, Family{Name: name})
	}
	c.CreateTable(t, table)
	return table.Name
}

// RunTool is [Cluster.Tool], failing the test on an error.
func (c *Cluster) RunTool(t testing.TB, class string, args ...string) Result {
	t.Helper()
	return must(c.Tool(t.Context(), class, args...))(t)
}

// RunJava is [Cluster.Java], failing the test on an error.
func (c *Cluster) RunJava(t testing.TB, source string, args ...string) Result {
	t.Helper()
	return must(c.Java(t.Context(), source, args...))(t)
}

// RunJava is [Java], failing the test on an error.
func RunJava(t testing.TB, source string, args ...string) Result {
	t.Helper()
	return must(Java(t.Context(), source, args...))(t)
}

// CreateTable is [Fixture.CreateTable], failing the test on an error.
func (c *Cluster) CreateTable(t testing.TB, table Table) {
	t.Helper()
	check(t, c.fixture.CreateTable(table))
}

// Drop is [Fixture.Drop], failing the test on an error.
func (c *Cluster) Drop(t testing.TB, table string) {
	t.Helper()
	check(t, c.fixture.Drop(table))
}

// Disable is [Fixture.Disable], failing the test on an error.
func (c *Cluster) Disable(t testing.TB, table string) {
	t.Helper()
	check(t, c.fixture.Disable(table))
}

// Exists is [Fixture.Exists], failing the test on an error.
func (c *Cluster) Exists(t testing.TB, table string) bool {
	t.Helper()
	return must(c.fixture.Exists(table))(t)
}

// Describe is [Fixture.Describe], failing the test on an error.
func (c *Cluster) Describe(t testing.TB, table string) Description {
	t.Helper()
	return must(c.fixture.Describe(table))(t)
}

// Write is [Fixture.Write], failing the test on an error.
func (c *Cluster) Write(t testing.TB, table string, cells ...Cell) {
	t.Helper()
	check(t, c.fixture.Write(table, cells...))
}

// Fill is [Fixture.Fill], failing the test on an error.
func (c *Cluster) Fill(t testing.TB, table string, rows Rows) {
	t.Helper()
	check(t, c.fixture.Fill(table, rows))
}

// HugeRow is [Fixture.HugeRow], failing the test on an error.
func (c *Cluster) HugeRow(t testing.TB, table string, row []byte, family string, mebibytes int) {
	t.Helper()
	check(t, c.fixture.HugeRow(table, row, family, mebibytes))
}

// Cells is [Fixture.Cells], failing the test on an error.
func (c *Cluster) Cells(t testing.TB, table string, scan Scan) []Cell {
	t.Helper()
	return must(c.fixture.Cells(table, scan))(t)
}

// Get is [Fixture.Get], failing the test on an error.
func (c *Cluster) Get(t testing.TB, table string, rows [][]byte, columns ...Column) []Cell {
	t.Helper()
	return must(c.fixture.Get(table, rows, columns...))(t)
}

// Digest is [Fixture.Digest], failing the test on an error.
func (c *Cluster) Digest(t testing.TB, table string, scan Scan) Digest {
	t.Helper()
	return must(c.fixture.Digest(table, scan))(t)
}

// Flush is [Fixture.Flush], failing the test on an error.
func (c *Cluster) Flush(t testing.TB, table string) {
	t.Helper()
	check(t, c.fixture.Flush(table))
}

// MajorCompact is [Fixture.MajorCompact], failing the test on an error.
func (c *Cluster) MajorCompact(t testing.TB, table string) {
	t.Helper()
	check(t, c.fixture.MajorCompact(table))
}

// Split is [Fixture.Split], failing the test on an error.
func (c *Cluster) Split(t testing.TB, table string, key []byte) {
	t.Helper()
	check(t, c.fixture.Split(table, key))
}

// Merge is [Fixture.Merge], failing the test on an error.
func (c *Cluster) Merge(t testing.TB, table string, key []byte) {
	t.Helper()
	check(t, c.fixture.Merge(table, key))
}

// Move is [Fixture.Move], failing the test on an error.
func (c *Cluster) Move(t testing.TB, table string, key []byte) {
	t.Helper()
	check(t, c.fixture.Move(table, key))
}

// Regions is [Fixture.Regions], failing the test on an error.
func (c *Cluster) Regions(t testing.TB, table string) []Region {
	t.Helper()
	return must(c.fixture.Regions(table))(t)
}

// StoreFiles is [Fixture.StoreFiles], failing the test on an error.
func (c *Cluster) StoreFiles(t testing.TB, table string) []string {
	t.Helper()
	return must(c.fixture.StoreFiles(table))(t)
}

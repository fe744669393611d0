package testcluster

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// OddFamily is the third family of an awkward table, after "a" and "b". HBase
// forbids only control characters, a leading dot, colons and slashes.
const OddFamily = "ø d,=%#+"

// Awkward creates an awkward table under a name from TableName, and returns
// the name. See [Fixture.Awkward].
func (c *Cluster) Awkward(t testing.TB, namespace string, seed uint64) string {
	t.Helper()
	name := c.TableName(t, namespace)
	check(t, c.fixture.Awkward(name, seed))
	return name
}

// AwkwardSchema is the schema of an awkward table, for targets of a copy.
// It keeps every version and every deleted cell, and compacts only after a
// split or merge, or when asked.
func AwkwardSchema(name string) Table {
	family := func(name string, settings map[string]string) Family {
		maps.Copy(settings, map[string]string{"VERSIONS": "1000", "KEEP_DELETED_CELLS": "TRUE"})
		return Family{Name: name, Settings: settings}
	}
	return Table{
		Name: name,
		Families: []Family{
			family("a", map[string]string{"BLOCKSIZE": "1024"}),
			family("b", map[string]string{"DATA_BLOCK_ENCODING": "FAST_DIFF", "COMPRESSION": "SNAPPY", "BLOOMFILTER": "ROWCOL"}),
			family(OddFamily, map[string]string{"COMPRESSION": "GZ", "BLOOMFILTER": "NONE"}),
		},
		// COMPACTION_ENABLED=false would leave a split's daughters unable to split or merge.
		Attributes: map[string]string{
			"hbase.hstore.compaction.min":     "1000",
			"hbase.hstore.blockingStoreFiles": "1000",
			"hbase.hregion.majorcompaction":   "0",
		},
		Splits: [][]byte{{0x00, 0xFF}, []byte("m"), {0xFF, 0x00}},
	}
}

// Awkward creates a table of about 200 rows in four regions, with all that
// breaks a careless tool: binary and long keys, binary and empty qualifiers,
// empty and large values, many versions, overwritten cells, timestamps from 0
// to the far future, all four kinds of marker, rows that are wholly deleted and
// cell TTLs. The cells lie in two rounds of store files and in the memstores.
//
// A seed always gives the same cells. Flushes, splits, merges, moves and
// compactions change neither a plain nor a raw Digest.
func (f *Fixture) Awkward(name string, seed uint64) error {
	if err := f.CreateTable(f.cluster.AwkwardSchema(name)); err != nil {
		return err
	}
	for i, cells := range awkwardRounds(seed) {
		if i > 0 {
			if err := f.Flush(name); err != nil {
				return err
			}
		}
		if err := f.Write(name, cells...); err != nil {
			return err
		}
	}
	return nil
}

// awkward generates cells in rounds, between which the table is flushed.
type awkward struct {
	*rand.Rand
	rounds [3][]Cell
}

const (
	awkwardEpoch = 1000                             // most timestamps lie just after it
	farFuture    = 1000 * 365 * 24 * 60 * 60 * 1000 // a thousand years, in ms
)

func awkwardRounds(seed uint64) [3][]Cell {
	g := awkward{Rand: rand.New(rand.NewPCG(seed, 0))}
	rows := [][]byte{
		{0x00}, {0x00, 0x00}, {0x00, 0xFF}, {0x00, 0xFF, 0x00}, {0x7F}, {0x80},
		{0xFF}, {0xFF, 0x00}, {0xFF, 0xFF}, bytes.Repeat([]byte{0xFF}, 16),
		[]byte("m"), []byte("m\x00"), []byte("a,b\t\"c\"\r\n"), []byte(`\x41`), []byte("=1+1"), []byte("žluť 行"),
		bytes.Repeat([]byte("long"), 500),
	}
	prefixes := []string{"\x00", "\xff", "row", ""}
	for i := range 180 {
		rows = append(rows, append([]byte(prefixes[i%len(prefixes)]), g.bytes(2+g.IntN(10))...))
	}
	for _, row := range rows {
		first := g.IntN(3)
		for i, family := range []string{"a", "b", OddFamily} {
			if i == first || g.IntN(2) == 0 {
				g.randomCells(row, family)
			}
		}
	}
	g.specialRows()
	return g.rounds
}

func (g *awkward) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.Uint32())
	}
	return b
}

func (g *awkward) add(round int, c Cell) { g.rounds[round] = append(g.rounds[round], c) }

// randomCells fills one family of one row. Even with KEEP_DELETED_CELLS, a
// compaction drops a marker that is older than every put in its files, so each
// marker comes with a put of its timestamp in the same round or an earlier one.
func (g *awkward) randomCells(row []byte, family string) {
	qualifiers := [][]byte{nil, []byte("q"), []byte("q:1"), {0x00}, {0xFF, 0xFE}, g.bytes(1 + g.IntN(20))}
	markers := []CellType{Delete, DeleteColumn, DeleteFamilyVersion, DeleteFamily}
	chosen := g.Perm(len(qualifiers))[:1+g.IntN(4)]
	// Whether a server heeds a family's marker beside an empty qualifier depends on the files' layout.
	if slices.Contains(chosen, 0) {
		markers = []CellType{Delete, DeleteColumn, DeleteColumn, DeleteColumn}
	}
	for _, i := range chosen {
		for _, age := range g.Perm(20)[:1+g.IntN(5)] {
			round := g.IntN(len(g.rounds))
			put := Cell{Row: row, Family: family, Qualifier: qualifiers[i], Timestamp: awkwardEpoch + int64(age), Type: Put}
			if g.IntN(8) > 0 {
				put.Value = g.bytes(1 + g.IntN(40))
			}
			if g.IntN(6) == 0 {
				put.TTL = farFuture + g.Int64N(1000)
			}
			g.add(round, put)
			if g.IntN(12) == 0 {
				g.add(round+g.IntN(len(g.rounds)-round), marker(put, markers[g.IntN(len(markers))]))
			}
		}
	}
}

// specialRows adds the cases that must not be left to chance.
func (g *awkward) specialRows() {
	put := func(row, qualifier string, timestamp int64, value []byte) Cell {
		return Cell{Row: []byte(row), Family: "a", Qualifier: []byte(qualifier), Timestamp: timestamp, Type: Put, Value: value}
	}
	for i := range 300 {
		g.add(i%3, put("versions", "q", awkwardEpoch+int64(i), g.bytes(4)))
		g.add(i%3, put("wide", fmt.Sprintf("q%03d", i), awkwardEpoch, g.bytes(4)))
	}
	for round := range g.rounds {
		g.add(round, put("overwritten", "q", awkwardEpoch, fmt.Appendf(nil, "round %d", round)))
	}
	g.add(0, put("large", "q", awkwardEpoch, g.bytes(200<<10)))
	g.add(0, put("times", "q", 0, []byte("first")))
	g.add(1, put("times", "q", farFuture, []byte("last")))
	for _, kind := range []CellType{Delete, DeleteColumn, DeleteFamilyVersion, DeleteFamily} {
		hidden := put(fmt.Sprintf("deleted%d", kind), "q", awkwardEpoch, []byte("hidden"))
		g.add(0, hidden)
		g.add(1, marker(hidden, kind))
	}
	// The first and last rows stay visible, whatever markers they drew.
	g.add(2, put("\x00", "edge", awkwardEpoch+100, []byte("first")))
	g.add(2, put(string(bytes.Repeat([]byte{0xFF}, 16)), "edge", awkwardEpoch+100, []byte("last")))
}

// marker returns a marker of that kind which hides put.
func marker(put Cell, kind CellType) Cell {
	m := Cell{Row: put.Row, Family: put.Family, Timestamp: put.Timestamp, Type: kind}
	if kind == Delete || kind == DeleteColumn {
		m.Qualifier = put.Qualifier
	}
	return m
}

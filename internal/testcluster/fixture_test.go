package testcluster

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestDigestSeesEveryField(t *testing.T) {
	c := Peer(t)
	digest := func(change func(*Cell), scan Scan) Digest {
		cell := Cell{Row: []byte("r"), Family: "a", Qualifier: []byte("qq"), Timestamp: 5, Value: []byte("v"), TTL: farFuture}
		change(&cell)
		table := c.NewTable(t, []string{"a", "b"})
		c.Write(t, table, cell)
		return c.Digest(t, table, scan)
	}
	same, later := func(*Cell) {}, func(c *Cell) { c.Timestamp++ }
	base := digest(same, Scan{})
	equal(t, "digest", base, Digest{Rows: 1, Cells: 1, Bytes: 5, Hash: digest(same, Scan{}).Hash})
	for name, change := range map[string]func(*Cell){
		"row":       func(c *Cell) { c.Row = []byte("s") },
		"family":    func(c *Cell) { c.Family = "b" },
		"timestamp": later,
		"tag":       func(c *Cell) { c.TTL++ },
		"value":     func(c *Cell) { c.Value = []byte("w") },
		"lengths":   func(c *Cell) { c.Qualifier, c.Value = []byte("q"), []byte("qv") },
	} {
		if digest(change, Scan{}) == base {
			t.Errorf("the digest misses a change of %s", name)
		}
	}
	timeless := Scan{IgnoreTimestamps: true}
	equal(t, "without timestamps", digest(later, timeless), digest(same, timeless))
	equal(t, "without tags", digest(same, Scan{IgnoreTags: true}), digest(func(c *Cell) { c.TTL = 0 }, Scan{}))
}

func TestScanOptions(t *testing.T) {
	c := Peer(t)
	table := c.TableName(t, "")
	c.CreateTable(t, AwkwardSchema(table))
	put := func(row, family, qualifier string, timestamp int64) Cell {
		return Cell{Row: []byte(row), Family: family, Qualifier: append([]byte(nil), qualifier...), Timestamp: timestamp, Type: Put}
	}
	all := []Cell{
		put("r1", "a", "", 2), put("r1", "a", "", 1), put("r1", "a", "q", 1), put("r1", OddFamily, "q", 3),
		put("r2", "b", "q", 0), marker(put("r3", "a", "q", 1), DeleteFamily), put("r3", "a", "q", 1),
	}
	c.Write(t, table, all...)
	for name, test := range map[string]struct {
		scan Scan
		want []Cell
	}{
		"plain":           {Scan{}, all[:5]},
		"raw":             {Scan{Raw: true}, all},
		"range":           {Scan{Start: []byte("r1\x00"), Stop: []byte("r3"), Raw: true}, all[4:5]},
		"family":          {Scan{Columns: []Column{{Family: OddFamily}}}, all[3:4]},
		"empty qualifier": {Scan{Columns: []Column{{"a", []byte{}}}}, all[:2]},
		"times":           {Scan{MinTime: 2, MaxTime: 3}, all[:1]},
		"versions":        {Scan{Versions: 1, Columns: []Column{{Family: "a"}}}, []Cell{all[0], all[2]}},
		"filter":          {Scan{Filter: "PrefixFilter('r2')"}, all[4:5]},
	} {
		equal(t, name, c.Cells(t, table, test.scan), test.want)
		equal(t, name+" digest", c.Digest(t, table, test.scan).Cells, int64(len(test.want)))
	}
	equal(t, "get", c.Get(t, table, [][]byte{[]byte("r1"), []byte("r3")}, Column{"a", []byte("q")}), all[2:3])
}

func TestAwkwardTableIsStable(t *testing.T) {
	c := Main(t)
	table := c.Awkward(t, "testcluster", 1)
	schema := c.Describe(t, table)
	digests := func(c *Cluster, table string) [2]Digest {
		return [2]Digest{c.Digest(t, table, Scan{}), c.Digest(t, table, Scan{Raw: true})}
	}
	want := digests(c, table)

	types, ttls := map[CellType]bool{}, 0
	for _, cell := range c.Cells(t, table, Scan{Raw: true}) {
		types[cell.Type] = true
		if cell.TTL != 0 {
			ttls++
		}
	}
	if len(types) != 5 || ttls == 0 || want[0].Rows >= want[1].Rows {
		t.Errorf("not awkward: types %v, %d TTLs, digests %+v", types, ttls, want)
	}
	equal(t, "store files", len(c.StoreFiles(t, table)), 4*3*2)
	equal(t, "Java's count", c.RunTool(t, "RowCounter", table).Counter("ROWS"), want[0].Rows)

	twin := Peer(t).Awkward(t, "", 1)
	equal(t, "same seed", digests(Peer(t), twin), want)
	equal(t, "same schema", Peer(t).Describe(t, twin), schema)

	key := []byte("row\x80")
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"split", func() { c.Split(t, table, key); equal(t, "border", c.Regions(t, table)[3].Start, key) }},
		{"move", func() {
			from := c.Regions(t, table)[3].Server
			if c.Move(t, table, key); c.Regions(t, table)[3].Server == from {
				t.Errorf("the region is still on %s", from)
			}
		}},
		{"merge", func() { c.Merge(t, table, key); equal(t, "schema", c.Describe(t, table), schema) }},
		{"split again", func() { c.Split(t, table, key) }},
		{"flush", func() { c.Flush(t, table) }},
		{"compact", func() { c.MajorCompact(t, table); equal(t, "store files", len(c.StoreFiles(t, table)), 5*3) }},
	} {
		step.run()
		equal(t, "after "+step.name, digests(c, table), want)
	}
}

func TestCodecsNeedNoNativeLibrary(t *testing.T) {
	c := Peer(t)
	table := Table{Name: c.TableName(t, "")}
	for _, codec := range []string{"GZ", "LZ4", "SNAPPY", "ZSTD"} {
		table.Families = append(table.Families, Family{codec, map[string]string{"COMPRESSION": codec}})
	}
	c.CreateTable(t, table)
	for _, family := range table.Families {
		c.Fill(t, table.Name, Rows{Family: family.Name, Count: 1000, Columns: 2, ValueSize: 100})
	}
	want := c.Digest(t, table.Name, Scan{})
	equal(t, "cells", want.Cells, 4*2000)
	c.Flush(t, table.Name)
	equal(t, "store files", len(c.StoreFiles(t, table.Name)), 4)
	equal(t, "from store files", c.Digest(t, table.Name, Scan{}), want)

	const hadoop = "org.apache.hadoop.io.compress."
	codecs := []string{hadoop + "DefaultCodec", hadoop + "GzipCodec", hadoop + "SnappyCodec", hadoop + "Lz4Codec",
		hadoop + "BZip2Codec", "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec"}
	equal(t, "SequenceFiles", strings.Fields(RunJava(t, "testdata/Codecs.java", codecs...).Stdout), codecs)
}

func TestHugeRowCountsOnce(t *testing.T) {
	c := Main(t)
	table := c.NewTable(t, []string{"d"})
	c.HugeRow(t, table, []byte("r"), "d", 9)
	got := c.Digest(t, table, Scan{})
	equal(t, "digest", got, Digest{Rows: 1, Cells: 9, Bytes: 9 * (1<<20 + 4), Hash: got.Hash})
}

func TestTableLifeCycle(t *testing.T) {
	c := Peer(t)
	var table string
	t.Run("use", func(t *testing.T) {
		table = c.NewTable(t, []string{"d"}, RowKey(2))
		c.Fill(t, table, Rows{Family: "d", Count: 3, Columns: 1, ValueSize: 1})
		if cells := c.Cells(t, table, Scan{Start: RowKey(2)}); len(cells) != 1 || !bytes.Equal(cells[0].Row, RowKey(2)) {
			t.Errorf("from the last row: %v", cells)
		}
		c.Disable(t, table)
		equal(t, "exists", c.Exists(t, table), true)
	})
	equal(t, "exists after its test", c.Exists(t, table), false)
	if _, err := c.Fixture().Digest(table, Scan{}); err == nil || !strings.Contains(err.Error(), "TableNotFound") {
		t.Errorf("digest of a missing table: %v", err)
	}
}

func TestFailedToolIsAnError(t *testing.T) {
	result, err := Main(t).Tool(t.Context(), "org.apache.hadoop.fs.FsShell", "-ls", "/hbase/hbase.id", "/missing")
	if err == nil || !strings.Contains(err.Error(), "No such file") || result.ExitCode != 1 {
		t.Errorf("exit code %d, error %v", result.ExitCode, err)
	}
	if !strings.Contains(result.Stdout, "/hbase/hbase.id") || result.CPU == 0 || result.PeakRSS < 10<<20 {
		t.Errorf("incomplete result: %+v", result)
	}
}

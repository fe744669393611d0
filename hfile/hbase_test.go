package hfile

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
)

const bulkLoadTool = "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool"

// everyFormat returns a table with a family for each pair of encoding and Bloom
// type. Codecs, block sizes and checksums rotate through them.
func everyFormat(name string) testcluster.Table {
	// The checks want the prefix length as configuration, and the fixture sets attributes.
	table := testcluster.Table{Name: name, Attributes: map[string]string{"hbase.table.sanity.checks": "false"}}
	for e, encoding := range allEncodings {
		for b, bloom := range allBlooms {
			settings := map[string]string{
				"DATA_BLOCK_ENCODING": string(encoding), "BLOOMFILTER": string(bloom),
				"COMPRESSION": string(allCompressions[(e+b)%len(allCompressions)]),
				// A large block holds more tags than their dictionary does.
				"BLOCKSIZE": []string{"1024", "1048576", "1024", "1024"}[b], prefixLengthKey: "3",
				"COMPRESS_TAGS": fmt.Sprint(b != 2), "VERSIONS": "100", "KEEP_DELETED_CELLS": "TRUE",
				"hbase.hstore.checksum.algorithm": []string{"CRC32", "CRC32C", "CRC32C", "NULL"}[b],
				"hfile.index.block.max.size":      "100", "io.storefile.bloom.block.size": "128",
			}
			table.Families = append(table.Families, testcluster.Family{Name: fmt.Sprintf("e%db%d", e, b), Settings: settings})
		}
	}
	return table
}

func optionsOf(t *testing.T, f testcluster.Family) Options {
	family := schema.Family{Name: f.Name}
	for key, value := range f.Settings {
		family.Attributes = append(family.Attributes, schema.Setting{Key: key, Value: value})
	}
	options, err := OptionsFor(family)
	must(t, err)
	options.ZstdCodec, options.IndexBlockSize, options.BulkLoadTime = hbaseZstd, 100, time.Now()
	return options
}

// history returns puts and markers with binary keys and no two keys equal, and
// the rows and qualifiers to look for, of which some are absent.
func history(family string, tags bool) (cells []testcluster.Cell, rows, qualifiers [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	qualifiers = [][]byte{{}, {0x80}, {0x80, 0xFE}, []byte("name"), bytes.Repeat([]byte{0xE9}, 140)}
	timestamps := []int64{0, 1, 300, testcluster.FillTimestamp, testcluster.FillTimestamp + 1, 1 << 55}
	for i := range 120 {
		row := append([]byte{byte(i / 4 * 8), 0xFF, 0x80}, bytes.Repeat([]byte{byte(255 - i)}, []int{0, 1, 2, 260}[i%4])...)
		if rows = append(rows, row); i%9 == 4 {
			continue
		}
		columns := qualifiers
		if i%7 == 0 {
			// Even from HBase's own files, a Get of one column can miss a family marker
			// that follows a put without a qualifier.
			columns = qualifiers[1:]
			kind := []testcluster.CellType{testcluster.DeleteFamily, testcluster.DeleteFamilyVersion}[i%2]
			cells = append(cells, testcluster.Cell{Row: row, Family: family, Timestamp: 300, Type: kind})
		}
		for _, qualifier := range columns {
			for _, timestamp := range timestamps {
				c := testcluster.Cell{Row: row, Family: family, Qualifier: qualifier, Timestamp: timestamp}
				switch n := random.IntN(100); {
				case n < 2:
					c.Type = []testcluster.CellType{testcluster.Delete, testcluster.DeleteColumn}[n]
				case n < 14 && tags:
					c.TTL = 1<<50 + random.Int64N(250)
				case n < 22:
					c.Value = bytes.Repeat([]byte{byte(n % 2)}, n%3*100)
				default:
					continue
				}
				cells = append(cells, c)
			}
		}
	}
	return cells, rows, qualifiers
}

// byFamily converts what HBase serves into each family's cells.
func byFamily(served []testcluster.Cell) map[string][]cell.Cell {
	families := map[string][]cell.Cell{}
	for _, c := range served {
		families[c.Family] = append(families[c.Family], newCell(cell.Fields{
			Row: c.Row, Family: []byte(c.Family), Qualifier: c.Qualifier,
			Timestamp: c.Timestamp, Type: cell.Type(c.Type), Value: c.Value, Tags: c.Tags,
		}))
	}
	return families
}

// storeFiles opens the one file of each family of a table on the local disk.
func storeFiles(t *testing.T, c *testcluster.Cluster, table testcluster.Table) map[string]*Reader {
	t.Helper()
	readers := map[string]*Reader{}
	urls := c.StoreFiles(t, table.Name)
	for _, url := range urls {
		path := strings.TrimPrefix(url, "file:")
		file, err := os.ReadFile(path)
		must(t, err)
		readers[filepath.Base(filepath.Dir(path))] = open(t, file)
	}
	if len(urls) != len(table.Families) || len(readers) != len(urls) {
		t.Fatalf("want one file for each family, got %q", urls)
	}
	return readers
}

func expectStoreFiles(t *testing.T, c *testcluster.Cluster, table testcluster.Table, want map[string][]cell.Cell) {
	readers := storeFiles(t, c, table)
	for _, family := range table.Families {
		t.Run(family.Name, func(t *testing.T) {
			r, cells, options := readers[family.Name], want[family.Name], optionsOf(t, family)
			info := r.Info()
			if info.Encoding != options.Encoding || info.Compression != options.Compression || info.Bloom != options.Bloom ||
				info.Cells != int64(len(cells)) || info.MaxSequenceID < 1 || info.MinTimestamp != 0 || info.MaxTimestamp != 1<<55 ||
				options.BlockSize == 1024 && info.IndexLevels < 3 {
				t.Fatalf("Info is %+v for the settings %v", info, family.Settings)
			}
			tags := map[string]bool{}
			for _, c := range cells {
				tags[string(c.Tags())] = true
			}
			if options.BlockSize > 1024 && (len(tags) < tagSlots+20 || info.CompressedTags != (options.Encoding != NoEncoding)) {
				t.Fatalf("%d different tags do not overflow a dictionary (compressed: %t)", len(tags), info.CompressedTags)
			}
			must(t, r.Check())
			expectCells(t, r.Scan(cell.Range{}), cells)
			s := r.Scan(cell.Range{})
			for _, wanted := range slices.Backward(cells) {
				if s.Seek(wanted.Key()); !s.Next() || !bytes.Equal(s.Cell(), wanted) {
					t.Fatalf("seeking %s: %v", wanted.Key(), s.Err())
				}
			}
		})
	}
}

func writeFamily(t *testing.T, dir, family string, options Options, cells []cell.Cell) (path string, r *Reader) {
	path = filepath.Join(dir, family, "0a1b")
	file := write(t, options, cells)
	must(t, os.Mkdir(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, file, 0o666))
	return path, open(t, file)
}

func TestEveryFormatInBothDirections(t *testing.T) {
	c := testcluster.Peer(t)
	flushed, loaded := everyFormat(c.TableName(t, "")), everyFormat(c.TableName(t, ""))
	c.CreateTable(t, flushed)
	c.CreateTable(t, loaded)
	var rows, qualifiers [][]byte
	for i, family := range flushed.Families {
		var cells []testcluster.Cell
		cells, rows, qualifiers = history(family.Name, i%len(allBlooms) != 0)
		c.Write(t, flushed.Name, cells...)
	}
	c.Flush(t, flushed.Name)
	want := byFamily(c.Cells(t, flushed.Name, testcluster.Scan{Raw: true}))
	t.Run("we read a flush", func(t *testing.T) { expectStoreFiles(t, c, flushed, want) })

	dir := t.TempDir()
	var paths, walks []string
	for _, family := range loaded.Families {
		path, r := writeFamily(t, dir, family.Name, optionsOf(t, family), want[family.Name])
		var keys []string
		for entry, err := range r.Index() {
			must(t, err)
			keys = append(keys, fmt.Sprintf("%x", []byte(entry.Key)))
		}
		middle := (len(keys) - 1) / 2
		if r.Info().IndexLevels == 1 {
			middle = len(keys) / 2
		}
		rows := slices.CompactFunc(slices.Clone(want[family.Name]), func(a, b cell.Cell) bool { return bytes.Equal(a.Row(), b.Row()) })
		paths, walks = append(paths, "file://"+path), append(walks, fmt.Sprintln(keys[middle], len(rows)))
	}
	if got, want := testcluster.RunJava(t, "testdata/Walk.java", paths...).Stdout, strings.Join(walks, ""); got != want {
		t.Errorf("Java's middle keys and counts of rows, walking backwards, are\n%swant\n%s", got, want)
	}

	c.RunTool(t, bulkLoadTool, "file://"+dir, loaded.Name)
	served := func(table string) (digests []testcluster.Digest, gets [][]testcluster.Cell) {
		for _, scan := range []testcluster.Scan{{Raw: true}, {}, {MinTime: 1 << 55}, {MaxTime: 1}, {Start: rows[41], Stop: rows[43]}} {
			digests = append(digests, c.Digest(t, table, scan))
		}
		gets = append(gets, c.Get(t, table, rows))
		for _, qualifier := range qualifiers[1:] { // only a Get of one column consults a ROWCOL filter
			var columns []testcluster.Column
			for _, family := range loaded.Families {
				columns = append(columns, testcluster.Column{Family: family.Name, Qualifier: qualifier})
			}
			gets = append(gets, c.Get(t, table, rows, columns...))
		}
		return digests, gets
	}
	wantDigests, wantGets := served(flushed.Name)
	expectServed := func(t *testing.T) {
		digests, gets := served(loaded.Name)
		if !slices.Equal(digests, wantDigests) {
			t.Errorf("scans give %+v, want %+v", digests, wantDigests)
		}
		for i := range gets {
			if len(gets[i]) == 0 || !reflect.DeepEqual(gets[i], wantGets[i]) {
				t.Errorf("round %d of Gets gives %d cells, which differ from the %d wanted", i, len(gets[i]), len(wantGets[i]))
			}
		}
	}
	t.Run("HBase serves our files", expectServed)
	c.MajorCompact(t, loaded.Name)
	t.Run("HBase compacts our files", expectServed)
	t.Run("we read a compaction", func(t *testing.T) { expectStoreFiles(t, c, loaded, want) })
}

func TestHBaseFindsRowsInEveryBloomChunk(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"f"})
	var cells, want []cell.Cell
	var rows [][]byte
	for i := range 2*bloomChunkKeys + 100 {
		cells = append(cells, put(string(appendInt32(nil, i))+"\xFE", "q", 1, "v"))
		if i%997 == 0 || (i+1)%bloomChunkKeys < 3 {
			rows, want = append(rows, cells[i].Row()), append(want, cells[i])
		}
	}
	dir := t.TempDir()
	// The first chunk fills, and is written, before the first data block.
	_, r := writeFamily(t, dir, "f", Options{Bloom: RowBloom, Encoding: RowIndexV1, Compression: Snappy, BlockSize: 4 << 20}, cells)
	must(t, r.Check())
	c.RunTool(t, bulkLoadTool, "file://"+dir, table)
	expectSame(t, byFamily(c.Get(t, table, rows))["f"], want)
	if got := c.Digest(t, table, testcluster.Scan{}).Cells; got != int64(len(cells)) {
		t.Errorf("a scan gives %d cells, want %d", got, len(cells))
	}
}

func TestSequenceIDsAndForeignBloomHashFromHBase(t *testing.T) {
	c := testcluster.Peer(t)
	table := testcluster.Table{Name: c.TableName(t, ""), Families: []testcluster.Family{
		{Name: "f", Settings: map[string]string{"hbase.hash.type": "jenkins", "DATA_BLOCK_ENCODING": "FAST_DIFF"}},
	}}
	c.CreateTable(t, table)
	const writes = 150 // past 127, where a vint and a uvarint part ways
	for i := range writes {
		c.Write(t, table.Name, testcluster.Cell{Row: testcluster.RowKey(i), Family: "f", Timestamp: 1})
	}
	c.Flush(t, table.Name)
	r := storeFiles(t, c, table)["f"]
	var ids []int64
	s := r.Scan(cell.Range{})
	for s.Next() {
		ids = append(ids, s.SequenceID())
	}
	must(t, s.Err())
	if len(ids) != writes || !slices.IsSorted(ids) || ids[0] < 1 || ids[writes-1]-ids[0] < writes-1 || ids[writes-1] > r.Info().MaxSequenceID {
		t.Errorf("the sequence ids are %v in a file of id %d", ids, r.Info().MaxSequenceID)
	}
	if err := r.Check(); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "hash type 0") {
		t.Errorf("Check = %v", err)
	}
}

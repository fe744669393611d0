package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/schema"
)

// The rules are tested against a real server in package source. These tests hold
// what a server cannot show.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t testing.TB, name string, options hfile.Options, cells cell.Block) File {
	var content bytes.Buffer
	w, err := hfile.NewWriter(&content, options)
	must(t, err)
	for c := range cells.Cells() {
		must(t, w.Append(c))
	}
	must(t, w.Close())
	r, err := hfile.Open(bytes.NewReader(content.Bytes()), int64(content.Len()))
	must(t, err)
	return File{Reader: r, Name: name, URL: name}
}

func oneCell(qualifier string, timestamp int64, kind cell.Type, value string) cell.Block {
	return cell.Block{}.Append(&cell.Fields{
		Row: []byte("r"), Family: []byte("f"), Qualifier: []byte(qualifier), Timestamp: timestamp, Type: kind, Value: []byte(value),
	})
}

func values(t *testing.T, query Query, files ...File) (found []string) {
	must(t, ReadRows([]*Scanner{NewScanner(schema.Family{}, files, query)}, func(batch cell.Batch) error {
		for c := range batch.Cells.Cells() {
			found = append(found, string(c.Value()))
		}
		return nil
	}))
	return found
}

func TestAFamilyMarkerCountsBehindASkippedColumn(t *testing.T) {
	file := newFile(t, "a", hfile.Options{}, slices.Concat(
		oneCell("", 9, cell.Put, "newest"), oneCell("", 8, cell.Put, "surplus"), oneCell("", 5, cell.DeleteFamily, ""),
		oneCell("p", 5, cell.Put, "deleted"), oneCell("q", 6, cell.Put, "later")))
	if got := values(t, Query{}, file); !slices.Equal(got, []string{"newest", "later"}) {
		t.Errorf("all columns give %q", got)
	}
	if got := values(t, Query{Qualifiers: [][]byte{[]byte("q"), []byte("p")}}, file); !slices.Equal(got, []string{"later"}) {
		t.Errorf("two columns give %q", got)
	}
}

func TestAMarkerInALaterFileChangesThePast(t *testing.T) {
	for _, marker := range []cell.Block{oneCell("", 9, cell.DeleteFamily, ""), oneCell("q", 9, cell.DeleteColumn, "")} {
		got := values(t, Query{Time: cell.TimeRange{End: 5}},
			newFile(t, "a", hfile.Options{}, oneCell("q", 1, cell.Put, "deleted")), newFile(t, "b", hfile.Options{}, marker))
		if len(got) > 0 {
			t.Errorf("%s leaves %q", marker.First().Key(), got)
		}
	}
}

func TestTheLaterBulkLoadWins(t *testing.T) {
	var files []File
	for _, name := range []string{"c_SeqId_9_", "a_SeqId_10_", "b"} {
		files = append(files, newFile(t, name, hfile.Options{}, oneCell("q", 1, cell.Put, name)))
	}
	if got := values(t, Query{}, files...); !slices.Equal(got, []string{"a_SeqId_10_"}) {
		t.Errorf("got %q", got)
	}
}

func TestAHugeRowStreams(t *testing.T) {
	var cells cell.Block
	for i := range 10 {
		cells = append(cells, oneCell(fmt.Sprint(i), 1, cell.Put, strings.Repeat("v", 1<<20))...)
	}
	var got cell.Block
	var partial []bool
	scanner := NewScanner(schema.Family{}, []File{newFile(t, "a", hfile.Options{}, cells)}, Query{})
	must(t, ReadRows([]*Scanner{scanner}, func(batch cell.Batch) error {
		got, partial = append(got, batch.Cells...), append(partial, batch.Partial)
		return nil
	}))
	if !bytes.Equal(got, cells) || !slices.Equal(partial, []bool{true, true, false}) {
		t.Errorf("got %d of %d bytes, in batches that are partial: %v", len(got), len(cells), partial)
	}
}

// A View judges every cell by itself, and so is a check on the scanner's short cut.
func TestFilesGiveWhatAViewOfTheirCellsDoes(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := &schema.Table{}
		query := Query{Versions: random.IntN(3), Raw: random.IntN(5) == 0, Time: cell.TimeRange{Start: random.Int64N(3)}, Now: 1003}
		if !query.Raw && random.IntN(5) == 0 {
			query.Qualifiers = [][]byte{[]byte("a"), []byte("c")}
		}
		var all []cell.Cell
		var scanners []*Scanner
		for _, name := range []string{"f", "g"}[:1+random.IntN(2)] {
			family := schema.Family{Name: name, Attributes: schema.Settings{
				{Key: "VERSIONS", Value: fmt.Sprint(1 + random.IntN(3))}, {Key: "TTL", Value: fmt.Sprint(1 + random.IntN(2))},
			}}
			cells, blocks := randomCells(random, name), make([]cell.Block, 1+random.IntN(3))
			file := 0
			for _, c := range cells {
				if random.IntN(8) == 0 {
					file = random.IntN(len(blocks))
				}
				blocks[file] = blocks[file].AppendCell(c)
				if other := random.IntN(40); other < len(blocks) { // the same key again
					blocks[other] = blocks[other].AppendCell(c)
				}
			}
			var files []File
			for i, block := range blocks {
				files = append(files, newFile(t, fmt.Sprint(i), hfile.Options{Encoding: hfile.FastDiff, BlockSize: 1024}, block))
			}
			all, table.Families, scanners = append(all, cells...), append(table.Families, family), append(scanners, NewScanner(family, files, query))
		}
		slices.SortFunc(all, compareCells)
		var got, want cell.Block
		view := NewView(table, query)
		for _, c := range all {
			if view.Admit(c) {
				want = want.AppendCell(c)
			}
		}
		var last []byte
		must(t, ReadRows(scanners, func(batch cell.Batch) error {
			if bytes.Equal(batch.Cells.First().Row(), last) {
				t.Errorf("seed %d: row %q spans batches", seed, last)
			}
			for c := range batch.Cells.Cells() {
				got, last = got.AppendCell(c), append(last[:0], c.Row()...)
			}
			return nil
		}))
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d: the files give %d bytes, and the view %d", seed, len(got), len(want))
		}
	}
}

func TestAFaultAmongPlainCellsEndsTheRead(t *testing.T) {
	var cells cell.Block
	for i := range 300 {
		cells = append(cells, oneCell(fmt.Sprintf("q%03d", i), 1, cell.Put, "v")...)
	}
	var content bytes.Buffer
	w, err := hfile.NewWriter(&content, hfile.Options{BlockSize: 1024, Bloom: hfile.NoBloom})
	must(t, err)
	for c := range cells.Cells() {
		must(t, w.Append(c))
	}
	must(t, w.Close())
	for want, unchecked := range map[string]bool{"checksum": false, "out of order": true} {
		damaged := bytes.Replace(content.Bytes(), []byte("q200"), []byte("q100"), 1)
		if unchecked { // each block's header then says that it has no checksums
			const checksumKindAt = 24
			for at := range damaged {
				if slices.ContainsFunc([]string{"DATABLK*", "IDXROOT2", "FILEINF2"}, func(magic string) bool { return bytes.HasPrefix(damaged[at:], []byte(magic)) }) {
					damaged[at+checksumKindAt] = 0
				}
			}
		}
		r, err := hfile.Open(bytes.NewReader(damaged), int64(len(damaged)))
		must(t, err)
		err = ReadRows([]*Scanner{NewScanner(schema.Family{}, []File{{Reader: r}}, Query{})}, func(cell.Batch) error {
			return errors.New("a part of the row was emitted")
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func compareCells(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) }

// randomCells returns sorted cells with distinct keys, of which few are markers.
func randomCells(random *rand.Rand, family string) (cells []cell.Cell) {
	markers := []cell.Type{cell.Delete, cell.DeleteColumn, cell.DeleteFamily, cell.DeleteFamilyVersion}
	for range 500 {
		f := cell.Fields{
			Row: fmt.Append(nil, random.IntN(120)), Family: []byte(family), Qualifier: []byte([]string{"", "a", "ab", "b", "c"}[random.IntN(5)]),
			Timestamp: 1 + random.Int64N(12), Type: cell.Put, Value: make([]byte, random.IntN(4000)),
		}
		if random.IntN(20) == 0 {
			f.Tags = f.Tags.Append(cell.TagTTL, binary.BigEndian.AppendUint64(nil, 500+random.Uint64N(1000)))
		} else if random.IntN(15) == 0 {
			if f.Type = markers[random.IntN(len(markers))]; f.Type.CoversFamily() {
				f.Qualifier = nil
			}
		}
		cells = append(cells, cell.Block{}.Append(&f).First())
	}
	slices.SortFunc(cells, compareCells)
	return slices.CompactFunc(cells, func(a, b cell.Cell) bool { return compareCells(a, b) == 0 })
}

// loadedFiles spreads rows of five short cells over some files.
func loadedFiles(t testing.TB, rows, count int) (files []File) {
	random := rand.New(rand.NewPCG(1, 2))
	blocks := make([]cell.Block, count)
	for i := range rows {
		row := fmt.Appendf(nil, "%08x%08x", i*1000, random.Uint32())
		for column, size := range []int{8, 6, 13, 5, 40} {
			value := fmt.Appendf(nil, "%016x and some words that every row has", random.Uint64())[:size-random.IntN(3)]
			blocks[i%count] = blocks[i%count].Append(&cell.Fields{
				Row: row, Family: []byte("f"), Qualifier: []byte([]string{"id", "kind", "moment", "price", "text"}[column]),
				Timestamp: 1700000000000, Type: cell.Put, Value: value,
			})
		}
	}
	for i, block := range blocks {
		files = append(files, newFile(t, fmt.Sprint(i), hfile.Options{Encoding: hfile.FastDiff, Compression: hfile.Snappy}, block))
	}
	return files
}

func forEachRead(files []File, run func(name string, read func() error)) {
	for i, read := range []func([]*Scanner, cell.Emit) error{ReadRows, ReadRowKeys} {
		run([]string{"cells", "keys"}[i], func() error {
			scanner := NewScanner(schema.Family{}, files, Query{ReadAhead: 1 << 20})
			return read([]*Scanner{scanner}, func(cell.Batch) error { return nil })
		})
	}
}

func TestNothingIsAllocatedPerRow(t *testing.T) {
	const rows = 30_000
	forEachRead(loadedFiles(t, rows, 3), func(name string, read func() error) {
		if n := testing.AllocsPerRun(1, func() { must(t, read()) }); n > rows/100 {
			t.Errorf("reading the %s of %d rows allocates %v times", name, rows, n)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	for _, count := range []int{1, 10} {
		forEachRead(loadedFiles(b, rows, count), func(name string, read func() error) {
			b.Run(fmt.Sprintf("%s of %d files", name, count), func(b *testing.B) {
				for b.Loop() {
					must(b, read())
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows*5), "ns/cell")
			})
		})
	}
}

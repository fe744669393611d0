package cellcounter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/storage"
)

// memoryTable serves sorted cells in batches that may end inside a row.
type memoryTable struct {
	cells         []cell.Cell
	borders, cuts [][]byte
	perBatch      int
	// flaky makes each split's first attempt fail at its end.
	flaky bool
}

func (m *memoryTable) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	plan := mapreduce.Plan{Keys: []cell.Range{{}}, Traits: mapreduce.Traits{Order: mapreduce.Sorted, SplitPoints: m.borders}}
	for _, keys := range plan.Keys[0].Cut(m.cuts) { // a split may span regions
		plan.Splits = append(plan.Splits, mapreduce.Split{Keys: keys})
	}
	return plan, nil
}

func (m *memoryTable) Read(_ context.Context, task *mapreduce.Task, emit cell.Emit) error {
	var block cell.Block
	for chunk := range slices.Chunk(m.cells, m.perBatch) {
		block = block[:0]
		for _, c := range chunk {
			if task.Split.Keys.Contains(c.Row()) {
				block = block.AppendCell(c)
			}
		}
		if err := emit(cell.Batch{Cells: block, Partial: true}); err != nil {
			return err
		}
		clear(block)
	}
	if m.flaky && task.Attempt == 0 {
		return &net.OpError{Err: errors.New("reset")}
	}
	return nil
}

// word is made of pieces that collide with the report's own text.
func word(r *rand.Rand, most int) (text []byte) {
	pieces := []string{"d", ":", "\x00", "\xff", "\\", "_Size", "1", "Total ROWS"}
	for range r.IntN(most + 1) {
		text = append(text, pieces[r.IntN(len(pieces))]...)
	}
	return text
}

func row(r *rand.Rand) []byte { return append(word(r, 2), "d\x00"[r.IntN(2)]) }

func randomCells(r *rand.Rand, n, qualifierPieces int) (cells []cell.Cell) {
	for range n {
		f := cell.Fields{
			Row: row(r), Family: []byte([]string{"d", "d1", "é"}[r.IntN(3)]), Qualifier: word(r, qualifierPieces),
			Timestamp: r.Int64N(4), Type: cell.Put, Value: make([]byte, r.IntN(3)),
		}
		switch r.IntN(300) {
		case 0:
			f.Qualifier = bytes.Repeat([]byte{0}, MaxQualifier+r.IntN(3))
		case 1:
			f.Row = bytes.Repeat([]byte{0}, cell.MaxRowLength)
		}
		cells = append(cells, cell.Block{}.Append(&f).First())
	}
	slices.SortFunc(cells, func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
	return slices.CompactFunc(cells, func(a, b cell.Cell) bool { return bytes.Equal(a.Key(), b.Key()) })
}

func plainReport(cells []cell.Cell, separator string) string {
	sums, families := map[string]int{}, map[string]bool{}
	for i, c := range cells {
		family := cell.Escape(c.Family())
		column := family + separator + cell.Escape(c.Qualifier())
		if i == 0 || !bytes.Equal(c.Row(), cells[i-1].Row()) {
			sums["Total ROWS"]++
		}
		if !families[family] {
			families[family] = true
			sums["Total Families Across all Rows"]++
			sums[string(c.Family())]++
		}
		if i == 0 || !bytes.Equal(c.Key().Column(), cells[i-1].Key().Column()) {
			sums["Total Qualifiers across all Rows"]++
			sums[column]++
		}
		sums["Total SIZE"] += len(c)
		sums[family+"_Size"] += len(c)
		sums[column+"_Size"] += len(c)
		sums[cell.Escape(c.Row())+separator+column+"_Versions"]++
	}
	var report strings.Builder
	for _, text := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(&report, "%s\t%d\n", text, sums[text])
	}
	return report.String()
}

// groups divides cells by a part of their key, in the order of that part.
func groups(cells []cell.Cell, part func(cell.Cell) []byte) (all [][]cell.Cell) {
	byPart := map[string][]cell.Cell{}
	for _, c := range cells {
		byPart[string(part(c))] = append(byPart[string(part(c))], c)
	}
	for _, name := range slices.Sorted(maps.Keys(byPart)) {
		all = append(all, byPart[name])
	}
	return all
}

func plainTotals(cells []cell.Cell) Totals {
	t := Totals{Rows: int64(len(groups(cells, cell.Cell.Row))), Cells: int64(len(cells))}
	for _, versions := range groups(cells, func(c cell.Cell) []byte { return c.Key().Column() }) {
		t.MaxVersions = max(t.MaxVersions, int64(len(versions)))
	}
	for _, c := range cells {
		t.Bytes += int64(len(c))
	}
	return t
}

func plainProfile(cells []cell.Cell, borders [][]byte, top int) Profile {
	p := Profile{Totals: plainTotals(cells), Families: []Family{}, LargestRows: []Row{}, LargestCells: []Cell{}}
	for _, inFamily := range groups(cells, cell.Cell.Family) {
		family := Family{Name: inFamily[0].Family(), Totals: plainTotals(inFamily), Columns: []Column{}}
		for _, inColumn := range groups(inFamily, cell.Cell.Qualifier) {
			if qualifier := inColumn[0].Qualifier(); len(qualifier) <= MaxQualifier && len(family.Columns) < MaxColumns {
				family.Columns = append(family.Columns, Column{qualifier, plainTotals(inColumn)})
			} else {
				family.Other.add(plainTotals(inColumn))
			}
		}
		p.Families = append(p.Families, family)
	}
	for _, keys := range (cell.Range{}).Cut(borders) {
		inRegion := slices.DeleteFunc(slices.Clone(cells), func(c cell.Cell) bool { return !keys.Contains(c.Row()) })
		p.Regions = append(p.Regions, Region{keys.Start, plainTotals(inRegion)})
	}
	for _, inRow := range groups(cells, cell.Cell.Row) {
		p.LargestRows = append(p.LargestRows, Row{inRow[0].Row(), int64(len(inRow)), plainTotals(inRow).Bytes})
	}
	for _, c := range cells {
		p.LargestCells = append(p.LargestCells, Cell{c.Row(), c.Family(), c.Qualifier(), c.Timestamp(), int64(len(c))})
	}
	slices.SortStableFunc(p.LargestRows, func(a, b Row) int { return cmp.Compare(b.Bytes, a.Bytes) })
	slices.SortStableFunc(p.LargestCells, func(a, b Cell) int { return cmp.Compare(b.Bytes, a.Bytes) })
	p.LargestRows, p.LargestCells = p.LargestRows[:min(top, len(p.LargestRows))], p.LargestCells[:min(top, len(cells))]
	return p
}

// newDir returns a folder that does not exist yet, and its local name.
func newDir(t testing.TB) (*storage.Path, string) {
	name := filepath.Join(t.TempDir(), "report")
	dir, err := storage.NewResolver(&conf.Config{}).Resolve(name)
	if err != nil {
		t.Fatal(err)
	}
	return &dir, name
}

func TestAgreesWithPlainCounts(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		someRows := func() [][]byte {
			rows := [][]byte{row(r), row(r), row(r)}[:r.IntN(4)]
			slices.SortFunc(rows, bytes.Compare)
			return slices.CompactFunc(rows, bytes.Equal)
		}
		table := &memoryTable{
			cells:   randomCells(r, rapid.SampledFrom([]int{0, 1, 30, 1500}).Draw(t, "cells"), rapid.IntRange(0, 5).Draw(t, "pieces")),
			borders: someRows(), cuts: someRows(),
			perBatch: rapid.IntRange(1, 200).Draw(t, "perBatch"), flaky: rapid.Bool().Draw(t, "flaky"),
		}
		options := Options{
			Top: rapid.IntRange(0, 20).Draw(t, "top"), Separator: rapid.SampledFrom([]string{":", "d", "_S"}).Draw(t, "separator"),
			Settings: mapreduce.Settings{Parallel: rapid.IntRange(1, 4).Draw(t, "parallel")},
		}
		want, _ := json.Marshal(plainProfile(table.cells, table.borders, options.Top))
		dir, name := newDir(outer)
		for _, options.Dir = range []*storage.Path{nil, dir} {
			result, err := run(outer.Context(), table, options)
			if got, _ := json.Marshal(result.Profile); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%v; the profile is\n%.3000s\nwant\n%.3000s", err, got, want)
			}
		}
		report, err := os.ReadFile(filepath.Join(name, ReportName))
		if want := plainReport(table.cells, options.Separator); err != nil || string(report) != want {
			t.Fatalf("%v; the report is\n%.3000s\nwant\n%.3000s", err, report, want)
		}
	})
}

// wideTable has rows of five cells. If distinct, no two share a qualifier.
func wideTable(rows int, distinct bool) *memoryTable {
	var block cell.Block
	for i := range rows * 5 {
		f := cell.Fields{Row: fmt.Appendf(nil, "%016x", i/5*7919), Family: []byte("d"), Type: cell.Put, Value: make([]byte, 14)}
		if f.Qualifier = fmt.Appendf(nil, "c%d", i%5); distinct {
			f.Qualifier = fmt.Appendf(f.Qualifier, "%07d", i)
		}
		block = block.Append(&f)
	}
	return &memoryTable{cells: slices.Collect(block.Cells()), perBatch: 4000}
}

func TestManyQualifiersTakeNoMemoryEach(t *testing.T) {
	const rows = 60000
	table := wideTable(rows, true)
	var result Result
	allocations := testing.AllocsPerRun(1, func() {
		dir, _ := newDir(t)
		var err error
		if result, err = run(t.Context(), table, Options{Dir: dir, Top: 5, Settings: mapreduce.Settings{Memory: 4 << 20}}); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/2 || len(result.Counters) > MaxColumns+20 || result.Counters.Get(mapreduce.Group, mapreduce.Spills) == 0 {
		t.Errorf("%v allocations and %d counters", allocations, len(result.Counters))
	}
	if other := result.Profile.Families[0].Other; other.Cells != 5*rows-MaxColumns {
		t.Errorf("the other columns are %+v", other)
	}
}

func BenchmarkRun(b *testing.B) {
	table := wideTable(250000, false)
	for _, mode := range []string{"profile", "report"} {
		b.Run(mode, func(b *testing.B) {
			for b.Loop() {
				options := Options{Top: 5}
				if mode == "report" {
					options = Options{}
					options.Dir, _ = newDir(b)
				}
				if _, err := run(b.Context(), table, options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package extsort

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// failer is what testing.T, testing.B and rapid.T have in common.
type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// plainSort is the oracle: the last cell of each key, in order.
func plainSort(splits []cell.Block) (sorted cell.Block, superseded int64) {
	cells := slices.Collect(slices.Concat(splits...).Cells())
	slices.Reverse(cells)
	slices.SortStableFunc(cells, func(a, b cell.Cell) int { return cell.Compare(a.Key(), b.Key()) })
	all := len(cells)
	cells = slices.CompactFunc(cells, func(a, b cell.Cell) bool {
		return bytes.Equal(a.Key(), b.Key()) && (a.Type() == cell.Put || len(a.Tags())+len(b.Tags()) == 0)
	})
	for _, c := range cells {
		sorted = sorted.AppendCell(c)
	}
	return sorted, int64(all - len(cells))
}

// write adds cells as one attempt, a few at a time.
func write(ctx context.Context, s *Sorter, split int, cells cell.Block, perBatch int, end func(*Writer)) error {
	w, err := s.NewWriter(ctx, split)
	if err != nil {
		return err
	}
	defer end(w)
	for len(cells) > 0 {
		rest := cells
		for n := 0; n < perBatch && len(rest) > 0; n++ {
			_, rest = rest.Cut()
		}
		lent := bytes.Clone(cells[:len(cells)-len(rest)])
		if err := w.Add(lent); err != nil {
			return err
		}
		clear(lent)
		cells = rest
	}
	return nil
}

// fill adds each block as a split, and seals the sorter.
func fill(t *testing.T, s *Sorter, splits ...cell.Block) Stats {
	t.Helper()
	t.Cleanup(func() { check(t, s.Close()) })
	for split, cells := range splits {
		check(t, write(t.Context(), s, split, cells, 100, (*Writer).Finish))
	}
	stats, err := s.Seal(t.Context())
	check(t, err)
	return stats
}

// readAll reads ranges concurrently, and checks that batches hold whole rows.
func readAll(ctx context.Context, s *Sorter, ranges ...cell.Range) (cells cell.Block, superseded int64, err error) {
	parts, counts := make([]cell.Block, len(ranges)), make([]int64, len(ranges))
	var group errgroup.Group
	for i, keys := range ranges {
		group.Go(func() (err error) {
			var ended []byte
			counts[i], err = s.Read(ctx, keys, func(batch cell.Batch) error {
				if bytes.Equal(batch.Cells.First().Row(), ended) {
					return errors.New("a row spans batches but is not marked so")
				}
				var tally cell.Tally
				if tally.Add(batch.Cells); !batch.Partial {
					ended = tally.LastRow
				}
				parts[i] = append(parts[i], batch.Cells...)
				return nil
			})
			return err
		})
	}
	err = group.Wait()
	for _, count := range counts {
		superseded += count
	}
	return slices.Concat(parts...), superseded, err
}

// awkward draws from few keys, so that rows, columns and whole keys repeat.
type awkward struct {
	*rand.Rand
	prefix   string
	rowBytes int
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (a awkward) row() []byte {
	row := []byte(a.prefix)
	for range 1 + a.IntN(a.rowBytes) {
		row = append(row, pick(a.Rand, "\x00", "\x00", "a", "\xff", "1234567")...)
	}
	return row
}

func (a awkward) cells(n int) (cells cell.Block) {
	f := cell.Fields{Row: a.row()}
	for range n {
		if a.IntN(3) == 0 {
			f.Row = a.row()
		}
		f.Family = []byte(pick(a.Rand, "", "a", "a", "ab", "b"))
		f.Qualifier = []byte(pick(a.Rand, "", "b", "b\x00", "c"))
		f.Timestamp = pick[int64](a.Rand, 5, 5, 5, 1<<40, 0, cell.Latest, math.MinInt64)
		f.Type = pick(a.Rand, cell.Put, cell.Put, cell.Delete, cell.DeleteFamily)
		f.Value, f.Tags = fmt.Append(nil, a.Uint32()), nil
		switch a.IntN(40) {
		case 0:
			f.Value = nil
		case 1, 2:
			f.Value = bytes.Repeat(f.Value, a.IntN(pick(a.Rand, 30, 1000)))
		case 3:
			f.Qualifier = bytes.Repeat([]byte("b"), pick(a.Rand, 200, 3000))
			f.Value = f.Value[:a.IntN(2)]
		case 4, 5:
			f.Tags = f.Tags.Append(cell.TagTTL, f.Value)
		}
		cells = cells.Append(&f)
	}
	return cells
}

func drawLimits(t *rapid.T) limits {
	l := limits{
		workers: rapid.IntRange(1, 4).Draw(t, "workers"),
		buffer:  rapid.SampledFrom([]int{1 << 10, 4 << 10, 1 << 20}).Draw(t, "buffer"),
		entries: rapid.SampledFrom([]int{3, 100, 10000}).Draw(t, "entries"),
		record:  rapid.SampledFrom([]int{16, 150, 400}).Draw(t, "record"),
		fanIn:   rapid.IntRange(2, 5).Draw(t, "fanIn"),
		index:   rapid.SampledFrom([]int{0, 200, 1 << 20}).Draw(t, "index"),
	}
	l.block = 4 * l.record
	l.resident = int64(l.workers*l.fanIn)*l.cursorCost() + rapid.SampledFrom([]int64{0, 20 << 10, 1 << 30}).Draw(t, "resident")
	return l
}

func TestAgreesWithPlainSort(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		source := awkward{
			Rand:     rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			prefix:   rapid.SampledFrom([]string{"", "p", strings.Repeat("long/", 9)}).Draw(t, "prefix"),
			rowBytes: rapid.IntRange(1, 9).Draw(t, "rowBytes"),
		}
		compression := rapid.SampledFrom([]codec.Codec{codec.None, codec.Snappy, codec.LZ4, codec.Zstd}).Draw(t, "codec")
		s := newSorter(drawLimits(t), compression, dir)
		defer func() { check(t, s.Close()) }()

		perBatch := rapid.IntRange(1, 50).Draw(t, "perBatch")
		splits := make([]cell.Block, rapid.IntRange(0, 8).Draw(t, "splits"))
		var group errgroup.Group
		for _, split := range source.Perm(len(splits)) {
			splits[split] = source.cells(source.IntN(pick(source.Rand, 3, 600)))
			aborted := source.cells(pick(source.Rand, 0, 0, 5, 200))
			group.Go(func() error {
				return errors.Join(write(ctx, s, split, aborted, perBatch, (*Writer).Abort),
					write(ctx, s, split, splits[split], perBatch, (*Writer).Finish))
			})
		}
		check(t, group.Wait())
		_, err := s.Seal(ctx)
		check(t, err)
		if len(s.spilled) > s.limits.fanIn || len(s.files) > len(s.spilled)+s.limits.workers {
			t.Fatalf("%d runs are left in %d files", len(s.spilled), len(s.files))
		}

		want, wantSuperseded := plainSort(splits)
		var all cell.Range
		borders := [][]byte{source.row(), source.row(), source.row()}
		slices.SortFunc(borders, bytes.Compare)
		for _, cuts := range [][][]byte{nil, borders, s.Sample().Divide(all, 7)} {
			got, superseded, err := readAll(ctx, s, all.Cut(cuts)...)
			check(t, err)
			if !bytes.Equal(got, want) || superseded != wantSuperseded {
				t.Fatalf("cut at %q: %d bytes and %d superseded, want %d and %d", cuts, len(got), superseded, len(want), wantSuperseded)
			}
		}
	})
}

// generate returns n cells in family f, as describe fills them in.
func generate(n int, describe func(i int, f *cell.Fields)) (cells cell.Block) {
	f := cell.Fields{Row: []byte("row"), Family: []byte("f"), Timestamp: 1, Type: cell.Put}
	for i := range n {
		describe(i, &f)
		cells = cells.Append(&f)
	}
	return cells
}

func scatter(i int) uint64 { return uint64(i) * 0x9E3779B97F4A7C15 }

func randomRows(n int) cell.Block {
	return generate(n, func(i int, f *cell.Fields) {
		f.Row, f.Value = fmt.Appendf(f.Row[:0], "%016x", scatter(i)), fmt.Appendf(f.Value[:0], "%0200d", i)
	})
}

func smallest(t *testing.T, options Options) *Sorter {
	t.Helper()
	options.Memory, options.Workers = MinMemory, 2
	s, err := New(options)
	check(t, err)
	return s
}

func TestInputBeyondTheBudget(t *testing.T) {
	for name, cells := range map[string]cell.Block{
		"many rows": randomRows(50000),
		"one row": generate(50000, func(i int, f *cell.Fields) {
			f.Qualifier, f.Value = fmt.Appendf(nil, "%x", scatter(i)), fmt.Appendf(nil, "%0200d", i)
		}),
		"one key": generate(50000, func(i int, f *cell.Fields) { f.Value = fmt.Appendf(nil, "%0200d", i) }),
		"large cells": generate(12, func(i int, f *cell.Fields) {
			f.Row, f.Value = fmt.Append(nil, i%5), bytes.Repeat([]byte{byte(i)}, 3<<(10+i))
		}),
		"longest rows": generate(300, func(i int, f *cell.Fields) {
			f.Row = fmt.Appendf(nil, "%0*x", cell.MaxRowLength, scatter(i))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := smallest(t, Options{Dir: dir})
			if stats := fill(t, s, cells); stats.Spills == 0 || stats.SpilledBytes == 0 || stats.SpilledBytes > int64(len(cells)/2) {
				t.Errorf("%d bytes gave %+v, want compressed spills", len(cells), stats)
			}
			if names, err := os.ReadDir(dir); err != nil || len(names) > 0 {
				t.Errorf("the folder shows %v, %v", names, err)
			}
			if info, err := s.files[0].Stat(); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("a spill is %v, %v", info, err)
			}
			got, superseded, err := readAll(t.Context(), s, cell.Range{})
			check(t, err)
			if want, wantSuperseded := plainSort([]cell.Block{cells}); !bytes.Equal(got, want) || superseded != wantSuperseded {
				t.Errorf("got %d bytes and %d superseded, want %d and %d", len(got), superseded, len(want), wantSuperseded)
			}
		})
	}
}

func TestWhatFitsStaysInMemory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "unused")
	s := smallest(t, Options{Dir: dir})
	stats := fill(t, s, slices.Collect(randomRows(5000).Rows())...)
	if _, err := os.Stat(dir); stats != (Stats{}) || !errors.Is(err, os.ErrNotExist) || len(s.resident) > 10 {
		t.Errorf("5,000 small splits gave %+v and %d runs; the folder: %v", stats, len(s.resident), err)
	}
}

func TestDamageIsCaught(t *testing.T) {
	s := newSorter(limits{workers: 1, buffer: 1 << 10, entries: 10, record: 100, block: 400, resident: 2 << 10, fanIn: 2}, codec.None, t.TempDir())
	fill(t, s, randomRows(20))
	mustFail := func(damage string) {
		t.Helper()
		if _, _, err := readAll(t.Context(), s, cell.Range{}); err == nil || !strings.Contains(err.Error(), s.dir+" is damaged") {
			t.Fatalf("%s: %v", damage, err)
		}
	}
	r := s.spilled[0]
	flip := func(offset int64) {
		var b [1]byte
		_, err := r.file.ReadAt(b[:], offset)
		check(t, err)
		_, err = r.file.WriteAt([]byte{b[0] ^ 0x10}, offset)
		check(t, err)
	}
	for offset := r.start; offset < r.end; offset++ {
		flip(offset)
		mustFail(fmt.Sprint("a flipped bit in byte ", offset))
		flip(offset)
	}
	check(t, r.file.Truncate(r.end-1))
	mustFail("a cut file")
}

func TestFailedSpillEndsTheSort(t *testing.T) {
	s := smallest(t, Options{Dir: t.TempDir()})
	defer func() { check(t, s.Close()) }()
	for _, space := range s.workspaces {
		check(t, space.file.create(s.dir, s.codec, false))
		check(t, space.file.file.Close())
	}
	cells := randomRows(20000)
	var group errgroup.Group
	for split := range 4 {
		group.Go(func() error { return write(t.Context(), s, split, cells, 100, (*Writer).Abort) })
	}
	writeErr := group.Wait()
	_, sealErr := s.Seal(t.Context())
	for _, err := range []error{writeErr, sealErr} {
		if err == nil || !strings.Contains(err.Error(), "spill to "+s.dir) || !strings.Contains(err.Error(), "--work-dir") {
			t.Errorf("got %v, want the folder and the flag", err)
		}
	}
}

func TestReadStops(t *testing.T) {
	s := smallest(t, Options{})
	fill(t, s, randomRows(5000))
	stop := errors.New("stop")
	if _, err := s.Read(t.Context(), cell.Range{}, func(cell.Batch) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("after the receiver failed: %v", err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	if _, err := s.Read(ctx, cell.Range{}, func(cell.Batch) error { cancel(stop); return nil }); !errors.Is(err, stop) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"--memory to 4MiB": {Memory: 1000},
		`"brotli"`:         {Memory: MinMemory, Codec: "brotli"},
		"not written":      {Memory: MinMemory, Codec: "bzip2"},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", options, err, want)
		}
	}
}

// Seal would wait for ever for memory that the limits do not have.
func TestEveryBudgetHasRoomToRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := divide(rapid.Int64Range(MinMemory, 1<<42).Draw(t, "memory"), rapid.IntRange(0, 2000).Draw(t, "workers"))
		if l.fanIn < 8 || int64(l.workers*l.fanIn)*l.cursorCost() > l.resident {
			t.Fatalf("%+v", l)
		}
	})
}

package extsort

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// Each process has limits of its own, saves in the middle of its writers and after
// its merges, and may end at any of those points.
func TestARestoredSortAgreesWithPlainSort(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(r *rapid.T) {
		source := awkward{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0)), rowBytes: 3}
		splits := make([]cell.Block, rapid.IntRange(0, 8).Draw(r, "splits"))
		for i := range splits {
			splits[i] = source.cells(source.IntN(pick(source.Rand, 3, 80)))
		}
		want, wantSuperseded := plainSort(splits)
		var series []Saved
		dir, recorded := t.TempDir(), 0 // so many splits are finished in the last save
		first := drawLimits(r)
		process := func(mayEnd bool) (ended bool) {
			l := drawLimits(r)
			l.record, l.block = first.record, first.block // no budget changes these
			l.resident += int64(l.workers*l.fanIn) * l.cursorCost()
			s := newSorter(l, pick(source.Rand, codec.None, codec.Snappy), dir)
			defer func() { check(r, s.Close()) }()
			s.saves = &saves{}
			check(r, s.Restore(series, func(split int) bool { return split < recorded }))
			ends := func(finished int) bool {
				if source.IntN(3) == 0 {
					check(r, s.Save(ctx, func(saved Saved) error {
						series, recorded = append(series, saved), finished
						return nil
					}))
				}
				return mayEnd && source.IntN(6) == 0
			}
			for split := recorded; split < len(splits); split++ {
				check(r, write(ctx, s, split, source.cells(source.IntN(3)), 10, (*Writer).Abort))
				w, err := s.NewWriter(ctx, split)
				check(r, err)
				rest := splits[split]
				for n := source.IntN(40); n > 0 && len(rest) > 0; n-- {
					_, rest = rest.Cut()
				}
				if check(r, w.Add(splits[split][:len(splits[split])-len(rest)])); ends(split) {
					return true
				}
				check(r, w.Add(rest))
				w.Finish()
			}
			_, err := s.Seal(ctx)
			if check(r, err); ends(len(splits)) {
				return true
			}
			got, superseded, err := readAll(ctx, s, cell.Range{}.Cut(s.Sample().Divide(cell.Range{}, 3))...)
			if check(r, err); !bytes.Equal(got, want) || superseded != wantSuperseded {
				r.Fatalf("%d bytes and %d superseded, want %d and %d", len(got), superseded, len(want), wantSuperseded)
			}
			if files, err := os.ReadDir(dir); err != nil || len(files) != len(s.files)+len(s.saves.dropped) {
				r.Fatalf("the folder has %d files, of which %d are in use; %v", len(files), len(s.files), err)
			}
			return mayEnd
		}
		for left := rapid.IntRange(1, 3).Draw(r, "restarts"); process(left > 0); {
			left--
		}
	})
}

package source

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/mapreduce"
)

// givenBatches is one split with a cell for each row key.
type givenBatches [][]string

func (givenBatches) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	return mapreduce.Plan{Traits: mapreduce.Traits{Order: mapreduce.PresumedSorted}}, nil
}

func (g givenBatches) Read(_ context.Context, _ *mapreduce.Task, emit cell.Emit) error {
	for _, rows := range g {
		var cells cell.Block
		for _, row := range rows {
			cells = cells.Append(&cell.Fields{Row: []byte(row), Family: []byte("d"), Type: cell.Put})
		}
		if err := emit(cell.Batch{Cells: cells}); err != nil {
			return err
		}
	}
	return nil
}

// A split may pack part files that do not follow each other in key order.
func TestAFilterMissesNoRowWhereKeysStartAgain(t *testing.T) {
	prefix, err := hbase.ParseFilter("PrefixFilter('b')")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		input := givenBatches(rapid.SliceOf(rapid.SliceOfN(rapid.StringMatching("[abc][0-9]"), 1, 5)).Draw(t, "batches"))
		want := slices.DeleteFunc(slices.Concat(input...), func(row string) bool { return !strings.HasPrefix(row, "b") })
		var got []string
		err := Select(input, Selection{Filter: prefix}).Read(context.Background(), &mapreduce.Task{}, func(batch cell.Batch) error {
			for c := range batch.Cells.Cells() {
				got = append(got, string(c.Row()))
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q: %v", got, want, err)
		}
	})
}

func TestAFilterThatCountsRowsNeedsSortedInput(t *testing.T) {
	page, err := hbase.ParseFilter("PageFilter(1)")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Select(givenBatches{}, Selection{Filter: page}).Plan(t.Context(), mapreduce.Settings{}); err == nil {
		t.Error("input that is only presumed sorted is accepted")
	}
}

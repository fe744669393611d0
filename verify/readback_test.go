package verify

import (
	"slices"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// A server that loses a marker or garbles a value cannot be had on demand.
func TestReadingBackFindsWhatATargetGotWrong(t *testing.T) {
	marker := func(row string) cell.Cell {
		c := put(row, "q", 5, "")
		c.Key()[len(c.Key())-1] = byte(cell.DeleteColumn)
		return c
	}
	const future = 1 << 60
	sent := []cell.Cell{marker("applied"), put("expired", "q", 1, "v"), put("garbled", "q", 1, "a long value, which is hashed"), marker("lost"), put("missing", "q", future, "v")}
	shown := []cell.Cell{put("applied", "q", 6, "v"), put("garbled", "q", 1, "a long value, which is mashed"), put("lost", "q", 5, "v"), put("unrelated", "q", 1, "v")}
	table := &schema.Table{Families: []schema.Family{{Name: "f", Attributes: schema.Settings{{Key: "TTL", Value: "60"}}}}}
	b := readBack{recorder: &recorder{traits: mapreduce.Traits{Schema: table}}, table: changing(shown)}

	var got []string
	for _, row := range judged(t, &b, &mapreduce.Task{Counters: mapreduce.Counters{}}, digested(inBatches(2, sent...))) {
		got = append(got, string(row.Key)+" "+row.Kind.String())
	}
	if want := []string{"garbled different", "lost extra", "missing missing"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDigestingAllocatesNothing(t *testing.T) {
	c, block := put("r", "q", 1, "a long value, which is hashed"), make(cell.Block, 0, 100)
	if allocations := testing.AllocsPerRun(10, func() { block = appendDigest(block[:0], c) }); allocations > 0 {
		t.Errorf("%v allocations for a cell", allocations)
	}
}

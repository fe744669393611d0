package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
)

// history is a table that has the next of its states at each reading, and then keeps the last.
type history struct {
	mapreduce.Source
	states [][]cell.Cell
}

func (h *history) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	cells := slices.DeleteFunc(slices.Clone(h.states[0]), func(c cell.Cell) bool { return !task.Split.Keys.Contains(c.Row()) })
	h.states = h.states[min(1, len(h.states)-1):]
	return inBatches(2, cells...)(ctx, emit)
}

func changing(states ...[]cell.Cell) *ranged {
	return &ranged{&history{states: states}, mapreduce.Plan{Splits: []mapreduce.Split{{}}}}
}

// fakeJob has live sides, which the caller gives their cells.
func fakeJob(t *testing.T) *job {
	j := &job{Recheck: Recheck{Tries: 3}, folder: journal.Scratch{Dir: t.TempDir()}}
	j.Source.Table = source.Table{Client: &hbase.Client{}}
	j.from.Side = j.Source
	return j
}

// judged gives a sink one split, and returns the rows that its receipt lists.
func judged(t *testing.T, sink mapreduce.Sink, task *mapreduce.Task, read Reader) (rows []Row) {
	var receipt mapreduce.Receipt
	writer, err := sink.Open(t.Context(), task)
	if err == nil {
		err = read(t.Context(), writer.Write)
	}
	if err == nil {
		receipt.Output, err = writer.Finish()
	}
	if err == nil {
		err = list(t.Context(), []mapreduce.Receipt{receipt}, func(row Row) error {
			row.Key = slices.Clone(row.Key)
			rows = append(rows, row)
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestRowsThatChangeAreReadAgainBeforeTheyCount(t *testing.T) {
	var sources, targets [][]cell.Cell
	for i := range int64(4) {
		source := []cell.Cell{put("a broken", "q", 1, "v"), put("c hot", "q", 10+i, "v"), put("d late", "q", 1, "v"), put("e later", "q", min(i+1, 2), "v")}
		target := []cell.Cell{put("a broken", "q", 1, "w"), put("c hot", "q", 9+i, "v")}
		if i == 0 {
			target = slices.Insert(target, 1, put("b deleted", "q", 1, "v"))
		} else { // a row that was equal at first is not judged again
			source = slices.Insert(source, 1, put("b new", "q", 1, "v"))
			target = append(target, put("d late", "q", 1, "v"))
		}
		if i > 1 {
			target = append(target, put("e later", "q", 2, "v"))
		}
		sources, targets = append(sources, source), append(targets, target)
	}
	j := fakeJob(t)
	j.first = pair{changing(sources...), changing(targets...)}
	j.again = j.first

	task := &mapreduce.Task{Counters: mapreduce.Counters{}}
	var got []string
	for _, row := range judged(t, j, task, j.first.source.reader(mapreduce.Counters{}, cell.Range{})) {
		got = append(got, fmt.Sprintf("%s: %s %s", row.Key, row.Kind, row.Outcome))
	}
	if want := []string{"a broken: different ", "c hot: different changing"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	want := Counts{Rows: Tally{Equal: 2, Different: 2}, Cells: Tally{Equal: 2, Missing: 1, Extra: 1, Different: 1}}
	if CountsOf(task.Counters) != want || task.Counters.Get(mapreduce.Group, RowsCaughtUp) != 3 || task.Counters.Get(mapreduce.Group, RowsReread) != 5+2+1 {
		t.Errorf("got the counters %v", task.Counters)
	}
}

func TestAWriteThatReachesTheTargetFirstIsNotDeleted(t *testing.T) {
	stale, fresh := put("r", "stale", 1, "v"), put("r", "fresh", 1, "v")
	j := fakeJob(t)
	j.whole, j.again.target = changing(nil, []cell.Cell{fresh}), changing([]cell.Cell{fresh, stale})
	var got []string
	r := review{job: j, task: &mapreduce.Task{}}
	err := r.deletes(t.Context(), suspects{{Key: []byte("r")}}, func(batch cell.Batch) error {
		for c := range batch.Cells.Cells() {
			got = append(got, c.Key().String())
		}
		return nil
	})
	if want := []string{"r/f:stale/1/Delete"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestACellThatExpiresBetweenTwoReadingsIsNoDifference(t *testing.T) {
	for minVersions, differing := range map[string]int{"0": 1, "1": 2} {
		j := &job{}
		j.first = pair{changing([]cell.Cell{put("expired", "q", 1, "v")}), changing([]cell.Cell{put("kept for ever", "q", 1, "v")})}
		settings := schema.Settings{{Key: "TTL", Value: "60"}, {Key: "MIN_VERSIONS", Value: minVersions}}
		j.first.source.plan.Traits.Schema = &schema.Table{Families: []schema.Family{{Name: "f", Attributes: settings}}}
		rows := judged(t, j, &mapreduce.Task{Counters: mapreduce.Counters{}}, j.first.source.reader(mapreduce.Counters{}, cell.Range{}))
		if len(rows) != differing {
			t.Errorf("with MIN_VERSIONS %s, got %+v", minVersions, rows)
		}
	}
}

func TestLabelsAreComparedByNumberOnlyWithinACluster(t *testing.T) {
	fields := put("r", "q", 1, "v").Fields()
	fields.Tags = fields.Tags.Append(cell.TagVisibility, []byte{2})
	labelled, known := []cell.Cell{cell.Block(nil).Append(&fields).First()}, mapreduce.Traits{ClusterID: "a", Labels: cell.Labels{2: "secret"}}
	for i, test := range []struct {
		other   mapreduce.Traits
		options Options
		stops   bool
	}{
		{other: mapreduce.Traits{ClusterID: "a"}},
		{other: mapreduce.Traits{ClusterID: "b", Labels: known.Labels}},
		{other: mapreduce.Traits{ClusterID: "b"}, stops: true},
		{other: mapreduce.Traits{Labels: cell.Labels{2: ""}}, stops: true},
		{other: mapreduce.Traits{ClusterID: "b"}, options: Options{IgnoreTags: true}},
		{other: mapreduce.Traits{ClusterID: "b"}, options: Options{Allow: loss.Allowed{loss.Labels}}},
	} {
		j := &job{Options: test.options, first: pair{changing(labelled), changing(labelled)}}
		j.first.source.plan.Traits, j.first.target.plan.Traits = known, test.other
		j.nameLabels()
		counts, err := j.comparison().Compare(t.Context(), j.first.source.reader(nil, cell.Range{}), j.first.target.reader(nil, cell.Range{}))
		if stopped := err != nil && strings.Contains(err.Error(), "--allow labels"); stopped != test.stops || !stopped && counts.Rows.Equal != 1 {
			t.Errorf("case %d: got %+v, %v", i, counts, err)
		}
	}
}

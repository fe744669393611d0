package hbase_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/schema"
)

// wantGot compares a Get with the cells that the Java client finds, in the order of the keys.
func wantGot(t *testing.T, client *hbase.Client, scan hbase.Scan, keys [][]byte, want []testcluster.Cell) {
	t.Helper()
	rows, calls := make([][]string, len(keys)), make([]int, len(keys))
	err := client.Get(t.Context(), scan, keys, func(index int, cells cell.Block) error {
		calls[index]++
		for c := range cells.Cells() {
			rows[index] = append(rows[index], testcluster.Cell{
				Row: c.Row(), Family: string(c.Family()), Qualifier: c.Qualifier(), Timestamp: c.Timestamp(),
				Type: testcluster.CellType(c.Type()), Value: c.Value(), Tags: c.Tags(),
			}.String())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if slices.Min(calls) != 1 || slices.Max(calls) != 1 {
		t.Errorf("keys were answered between %d and %d times, want once", slices.Min(calls), slices.Max(calls))
	}
	got := slices.Concat(rows...)
	if !slices.EqualFunc(got, want, func(got string, want testcluster.Cell) bool { return got == want.String() }) {
		t.Errorf("got %d cells, which differ from the Java client's %d", len(got), len(want))
	}
}

func TestGetEqualsTheJavaClient(t *testing.T) {
	t.Parallel()
	c := testcluster.Main(t)
	table := c.Awkward(t, "get", 3)
	c.Fill(t, table, testcluster.Rows{Family: "b", Count: 1200, Columns: 2, ValueSize: 10})
	keys := [][]byte{[]byte("no such row"), testcluster.RowKey(7), testcluster.RowKey(7)}
	tagged := false
	for _, found := range c.Cells(t, table, testcluster.Scan{}) {
		tagged = tagged || len(found.Tags) > 0
		if len(found.Row) < 30_000 && !slices.Equal(found.Row, keys[len(keys)-1]) { // Java cannot locate the longest
			keys = append(keys, found.Row)
		}
	}
	if !tagged {
		t.Fatal("the table has no tags")
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	client := connect(t, c, "hbase.client.pause=1", "hbase.client.retries.number=200")
	scan, want := hbase.Scan{Table: name(t, table)}, c.Get(t, table, keys)
	wantGot(t, client, scan, keys, want)

	column := scan
	column.Columns = []schema.Column{{Family: "b", Qualifier: []byte("c1")}}
	wantGot(t, client, column, keys, c.Get(t, table, keys, testcluster.Column{Family: "b", Qualifier: []byte("c1")}))

	// The client now believes in regions that are gone, and loses replies.
	c.Split(t, table, testcluster.RowKey(600))
	c.Move(t, table, testcluster.RowKey(0))
	want = c.Get(t, table, keys) // the flush has changed what some markers hide
	wantGot(t, client, scan, keys, want)
	network := &unreliable{oneIn: 2, random: rand.New(rand.NewPCG(1, 1))}
	client.WrapConnections(network.wrap)
	for network.faults.Load() < 3 {
		wantGot(t, client, scan, keys, want)
	}
}

func TestGetOfMoreThanOneReplyHolds(t *testing.T) {
	c := testcluster.Main(t)
	table, key := c.NewTable(t, []string{"a"}), []byte("large")
	c.HugeRow(t, table, key, "a", 6)
	want := c.Digest(t, table, testcluster.Scan{})
	// A server ends a reply at 100 MiB. No retry is allowed: a full reply is no failure.
	client, keys, total := connect(t, c, "hbase.client.retries.number=0"), slices.Repeat([][]byte{key}, 20), int64(0)
	err := client.Get(t.Context(), hbase.Scan{Table: name(t, table)}, keys, func(_ int, cells cell.Block) error {
		for c := range cells.Cells() {
			total += int64(len(c.Row()) + len(c.Family()) + len(c.Qualifier()) + len(c.Value()))
		}
		return nil
	})
	if err != nil || total != 20*want.Bytes {
		t.Errorf("got %d bytes and the error %v, want %d", total, err, 20*want.Bytes)
	}

	stop := errors.New("enough")
	for wantErr, scan := range map[string]hbase.Scan{
		"enough":             {Table: name(t, table)},
		"NoSuchColumnFamily": {Table: name(t, table), Columns: []schema.Column{{Family: "z"}}},
		"does not exist":     {Table: name(t, table+"_missing")},
	} {
		err := client.Get(t.Context(), scan, keys[:1], func(int, cell.Block) error { return stop })
		if !strings.Contains(fmt.Sprint(err), wantErr) {
			t.Errorf("got the error %v, want %q", err, wantErr)
		}
	}
}

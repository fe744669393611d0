package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/mapreduce"
)

func TestRates(t *testing.T) {
	for text, want := range map[string]mapreduce.Rate{
		"5000": {Rows: 5000}, "010": {Rows: 10}, "50MB": {Bytes: 50e6}, "1.5 KiB": {Bytes: 1536},
		"": {}, "0": {}, "-1": {}, "0MB": {}, "10k": {}, "2.5": {}, "1,000": {}, "fast": {},
	} {
		if got, err := parseRate(text); got != want || (err != nil) != (want == mapreduce.Rate{}) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	hbmr(t, nil, "completebulkload", "./x", "t", "--rate", "100").want(t, exitUsage, "give --rate a size")
	hbmr(t, nil, "exportsnapshot", "--snapshot", "s", "--copy-to", "./x", "--rate", "100").want(t, exitUsage, "give --rate a size")
}

// A slow machine can only take longer, so this checks the least time alone.
func TestNoToolExceedsItsRate(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"}, testcluster.RowKey(200))
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 400, Columns: 2, ValueSize: 500})
	want := c.Digest(t, table, testcluster.Scan{})
	folder := "file://" + t.TempDir()
	exported, files := folder+"/export", folder+"/hfiles"
	copied, imported, loaded := c.NewTable(t, []string{"d"}), c.NewTable(t, []string{"d"}), c.NewTable(t, []string{"d"})
	const rows, bytes = "--rate=800", "--rate=800KB"
	for _, args := range [][]string{
		{"rowcounter", table, rows},
		{"rowcounter", table, rows, "--direct"},
		{"rowcounter", table, rows, "--sample", "1%"},
		{"rowcounter", table, rows, "--filter", "PageFilter(1000)"},
		{"cellcounter", table, folder + "/report", rows},
		{"copytable", table, "--new.name", copied, bytes},
		{"export", table, exported, rows},
		{"import", imported, exported, rows},
		{"import", loaded, exported, rows, "--hfile-output", files},
		{"exportsnapshot", "--table", table, "--copy-to", folder + "/snapshot", bytes},
	} {
		var run struct{ Time timing }
		o := hbmr(t, c, append(args, "--json")...).want(t, exitDone)
		err := json.Unmarshal([]byte(o.stdout), &run)
		if total := run.Time.Source + run.Time.Sort + run.Time.Sink + run.Time.Throttling; err != nil || total < 0.49 {
			t.Errorf("%q: %v; %s", args, err, o)
		}
	}
	start := time.Now()
	if hbmr(t, c, "completebulkload", files, loaded, bytes).want(t, exitDone); time.Since(start) < time.Second/2 {
		t.Errorf("completebulkload took %s", time.Since(start))
	}
	for _, target := range []string{copied, imported, loaded} {
		if got := c.Digest(t, target, testcluster.Scan{}); got != want {
			t.Errorf("%s holds %+v, want %+v", target, got, want)
		}
	}
	// Each of two workers asks for an eighth of the rate at a time.
	if o := hbmr(t, c, "rowcounter", table, "--rate=400").want(t, exitDone); o.counter("RPC_CALLS") < 400/50 {
		t.Errorf("the rows came in bursts: %s", o)
	}
}

func TestAdviceFollowsTheLongestPart(t *testing.T) {
	const long = time.Minute
	for _, test := range []struct {
		line     string
		times    mapreduce.Times
		pushback hbase.Pushback
		want     string
	}{
		{"copytable", mapreduce.Times{Source: long, Sink: time.Second}, hbase.Pushback{}, "source 60.0s, sort 0.0s, sink 1.0s, throttling 0.0s, other 0.0s\nhbmr: reading through"},
		{"copytable --direct", mapreduce.Times{Source: long}, hbase.Pushback{}, "the source took longest"},
		{"importtsv", mapreduce.Times{Source: long}, hbase.Pushback{}, "the source took longest"},
		{"importtsv", mapreduce.Times{Sink: long}, hbase.Pushback{}, "--bulkload goes around"},
		{"importtsv --bulkload", mapreduce.Times{Sink: long}, hbase.Pushback{}, "the sink took longest"},
		{"importtsv", mapreduce.Times{Sort: long}, hbase.Pushback{}, "more --memory"},
		{"export", mapreduce.Times{Throttle: long}, hbase.Pushback{}, "--rate set the pace"},
		{"export", mapreduce.Times{Source: long}, hbase.Pushback{Quota: 9, Paused: 45 * time.Second}, "source 15.0s, sort 0.0s, sink 0.0s, throttling 45.0s, other 0.0s\nhbmr: a quota"},
		{"import", mapreduce.Times{Sink: long}, hbase.Pushback{Overload: 9, Paused: long}, "overloaded"},
	} {
		command, args, err := newRoot(&app{}).Find(strings.Fields(test.line))
		if err != nil || command.ParseFlags(args) != nil {
			t.Fatalf("%s: %v", test.line, err)
		}
		spilled := mapreduce.Counters{{Group: mapreduce.Group, Name: mapreduce.Spills}: 1}
		if got := newTiming(test.times, test.pushback, spilled, command.Flags()).String(); !strings.Contains(got, test.want) {
			t.Errorf("%s with %+v: want %q in %q", test.line, test.times, test.want, got)
		}
	}
}

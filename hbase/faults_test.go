package hbase_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/copytable"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
)

func connect(t *testing.T, c *testcluster.Cluster, properties ...string) *hbase.Client {
	t.Helper()
	config, err := conf.Load(c.ConfDir)
	if err != nil {
		t.Fatal(err)
	}
	for _, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		config.Set(key, value)
	}
	client, err := hbase.Connect(t.Context(), config, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func name(t *testing.T, text string) schema.TableName {
	t.Helper()
	parsed, err := schema.ParseTableName(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// unreliable loses replies after the server has sent them, so their calls did run.
type unreliable struct {
	oneIn  int
	faults atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
}

func (u *unreliable) wrap(socket net.Conn) net.Conn { return &unreliableConn{Conn: socket, network: u} }

type unreliableConn struct {
	net.Conn
	network  *unreliable
	awaiting bool // the next read is the start of a reply
}

func (c *unreliableConn) Write(p []byte) (int, error) {
	c.awaiting = true
	return c.Conn.Write(p)
}

func (c *unreliableConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.awaiting || err != nil {
		return n, err
	}
	c.awaiting = false
	c.network.mu.Lock()
	fails, cut := c.network.random.IntN(c.network.oneIn) == 0, c.network.random.IntN(2)*c.network.random.IntN(n)
	c.network.mu.Unlock()
	if !fails {
		return n, nil
	}
	c.network.faults.Add(1)
	_ = c.Close()
	return cut, io.ErrUnexpectedEOF
}

// bulkyTable is an awkward table that takes many replies to scan, with a row
// that has to span batches.
func bulkyTable(t *testing.T, c *testcluster.Cluster, seed uint64) string {
	table := c.Awkward(t, "faults", seed)
	c.Fill(t, table, testcluster.Rows{Family: "b", Count: 12_000, Columns: 3, ValueSize: 700})
	c.HugeRow(t, table, testcluster.RowKey(6000), "a", 14)
	return table
}

func rawCopy(t *testing.T, from, to *hbase.Client, table, target string) copytable.Options {
	return copytable.Options{
		From: source.Table{Client: from, Name: name(t, table), Selection: source.Selection{Raw: true}},
		To:   sink.Table{Client: to, Name: name(t, target)},
	}
}

// wantExact also compares the counters, which would show a repeat that the target hides.
func wantExact(t *testing.T, report mapreduce.Report, want, got testcluster.Digest) {
	t.Helper()
	rows, cells := report.Counters.Get(mapreduce.Group, mapreduce.RowsRead), report.Counters.Get(mapreduce.Group, mapreduce.CellsRead)
	if got != want || rows != want.Rows || cells != want.Cells {
		t.Errorf("read %d rows and %d cells, and the copy holds %+v; want %+v", rows, cells, got, want)
	}
}

func TestCopyIsExactWhenRepliesAreDroppedAndCut(t *testing.T) {
	c, peer := testcluster.Main(t), testcluster.Peer(t)
	table := bulkyTable(t, c, 1)
	want := c.Digest(t, table, testcluster.Scan{Raw: true})
	for seed := range uint64(2) {
		patient := []string{"hbase.client.pause=1", "hbase.client.retries.number=200"}
		from, to := connect(t, c, patient...), connect(t, peer, patient...)
		reading := &unreliable{oneIn: 5, random: rand.New(rand.NewPCG(seed, 1))}
		writing := &unreliable{oneIn: 4, random: rand.New(rand.NewPCG(seed, 2))}
		from.WrapConnections(reading.wrap)
		to.WrapConnections(writing.wrap)
		target := peer.TableName(t, "faults")
		report, err := copytable.Run(t.Context(), rawCopy(t, from, to, table, target))
		if err != nil {
			t.Fatal(err)
		}
		wantExact(t, report, want, peer.Digest(t, target, testcluster.Scan{Raw: true}))
		if report.Counters.Get(source.ScanGroup, "RPC_RETRIES") == 0 || writing.faults.Load() == 0 {
			t.Errorf("seed %d injected too few faults", seed)
		}
	}
}

// step changes the cluster under a scan that has reached row.
type step func(row []byte) error

// disturbed runs the next of its steps at every third full batch, so that each
// strikes a scan and a writer in mid-flight. It serves one worker.
type disturbed struct {
	mapreduce.Source
	steps   []step
	batches int
}

func (d *disturbed) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return d.Source.Read(ctx, task, func(batch cell.Batch) error {
		if len(batch.Cells) > cell.BatchSize && len(d.steps) > 0 {
			if d.batches++; d.batches%3 == 0 {
				next := d.steps[0]
				d.steps = d.steps[1:]
				if err := next(batch.Cells.First().Row()); err != nil {
					return err
				}
			}
		}
		return emit(batch)
	})
}

func copyDisturbed(t *testing.T, c *testcluster.Cluster, table, target string, steps ...step) mapreduce.Report {
	t.Helper()
	want := c.Digest(t, table, testcluster.Scan{Raw: true})
	client := connect(t, c)
	options := rawCopy(t, client, client, table, target)
	cells := &disturbed{Source: options.From.Cells(), steps: steps}
	settings := mapreduce.Settings{Parallel: 1, SplitSize: 1 << 40}
	report, err := mapreduce.Run(t.Context(), cells, options.To.Sink(settings), settings)
	if err != nil || len(cells.steps) > 0 {
		t.Fatalf("%v, with %d steps left", err, len(cells.steps))
	}
	wantExact(t, report, want, c.Digest(t, target, testcluster.Scan{Raw: true}))
	return report
}

func TestCopyIsExactWhileRegionsSplitMergeAndMove(t *testing.T) {
	c := testcluster.Main(t)
	table, target := bulkyTable(t, c, 2), c.TableName(t, "faults")
	admin, key := c.Fixture(), testcluster.RowKey
	move := func(row []byte) error { return errors.Join(admin.Move(table, row), admin.Move(target, row)) }
	split := func([]byte) error {
		return errors.Join(admin.Split(table, key(11_000)), admin.Split(target, key(7_000)))
	}
	merge := func([]byte) error {
		return errors.Join(admin.Merge(table, key(11_000)), admin.Merge(target, key(7_000)))
	}
	report := copyDisturbed(t, c, table, target, move, split, move, merge, move)
	if retries := report.Counters.Get(source.ScanGroup, "RPC_RETRIES"); retries < 4 {
		t.Errorf("the scan was struck only %d times", retries)
	}
}

func TestCopyIsExactWhenAServerDies(t *testing.T) {
	c := testcluster.Main(t)
	table, target := bulkyTable(t, c, 3), c.TableName(t, "faults")
	unlogged, err := connect(t, c).WatchUnlogged(t.Context(), name(t, table))
	if err != nil {
		t.Fatal(err)
	}
	report := copyDisturbed(t, c, table, target, func(row []byte) error {
		for _, region := range c.Regions(t, table) {
			if (cell.Range{Start: region.Start, Stop: region.Stop}).Contains(row) {
				victim := slices.Index(c.RegionServers, region.Server)
				t.Cleanup(func() {
					if err := c.RestartRegionServer(victim); err != nil {
						t.Error(err)
					}
				})
				return c.KillRegionServer(victim)
			}
		}
		return errors.New("no region holds the rows")
	})
	if report.Counters.Get(source.ScanGroup, "RPC_RETRIES") == 0 {
		t.Error("the scan did not notice")
	}
	if err := unlogged.Secure(t.Context()); err == nil || unlogged.Lost() == nil {
		t.Errorf("writes that skipped the WAL would count as safe: %v", err)
	}
}

func TestSlowReaderKeepsItsLease(t *testing.T) {
	const lease = 20 * time.Second // the test cluster's
	t.Parallel()
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10_000, Columns: 1, ValueSize: 1000})
	var tally cell.Tally
	stats, err := connect(t, c).Scan(t.Context(), hbase.Scan{Table: name(t, table)}, func(batch cell.Batch) error {
		if tally.Rows == 0 {
			time.Sleep(lease + 12*time.Second) // the server looks for expired leases every ten seconds
		}
		tally.Add(batch.Cells)
		return nil
	})
	if err != nil || tally.Rows != 10_000 || stats.Retries != 0 {
		t.Errorf("read %d rows with %+v: %v", tally.Rows, stats, err)
	}
}

func TestRetriesEndWithTheCause(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"})
	c.Fill(t, table, testcluster.Rows{Family: "d", Count: 10_000, Columns: 1, ValueSize: 1000})
	write := func(client *hbase.Client, fields cell.Fields) error {
		writer, err := client.NewWriter(t.Context(), name(t, table), hbase.WriteOptions{})
		if err != nil {
			return err
		}
		fields.Row, fields.Type = []byte("r"), cell.Put
		_ = writer.Write(cell.Block{}.Append(&fields)) // Close reports it too
		return writer.Close()
	}
	want := func(err error, texts ...string) {
		t.Helper()
		for _, text := range texts {
			if !strings.Contains(fmt.Sprint(err), text) {
				t.Errorf("want %q in: %v", text, err)
			}
		}
	}

	client := connect(t, c)
	want(write(client, cell.Fields{Family: []byte("x")}), "near row 'r'", "NoSuchColumnFamily")
	want(write(client, cell.Fields{Family: []byte("d"), Value: bytes.Repeat([]byte{1}, 11<<20)}), "near row 'r'", "exceeds limit")

	deaf := connect(t, c, "hbase.client.retries.number=3", "hbase.client.pause=1")
	deaf.WrapConnections((&unreliable{oneIn: 1, random: rand.New(rand.NewPCG(1, 1))}).wrap)
	_, err := deaf.Scan(t.Context(), hbase.Scan{Table: name(t, table)}, func(cell.Batch) error { return nil })
	want(err, "scan "+table, "gave up after 4 tries", "server localhost:", "unexpected EOF")
	want(write(deaf, cell.Fields{Family: []byte("d")}), "gave up after 4 tries", "unexpected EOF")

	disable := sync.OnceValue(func() error { return c.Fixture().Disable(table) })
	_, err = client.Scan(t.Context(), hbase.Scan{Table: name(t, table)}, func(cell.Batch) error { return disable() })
	want(err, "is disabled")
}

func TestTheLongestRowKeyIsFound(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"}, []byte("a"), []byte("kk"), []byte("z"))
	row := bytes.Repeat([]byte("k"), cell.MaxRowLength)
	writer, err := connect(t, c).NewWriter(t.Context(), name(t, table), hbase.WriteOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(writer.Write(cell.Block{}.Append(&cell.Fields{Row: row, Family: []byte("d"), Type: cell.Put})), writer.Close()); err != nil {
		t.Fatal(err)
	}
	var tally cell.Tally
	_, err = connect(t, c).Scan(t.Context(), hbase.Scan{Table: name(t, table), Rows: cell.RowRange(row)}, func(batch cell.Batch) error {
		tally.Add(batch.Cells)
		return nil
	})
	if stored := c.Cells(t, table, testcluster.Scan{}); err != nil || tally.Rows != 1 || len(stored) != 1 || !bytes.Equal(stored[0].Row, row) {
		t.Errorf("Java finds %d cells and we find %d: %v", len(stored), tally.Cells, err)
	}
}

package sink

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

func noError(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func bulkTable(t *testing.T, c *testcluster.Cluster, name string) Table {
	config, err := conf.Load(c.ConfDir)
	noError(t, err)
	table := Table{Bulkload: true, Files: storage.NewResolver(config)}
	table.Client, err = hbase.Connect(t.Context(), config, nil)
	noError(t, err)
	t.Cleanup(func() { table.Client.Close(); _ = table.Files.Close() })
	table.Name, err = schema.ParseTableName(name)
	noError(t, err)
	return table
}

func putCell(cells cell.Block, row []byte, family string, timestamp int64) cell.Block {
	return cells.Append(&cell.Fields{Row: row, Family: []byte(family), Timestamp: timestamp, Type: cell.Put, Value: row})
}

// stage takes a sink as far as its Commit.
func stage(t *testing.T, s mapreduce.Sink, cells cell.Block) []mapreduce.Receipt {
	_, err := s.Check(t.Context(), mapreduce.Traits{})
	noError(t, err)
	noError(t, s.Prepare(t.Context(), mapreduce.Traits{}))
	w, err := s.Open(t.Context(), &mapreduce.Task{Counters: mapreduce.Counters{}})
	noError(t, err)
	noError(t, w.Write(cell.Batch{Cells: cells}))
	output, err := w.Finish()
	noError(t, err)
	return []mapreduce.Receipt{{Output: output}}
}

func TestBulkSurvivesChangingRegions(t *testing.T) {
	c := testcluster.Main(t)
	name := c.NewTable(t, []string{"a", "b"}, testcluster.RowKey(100), testcluster.RowKey(200), testcluster.RowKey(300))
	var cells cell.Block
	for i := range 400 {
		cells = putCell(putCell(cells, testcluster.RowKey(i), "b", 1), testcluster.RowKey(i), "a", 1)
	}
	s := bulkTable(t, c, name).Sink(mapreduce.Settings{}).(*bulk)
	receipts := stage(t, s, cells)
	folder := s.staging.folder
	if parent, err := folder.Dir().Stat(t.Context()); err != nil || parent.Mode.Perm()&0o066 != 0 {
		t.Errorf("other users can list %v (%v)", parent, err)
	}
	c.Split(t, name, testcluster.RowKey(50))
	c.Merge(t, name, testcluster.RowKey(200))
	c.Move(t, name, testcluster.RowKey(300))
	noError(t, s.Commit(t.Context(), receipts))
	if got := c.Digest(t, name, testcluster.Scan{Raw: true}); got.Rows != 400 || got.Cells != 800 {
		t.Errorf("the table holds %+v", got)
	}
	if _, err := folder.Stat(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left behind (%v)", folder, err)
	}
}

func TestBulkCleansUpAfterADisabledTable(t *testing.T) {
	c := testcluster.Peer(t)
	name := c.NewTable(t, []string{"a"})
	s := bulkTable(t, c, name).Sink(mapreduce.Settings{}).(*bulk)
	receipts := stage(t, s, putCell(nil, []byte("row"), "a", 1))
	folder := s.staging.folder
	c.Disable(t, name)
	if err := s.Commit(t.Context(), receipts); err == nil || !strings.Contains(err.Error(), "disabled") {
		t.Errorf("got %v", err)
	}
	noError(t, s.Discard(t.Context()))
	if _, err := folder.Stat(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left behind (%v)", folder, err)
	}
}

func TestLoaderTellsTheTruthAfterAFault(t *testing.T) {
	type call = func(context.Context) error
	var late call
	for name, test := range map[string]struct {
		// fault stands between the loader and the server, from call 0 on.
		fault func(n int, load call, interrupt func()) error
		want  LoadState
		rows  int64
		local bool // a cluster whose servers copy
	}{
		"a lost reply": {func(n int, load call, interrupt func()) error {
			if n > 0 {
				interrupt()
			}
			return errors.Join(load(t.Context()), io.ErrUnexpectedEOF)
		}, Loaded, 1, false},
		"a lost reply from a server that copies": {func(_ int, load call, interrupt func()) error {
			interrupt()
			return errors.Join(load(t.Context()), io.ErrUnexpectedEOF)
		}, Unknown, 1, true},
		"a call that arrives after its retry began": {func(n int, load call, _ func()) error {
			if n == 0 {
				late = load
				return io.ErrUnexpectedEOF
			}
			if late(t.Context()) == nil {
				t.Error("the late call found the file")
			}
			return load(t.Context())
		}, Loaded, 1, true},
		"an interrupt": {func(_ int, _ call, interrupt func()) error {
			interrupt()
			return context.Canceled
		}, NotLoaded, 0, false},
		"a failure after the move": {func(_ int, load call, _ func()) error {
			return errors.Join(load(t.Context()), hbase.ErrRefused)
		}, Unknown, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := testcluster.Main(t)
			if test.local {
				c = testcluster.Peer(t)
			}
			table := c.NewTable(t, []string{"a"})
			to := &target{Table: bulkTable(t, c, table), log: mapreduce.Settings{}.Logger()}
			home := newScratchHome(t, to.Files)
			cutter := layout{home: home, maxSize: math.MaxInt64}.newCutter(t.Context(), "a", hfile.Options{})
			noError(t, cutter.append(putCell(nil, []byte("row"), "a", 1).First()))
			written, err := cutter.finish()
			noError(t, err)
			info, err := home.path(written[0]).Stat(t.Context())
			noError(t, err)
			files := []HFile{{Info: info, Family: "a", FirstRow: []byte("row"), LastRow: []byte("row")}}

			noError(t, to.checkFiles(t.Context(), files))
			s, err := to.openStaging(t.Context(), nil)
			noError(t, err)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			l, calls := to.newLoader(s, math.MaxInt64), 0
			l.call = func(_ context.Context, region hbase.Region, staged []hbase.StagedFile) error {
				calls++
				return test.fault(calls-1, func(ctx context.Context) error { return s.Load(ctx, region, staged) }, interrupt)
			}
			if err := l.loadFiles(ctx, files, false); (err == nil) != (test.want == Loaded) || files[0].State != test.want {
				t.Errorf("got %q and %v, want %q", files[0].State, err, test.want)
			}
			if after, err := info.Path.Stat(t.Context()); (after == info) != (test.rows == 0 || test.local) {
				t.Errorf("the file was %v and is %v (%v)", info, after, err)
			}
			if rows, stored := c.Digest(t, table, testcluster.Scan{}).Rows, c.StoreFiles(t, table); rows != test.rows || len(stored) != int(rows) {
				t.Errorf("the table has %d rows in %q", rows, stored)
			}
		})
	}
}

func TestHFilesStopAtAnEncryptedFamily(t *testing.T) {
	to := target{schema: &schema.Table{Families: []schema.Family{{Name: "a", Attributes: schema.Settings{{Key: "ENCRYPTION", Value: "AES"}}}, {Name: "b"}}}}
	if err := to.checkEncryption(); err == nil || !strings.Contains(err.Error(), string(loss.Encryption)) {
		t.Errorf("got %v", err)
	}
	to.input.Families = []string{"b"}
	noError(t, to.checkEncryption())
}

// newScratchHome returns a folder on the resolver's default file system.
func newScratchHome(t testing.TB, files *storage.Resolver) *hfileOutput {
	path, err := files.Resolve(t.TempDir())
	noError(t, err)
	t.Cleanup(func() { noError(t, path.Dir().RemoveAll(context.WithoutCancel(t.Context()))) })
	home := &hfileOutput{folder: Folder{Path: path}}
	noError(t, home.folder.Prepare(t.Context()))
	return home
}

func TestCutsAndJoinsKeepEveryCell(t *testing.T) {
	const now = 5
	home := newScratchHome(t, storage.NewResolver(&conf.Config{}))
	rapid.Check(t, func(r *rapid.T) {
		rows := func(label string, most int) (rows [][]byte) {
			for _, b := range slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Byte(), 0, most, rapid.ID).Draw(r, label))) {
				rows = append(rows, []byte{b})
			}
			return rows
		}
		h := &hfiles{options: map[string]hfile.Options{"a": {BlockSize: 1}}}
		h.layout = layout{home, rows("borders", 2), rapid.Int64Range(1, 500).Draw(r, "maxSize")}
		s := &stamper{cutter: h.newCutter(t.Context(), "a", h.options["a"]), now: now}
		var want cell.Block
		for _, row := range rows("rows", 20) {
			var stamped []int64
			for _, timestamp := range []int64{cell.Latest, now + 1, now - 1} {
				if rapid.Bool().Draw(r, "present") {
					noError(r, s.add(putCell(nil, row, "a", timestamp).First()))
					if timestamp == cell.Latest {
						timestamp = now
					}
					stamped = append(stamped, timestamp)
				}
			}
			for _, timestamp := range slices.Backward(slices.Sorted(slices.Values(stamped))) {
				want = putCell(want, row, "a", timestamp)
			}
		}
		noError(r, s.release(nil))
		files, err := s.finish()
		noError(r, err)
		h.maxSize = math.MaxInt64
		files, err = h.join(t.Context(), files)
		noError(r, err)

		var got cell.Block
		perRegion := map[int]int{}
		for i, file := range files {
			content, err := os.ReadFile(strings.TrimPrefix(home.path(file).String(), "file://"))
			noError(r, err)
			reader, err := hfile.Open(strings.NewReader(string(content)), file.Size)
			noError(r, err)
			region := regionOf(h.borders, reader.Info().FirstKey.Row())
			if perRegion[region]++; perRegion[region] > handful || region != regionOf(h.borders, reader.Info().LastKey.Row()) ||
				i > 0 && files[i-1].LastRow[0] >= file.FirstRow[0] {
				r.Fatalf("file %d of %v is cut wrongly", i, files)
			}
			for scanner := reader.Scan(cell.Range{}); scanner.Next(); {
				got = got.AppendCell(scanner.Cell())
			}
		}
		if !slices.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

// nextRowOf returns a function that adds one more row to a file.
func nextRowOf(t testing.TB) func() {
	l := layout{home: newScratchHome(t, storage.NewResolver(&conf.Config{})), maxSize: math.MaxInt64}
	s := &stamper{cutter: l.newCutter(t.Context(), "a", hfile.Options{BulkLoadTime: time.Now()})}
	t.Cleanup(s.abort)
	c := putCell(nil, make([]byte, 8), "a", 1).First()
	return func() {
		for row, i := c.Row(), 7; ; i-- {
			if row[i]++; row[i] != 0 {
				break
			}
		}
		noError(t, s.add(c))
	}
}

func TestHFileOutputAllocatesNothingPerCell(t *testing.T) {
	if n := testing.AllocsPerRun(10_000, nextRowOf(t)); n != 0 {
		t.Errorf("%v allocations per cell", n)
	}
}

func BenchmarkHFileOutput(b *testing.B) {
	for next := nextRowOf(b); b.Loop(); {
		next()
	}
}

package source

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// plainLog lays out histories that no server can be made to write on demand.
func plainLog(edits ...wal.Entry) []byte {
	log := []byte("PWAL\x00")
	for _, e := range edits {
		var tally cell.Tally
		tally.Add(e.Cells)
		key := protowire.AppendBytes(append(protowire.AppendBytes([]byte{0x0A}, e.Region), 0x12), e.Table)
		key = protowire.AppendVarint(append(protowire.AppendVarint(append(key, 0x18), uint64(e.Sequence)), 0x20), uint64(e.WriteTime))
		log = append(protowire.AppendBytes(log, protowire.AppendVarint(append(key, 0x38), uint64(tally.Cells))), e.Cells...)
	}
	return log
}

func editAt(writeTime int64) wal.Entry {
	fields := cell.Fields{Row: fmt.Append(nil, writeTime), Family: []byte("d"), Type: cell.Put}
	return wal.Entry{Table: []byte("t"), Region: []byte("r"), WriteTime: writeTime, Cells: cell.Block{}.Append(&fields)}
}

// openLogs writes files into dir, and opens it.
func openLogs(t testing.TB, dir string, files map[string][]byte, window Window) *WAL {
	for name, content := range files {
		noError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		noError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	path, err := storage.NewResolver(&conf.Config{}).Resolve(dir)
	noError(t, err)
	logs, err := OpenWAL(t.Context(), WALOptions{Paths: []storage.Path{path}, Window: window}, mapreduce.Settings{})
	noError(t, err)
	return logs
}

func readEdits(ctx context.Context, sorted SortedWAL, table string, needs mapreduce.Needs, emit cell.Emit) error {
	edits := sorted.Edits(schema.TableName{Namespace: schema.DefaultNamespace, Qualifier: table}, needs)
	plan, err := edits.Plan(ctx, mapreduce.Settings{})
	for i := 0; err == nil && i < len(plan.Splits); i++ {
		err = edits.Read(ctx, &mapreduce.Task{Split: plan.Splits[i], Counters: mapreduce.Counters{}}, emit)
	}
	return err
}

func TestTheLaterEditWinsWhereverItLies(t *testing.T) {
	rows := []string{"a", "ab", "b", strings.Repeat("\xFF", cell.MaxRowLength)}
	rapid.Check(t, func(r *rapid.T) {
		want := map[string]map[string]cell.Block{"t": {}, "u": {}}
		inFile := map[string][]wal.Entry{}
		var generation, sequence int64
		for i := range rapid.IntRange(1, 40).Draw(r, "edits") {
			if sequence++; rapid.IntRange(0, 9).Draw(r, "remade") == 0 {
				generation, sequence = generation+1, 1
			}
			table := rapid.SampledFrom([]string{"t", "u"}).Draw(r, "table")
			// Within a region, the servers' clocks disagree.
			edit := wal.Entry{Table: []byte(table), Region: fmt.Append(nil, table, generation), Sequence: sequence,
				WriteTime: 100*generation + rapid.Int64Range(0, 99).Draw(r, "clock")}
			for j := range rapid.IntRange(1, 4).Draw(r, "cells") {
				c := cell.Block{}.Append(&cell.Fields{
					Row: []byte(rapid.SampledFrom(rows).Draw(r, "row")), Family: []byte("d"), Type: cell.Put,
					Qualifier: []byte(rapid.SampledFrom([]string{"", "q"}).Draw(r, "qualifier")),
					Value:     bytes.Repeat(fmt.Append(nil, i, j), rapid.SampledFrom([]int{0, 1, 1, 30_000}).Draw(r, "size")),
					Tags:      cell.Tags{}.Append(70, []byte{byte(i), byte(j)}),
				})
				edit.Cells, want[table][string(c.First().Key())] = append(edit.Cells, c...), c
			}
			for range rapid.IntRange(1, 2).Draw(r, "copies") {
				name := fmt.Sprint(rapid.IntRange(0, 4).Draw(r, "file"))
				inFile[name] = slices.Insert(inFile[name], rapid.IntRange(0, len(inFile[name])).Draw(r, "place"), edit)
			}
		}
		files := map[string][]byte{}
		for name, edits := range inFile {
			files[name] = plainLog(edits...)
		}
		settings := mapreduce.Settings{Parallel: rapid.IntRange(1, 3).Draw(r, "parallel"), Memory: 4 << 20, WorkDir: t.TempDir()}
		sorted, _, err := openLogs(t, t.TempDir(), files, Window{End: cell.Latest}).Sort(t.Context(), settings)
		noError(t, err)
		defer sorted.Close()
		for table, cells := range want {
			var got cell.Block
			noError(t, readEdits(t.Context(), sorted, table, mapreduce.Needs{Borders: [][]byte{[]byte("ab")}}, func(batch cell.Batch) error {
				got = append(got, batch.Cells...)
				return nil
			}))
			inOrder := slices.SortedFunc(maps.Values(cells), func(a, b cell.Block) int { return cell.Compare(a.First().Key(), b.First().Key()) })
			if !bytes.Equal(got, slices.Concat(inOrder...)) {
				r.Fatalf("table %s does not hold the last cell of each key", table)
			}
		}
	})
}

func TestNoEditOfTheWindowIsMissed(t *testing.T) {
	const base = 1_700_000_000_000
	name := func(server string, created int64) string {
		return fmt.Sprintf("WALs/%[1]s,1,%[2]d/%[1]s%%2C1%%2C%[2]d.%[3]d", server, base, base+created)
	}
	torn := plainLog(editAt(base+30), editAt(base+31))
	files := map[string][]byte{
		name("a", 10):          plainLog(editAt(base+19), editAt(base+20), editAt(base+41), editAt(base+40)),
		name("a", 42):          plainLog(editAt(base + 39)), // an edit can wait for a roll
		name("b", 25):          torn[:len(torn)-1],
		name("b", 50):          nil,
		name("a", 1) + ".meta": nil,
	}
	dir := t.TempDir()
	logs := openLogs(t, dir, files, Window{base + 20, base + 40})
	noError(t, os.Mkdir(filepath.Join(dir, "oldWALs"), 0o700))
	noError(t, os.Rename(filepath.Join(dir, name("a", 42)), filepath.Join(dir, "oldWALs", filepath.Base(name("a", 42)))))
	server := filepath.Dir(filepath.Join(dir, name("b", 25)))
	noError(t, os.Rename(server, server+"-splitting"))

	var times []int64
	_, err := logs.Inspect(t.Context(), mapreduce.Settings{}, func(edit *wal.Entry) error {
		times = append(times, edit.WriteTime-base)
		return nil
	})
	counters := logs.Survey().Counters()
	if err != nil || !slices.Equal(times, []int64{20, 40, 39, 30}) ||
		counters.Get(mapreduce.Group, "TORN_TAILS") != 1 || counters.Get(mapreduce.Group, "EMPTY_LOGS") != 2 {
		t.Fatalf("got the edits %v, %v and %v", times, counters, err)
	}
	var warnings strings.Builder
	log := slog.New(slog.NewTextHandler(&warnings, nil))
	if err := logs.Survey().Check(nil, log); err != nil || strings.Count(warnings.String(), "\n") != 1 || !strings.Contains(warnings.String(), "the logs of b,1,") {
		t.Errorf("got %v, and the warnings %s", err, &warnings)
	}

	early := openLogs(t, dir, nil, Window{base + 9, cell.Latest})
	_, err = early.Inspect(t.Context(), mapreduce.Settings{}, nil)
	noError(t, err)
	noError(t, early.Survey().Check(loss.Allowed{loss.Gap}, log))
	if err := early.Survey().Check(nil, log); err == nil || !strings.Contains(err.Error(), "oldest log at 2023-11-14T22:13:20.010Z") {
		t.Errorf("a window before the oldest log gives %v", err)
	}

	damaged := append(plainLog(editAt(base)), "\x03bad, and then more"...)
	_, _, err = openLogs(t, dir, map[string][]byte{"damaged": damaged}, Window{}).Sort(t.Context(), mapreduce.Settings{})
	if want := fmt.Sprintf("/damaged: the log is damaged at byte %d", len(plainLog(editAt(base)))); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestEachLackOfTheLogsIsAllowedOnItsOwn(t *testing.T) {
	load := editAt(20)
	load.Cells = cell.Block{}.Append(&cell.Fields{
		Row: []byte("r"), Family: []byte("METAFAMILY"), Qualifier: []byte("HBASE::BULK_LOAD"), Type: cell.Put,
		Value: []byte("\x1A\x09" + "\x0A\x01d" + "\x1A\x04gone"), // one store, with its family and file
	})
	logs := openLogs(t, t.TempDir(), map[string][]byte{"log": plainLog(load)}, Window{10, cell.Latest})
	_, err := logs.Inspect(t.Context(), mapreduce.Settings{}, nil)
	noError(t, err)
	for _, allowed := range []loss.Allowed{nil, {loss.Gap}, {loss.BulkLoads}, {loss.Gap, loss.BulkLoads}} {
		err := logs.Survey().Check(allowed, slog.New(slog.DiscardHandler))
		for _, kind := range []loss.Kind{loss.Gap, loss.BulkLoads} {
			if strings.Contains(fmt.Sprint(err), "--allow "+string(kind)) == allowed.Has(kind) {
				t.Errorf("allowing %v gives %v", allowed, err)
			}
		}
	}
}

func TestARestartedServersLateLogsAreDoubted(t *testing.T) {
	const start, minute = 1_700_000_000_000, 60_000
	survey := newSurvey(Window{start, cell.Latest})
	survey.addServerLog(serverLog{"steady", start - 90*minute, start - minute})
	survey.addServerLog(serverLog{"whole", start + minute, start + 2*minute})
	survey.addServerLog(serverLog{"short", start + minute, start + 62*minute})
	if doubts := survey.doubts(); len(doubts) != 1 || !strings.Contains(doubts[0], "the logs of short") {
		t.Errorf("got %q", doubts)
	}
}

func TestALogThatWasOpenedTooShortIsReadToItsEnd(t *testing.T) {
	want := plainLog(editAt(1), editAt(2))
	for _, seen := range []int{0, 5, len(want)} {
		path := openLogs(t, t.TempDir(), map[string][]byte{"log": want[:seen]}, Window{}).options.Paths[0].Join("log")
		stream := &logStream{ctx: t.Context(), path: path}
		noError(t, stream.open())
		noError(t, os.WriteFile(strings.TrimPrefix(path.String(), "file://"), want, 0o600))
		if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, want) {
			t.Errorf("opened at %d bytes, read %d of %d; %v", seen, len(got), len(want), err)
		}
		stream.close()
	}
}

func TestALogIsFollowedWhenItMovesUnderARead(t *testing.T) {
	config, err := conf.Load(testcluster.Main(t).ConfDir)
	noError(t, err)
	files := storage.NewResolver(config)
	defer files.Close()
	root, err := files.Resolve("/tmp/moving-" + rand.Text())
	noError(t, err)
	defer func() { noError(t, root.RemoveAll(t.Context())) }()
	want := bytes.Repeat([]byte(rand.Text()), 200_000)
	stream := &logStream{ctx: t.Context(), path: root.Join("WALs", "server", "log")}
	noError(t, stream.path.WriteFile(t.Context(), want, 0o600))
	noError(t, root.Join("oldWALs").MkdirAll(t.Context(), 0o700))
	noError(t, stream.open())
	defer stream.close()
	// This read takes the file's connection, so that the next must look for it by name.
	other := stream.file.Stream(0, int64(len(want)))
	defer other.Close()
	_, err = other.Read(make([]byte, 1))
	noError(t, err)

	noError(t, stream.path.Rename(t.Context(), root.Join("oldWALs", "log")))
	before := stream.file
	if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, want) || stream.file == before {
		t.Errorf("read %d of %d bytes; opened again: %t; %v", len(got), len(want), stream.file != before, err)
	}
}

// replayOf returns a function that replays edits of five cells, and keeps nothing.
func replayOf(t testing.TB, count int) func() {
	edits := make([]wal.Entry, count)
	for i := range edits {
		edits[i] = wal.Entry{Table: []byte("t"), Region: bytes.Repeat([]byte{byte(i % 4)}, 32), Sequence: int64(i), WriteTime: 1_700_000_000_000}
		for column := range byte(5) {
			edits[i].Cells = edits[i].Cells.Append(&cell.Fields{
				Row: fmt.Appendf(nil, "row%010d", uint32(i)*2654435761), Family: []byte("d"), Qualifier: []byte{'c', column}, Type: cell.Put, Value: make([]byte, 20),
			})
		}
	}
	dir := t.TempDir()
	openLogs(t, dir, map[string][]byte{"log": plainLog(edits...)}, Window{})
	return func() {
		sorted, _, err := openLogs(t, dir, nil, Window{End: cell.Latest}).Sort(t.Context(), mapreduce.Settings{})
		noError(t, err)
		noError(t, readEdits(t.Context(), sorted, "t", mapreduce.Needs{}, func(cell.Batch) error { return nil }))
		noError(t, sorted.Close())
	}
}

func TestAReplayAllocatesNothingForAnEdit(t *testing.T) {
	const edits = 50_000
	if allocations := testing.AllocsPerRun(1, replayOf(t, edits)); allocations > edits/50 {
		t.Errorf("%v allocations for %d edits", allocations, edits)
	}
}

func BenchmarkWALReplay(b *testing.B) {
	replay := replayOf(b, 200_000)
	for b.Loop() {
		replay()
	}
}

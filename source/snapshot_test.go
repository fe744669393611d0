package source

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// localTable is a table of one region and the family f, in local files.
type localTable struct {
	snapshot.Table
	t *testing.T
}

func localRoot(t *testing.T) storage.Path {
	config := &conf.Config{}
	root, err := storage.NewResolver(config).Resolve(t.TempDir())
	noError(t, err)
	return root
}

// writeLocal creates a file and its folders, and returns its name.
func writeLocal(t *testing.T, path storage.Path, content []byte) string {
	name := strings.TrimPrefix(path.String(), "file://")
	noError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	noError(t, os.WriteFile(name, content, 0o600))
	return name
}

func newLocalTable(t *testing.T, attributes ...schema.Setting) *localTable {
	return &localTable{t: t,
		Root: localRoot(t),
		Schema: &schema.Table{
			Name:     schema.TableName{Namespace: "default", Qualifier: "t"},
			Families: []schema.Family{{Name: "f", Attributes: attributes}},
		},
		Regions: []snapshot.Region{{Stores: map[string][]snapshot.StoreFile{}}}}
}

func (l *localTable) entry(name string) snapshot.StoreFile {
	entry, err := l.MOBFile(snapshot.MOBReference{Table: []byte("t"), Family: []byte("f"), File: []byte(name)})
	noError(l.t, err)
	return entry
}

// write puts a file in the MOB folder, and returns its entry and its path.
func (l *localTable) write(name string, cells cell.Block) (snapshot.StoreFile, string) {
	var content bytes.Buffer
	w, err := hfile.NewWriter(&content, hfile.Options{Encoding: hfile.FastDiff, BlockSize: 1024, IndexBlockSize: 1024})
	noError(l.t, err)
	for c := range cells.Cells() {
		noError(l.t, w.Append(c))
	}
	noError(l.t, w.Close())
	entry := l.entry(name)
	entry.Size = int64(content.Len())
	return entry, writeLocal(l.t, entry.Paths()[0], content.Bytes())
}

// add writes a store file and returns its path.
func (l *localTable) add(name string, cells cell.Block) string {
	entry, path := l.write(name, cells)
	l.Regions[0].Stores["f"] = append(l.Regions[0].Stores["f"], entry)
	return path
}

func (l *localTable) expectError(selection Selection, parts ...string) {
	l.t.Helper()
	_, err := readSource(l.t, snapshotCells(Table{files: &l.Table, Selection: selection}, false), mapreduce.Settings{})
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			l.t.Errorf("the error is %v, and should name %s", err, part)
		}
	}
}

// skewedRow returns ascending keys, most of which share a long prefix.
func skewedRow(i int) []byte {
	if i < 100 {
		return []byte{byte(1 + i)}
	}
	return fmt.Appendf(nil, "the same long prefix %06d", i)
}

func skewedCells(from, to, step int) (cells cell.Block) {
	for i := from; i < to; i += step {
		cells = cells.Append(&cell.Fields{Row: skewedRow(i), Family: []byte("f"), Type: cell.Put, Value: fmt.Appendf(nil, "%050d", i)})
	}
	return cells
}

func TestSnapshotSplitsAreEvenAndChangeNothing(t *testing.T) {
	const rows = 6000
	table := newLocalTable(t)
	for i := range 3 {
		table.add(fmt.Sprint("a", i), skewedCells(i, rows, 3))
	}
	plan, err := snapshotCells(Table{files: &table.Table}, false).Plan(t.Context(), mapreduce.Settings{SplitSize: 50_000})
	noError(t, err)
	for _, split := range plan.Splits {
		cells, err := readSource(t, snapshotCells(Table{files: &table.Table, Ranges: []cell.Range{split.Keys}}, true), mapreduce.Settings{})
		noError(t, err)
		if n, share := len(describeCells(cells, true)), rows/len(plan.Splits); len(plan.Splits) < 6 || n < share*9/10 || n > share*11/10 {
			t.Errorf("%s, one of %d splits, has %d of %d rows", split, len(plan.Splits), n, rows)
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		from := rapid.IntRange(0, rows-1).Draw(r, "from")
		to := rapid.IntRange(from, min(rows, from+1000)).Draw(r, "to")
		input := snapshotCells(Table{files: &table.Table, Ranges: []cell.Range{{Start: skewedRow(from), Stop: skewedRow(to)}}}, false)
		got, err := readSource(t, input, mapreduce.Settings{SplitSize: rapid.Int64Range(1, 30_000).Draw(r, "split size")})
		if err != nil || !bytes.Equal(got, skewedCells(from, to, 1)) {
			r.Fatalf("got %d rows and the error %v", len(describeCells(got, true)), err)
		}
	})
}

func TestSnapshotOnS3IsPrefetched(t *testing.T) {
	const rows = 200_000
	var requests atomic.Int64
	s3 := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requests.Add(1)
		next.ServeHTTP(w, r)
	})
	table := newLocalTable(t)
	_, path := table.write("a", skewedCells(0, rows, 1))
	content, err := os.ReadFile(path)
	noError(t, err)
	files := storage.NewResolver(s3.Configure(&conf.Config{}))
	defer files.Close()
	table.Root, err = files.Resolve(s3.URL())
	noError(t, err)
	entry := table.entry("a")
	noError(t, entry.Paths()[0].WriteFile(t.Context(), content, 0o600))
	entry.Size = int64(len(content))
	table.Regions[0].Stores["f"] = []snapshot.StoreFile{entry}

	for _, splitSize := range []int64{1 << 20, 1 << 30} {
		requests.Store(0)
		got, err := readSource(t, snapshotCells(Table{files: &table.Table}, false), mapreduce.Settings{SplitSize: splitSize, Parallel: 2})
		if err != nil || !bytes.Equal(got, skewedCells(0, rows, 1)) {
			t.Fatalf("got %d bytes and the error %v", len(got), err)
		}
	}
	if pieces := entry.Size / streamPiece; requests.Load() > pieces/2 {
		t.Errorf("%d requests read a file of %d pieces", requests.Load(), pieces)
	}
}

func TestSnapshotNamesABadStoreFile(t *testing.T) {
	table := newLocalTable(t)
	table.add("a", skewedCells(0, 1000, 2))
	path := table.add("b", skewedCells(1, 1000, 2))
	content, err := os.ReadFile(path)
	noError(t, err)
	content[len(content)/2]++
	noError(t, os.WriteFile(path, content, 0o600))
	table.expectError(Selection{}, path, "checksum")
	if _, err := readSource(t, snapshotCells(Table{files: &table.Table}, true), mapreduce.Settings{}); err == nil {
		t.Error("a count passes over the damage")
	}
	noError(t, os.Truncate(path, 5000))
	table.expectError(Selection{}, path, "damaged")
	noError(t, os.Remove(path))
	if _, err := snapshotCells(Table{files: &table.Table}, false).Plan(t.Context(), mapreduce.Settings{}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("the plan's error is %v", err)
	}
}

func TestSnapshotVerifiesMOBValues(t *testing.T) {
	table := newLocalTable(t, schema.Setting{Key: "IS_MOB", Value: "true"})
	table.add("a", cell.Block{}.Append(&cell.Fields{
		Row: skewedRow(1), Family: []byte("f"), Type: cell.Put, Value: []byte("\x00\x00\x00\x32b0b"),
		Tags: cell.Tags{}.Append(snapshot.TagMOBReference, nil).Append(snapshot.TagMOBTable, []byte("t")),
	}))
	table.expectError(Selection{}, "b0b is missing")
	_, path := table.write("b0b", skewedCells(2, 3, 1))
	table.expectError(Selection{}, path, "no such cell")
	table.write("b0b", skewedCells(0, 3, 1))
	if got, err := readSource(t, snapshotCells(Table{files: &table.Table}, false), mapreduce.Settings{}); err != nil || !bytes.Equal(got, skewedCells(1, 2, 1)) {
		t.Errorf("got %q and the error %v", describeCells(got, false), err)
	}
}

func TestSnapshotRefusesWhatItCannotReproduce(t *testing.T) {
	newLocalTable(t, schema.Setting{Key: "NEW_VERSION_BEHAVIOR", Value: "true"}).expectError(Selection{}, "NEW_VERSION_BEHAVIOR", `"f"`)
	newLocalTable(t, schema.Setting{Key: "ENCRYPTION", Value: "AES"}).expectError(Selection{}, "ENCRYPTION", `"f"`)
	table := newLocalTable(t)
	table.expectError(Selection{Authorizations: []string{"secret"}}, "visibility")
	table.expectError(Selection{Columns: []schema.Column{{Family: "g"}}}, `no family "g"`)
	table.expectError(Selection{Raw: true, Columns: []schema.Column{{Family: "f", Qualifier: []byte("q")}}}, "not columns")
}

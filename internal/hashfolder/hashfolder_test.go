package hashfolder

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestManifestMatchesItsGoldenFile(t *testing.T) {
	want := Manifest{
		Table: schema.TableName{Namespace: "shop", Qualifier: "orders"}, BatchSize: 8000, Files: 2, ScanBatch: 50,
		Rows: cell.Range{Start: []byte("a\x00"), Stop: []byte("\xff")}, Families: []string{"d", "ø ${x}=#"},
		Time: cell.TimeRange{Start: 5, End: 9}, Versions: 3, Raw: true,
		Ours: &Additions{ClusterID: "c1", IgnoreTimestamps: true, DataSizes: []int64{157, 4096}},
	}
	golden, err := os.ReadFile("testdata/manifest1")
	must(t, err)
	var text bytes.Buffer
	must(t, want.Encode(&text))
	if text.String() != string(golden) {
		t.Errorf("wrote\n%s", &text)
	}
	if got, err := decodeManifest(golden); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	for size := range golden {
		if _, err := decodeManifest(golden[:size]); err == nil {
			t.Errorf("accepted the first %d bytes", size)
		}
	}
	for _, edit := range [][3]string{
		{"hbmr.version=1", "hbmr.version=2", "version"}, {"versions=3", "versions=0", "versions"}, {"=6100", "=6x00", "startRowHex"},
		{"=ff", "=00", "stopRowHex"}, {"rawScan=true", "rawScan=yes", "rawScan"}, {"table=", "tabel=", "lacks table"},
	} {
		if _, err := decodeManifest([]byte(strings.Replace(string(golden), edit[0], edit[1], 1))); err == nil || !strings.Contains(err.Error(), edit[2]) {
			t.Errorf("%s: %v", edit[1], err)
		}
	}
}

func key(i int) []byte {
	if i == 0 {
		return nil
	}
	return fmt.Appendf(nil, "%06d", i)
}

// writeFolder writes batches at the even keys, with so many in each file. It
// adds nothing to the manifest, as Java does not.
func writeFolder(t rapid.TB, dir string, batches ...int) storage.Path {
	write := func(name string, content *bytes.Buffer) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o600))
	}
	var starts [][]byte
	next := 0
	for file, n := range batches {
		var data, index bytes.Buffer
		starts = append(starts, key(next))
		w := NewWriter(&data, &index)
		for range n {
			must(t, w.Add(key(next), md5.Sum(key(next))))
			next += 2
		}
		must(t, w.Close())
		write(DataName(file), &data)
		write(IndexName(file), &index)
	}
	var partitions, manifest bytes.Buffer
	must(t, WritePartitions(&partitions, starts[1:]))
	must(t, (&Manifest{Table: schema.TableName{Namespace: "n", Qualifier: "t"}, Versions: 1, Files: len(batches)}).Encode(&manifest))
	write(PartitionsName, &partitions)
	write(ManifestName, &manifest)
	path, err := storage.NewResolver(&conf.Config{}).Resolve(dir)
	must(t, err)
	return path
}

func TestBatchesTileTheRowsFromAnyKey(t *testing.T) {
	const total = 1 + 128 + 129 + 9000 // the last file has sync marks
	folder, err := Open(t.Context(), writeFolder(t, t.TempDir(), 1, 128, 129, 9000))
	must(t, err)
	rapid.Check(t, func(r *rapid.T) {
		from := rapid.OneOf(rapid.IntRange(0, 600), rapid.IntRange(0, 2*total+2)).Draw(r, "from")
		next := from + from%2
		for batch, err := range folder.Batches(t.Context(), key(from)) {
			must(r, err)
			want := cell.Range{Start: key(next), Stop: key((next + 2) % (2 * total))}
			if !batch.Rows.Equal(want) || batch.Digest != md5.Sum(want.Start) {
				r.Fatalf("got %s, want %s", batch.Rows, want)
			}
			next += 2
		}
		if next < 2*total {
			r.Fatalf("the batches end before %d", next)
		}
	})
}

func TestDamagedFoldersAreRefused(t *testing.T) {
	const recordSize = 8 + 4 + 6 + 4 + md5.Size
	cut := func(name string, by int) func(string) error {
		return func(dir string) error {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			return os.Truncate(filepath.Join(dir, name), int64(len(content)-by))
		}
	}
	duplicate := func(from, to string) func(string) error {
		return func(dir string) error {
			content, err := os.ReadFile(filepath.Join(dir, from))
			must(t, err)
			return os.WriteFile(filepath.Join(dir, to), content, 0o600)
		}
	}
	move := func(from, to string) func(string) error {
		return func(dir string) error { return os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)) }
	}
	for _, c := range []struct {
		damage func(dir string) error
		want   string
	}{
		{move(ManifestName, "manifest.tmp"), "has no manifest"},
		{move("hashes/part-r-00001", "elsewhere"), "run hashtable again"},
		{duplicate(DataName(2), DataName(0)), "does not start at row ''"},
		{duplicate(IndexName(0), DataName(0)), "LongWritable"},
		{duplicate(IndexName(2), IndexName(1)), "which its index names"},
		{cut(DataName(1), 1), "cut short"},
		{cut(DataName(1), 100*recordSize), "its index points at"},
		{cut(IndexName(1), 3), "cut short"},
		{cut(PartitionsName, 8+4+6), "does not divide"},
		{cut(ManifestName, 2), "cut short"},
	} {
		dir := t.TempDir()
		path := writeFolder(t, dir, 200, 200, 200)
		must(t, c.damage(dir))
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestHasherFollowsJavasLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ignoreTimestamps := rapid.Bool().Draw(t, "ignoreTimestamps")
		hasher := NewHasher(ignoreTimestamps)
		for range 2 {
			var want []byte
			var size int64
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 3*gatherSize), 0, 8).Draw(t, "values") {
				value, timestamp := bytes.Repeat([]byte{byte(n)}, n), "\x02\x01\x00\x00\x00\x00\x00\x00"
				if ignoreTimestamps {
					timestamp = ""
				}
				hasher.Add(cell.Block{}.Append(&cell.Fields{
					Row: []byte("r"), Family: []byte("f"), Qualifier: []byte("q"), Timestamp: 0x102, Type: cell.Put, Value: value,
				}).First())
				want, size = slices.Concat(want, []byte("rfq"+timestamp), value), size+11+int64(n)
			}
			if hasher.Size() != size || hasher.EndBatch() != md5.Sum(want) {
				t.Fatal("the size or the digest differs")
			}
		}
	})
}

package manifest

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

const golden = "testdata/version1.json"

var update = flag.Bool("update", false, "rewrite the golden file")

func example() (*Manifest, *schema.Table) {
	table := &schema.Table{
		Name:          schema.TableName{Namespace: "shop", Qualifier: "orders"},
		Attributes:    schema.Settings{{Key: "MAX_FILESIZE", Value: "1073741824"}, {Key: "key\xFF", Value: "\x00\\x41<ø>"}},
		Configuration: schema.Settings{{Key: "hbase.hstore.blockingStoreFiles", Value: "30"}},
		Families:      []schema.Family{{Name: "d\xFE", Attributes: schema.Settings{{Key: "VERSIONS", Value: "3"}}}},
	}
	file := File{Name: "part-m-00000", Rows: 2, Cells: 5}
	fmt.Fprint(&file, "123456789") // its CRC-32C is the standard's check value, E3069283
	return &Manifest{
		Version: 1, Table: "shop:orders", ClusterID: "c1", Format: Seq, Compression: "snappy", Sorted: true,
		Selection: Selection{Scope: Scope{Rows: []Range{{"a\x00", ""}}, Columns: []Bytes{"d\xFE"}, Filter: "PrefixFilter('a')"}, Markers: true},
		Window:    NewWindow(cell.TimeRange{Start: 1000}, time.UnixMilli(2000)),
		Schema:    NewSchema(table), SplitPoints: []Bytes{"b", "\x80\\"}, Files: []File{file},
		Labels: cell.Labels{2: "secret", 3: ""}, ACLs: true,
	}, table
}

func read(data []byte) (*Manifest, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestGoldenFile(t *testing.T) {
	m, table := example()
	encoded, err := m.Encode()
	if err == nil && *update {
		err = os.WriteFile(golden, encoded, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile(golden)
	if err != nil || !bytes.Equal(encoded, want) {
		t.Fatalf("%v; got:\n%s", err, encoded)
	}
	got, err := read(want)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := got.Encode(); !bytes.Equal(again, want) {
		t.Errorf("after reading:\n%s", again)
	}
	if descriptor, _ := got.Descriptor(); !reflect.DeepEqual(descriptor, table) {
		t.Errorf("got %q", descriptor)
	}
	if sum := string(got.Files[0].Checksums); sum != "\xE3\x06\x92\x83" {
		t.Errorf("the checksum is %X", sum)
	}
}

func TestLeavesOutEncryptionKeys(t *testing.T) {
	m, table := example()
	table.Families[0].Attributes = schema.Settings{{Key: "ENCRYPTION", Value: "AES"}, {Key: "ENCRYPTION_KEY", Value: "wrapped"}}
	m.Schema = NewSchema(table)
	if encoded, _ := m.Encode(); bytes.Contains(encoded, []byte("wrapped")) || !bytes.Contains(encoded, []byte("AES")) {
		t.Errorf("got:\n%s", encoded)
	}
}

func TestRefusals(t *testing.T) {
	m, _ := example()
	good, _ := m.Encode()
	for _, c := range []struct{ old, new, want string }{
		{`"version": 1`, `"version": 2, "table": {}`, "newer hbmr"},
		{`"version": 1,`, ``, "no version"},
		{`"files"`, `"files`, "damaged"},
		{`"part-m-00000"`, `"../part"`, "is a path"},
		{`"size": 9`, `"size": 9000000`, "do not fit"},
		{`"size": 9`, `"size": -9`, "do not fit"},
		{`"b"`, `"\\xFF"`, "ascending"},
		{`"b"`, `"\\xZZ"`, "bad escape"},
		{`"seq"`, `"avro"`, "not a format"},
		{`"shop:orders"`, `"a/b"`, "not a table name"},
	} {
		if _, err := read(bytes.Replace(good, []byte(c.old), []byte(c.new), 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.new, err, c.want)
		}
	}
	if _, err := Read(nil, maxSize+1); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a huge manifest gave %v", err)
	}
}

func TestChecksumsFollowChunksNotWrites(t *testing.T) {
	data := bytes.Repeat([]byte("0123456"), 2*ChunkSize/7+100)
	var file File
	for piece := range slices.Chunk(data, 1_000_003) {
		_, _ = file.Write(piece)
	}
	for offset := 0; offset < len(data); offset += ChunkSize {
		chunk := data[offset:min(offset+ChunkSize, len(data))]
		if !file.Matches(int64(offset), chunk) || file.Matches(int64(offset), chunk[1:]) {
			t.Errorf("the chunk at %d is misjudged", offset)
		}
	}
}

func TestCheckSeries(t *testing.T) {
	export := func(start, end, began int64) *Manifest {
		return &Manifest{Table: "t", Window: NewWindow(cell.TimeRange{Start: start, End: end}, time.UnixMilli(began))}
	}
	stopped := func(start, end int64) *Manifest {
		return &Manifest{Table: "t", Window: NewWindow(cell.TimeRange{Start: start, End: end}, time.Time{})}
	}
	rows := export(0, 100, 900)
	rows.Columns = "HBASE_ROW_KEY,d:a"
	narrow, foreign := export(100, 200, 900), export(100, 200, 900)
	narrow.Selection.Columns, foreign.Table = []Bytes{"a"}, "other"
	for name, c := range map[string]struct {
		series []*Manifest
		want   string
	}{
		"touching":               {[]*Manifest{export(0, 100, 900), export(100, 200, 900), export(200, 0, 900)}, ""},
		"overlapping":            {[]*Manifest{export(0, 0, 100), export(50, 0, 200)}, ""},
		"increments alone":       {[]*Manifest{export(100, 200, 900), export(200, 300, 900)}, ""},
		"Java's fills a gap":     {[]*Manifest{export(0, 100, 900), nil, export(200, 300, 900)}, ""},
		"narrow increment":       {[]*Manifest{export(0, 100, 900), narrow}, ""},
		"gap":                    {[]*Manifest{export(0, 100, 900), export(101, 200, 900)}, "gap from 100"},
		"gap after an open end":  {[]*Manifest{export(0, 0, 100), export(101, 0, 200)}, "gap from 100"},
		"gap after a future end": {[]*Manifest{export(0, 500, 100), export(500, 0, 900)}, "gap from 100"},
		"gap in other columns":   {[]*Manifest{export(0, 100, 900), narrow, export(200, 300, 900)}, "gap from 100"},
		"reversed":               {[]*Manifest{export(100, 200, 900), export(0, 100, 900)}, "oldest first"},
		"gap after a stop":       {[]*Manifest{stopped(0, 0), export(100, 0, 900)}, "gap from 0"},
		"a stop at a given end":  {[]*Manifest{stopped(0, 100), export(100, 0, 900)}, ""},
		"a stop comes last":      {[]*Manifest{export(0, 0, 100), stopped(50, 0)}, ""},
		"cells after rows":       {[]*Manifest{rows, export(100, 200, 900)}, "would hide"},
		"another table":          {[]*Manifest{export(0, 100, 900), foreign}, "increment of table other"},
	} {
		var series []Link
		for _, m := range c.series {
			series = append(series, Link{"folder", m})
		}
		if err := CheckSeries(series, nil); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	m, _ := example()
	good, _ := m.Encode()
	f.Add(good)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := read(data)
		if err != nil {
			return
		}
		encoded, _ := m.Encode()
		if _, err := read(encoded); err != nil {
			t.Fatalf("an accepted manifest cannot be written and read again: %v", err)
		}
	})
}

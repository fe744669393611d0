package since

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/manifest"
)

func TestVersion1(t *testing.T) {
	const golden = "testdata/version1.json"
	want := File{Version: 1, Next: 1767225600000,
		Table: "shop:orders", ClusterID: "5f0c1f6e-0d0b-4a5e-9a55-0c2b7f1d3a10", Target: "orders on the cluster 7b1d",
		Selection:     manifest.Scope{Rows: []manifest.Range{{Start: "a\x00"}}, Columns: []manifest.Bytes{"d"}},
		TargetLineage: Lineage{Enabled: 1767139200000, Opened: 1767139260000}}
	if got, err := Read(golden); err != nil || !reflect.DeepEqual(*got, want) {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
	path := filepath.Join(t.TempDir(), "since")
	if err := Write(path, want.Series, want.Next); err != nil {
		t.Fatal(err)
	}
	written, _ := os.ReadFile(path)
	if stored, _ := os.ReadFile(golden); string(written) != string(stored) {
		t.Errorf("wrote %s, want %s", written, stored)
	}
}

func TestOtherContentIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                           "damaged",
		"1767225600000\n":            "damaged",
		`{"version":1,"table":"t"}`:  "damaged",
		`{"version":1,"table":"t","`: "damaged",
		`{"version":2,"next":"x"}`:   "newer hbmr",
	} {
		path := filepath.Join(t.TempDir(), "since")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

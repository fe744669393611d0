//go:build pyarrow

package parquet

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

func python(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PYTHON"), "python3"), args...)
	command.Stderr = t.Output()
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v; set PYTHON to a Python with pyarrow", command, err)
	}
	return out
}

func save(t *testing.T, columns column.List, block cell.Block, compression codec.Codec) string {
	path := filepath.Join(t.TempDir(), "ours.parquet")
	if err := os.WriteFile(path, write(t, columns, block, compression, 1<<20, 1000), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPyarrowReadsTypesAndValues(t *testing.T) {
	for _, compression := range codecs {
		got := append(
			python(t, "testdata/describe.py", save(t, nil, columntest.AwkwardCells(), compression)),
			python(t, "testdata/describe.py", save(t, columntest.TypedColumns(), columntest.TypedRows(t), compression))...)
		if want := columntest.Golden(t, "testdata/pyarrow.txt", got); string(got) != string(want) {
			t.Errorf("%s: got\n%s\nwant\n%s", compression, got, want)
		}
	}
}

func TestWhatPyarrowRewroteComesBack(t *testing.T) {
	plain := columntest.PlainRows(3000)
	styles := []string{"default", "dictionary", "delta", "length", "gzip", "lz4"}
	for _, c := range []struct {
		columns column.List
		block   cell.Block
		styles  []string
	}{
		{nil, append(columntest.AwkwardCells(), plain...), styles},
		{columntest.TypedColumns(), append(columntest.TypedRows(t), plain...), styles},
		{columntest.TypedColumns(), plain, []string{"decimal", "small-decimal"}},
		{nil, nil, styles[:1]},
	} {
		ours := save(t, c.columns, c.block, codec.Snappy)
		for _, style := range c.styles {
			t.Run(style, func(t *testing.T) {
				theirs := filepath.Join(t.TempDir(), "theirs.parquet")
				python(t, "testdata/rewrite.py", style, ours, theirs)
				file, err := os.ReadFile(theirs)
				if err != nil {
					t.Fatal(err)
				}
				wantCells(t, file, c.columns, 20_000, c.block)
			})
		}
	}
}

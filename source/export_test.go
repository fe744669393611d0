package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// exportedParts is a sorted source with a split for each block.
type exportedParts []cell.Block

func (p exportedParts) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	plan := mapreduce.Plan{Traits: mapreduce.Traits{Order: mapreduce.Sorted}}
	for i := range p {
		keys := cell.Range{Start: []byte{byte(i)}, Stop: []byte{byte(i + 1)}}
		plan.Splits, plan.Keys = append(plan.Splits, mapreduce.Split{Keys: keys}), append(plan.Keys, keys)
	}
	return plan, nil
}

func (p exportedParts) Read(_ context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return emit(cell.Batch{Cells: p[task.Index]})
}

// randomPart returns rows that start with the byte part, each of two cells of random bytes.
func randomPart(part, rows, valueSize int) (cells cell.Block) {
	random, value := rand.NewChaCha8([32]byte{byte(part)}), make([]byte, valueSize)
	for row := range rows {
		for _, qualifier := range []string{"a", "b"} {
			_, _ = random.Read(value)
			cells = cells.Append(&cell.Fields{
				Row: fmt.Appendf([]byte{byte(part)}, "%06d", row), Family: []byte("d"), Qualifier: []byte(qualifier), Type: cell.Put, Value: value,
			})
		}
	}
	return cells
}

func writeExport(t rapid.TB, dir string, format sink.ExportFormat, parts exportedParts) ExportOptions {
	resolver := storage.NewResolver(&conf.Config{})
	path, err := resolver.Resolve(dir)
	if err != nil {
		t.Fatal(err)
	}
	out, err := sink.NewExport(path, format, nil, manifest.Manifest{Table: "t"})
	if err == nil {
		_, err = mapreduce.Run(context.Background(), parts, out, mapreduce.Settings{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return ExportOptions{Resolver: resolver, Paths: []storage.Path{path}}
}

// readExport returns all that was emitted before any error.
func readExport(options ExportOptions, splitSize int64) (cells cell.Block, plan mapreduce.Plan, err error) {
	ctx := context.Background()
	export, err := OpenExport(ctx, options)
	if err != nil {
		return nil, plan, err
	}
	plan, err = export.Plan(ctx, mapreduce.Settings{SplitSize: splitSize})
	for i := 0; err == nil && i < len(plan.Splits); i++ {
		err = export.Read(ctx, &mapreduce.Task{Index: i, Split: plan.Splits[i]}, func(batch cell.Batch) error {
			cells = append(cells, batch.Cells...)
			return nil
		})
	}
	return cells, plan, err
}

func TestExportIsTheSameAtAnySplitSize(t *testing.T) {
	formats := []sink.ExportFormat{
		{}, {Compression: "none"}, {Compression: "lz4", PerRecord: true}, {Name: "parquet"},
		{Name: "jsonl"}, {Name: "jsonl", Compression: "zstd"}, {Name: "jsonl", Compression: "gzip"},
		{Name: "csv", Columns: "HBASE_ROW_KEY=hex,d:a=base64,d:b=hex"},
	}
	root, runs := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		parts := make(exportedParts, rapid.IntRange(1, 3).Draw(t, "parts"))
		for i := range parts {
			parts[i] = randomPart(i, rapid.IntRange(0, 200).Draw(t, "rows"), rapid.SampledFrom([]int{0, 10, 2000}).Draw(t, "value size"))
		}
		runs++
		format, dir := rapid.SampledFrom(formats).Draw(t, "format"), filepath.Join(root, fmt.Sprint(runs))
		defer os.RemoveAll(dir)
		options, want := writeExport(t, dir, format, parts), mapreduce.Sorted
		if format.Columns == "" && rapid.Bool().Draw(t, "without the manifest") {
			if err := os.Remove(filepath.Join(dir, manifest.Name)); err != nil {
				t.Fatal(err)
			}
			if want = mapreduce.Unordered; format.Name == "" {
				want = mapreduce.PresumedSorted
			}
		}
		cells, plan, err := readExport(options, rapid.Int64Range(20_000, 1_000_000).Draw(t, "split size"))
		if err != nil || !bytes.Equal(cells, slices.Concat(parts...)) || plan.Traits.Order != want {
			t.Fatalf("got %d of %d bytes in order %d: %v", len(cells), len(slices.Concat(parts...)), plan.Traits.Order, err)
		}
	})
}

func TestPartsThatMayBeInAnyOrderShareNoSplit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "export")
	options := writeExport(t, dir, sink.ExportFormat{Compression: "none"}, exportedParts{randomPart(0, 2000, 2000), randomPart(1, 2000, 2000)})
	if _, plan, err := readExport(options, 1<<30); err != nil || len(plan.Splits) != 1 {
		t.Errorf("our own parts lie in %d splits: %v", len(plan.Splits), err)
	}
	if err := os.Remove(filepath.Join(dir, manifest.Name)); err != nil {
		t.Fatal(err)
	}
	if _, plan, err := readExport(options, 1<<30); err != nil || len(plan.Splits) != 2 {
		t.Errorf("parts without a manifest lie in %d splits: %v", len(plan.Splits), err)
	}
}

func TestExportEmitsNoDamagedCell(t *testing.T) {
	whole := randomPart(0, 5000, 1000) // three chunks
	for _, format := range []sink.ExportFormat{{Compression: "none"}, {Name: "jsonl"}, {Name: "parquet"}} {
		dir := t.TempDir()
		options := writeExport(t, dir, format, exportedParts{whole})
		parts, _ := filepath.Glob(filepath.Join(dir, "part-*"))
		data, err := os.ReadFile(parts[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range []int{5, manifest.ChunkSize - 1, manifest.ChunkSize, len(data) - 1} {
			data[at] ^= 1
			if err := os.WriteFile(parts[0], data, 0o666); err != nil {
				t.Fatal(err)
			}
			data[at] ^= 1
			for _, splitSize := range []int64{1_500_000, 1 << 30} {
				cells, _, err := readExport(options, splitSize)
				want := fmt.Sprintf("bytes %d to", at/manifest.ChunkSize*manifest.ChunkSize)
				if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), parts[0]) || !bytes.HasPrefix(whole, cells) {
					t.Errorf("%v, byte %d, splits of %d: %v after %d bytes", format, at, splitSize, err, len(cells))
				}
			}
		}
	}
}

// watchedPipe keeps all that had been written after each write.
type watchedPipe struct {
	all    []byte
	states [][]byte
}

func (p *watchedPipe) Write(b []byte) (int, error) {
	p.all = append(p.all, b...)
	p.states = append(p.states, p.all)
	return len(b), nil
}

func TestExportStreamIsWholeOnlyAtItsEnd(t *testing.T) {
	parts := exportedParts{randomPart(0, 300, 1000), randomPart(1, 300, 1000)}
	for _, format := range []sink.ExportFormat{{}, {Compression: "none"}, {Name: "jsonl"}} {
		var out watchedPipe
		stream, err := sink.NewExportStream(&out, format, nil)
		if err == nil {
			_, err = mapreduce.Run(t.Context(), parts, stream, mapreduce.Settings{})
		}
		if err != nil || len(out.states) < 3 {
			t.Fatalf("%v: %d writes, %v", format, len(out.states), err)
		}
		for _, state := range out.states {
			cells, _, err := readExport(ExportOptions{Stdin: bytes.NewReader(state)}, 0)
			if whole := len(state) == len(out.all); whole != (err == nil) || whole && !bytes.Equal(cells, slices.Concat(parts...)) {
				t.Errorf("%v, %d of %d bytes: got %v", format, len(state), len(out.all), err)
			}
		}
	}
}

func TestExportOfColumnsStopsAtProtectedCells(t *testing.T) {
	for _, test := range []struct {
		tag     cell.TagType
		columns string
		allowed loss.Allowed
		stops   bool
	}{
		{cell.TagACL, "d:a", nil, true}, {cell.TagVisibility, "d:a", nil, true}, {cell.TagTTL, "d:a", nil, false},
		{cell.TagACL, "d:b", nil, false}, {cell.TagACL, "", nil, false}, {cell.TagACL, "d:a", loss.Allowed{loss.Labels}, false},
	} {
		parts := exportedParts{cell.Block{}.Append(&cell.Fields{
			Row: []byte{0}, Family: []byte("d"), Qualifier: []byte("a"), Type: cell.Put, Tags: cell.Tags{}.Append(test.tag, []byte("x")),
		})}
		format := sink.ExportFormat{Name: "jsonl", Columns: test.columns}
		path, pathErr := storage.NewResolver(&conf.Config{}).Resolve(t.TempDir())
		folder, folderErr := sink.NewExport(path, format, test.allowed, manifest.Manifest{Table: "t"})
		stream, streamErr := sink.NewExportStream(&watchedPipe{}, format, test.allowed)
		if err := errors.Join(pathErr, folderErr, streamErr); err != nil {
			t.Fatal(err)
		}
		for _, out := range []mapreduce.Sink{folder, stream} {
			_, err := mapreduce.Run(t.Context(), parts, out, mapreduce.Settings{})
			if (err != nil) != test.stops || err != nil && !strings.Contains(err.Error(), "--allow labels") {
				t.Errorf("%+v, %T: got %v", test, out, err)
			}
		}
	}
}

func TestExportChecksCountsAcrossSplits(t *testing.T) {
	dir := t.TempDir()
	options := writeExport(t, dir, sink.ExportFormat{}, exportedParts{randomPart(0, 500, 1000)})
	path := filepath.Join(dir, manifest.Name)
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(text, []byte(`"cells": 1000`), []byte(`"cells": 1001`), 1), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := readExport(options, 100_000); err == nil || !strings.Contains(err.Error(), "500 rows and 1000 cells, but the manifest says 500 and 1001") {
		t.Errorf("got %v", err)
	}
}

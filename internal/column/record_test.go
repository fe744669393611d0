package column_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

type closingPicker struct{ *column.Picker }

func (p closingPicker) Close() error { return p.Flush() }

func pick(t *testing.T, columns string, block cell.Block, cellsPerBatch int) (records []string, err error) {
	list, err := column.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	picker, err := column.NewPicker(list, func(record column.Record) error {
		line := ""
		for _, value := range record {
			if value == nil {
				line += "-"
			} else {
				line += fmt.Sprintf("%q", value)
			}
		}
		records = append(records, line)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = columntest.Feed(closingPicker{picker}, block, cellsPerBatch)
	return records, err
}

func TestPickerKeepsNewestValues(t *testing.T) {
	var block cell.Block
	for _, c := range []struct {
		row, family, qualifier string
		timestamp              int64
		value                  string
	}{
		{"a", "d", "x", 3, "new"}, {"a", "d", "x", 2, "old"}, {"a", "d", "y", 1, ""}, {"a", "dx", "", 9, "unlisted"},
		{"b", "d", "y", 1, "old"}, {"b", "d", "y", 2, "new"},
		{"c", "e", "x", 1, "unlisted"},
	} {
		block = block.Append(&cell.Fields{
			Row: []byte(c.row), Family: []byte(c.family), Qualifier: []byte(c.qualifier),
			Timestamp: c.timestamp, Type: cell.Put, Value: []byte(c.value),
		})
	}
	want := []string{`"""a""new"`, `"new""b"-`, `-"c"-`}
	for size := 1; size < 8; size++ {
		if got, err := pick(t, "d:y,HBASE_ROW_KEY,d:x", block, size); err != nil || !slices.Equal(got, want) {
			t.Errorf("batches of %d: got %s, %v; want %s", size, got, err, want)
		}
	}
}

func TestPickerRefusals(t *testing.T) {
	_, err := pick(t, "HBASE_ROW_KEY,z:z", columntest.AwkwardCells(), 100)
	wantError(t, err, "DeleteFamily is a delete marker")
	_, err = pick(t, "HBASE_TS_KEY,d:x", nil, 1)
	wantError(t, err, "HBASE_TS_KEY is for importtsv")
	_, err = column.NewPicker(nil, nil)
	wantError(t, err, "--columns")
}

func located(err error) error { return fmt.Errorf("here: %w", err) }

func TestLoaderDividesOnlyHugeRows(t *testing.T) {
	var batches []string
	loader, err := column.NewLoader(nil, 1, located, func(b cell.Batch) error {
		var tally cell.Tally
		tally.Add(b.Cells)
		batches = append(batches, fmt.Sprint(tally.Rows, tally.Cells, b.Partial))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range "aabbbbbbc" {
		if err := loader.Add(column.Record{{byte(row)}, {'d'}, {}, nil, nil, make([]byte, 1<<20), nil}); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"1 2 false", "1 4 true", "1 2 false", "1 1 false"}
	if err := loader.Flush(); err != nil || !slices.Equal(batches, want) {
		t.Errorf("got %q, %v; want %q", batches, err, want)
	}
}

func TestLoaderLocatesOnlyBadRecords(t *testing.T) {
	list, full := columntest.TypedColumns()[:2], errors.New("disk full")
	loader, err := column.NewLoader(list, 1, located, func(cell.Batch) error { return full })
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, loader.Add(column.Record{nil, {}}), "here: HBASE_ROW_KEY is missing")
	wantError(t, loader.Add(column.Record{make([]byte, 1<<15), {}}), "here: the row key has 32768 bytes")
	err = errors.Join(loader.Add(column.Record{{'a'}, make([]byte, cell.BatchSize)}), loader.Add(column.Record{{'b'}, {}}))
	if err == nil || err.Error() != full.Error() {
		t.Errorf("got %v, want %v", err, full)
	}
	_, err = column.NewLoader(list[1:], 1, located, nil)
	wantError(t, err, "list HBASE_ROW_KEY")
}

package delimited

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

func writeRows(columns column.List, block cell.Block, separator byte, cellsPerBatch int) ([]byte, error) {
	var out bytes.Buffer
	w, err := NewWriter(&out, columns, separator)
	if err == nil {
		err = columntest.Feed(w, block, cellsPerBatch)
	}
	return out.Bytes(), err
}

func TestWriterGolden(t *testing.T) {
	for path, separator := range map[string]byte{"testdata/rows.csv": ',', "testdata/rows.tsv": '\t'} {
		text, err := writeRows(columntest.TypedColumns(), columntest.TypedRows(t), separator, 3)
		if err != nil || !bytes.Equal(text, columntest.Golden(t, path, text)) {
			t.Errorf("%s differs from\n%s%v", path, text, err)
		}
	}
}

func TestWrittenCSVGivesBackTheSameCells(t *testing.T) {
	columns := columntest.TypedColumns()
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		want := columntest.DrawRows(t)
		text, err := writeRows(columns, want, ',', rapid.IntRange(1, 30).Draw(t, "batch"))
		must(err)

		others, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		must(err)
		for _, fields := range others {
			for _, field := range fields {
				if start := strings.TrimLeft(field, " "); strings.IndexAny(start, "=+-@\t\r") == 0 && !column.IsNumeral([]byte(field)) {
					t.Fatalf("%q is a formula", field)
				}
			}
		}

		var got cell.Block
		loader, err := column.NewLoader(columns, columntest.Timestamp, func(err error) error { return err }, columntest.Collect(&got))
		must(err)
		var r Reader
		r.ResetText(text, Dialect{Separator: ',', Quotes: true})
		_, err = r.Next() // the header
		must(err)
		for range others[1:] {
			line, err := r.Next()
			must(err)
			record := make(column.Record, len(columns))
			for i, field := range line.Fields {
				if field != nil {
					record[i], err = columns[i].Type.AppendStored([]byte{}, Unguard(field))
					must(err)
				}
			}
			must(loader.Add(record))
		}
		must(loader.Flush())
		must(columntest.Difference(got, want))
	})
}

func TestFormulaGuard(t *testing.T) {
	columns := column.List{{Family: []byte("@d")}}
	write := func(value string) (string, error) {
		f := cell.Fields{Row: []byte("r"), Family: columns[0].Family, Type: cell.Put, Value: []byte(value)}
		text, err := writeRows(columns, cell.Block{}.Append(&f), '\t', 1)
		return string(text), err
	}
	for guard, values := range map[string][]string{
		"'": {"=1+1", "+1", "-", "-1+1", "-Infinity", "@a", "  =a", " -1", `"=a"`, "'=a", "''-a"},
		"":  {"a=b", "-1", "-1.5e-3", "'", "'tis", "'-1", " ", `"a"`, " '=a"},
	} {
		for _, value := range values {
			if got, err := write(value); err != nil || got != "'@d:\n"+guard+value+"\n" {
				t.Errorf("%q was written as %q, %v", value, got, err)
			}
			if got := Unguard([]byte(guard + value)); string(got) != value {
				t.Errorf("%q came back as %q", value, got)
			}
		}
	}
	for _, value := range []string{"a\tb", "a\n", "\r"} {
		_, err := write(value)
		if err == nil || !strings.HasPrefix(err.Error(), "row 'r': column @d:") || !strings.Contains(err.Error(), "--format csv") {
			t.Errorf("%q in TSV: got %v", value, err)
		}
	}
}

func writePlainRows(t testing.TB, block cell.Block) {
	w, err := NewWriter(io.Discard, columntest.TypedColumns(), ',')
	if err == nil {
		err = errors.Join(w.Write(cell.Batch{Cells: block}), w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestWriterAllocatesNothingPerRow(t *testing.T) {
	const rows = 5000
	block := columntest.PlainRows(rows)
	if n := testing.AllocsPerRun(1, func() { writePlainRows(t, block) }); n > rows/10 {
		t.Errorf("%v allocations for %d rows", n, rows)
	}
}

func BenchmarkWriter(b *testing.B) {
	block := columntest.PlainRows(10_000)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		writePlainRows(b, block)
	}
}

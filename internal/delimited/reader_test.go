package delimited

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// describe shows each record as its fields, with ~ for a nil one, then its
// number of lines and its fault.
func describe(r *Reader) ([]string, error) {
	var out []string
	for {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return out, nil
		} else if err != nil {
			return out, err
		}
		var fields []string
		for _, field := range record.Fields {
			if fields = append(fields, string(field)); field == nil {
				fields[len(fields)-1] = "~"
			}
		}
		text := strings.Join(fields, "|")
		if record.Lines != 1 {
			text += fmt.Sprintf(" (%d lines)", record.Lines)
		}
		if record.Fault != nil {
			text += " !" + record.Fault.Error()[:7]
		}
		out = append(out, text)
	}
}

// describeThrough reads text through a buffer that starts at the given size.
func describeThrough(text []byte, dialect Dialect, size int) ([]string, error) {
	r := Reader{storage: make([]byte, size)}
	r.Reset(bytes.NewReader(text), dialect)
	return describe(&r)
}

func TestReaderRecords(t *testing.T) {
	comma, tabs := Dialect{Separator: ',', Quotes: true}, Dialect{Separator: '\t'}
	for _, c := range []struct {
		text    string
		dialect Dialect
		want    []string
	}{
		{"", comma, nil},
		{"a,b\nc,d", comma, []string{"a|b", "c|d"}},
		{"a\r\nb\rc\n\n\r\nd\r", comma, []string{"a", "b", "c", "~", "~", "d"}},
		{`,"",a,`, comma, []string{"~||a|~"}},
		{`"a,b","say ""hi""","""",x`, comma, []string{`a,b|say "hi"|"|x`}},
		{"\"a\r\nb\nc\",\"\r\"\nnext", comma, []string{"a\r\nb\nc|\r (4 lines)", "next"}},
		{"5\" disk,a\"\"b\nnext", comma, []string{`5" disk|a""b`, "next"}},
		{"\"a\"  ,b\n\"a\"b\",c\nnext", comma, []string{"a|b", "a|c !text fo", "next"}},
		{"a,\"b\n", comma, []string{"a|b\n !a quote"}},
		{"a,\"b\nc,d", comma, []string{"a|b\nc,d (2 lines) !a quote"}},
		{`a, "b,c",  d, `, Dialect{Separator: ',', Quotes: true, Padded: true}, []string{"a|b,c| d|~"}},
		{"\"a\tb\"\t\n", tabs, []string{`"a|b"|~`}},
		{"a\tb\n<>c\td<>", Dialect{Separator: '\t', Terminator: "<>"}, []string{"a|b\n", "c|d"}},
	} {
		for size := 1; size <= len(c.text)+1; size++ {
			if got, err := describeThrough([]byte(c.text), c.dialect, size); err != nil || !slices.Equal(got, c.want) {
				t.Fatalf("%q through %d bytes: got %q, %v; want %q", c.text, size, got, err, c.want)
			}
		}
	}
}

func TestReaderReadsWhatEncodingCSVWrites(t *testing.T) {
	field := rapid.StringOf(rapid.RuneFrom([]rune("a é,\"\n\r")))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(field, 1, 5), 1, 10).Draw(t, "records")
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll(want); err != nil {
			t.Fatal(err)
		}
		var r Reader
		r.ResetText(text.Bytes(), Dialect{Separator: ',', Quotes: true})
		var got [][]string
		for record, err := r.Next(); err == nil; record, err = r.Next() {
			var fields []string
			for _, field := range record.Fields {
				fields = append(fields, string(field))
			}
			got = append(got, fields)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q from %q", got, text.Bytes())
		}
	})
}

// checkCuts proves that neither the buffer's size nor cuts change the records.
func checkCuts(t rapid.TB, text []byte, dialect Dialect, step int) {
	var whole Reader
	whole.ResetText(text, dialect)
	want, err := describe(&whole)
	if err != nil {
		t.Fatal(err)
	}
	var cuts []int64
	for cut := step; cut < len(text); cut += step {
		cuts = append(cuts, int64(cut))
	}
	section := func(start, end int64) io.ReadCloser { return io.NopCloser(bytes.NewReader(text[start:end])) }
	borders, err := Borders(context.Background(), section, dialect, 0, int64(len(text)), cuts, 1)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	var start int64
	for _, end := range append(borders, int64(len(text))) {
		records, err := describeThrough(text[start:end], dialect, step)
		if err != nil {
			t.Fatal(err)
		}
		got, start = append(got, records...), end
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q cut at %v: got %q, want %q", text, borders, got, want)
	}
}

func TestCutsNeverChangeTheRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOfN(rapid.SampledFrom([]byte("a ,,\"\"\"\n\n\r")), 0, 200).Draw(t, "text")
		dialect := Dialect{Separator: ',', Quotes: rapid.IntRange(0, 4).Draw(t, "quotes") > 0, Padded: rapid.Bool().Draw(t, "padded")}
		checkCuts(t, text, dialect, rapid.IntRange(1, 20).Draw(t, "step"))
	})
}

// Every cut lands inside quotes here, yet none is given up.
func TestBordersMoveToTheNextRecord(t *testing.T) {
	const record, count = "k,\"" + "1\n2\n3\n4\n5\n6\n7\n8\n\"\n", 100_000
	text := []byte(strings.Repeat(record, count))
	section := func(start, end int64) io.ReadCloser { return io.NopCloser(bytes.NewReader(text[start:end])) }
	size := int64(len(record))
	got, err := Borders(t.Context(), section, Dialect{Separator: ',', Quotes: true}, 0, size*count, []int64{30_000*size + 5, 70_000*size + 5}, 2)
	if want := []int64{30_001 * size, 70_001 * size}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("a,\"b\r\n\"\"c\",d\"\n\"e\"f, \"\n"), byte(','), true, true, uint8(2))
	f.Add([]byte("a\tb\r\n\rc"), byte('\t'), false, false, uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, separator byte, quotes, padded bool, step uint8) {
		if strings.IndexByte("\r\n\"", separator) >= 0 {
			separator = ','
		}
		dialect := Dialect{Separator: separator, Quotes: quotes, Padded: padded && separator != ' '}
		checkCuts(t, text, dialect, int(step)+1)
		sample := TakeSample(text, 0, dialect)
		if start := sample.TableStart(); start > 0 && start >= len(sample.Rows) {
			t.Fatalf("the table starts at row %d of %d", start, len(sample.Rows))
		}
	})
}

type endless byte

func (e endless) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = byte(e)
	}
	return len(b), nil
}

func TestReaderLimits(t *testing.T) {
	var r Reader
	r.Reset(io.MultiReader(strings.NewReader("ok\n\""), endless('\n')), Dialect{Separator: ',', Quotes: true})
	if got, err := describe(&r); !errors.Is(err, ErrTooLong) || len(got) != 1 || r.Lines() != 1 {
		t.Errorf("an endless quote: got %q, %v after %d lines", got, err, r.Lines())
	}
	r.ResetText(bytes.Repeat([]byte{','}, maxFields), Dialect{Separator: ','})
	if record, err := r.Next(); err != nil || !errors.Is(record.Fault, errTooManyFields) || len(record.Fields) != maxFields {
		t.Errorf("too many fields: got %v", err)
	}
}

func TestReaderDoesNotTakeACutInputForAnEnd(t *testing.T) {
	var r Reader
	r.Reset(io.MultiReader(strings.NewReader("a,b\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), Dialect{Separator: ','})
	if _, err := describe(&r); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
}

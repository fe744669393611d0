package column_test

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestParse(t *testing.T) {
	const special = "HBASE_TS_KEY,HBASE_CELL_TTL,HBASE_CELL_VISIBILITY,HBASE_ATTRIBUTES_KEY"
	for text, want := range map[string]string{
		"HBASE_ROW_KEY=LONG, d:name ,d:n = long": "HBASE_ROW_KEY=long,d:name,d:n=long",
		"-,f,-,d:a:b=string,d:é x":               "-,f:,-,d:a:b,d:é x",
		`d:\x2c\x3d\xff\x20,\x20d:`:              `d:\x2C\x3D\xFF\x20,\x20d:`,
		special:                                  special,
	} {
		if list, err := column.Parse(text); err != nil || list.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, list, err, want)
		}
	}
	for text, part := range map[string]string{
		"":                            "entry 1",
		"d:a,":                        "entry 2",
		"d,d:=int":                    "d: is listed twice",
		"HBASE_ROW_KEY,HBASE_ROW_KEY": "twice",
		"d:n=integer":                 "unknown type 'integer': use one of",
		"HBASE_TS_KEY=long":           "take a type",
		":q":                          "family name is empty",
		`d:\xZZ`:                      "bad escape",
		strings.Repeat("f", 128):      "limit is 127",
	} {
		_, err := column.Parse(text)
		wantError(t, err, part)
	}
}

func TestParseJavaTakesNamesLiterally(t *testing.T) {
	list, err := column.ParseJava(`HBASE_ROW_KEY, d:n=long,-,d:\x41`)
	if want := `HBASE_ROW_KEY,d:n\x3Dlong,-:,d:\x5Cx41`; err != nil || list.String() != want {
		t.Errorf("got %s, %v; want %s", list, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`HBASE_ROW_KEY=long,-,d:\x00é=hex, f`)
	f.Add("\\x20d:\u00a0\\xC2\\xA0")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := column.Parse(text)
		if err != nil {
			return
		}
		again, err := column.Parse(list.String())
		if err != nil || again.String() != list.String() {
			t.Fatalf("%s reads back as %s, %v", list, again, err)
		}
	})
}

func TestTextComesBack(t *testing.T) {
	for kind, texts := range map[column.Type]string{
		column.Long:    "0 -9223372036854775808",
		column.Float:   "0.1 -0 NaN -Infinity 1e-07 16777216",
		column.Double:  "0.1 123456789012345 1e+21 Infinity",
		column.Decimal: "0 0.00 1.50 -0.0000001 12E+3 5E-50 -123456789012345678901234567890.000",
		column.Hex:     "00ff",
	} {
		for text := range strings.FieldsSeq(texts) {
			stored, err := kind.AppendStored(nil, []byte(" "+text+" "))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := kind.AppendText(nil, stored); err != nil || string(got) != text {
				t.Errorf("%s %s came back as %s, %v", kind, text, got, err)
			}
		}
	}
}

func TestBadTextIsRefused(t *testing.T) {
	for _, c := range []struct {
		kind       column.Type
		texts, fix string
	}{
		{column.Short, "32768|-32769", "-32768 to 32767"},
		{column.Long, "9223372036854775808", "wider type"},
		{column.Int, "|1,5|1.000|1e3|0x10|1_0|1 000", "digits alone"},
		{column.Double, "|1,5|1.234,5|0x1p2|1_0|1e|.|1.5d", "decimal point"},
		{column.Float, "1e39|1e-46", "out of range"},
		{column.Double, "1e309|-1e-400", "out of range"},
		{column.Decimal, "|1,5|1.234,5|NaN|--1|1e+", "decimal point"},
		{column.Decimal, "1e10001|1e-99999999999999999999|" + strings.Repeat("9", 1002), "limits are"},
		{column.Bool, "|yes|2", "true, false"},
		{column.Hex, "0|zz", "two hex digits"},
		{column.Base64, "A|A-_=", "standard base64"},
	} {
		for text := range strings.SplitSeq(c.texts, "|") {
			_, err := c.kind.AppendStored(nil, []byte(text))
			wantError(t, err, c.fix)
			wantError(t, err, column.Quote([]byte(text)))
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for _, c := range []struct {
		kind         column.Type
		stored, part string
	}{
		{column.Long, "42", "'42' is not a stored long, since its length is 2, not 8"},
		{column.Int, "", "its length is 0"},
		{column.Bool, "0", "none of"},
		{column.String, "\xff", "=hex or =base64"},
		{column.Decimal, "19.99", "its scale would be"},
		{column.Decimal, "\x00\x00\x00\x00\x00\x00\x00\x05", "padded"},
		{column.Decimal, "\x00\x00\x00\x00" + strings.Repeat("\x01", 500), "its length is 504"},
	} {
		_, err := c.kind.AppendText(nil, []byte(c.stored))
		wantError(t, err, c.part)
	}
}

func comesBack(t rapid.TB, kind column.Type, stored []byte) {
	text, err := kind.AppendText([]byte("x"), stored)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := kind.AppendStored([]byte("y"), text[1:]); err != nil || !bytes.Equal(again[1:], stored) {
		t.Fatalf("%s %x became %s, and then %x, %v", kind, stored, text[1:], again[1:], err)
	}
}

func TestValuesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, c := range columntest.TypedColumns() {
			comesBack(t, c.Type, columntest.Stored(c.Type).Draw(t, "value"))
		}
	})
}

func FuzzTypes(f *testing.F) {
	f.Add([]byte("-12.50e3"))
	f.Add([]byte("\x00\x00\x00\x02\x80\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for kind := column.Short; kind <= column.Base64; kind++ {
			if stored, err := kind.AppendStored(nil, input); err == nil {
				comesBack(t, kind, stored)
			}
		}
		if column.Decimal.Check(input) == nil {
			comesBack(t, column.Decimal, input)
		}
	})
}

func TestConversionsDoNotAllocate(t *testing.T) {
	text, stored := make([]byte, 0, 64), make([]byte, 0, 64)
	for kind := column.String; kind <= column.Base64; kind++ {
		input := []byte("1234")
		if kind == column.Bool {
			input = []byte("true")
		}
		allocations := testing.AllocsPerRun(10, func() {
			stored, _ = kind.AppendStored(stored[:0], input)
			text, _ = kind.AppendText(text[:0], stored)
		})
		if allocations != 0 || !bytes.Equal(text, input) {
			t.Errorf("%s: %v allocations, and %s came back as %s", kind, allocations, input, text)
		}
	}
}

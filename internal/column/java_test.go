package column_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/column/columntest"
	"github.com/hbmr/hbmr/internal/testcluster"
)

// Java stores the same bytes for a text as we do, and for the text that we make
// of those bytes.
func TestTypesAgreeWithJavaBytes(t *testing.T) {
	var args, want []string
	add := func(kind column.Type, text string) {
		stored, err := kind.AppendStored(nil, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		ours, err := kind.AppendText(nil, stored)
		if err != nil {
			t.Fatal(err)
		}
		args = append(args, kind.String(), text, kind.String(), string(ours))
		want = append(want, hex.EncodeToString(stored), hex.EncodeToString(stored))
	}
	for kind, texts := range map[column.Type]string{
		column.Short:  "-32768 32767 +007",
		column.Int:    "-2147483648 2147483647",
		column.Long:   "-9223372036854775808 9223372036854775807",
		column.Float:  "NaN Infinity -Infinity -0 1.4e-45 3.4028235E38 16777217 1.00000017881393421514957253748434595763683319091796875001",
		column.Double: "NaN Infinity -Infinity -0.0 4.9e-324 1.7976931348623157e308 .5 5. 1e21",
		column.Bool:   "true FALSE",
		column.Decimal: "0 -0.00 127 128 -128 -129 1.50 .5 1e3 0E+5 1E-39 1E-40 1E+10000 999999999999999999 9223372036854775808 " +
			"-9223372036854775808 -9223372036854775809 -2361183241434822606848 0000000000000000000001 " + strings.Repeat("9", 1000),
	} {
		for text := range strings.FieldsSeq(texts) {
			add(kind, text)
		}
		for seed := range 200 {
			text, err := kind.AppendText(nil, columntest.Stored(kind).Example(seed))
			if err != nil {
				t.Fatal(err)
			}
			add(kind, string(text))
		}
	}
	got := strings.Fields(testcluster.RunJava(t, "testdata/TypedBytes.java", args...).Stdout)
	if len(got) != len(want) {
		t.Fatalf("Java gave %d values, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("%s %s: Java stores %s, we store %s", args[2*i], args[2*i+1], got[i], want[i])
		}
	}
}

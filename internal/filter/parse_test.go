package filter

import (
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

func TestParseGroups(t *testing.T) {
	expand := strings.NewReplacer("a", "PageFilter(1)", "b", "KeyOnlyFilter()", "c", "PrefixFilter('it''s \\x00')").Replace
	for text, want := range map[string]string{
		"(a OR b AND c)":          "a OR b AND c",
		"(a AND SKIP b)":          "a AND SKIP b",
		"(a OR b)AND(c)":          "(a OR b) AND c",
		"\tWHILE (SKIP a) OR\n b": "WHILE SKIP a OR b",
		"SKIP(a AND b) AND ((c))": "SKIP (a AND b) AND c",
		"(a AND b) AND c":         "(a AND b) AND c",
	} {
		if got := mustParse(t, expand(text)).String(); got != expand(want) {
			t.Errorf("%s: got %s, want %s", text, got, expand(want))
		}
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "position 1: expected a filter such as PrefixFilter('a'), found the end",
		"(KeyOnlyFilter()":                      "position 17: expected AND, OR or a ')' for the '(' at position 1",
		"KeyOnlyFilter())":                      "position 16: expected AND, OR or the end, found ')'",
		"KeyOnlyFilter() and PageFilter(1)":     "position 17: expected AND, OR or the end, found 'and'",
		"KeyOnlyFilter() OR":                    "position 19: expected a filter",
		"KeyOnlyFilter":                         "position 14: expected '('",
		"FuzzyRowFilter('a')":                   "position 1: expected one of the filters of HBase's filter language, found 'FuzzyRowFilter'",
		"PrefixFilter('a)":                      "position 14: expected an argument, found a string with no closing quote",
		"PrefixFilter(a)":                       "position 14: expected a prefix in single quotes for PrefixFilter, found 'a'",
		"PrefixFilter()":                        "position 14: expected a prefix",
		"PrefixFilter('a',)":                    "position 18: expected an argument",
		"PrefixFilter('a' 'b')":                 "position 18: expected ',' or ')'",
		"PrefixFilter('a', 'b')":                "position 19: expected no more arguments",
		"PageFilter(-1)":                        "position 12: expected a number of rows from 0 to",
		"PageFilter('1')":                       "found the string '1'",
		"KeyOnlyFilter(yes)":                    "position 15: expected true or false",
		"RowFilter(==, 'binary:a')":             "position 11: expected one of < <= = != >= >",
		"RowFilter(=, 'binary')":                "position 14: expected a comparator",
		"RowFilter(=, 'long:1')":                "position 14: expected a comparator",
		"RowFilter(<, 'substring:a')":           "position 11: expected = or != with substring",
		"MultipleColumnPrefixFilter('a', 'a')":  "position 33: expected a different prefix",
		"ColumnPaginationFilter(2147483647, 1)": "expected an offset from 0 to 0",
		strings.Repeat("(", 1000):               "at most 64 levels",
		strings.Repeat("SKIP ", 1000):           "at most 64 levels",
		strings.Repeat(" ", maxLength+1):        "the limit is",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", text, err, want)
		}
	}
}

func TestFromClass(t *testing.T) {
	for _, test := range []struct{ class, args, want string }{
		{javaPackage + "PrefixFilter", "it''s", "PrefixFilter('it''''s')"},
		{javaPackage + "MultipleColumnPrefixFilter", "true,12", "MultipleColumnPrefixFilter('true', '12')"},
		{javaPackage + "SingleColumnValueFilter", "f,q,>=,binary:1,true,false", "SingleColumnValueFilter('f', 'q', >=, 'binary:1', true, false)"},
		{"PageFilter", "3", "PageFilter(3)"},
		{"PageFilter", "3,4", "filter argument 2: expected no more arguments for PageFilter, found '4'"},
		{"com.example.PrefixFilter", "a", "filter class: expected one of the filters of HBase's filter language, found 'com.example.PrefixFilter'"},
	} {
		e, err := FromClass(test.class, strings.Split(test.args, ","))
		got := e.String()
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s %s: got %s, want %s", test.class, test.args, got, test.want)
		}
	}
}

func TestConstructors(t *testing.T) {
	pattern, err := RowRegex("^a'")
	if err != nil {
		t.Fatal(err)
	}
	const want = "RowFilter(=, 'regexstring:^a''') AND FirstKeyOnlyFilter() AND KeyOnlyFilter()"
	e := And(nil, pattern, nil, FirstKeyOnly(), KeyOnly())
	if e.String() != want || string(marshal(e.Proto())) != string(marshal(mustParse(t, want).Proto())) {
		t.Errorf("got %s, want %s", e, want)
	}
	none := And(nil, nil)
	if none != nil || none.String() != "" || none.Proto() != nil || none.Sequential() || !none.Rows().Equal(cell.Range{}) {
		t.Error("nil is not the absence of a filter")
	}
}

func FuzzParse(f *testing.F) {
	d := newDice(1)
	for range 40 {
		f.Add(d.expression(2))
		f.Add("ValueFilter(=, " + quote("regexstring:"+d.pattern(2)) + ")")
	}
	batch := within(d.table(), cell.Range{Stop: []byte("ab")})
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\r\n") {
				t.Fatalf("the error is not one line: %q", err)
			}
			return
		}
		if again := mustParse(t, e.String()); string(marshal(again.Proto())) != string(marshal(e.Proto())) {
			t.Fatalf("%q became %q", e, again)
		}
		if _, err := e.NewEvaluator(1, discard); err == nil && evaluate(t, e, 1, batch) != evaluate(t, e, 1, within(batch.Cells, e.Rows())) {
			t.Fatalf("%q passes rows outside %s", e, e.Rows())
		}
	})
}

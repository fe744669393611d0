package filter

import (
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/testcluster"
)

var (
	seed  = flag.Uint64("filter.seed", 1, "seed of the comparisons with Java")
	cases = flag.Int("filter.cases", 600, "number of random filters to compare with HBase")
)

// askJava runs a program of testdata, which answers each line with one.
func askJava(t *testing.T, run func(testing.TB, string, ...string) testcluster.Result, source string, lines []string) []string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "questions")
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	answers := strings.Split(strings.TrimSuffix(run(t, filepath.Join("testdata", source), file).Stdout, "\n"), "\n")
	if len(answers) != len(lines) {
		t.Fatalf("%s gave %d answers to %d lines", source, len(answers), len(lines))
	}
	return answers
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// load writes cells to a new table, half to store files and half to memstores.
func load(t *testing.T, c *testcluster.Cluster, cells cell.Block, splits ...[]byte) string {
	t.Helper()
	table := testcluster.Table{Name: c.TableName(t, ""), Splits: splits}
	for _, name := range []string{"f", "g", "h"} {
		table.Families = append(table.Families, testcluster.Family{
			Name: name, Settings: map[string]string{"VERSIONS": "9", "KEEP_DELETED_CELLS": "TRUE", "BLOCKSIZE": "1024"},
		})
	}
	c.CreateTable(t, table)
	var halves [2][]testcluster.Cell
	for kv := range cells.Cells() {
		half := &halves[kv.Timestamp()%2]
		*half = append(*half, testcluster.Cell{
			Row: kv.Row(), Family: string(kv.Family()), Qualifier: kv.Qualifier(),
			Timestamp: kv.Timestamp(), Type: testcluster.CellType(kv.Type()), Value: kv.Value(),
		})
	}
	c.Write(t, table.Name, halves[1]...)
	c.Flush(t, table.Name)
	c.Write(t, table.Name, halves[0]...)
	return table.Name
}

func unfiltered(t *testing.T, c *testcluster.Cluster, table string, raw bool) cell.Batch {
	t.Helper()
	var batch cell.Batch
	for _, kv := range c.Cells(t, table, testcluster.Scan{Raw: raw}) {
		batch.Cells = batch.Cells.Append(&cell.Fields{
			Row: kv.Row, Family: []byte(kv.Family), Qualifier: kv.Qualifier, Timestamp: kv.Timestamp, Type: cell.Type(kv.Type), Value: kv.Value,
		})
	}
	return batch
}

// The evaluator must equal Java's parser and a one-region table. Proto must equal
// both on any number of regions, unless the filter is Sequential.
func TestFiltersAgreeWithHBase(t *testing.T) {
	c := testcluster.Main(t)
	d := newDice(*seed)
	cells := d.table()
	whole, divided := load(t, c, cells), load(t, c, cells, []byte("a2"), []byte("b1"), []byte("c"))
	inputs := map[bool]cell.Batch{false: unfiltered(t, c, whole, false), true: unfiltered(t, c, whole, true)}

	var scans, names, ours []string
	add := func(text string, raw bool, versions int) {
		var e *Expr
		form := "none"
		if text != "" {
			e, form = mustParse(t, text), "text"
			if e.noticesFamilyOrder() {
				form = "eager"
			}
		}
		result := evaluate(t, e, versions, inputs[raw])
		ask := func(table, form, filter string) {
			scans = append(scans, fmt.Sprintf("%s %t %d %s %s", table, raw, versions, form, encode(filter)))
			names = append(names, fmt.Sprintf("%q as %s, raw %t, %d versions", text, form, raw, versions))
			ours = append(ours, result)
		}
		ask(whole, form, text)
		if e != nil && !e.Sequential() {
			ask(divided, "proto", string(marshal(e.Proto())))
		} else if e != nil && !e.has(rowPrefix, inclusiveStop) {
			ask(whole, "proto", string(marshal(e.Proto())))
		}
	}
	for versions := range 3 {
		add("", false, versions)
		add("", true, versions)
	}
	for range 30 {
		add(d.term()+" OR "+d.term()+" AND SKIP "+d.term()+" AND "+d.term()+" OR WHILE "+d.term(), false, 0)
	}
	for range *cases / 4 {
		columnTests := d
		columnTests.only = []kind{columnValue, singleColumnValue, singleColumnValueExclude}[d.IntN(2):][:1+d.IntN(2)]
		add(columnTests.expression(d.IntN(3)), d.IntN(2) == 0, d.IntN(3))
	}
	for i := range *cases {
		add(d.expression(i%5), d.IntN(2) == 0, d.IntN(3))
	}

	failures, empty := 0, 0
	for i, theirs := range askJava(t, c.RunJava, "Scans.java", scans) {
		if theirs == "" {
			empty++
		}
		if theirs != ours[i] {
			at := strings.LastIndex(theirs[:cell.SharedPrefix([]byte(theirs), []byte(ours[i]))], " ") + 1
			t.Errorf("%s first differs at\nHBase: %.100s\nours:  %.100s", names[i], theirs[at:], ours[i][at:])
			if failures++; failures == 10 {
				t.FailNow()
			}
		}
	}
	t.Logf("%d scans, of which %d returned nothing", len(scans), empty)
	if empty > len(scans)/2 {
		t.Error("most scans returned nothing, which proves little")
	}
}

// The byte after a key is its family's length, 1, which PrefixFilter takes to be
// past the prefix's 0.
func TestPrefixSurvivesShortKeys(t *testing.T) {
	c := testcluster.Main(t)
	var cells cell.Block
	for _, row := range []string{"a", "a\x00b"} {
		cells = cells.Append(&cell.Fields{Row: []byte(row), Family: []byte("f"), Timestamp: 1, Type: cell.Put})
	}
	table, e := load(t, c, cells), mustParse(t, "PrefixFilter('a\x00')")
	answers := askJava(t, c.RunJava, "Scans.java", []string{
		table + " false 0 text " + encode(e.String()),
		table + " false 0 proto " + encode(string(marshal(e.Proto()))),
	})
	const want = `a\x00b/f:/1/Put= `
	if answers[0] != "" {
		t.Errorf("HBase's own PrefixFilter gave %q; it is known to lose the row", answers[0])
	}
	if ours := evaluate(t, e, 0, cell.Batch{Cells: cells}); answers[1] != want || ours != want {
		t.Errorf("the server gave %q and the evaluator %q, want %q", answers[1], ours, want)
	}
}

func (d dice) join(most int, pieces ...string) string {
	var text strings.Builder
	for range d.IntN(most + 1) {
		text.WriteString(d.pick(pieces...))
	}
	return text.String()
}

func (d dice) text(most int) string {
	return d.join(most, "a", "a", "b", "A", "B", "k", "K", "\u212A", "s", "ſ", "é", "É", "i", "İ", "Σ", "😀", "1", "-", "]", "&", "_", " ",
		"\n", "\r", "\r\n", "\v", "\u0085", "\u2028", "\uFFFD", "\xFF", "\x80", "\xC2", "\xC0\x80", "\xE2\x82", "\xE0\x80", "\xED", "\xED\xA0",
		"\xED\xA0\x80", "\xF0\x9F", "\xF0\x9F\x98", "\xF4\x90")
}

func (d dice) pattern(depth int) string {
	var pattern strings.Builder
	for range 1 + d.IntN(3) {
		switch choice := d.IntN(12); {
		case choice < 2 && depth > 0:
			pattern.WriteString(d.pick("(", "(", "(?:", "(?i:", "(?-i:", "(?-s:", "(?=") + d.pattern(depth-1) + ")")
		case choice < 4:
			pattern.WriteString(d.pick("[", "[^") + d.join(3, "a", "K", "a-k", "A-z", "é", "-", "]", "^", "&", "[", `\s`, `\S`, `\d`, `\W`, `\n`,
				`\x00-\x7F`, `\p{Alpha}`, `\P{Punct}`, `\uFFFD`, `\-`, ":", "$") + "]")
		default:
			pattern.WriteString(d.pick("a", "a", "b", "k", "S", "é", "😀", "\xFF", ".", ".", ".", "|", "|", "^", "$", "]", "}", " ", `\r`, `\n`, `\s`, `\S`,
				`\w`, `\D`, `\A`, `\Z`, `\z`, `\x41`, `\x{1F600}`, `\u00E9`, `\Q-]\E`, `\Q\E`, `\.`, `\v`, `\b`, `\p{Upper}`, `\p{Space}`, `\p{Graph}`,
				"(?i)", "(?-i)", "(?-s)", "(?s-i)"))
		}
		if d.IntN(4) == 0 {
			pattern.WriteString(d.pick("*", "+", "?", "*?", "{2}", "{0}", "{01,2}", "{1,}", "++", "{", "{,1}"))
		}
	}
	return pattern.String()
}

// Whatever is not refused must match as in Java.
func TestTextComparatorsAgreeWithJava(t *testing.T) {
	d := newDice(*seed)
	var lines, comparators, ours []string
	var values [][]string
	for range 20 * *cases {
		comparator := d.pick("regexstring:", "regexstringnocase:") + d.pick("", "^") + d.pattern(2) + d.pick("", "$")
		switch d.IntN(10) {
		case 0:
			comparator = "substring:" + d.text(2)
		case 1:
			comparator = fmt.Sprintf("regexstring:^.{%d}\\z", d.IntN(6))
		}
		test, err := mustParse(t, "ValueFilter(=, "+quote(comparator)+")").test.compile()
		if err != nil {
			continue
		}
		line, texts, matches := encode(comparator), make([]string, 40), ""
		for i := range texts {
			texts[i] = d.text(1 + i%4)
			line += " " + encode(texts[i])
			matches += map[bool]string{false: "0", true: "1"}[test([]byte(texts[i]))]
		}
		lines, comparators, values, ours = append(lines, line), append(comparators, comparator), append(values, texts), append(ours, matches)
	}
	if t.Logf("%d comparators", len(lines)); len(lines) < 8**cases {
		t.Fatal("too many were refused")
	}
	failures := 0
	for i, theirs := range askJava(t, testcluster.RunJava, "Matches.java", lines) {
		if theirs != ours[i] {
			at := cell.SharedPrefix([]byte(theirs), []byte(ours[i]))
			t.Errorf("%q on %q: Java says %.7s, we say %.7s", comparators[i], values[i][at], theirs[at:], ours[i][at:])
			if failures++; failures == 10 {
				t.FailNow()
			}
		}
	}
}

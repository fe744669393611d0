package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// shape says what the lines of a text hold. Every key has hex digits after its prefix.
type shape struct {
	name    string
	columns string // as for importtsv
	prefix  string
	// line appends the line of that number, without its end.
	line func(g *generator, number int)
}

const (
	plainColumns = "HBASE_ROW_KEY,d:user,d:word,d:time,d:price,d:text"
	// shapeVersions is how many versions each column of versionedRows has.
	shapeVersions = 20
)

// plainRows has unsorted lines of about 92 bytes.
func plainRows() *shape {
	return keyed("plain", "", func(g *generator, _ int) uint64 { return g.random.Uint64() })
}

func prefixedRows() *shape {
	return keyed("prefixed", strings.Repeat("/tenant/region/device/", 8), func(g *generator, _ int) uint64 { return g.random.Uint64() })
}

func sortedRows(lines int) *shape {
	return keyed("sorted", "", func(_ *generator, number int) uint64 { return uint64(number) * (^uint64(0) / uint64(lines)) })
}

// skewedRows has nine keys in ten within a 65,536th of the range.
func skewedRows() *shape {
	return keyed("skewed", "", func(g *generator, number int) uint64 {
		if number%10 == 0 {
			return g.random.Uint64()
		}
		return 0x7777<<48 | g.random.Uint64()>>16
	})
}

// keyed has the five values of plainRows after other keys.
func keyed(name, prefix string, key func(*generator, int) uint64) *shape {
	return &shape{name: name, columns: plainColumns, prefix: prefix, line: func(g *generator, number int) {
		r := g.random
		g.line = fmt.Appendf(g.line, "%s%016x\tu%07d\t%s\t%d\t%d.%02d\t%s %s %s %s %s %s",
			prefix, key(g, number), r.IntN(10_000_000), g.word(), 1_600_000_000+r.IntN(100_000_000), r.IntN(500), r.IntN(100),
			g.word(), g.word(), g.word(), g.word(), g.word(), g.word())
	}}
}

// wordRows has so many values of words, each of that size.
func wordRows(values, size int) *shape {
	s := &shape{name: fmt.Sprintf("%dx%d", values, size), columns: "HBASE_ROW_KEY"}
	for i := range values {
		s.columns += ",d:f" + strconv.Itoa(i)
	}
	s.line = func(g *generator, _ int) {
		g.line = fmt.Appendf(g.line, "%016x", g.random.Uint64())
		for range values {
			g.line = append(g.line, '\t')
			end := len(g.line) + size
			for len(g.line) < end {
				g.line = append(append(g.line, g.word()...), '_')
			}
			g.line = g.line[:end]
		}
	}
	return s
}

func versionedRows() *shape {
	return &shape{name: "versioned", columns: "HBASE_ROW_KEY,HBASE_TS_KEY,d:user,d:word,d:text", line: func(g *generator, number int) {
		g.line = fmt.Appendf(g.line, "%s\t%d\tu%07d\t%s\t%s %s %s", versionedKey(number/shapeVersions), firstVersion+number%shapeVersions,
			g.random.IntN(10_000_000), g.word(), g.word(), g.word(), g.word())
	}}
}

const firstVersion = 1_700_000_000_000

func versionedKey(row int) []byte { return fmt.Appendf(nil, "%016x", uint64(row)*0x9E3779B97F4A7C15) }

// generator always gives the same lines for a shape.
type generator struct {
	shape  *shape
	random *rand.Rand
	words  []string
	line   []byte
	number int
}

func newGenerator(s *shape) *generator {
	g := &generator{shape: s, random: rand.New(rand.NewPCG(1, 2)), words: make([]string, 5000)}
	for i := range g.words {
		word := make([]byte, 3+g.random.IntN(7))
		for j := range word {
			word[j] = 'a' + byte(g.random.IntN(26))
		}
		g.words[i] = string(word)
	}
	return g
}

// next returns a line that lasts until the next call.
func (g *generator) next() []byte {
	g.line = g.line[:0]
	g.shape.line(g, g.number)
	g.line, g.number = append(g.line, '\n'), g.number+1
	return g.line
}

func (g *generator) word() string { return g.words[g.random.IntN(len(g.words))] }

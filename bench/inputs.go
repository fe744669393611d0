package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// input is something that rows read. Equal inputs are made once, on first
// need, and never by hbmr.
type input interface {
	fmt.Stringer
	create(context.Context, *lab) error
}

const (
	family     = "d"
	columns    = "HBASE_ROW_KEY,d:user,d:word,d:time,d:price,d:text"
	rowCells   = 5
	timestamp  = "1700000000000"
	regions    = 16
	firstSplit = "1" // where the first of those regions ends
)

// text is a folder of TSV files. Its lines do not depend on the number of files.
type text struct{ lines, files int }

func (t text) dir() string    { return fmt.Sprintf("/bench/tsv-%d-in-%d", t.lines, t.files) }
func (t text) String() string { return t.dir() }

func (t text) create(ctx context.Context, l *lab) error {
	lines := newGenerator()
	for i := range t.files {
		count := t.lines*(i+1)/t.files - t.lines*i/t.files
		if err := writeLines(ctx, l, fmt.Sprintf("%s/%04d.tsv", t.dir(), i), lines, count); err != nil {
			return err
		}
	}
	return nil
}

func writeLines(ctx context.Context, l *lab, name string, lines *generator, count int) error {
	file, err := l.root.Join(name).Create(ctx, 0o666)
	if err != nil {
		return err
	}
	defer file.Abort()
	for range count {
		if _, err := file.Write(lines.next()); err != nil {
			return err
		}
	}
	return file.Commit()
}

// generator always gives the same unsorted lines, of about 92 bytes each.
type generator struct {
	random *rand.Rand
	words  []string
	line   []byte
}

func newGenerator() *generator {
	g := &generator{random: rand.New(rand.NewPCG(1, 2)), words: make([]string, 5000)}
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
	r := g.random
	g.line = fmt.Appendf(g.line[:0], "%016x\tu%07d\t%s\t%d\t%d.%02d\t%s %s %s %s %s %s\n",
		r.Uint64(), r.IntN(10_000_000), g.word(), 1_600_000_000+r.IntN(100_000_000), r.IntN(500), r.IntN(100),
		g.word(), g.word(), g.word(), g.word(), g.word(), g.word())
	return g.line
}

func (g *generator) word() string { return g.words[g.random.IntN(len(g.words))] }

// table holds the generator's first lines. Java's bulk load gives it one store
// file per region, so it never flushes or compacts.
type table struct {
	name           string
	lines, regions int
}

func (t table) String() string { return "table " + t.name }

// text is what t is loaded from: four files, which keep both of Java's slots busy.
func (t table) text() text { return text{lines: t.lines, files: min(4, t.lines)} }

func (t table) create(ctx context.Context, l *lab) error {
	if err := l.prepare(ctx, t.text()); err != nil {
		return err
	}
	if err := l.reset(ctx, false); err != nil {
		return err
	}
	if err := l.createTable(t.name, t.regions); err != nil {
		return err
	}
	if err := t.load(ctx, l); err != nil {
		return err
	}
	files, err := l.client.StoreFiles(t.name)
	if err != nil {
		return err
	}
	digest, err := l.client.Digest(t.name, testcluster.Scan{})
	if err != nil {
		return err
	}
	if digest.Rows != int64(t.lines) || digest.Cells != rowCells*digest.Rows || len(files) > t.regions {
		return fmt.Errorf("%d lines in %d regions gave %d rows, %d cells and %d store files",
			t.lines, t.regions, digest.Rows, digest.Cells, len(files))
	}
	l.digests[t.name] = digest
	return nil
}

// load leaves one file in each region. Under Kerberos, a job with reducers
// would need Hadoop's native library.
func (t table) load(ctx context.Context, l *lab) error {
	if l.kerberos == "" {
		_, err := l.runJava(ctx, javaBulkTSV(t.name, t.text())...)
		return err
	}
	if _, err := l.runJava(ctx, javaTSV+t.name+" "+t.text().dir()); err != nil {
		return err
	}
	return errors.Join(l.client.Flush(t.name), l.client.MajorCompact(t.name))
}

// javaOutput is the folder that a Java tool writes from a table.
type javaOutput struct {
	dir, tool string
	from      table
}

func (o javaOutput) String() string { return o.dir }

func (o javaOutput) create(ctx context.Context, l *lab) error {
	if err := l.prepare(ctx, o.from); err != nil {
		return err
	}
	_, err := l.runJava(ctx, o.tool+o.from.name+" "+o.dir)
	return err
}

// snapshot is one that Java takes of a table.
type snapshot struct {
	name string
	of   table
}

func (s snapshot) String() string { return "snapshot " + s.name }

func (s snapshot) create(ctx context.Context, l *lab) error {
	if err := l.prepare(ctx, s.of); err != nil {
		return err
	}
	_, err := l.runJava(ctx, "org.apache.hadoop.hbase.snapshot.CreateSnapshot -t "+s.of.name+" -n "+s.name)
	return err
}

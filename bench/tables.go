package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/hbmr/hbmr/internal/testcluster"
)

const (
	family     = "d"
	regions    = 16
	firstSplit = "1" // where the first of those regions ends
)

// table holds the lines of a text, loaded by Java. It never flushes or compacts afterwards.
type table struct {
	name string
	layout
	from text
	// loading is bulk unless it says otherwise.
	loading loading
}

// layout is a table's schema. The zero layout is 16 regions of FAST_DIFF with Snappy.
type layout struct {
	regions, versions int
	encoding, codec   string
	prefix            string // of every key
}

type loading int

const (
	inBulk      loading = iota // one store file in each region
	live                       // likewise, through the server
	fileByFile                 // one for each file of the text
	withDeletes                // in bulk, and then markers in every row of versionedRows
	filled                     // not from text: from.lines rows of wideColumns columns
)

const wideColumns = 100_000

// newTable takes four files, which keep both of Java's slots busy.
func newTable(name string, s *shape, lines int) table {
	return table{name: name, prefix: s.prefix, from: text{shape: s, lines: lines, files: min(4, lines)}}
}

func (t table) String() string { return t.name }

func (t table) rows() int { return t.from.lines / cmp.Or(t.versions, 1) }

func (t table) create(ctx context.Context, l *lab) error {
	if err := errors.Join(l.reset(ctx, nil), l.client.CreateTable(t.schema(t.name, true)), t.load(ctx, l)); err != nil {
		return err
	}
	digest, err := l.client.Digest(t.name, testcluster.Scan{})
	if err == nil && digest.Rows != int64(t.rows()) {
		return fmt.Errorf("it has %d rows, not %d", digest.Rows, t.rows())
	}
	l.digests[t.name] = digest
	return err
}

func (t table) load(ctx context.Context, l *lab) error {
	if t.loading == filled {
		rows := testcluster.Rows{Family: family, Count: t.from.lines, Columns: wideColumns, ValueSize: 10}
		return errors.Join(l.client.Fill(t.name, rows), l.client.Flush(t.name), l.client.MajorCompact(t.name))
	}
	if err := l.prepare(ctx, t.from); err != nil {
		return err
	}
	switch {
	case t.loading == fileByFile:
		for i := range t.from.files {
			if _, err := l.runJava(ctx, javaTSV(t.from)+t.name+" "+t.from.file(i)); err != nil {
				return err
			}
			if err := l.client.Flush(t.name); err != nil {
				return err
			}
		}
		return nil
	// Under Kerberos, a job with reducers would need Hadoop's native library.
	case t.loading == live || l.kerberos != "":
		if _, err := l.runJava(ctx, javaTSV(t.from)+t.name+" "+t.from.String()); err != nil {
			return err
		}
		if err := l.client.Flush(t.name); err != nil || t.loading == live {
			return err
		}
		return l.client.MajorCompact(t.name)
	}
	if _, err := l.runJava(ctx, javaBulkTSV(t.name, t.from)...); err != nil || t.loading != withDeletes {
		return err
	}
	return errors.Join(l.client.Write(t.name, t.markers()...), l.client.Flush(t.name))
}

// markers hide about a third of the cells of versionedRows, by three kinds of marker.
func (t table) markers() (markers []testcluster.Cell) {
	for row := range t.rows() {
		add := func(kind testcluster.CellType, qualifier string, version int64) {
			markers = append(markers, testcluster.Cell{
				Row: versionedKey(row), Family: family, Qualifier: []byte(qualifier), Timestamp: firstVersion + version, Type: kind,
			})
		}
		add(testcluster.DeleteFamily, "", 3)
		add(testcluster.DeleteColumn, "word", 11)
		add(testcluster.Delete, "text", 17)
	}
	return markers
}

// schema has regions that share the hex keys evenly. A still table keeps its store files as they are.
func (y layout) schema(name string, still bool) testcluster.Table {
	schema := testcluster.Table{Name: name, Attributes: map[string]string{}, Families: []testcluster.Family{{Name: family, Settings: map[string]string{
		"DATA_BLOCK_ENCODING": cmp.Or(y.encoding, "FAST_DIFF"), "COMPRESSION": cmp.Or(y.codec, "SNAPPY"), "VERSIONS": strconv.Itoa(cmp.Or(y.versions, 1)),
	}}}}
	if still {
		schema.Attributes["hbase.hstore.compaction.min"] = "100"
	}
	count := cmp.Or(y.regions, regions)
	if count > regions { // each region would take 2 MiB of the heap
		schema.Attributes["hbase.hregion.memstore.mslab.enabled"] = "false"
	}
	for i := 1; i < count; i++ {
		schema.Splits = append(schema.Splits, fmt.Appendf(nil, "%s%04x", y.prefix, 1<<16*i/count))
	}
	return schema
}

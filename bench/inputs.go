package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// input is something that rows read. Equal inputs are made once, on first
// need, and by hbmr only in formats that Java does not write.
type input interface {
	fmt.Stringer
	create(context.Context, *lab) error
}

const timestamp = "1700000000000"

// saving is how a text's files are saved, and their extension.
type saving string

const (
	gzipped saving = "tsv.gz"
	quoted  saving = "csv" // with every field in quotes
)

// text is a folder of files. Its lines do not depend on the number of files.
type text struct {
	shape        *shape
	lines, files int
	saved        saving // plain TSV if empty
}

func (t text) extension() string { return string(cmp.Or(t.saved, "tsv")) }
func (t text) String() string {
	return fmt.Sprintf("/bench/%s-%d-in-%d-%s", t.shape.name, t.lines, t.files, t.extension())
}
func (t text) file(i int) string { return fmt.Sprintf("%s/%04d.%s", t, i, t.extension()) }

func (t text) create(ctx context.Context, l *lab) error {
	lines := newGenerator(t.shape)
	for i := range t.files {
		if err := t.writeFile(ctx, l, i, lines); err != nil {
			return err
		}
	}
	return nil
}

func (t text) writeFile(ctx context.Context, l *lab, i int, lines *generator) error {
	file, err := l.root.Join(t.file(i)).Create(ctx, 0o666)
	if err != nil {
		return err
	}
	defer file.Abort()
	out, finish := io.Writer(file), func() error { return nil }
	if t.saved == gzipped {
		compressor := gzip.NewWriter(file)
		out, finish = compressor, compressor.Close
	}
	for range t.lines*(i+1)/t.files - t.lines*i/t.files {
		line := lines.next()
		if t.saved == quoted {
			line = fmt.Appendf(nil, "\"%s\"\n", bytes.ReplaceAll(line[:len(line)-1], []byte("\t"), []byte(`","`)))
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	if err := finish(); err != nil {
		return err
	}
	return file.Commit()
}

// written is the folder that one side's command writes from a table.
type written struct {
	dir     string
	by      side
	command string
	from    input
}

func (w written) String() string { return w.dir }

func (w written) create(ctx context.Context, l *lab) (err error) {
	if err := l.prepare(ctx, w.from); err != nil {
		return err
	}
	if w.by == java {
		_, err = l.runJava(ctx, w.command)
	} else {
		_, err = l.runHbmr(ctx, w.command)
	}
	return err
}

// snapshot is one that Java takes of a table.
type snapshot struct{ of table }

func (s snapshot) String() string { return s.of.name + "-frozen" }

func (s snapshot) create(ctx context.Context, l *lab) error {
	if err := l.prepare(ctx, s.of); err != nil {
		return err
	}
	_, err := l.runJava(ctx, fmt.Sprintf("org.apache.hadoop.hbase.snapshot.CreateSnapshot -t %s -n %s", s.of, s))
	return err
}

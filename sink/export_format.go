package sink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/internal/jsonl"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/parquet"
	"github.com/hbmr/hbmr/internal/seqfile"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
)

// ExportFormat says how an export's files are written. The zero value is
// SequenceFiles in blocks of Snappy.
type ExportFormat struct {
	// Name is seq, jsonl, parquet, csv or tsv.
	Name string
	// Compression is a codec's name or Java class. It defaults to snappy for seq
	// and parquet, and to none for text.
	Compression string
	// PerRecord compresses each record of a SequenceFile by itself, as Hadoop's
	// type RECORD does.
	PerRecord bool
	// Columns, such as "HBASE_ROW_KEY,d:name,d:n=long", makes one record of each
	// row. Without it a record of jsonl or parquet is a cell.
	Columns string
}

// Check reports whether the parts go together.
func (f ExportFormat) Check() error {
	_, err := f.parse()
	return err
}

// exportEncoding is a checked ExportFormat.
type exportEncoding struct {
	format      manifest.Format
	compression seqfile.Compression
	columns     column.List
}

func (f ExportFormat) parse() (e exportEncoding, err error) {
	e.format = cmp.Or(manifest.Format(f.Name), manifest.Seq)
	if err := e.format.Check(); err != nil {
		return e, err
	}
	if e.compression.PerRecord = f.PerRecord; f.Compression != "" {
		e.compression.Codec, err = codec.Parse(f.Compression)
	} else if !e.isText() {
		e.compression.Codec = codec.Snappy
	}
	if err == nil && f.Columns != "" {
		e.columns, err = column.Parse(f.Columns)
	}
	switch c := e.compression.Codec; {
	case err != nil:
		return e, err
	case e.format == manifest.Seq && e.columns != nil:
		return e, errors.New("--columns makes one record of each row, which a SequenceFile cannot hold: add --format jsonl, parquet, csv or tsv")
	case e.isText() && c != codec.None && c != codec.Gzip && c != codec.Zstd:
		return e, fmt.Errorf("%s cannot be compressed with %s: use gzip, zstd or none", e.format, c)
	case c == codec.Bzip2:
		_, err = c.Compress(nil, nil)
	default:
		_, err = e.newFormatWriter(io.Discard) // each format knows what it cannot hold
	}
	return e, err
}

// check refuses columns that the input cannot have, and encrypted families.
func (e exportEncoding) check(input mapreduce.Traits, allowed loss.Allowed) error {
	for _, c := range e.columns {
		if c.Role == column.Data && input.Families != nil && !slices.Contains(input.Families, string(c.Family)) {
			return fmt.Errorf("--columns lists %s, but the families being read are %q", c.Name(), input.Families)
		}
	}
	if input.Undescribed && !allowed.Has(loss.Encryption) {
		return allowed.Check(loss.Encryption, "an export is not encrypted, and without a CREATE or ADMIN grant nothing shows whether the table is")
	}
	if table := e.exported(input.Schema); table != nil {
		if i := slices.IndexFunc(table.Families, schema.Family.Encrypted); i >= 0 && !allowed.Has(loss.Encryption) {
			return allowed.Check(loss.Encryption, fmt.Sprintf("family %q of %s is encrypted, and an export is not", table.Families[i].Name, table.Name))
		}
	}
	return checkLabelsKept(input, allowed)
}

// checkProtected refuses a listed cell with an ACL or labels, which a row's
// record has no place for.
func (e exportEncoding) checkProtected(cells cell.Block, allowed loss.Allowed) error {
	if e.columns == nil || allowed.Has(loss.Labels) {
		return nil
	}
	for c := range cells.Cells() {
		for kind := range c.Tags().All() {
			if (kind == cell.TagACL || kind == cell.TagVisibility) && e.lists(c) {
				return allowed.Check(loss.Labels, fmt.Sprintf("cell %s has an ACL or visibility labels, which a record of --columns drops", c.Key()))
			}
		}
	}
	return nil
}

func (e exportEncoding) lists(c cell.Cell) bool {
	return slices.ContainsFunc(e.columns, func(listed column.Column) bool {
		return bytes.Equal(listed.Family, c.Family()) && bytes.Equal(listed.Qualifier, c.Qualifier())
	})
}

// exported cuts a schema, which may be nil, down to the families that the files hold.
func (e exportEncoding) exported(table *schema.Table) *schema.Table {
	if table == nil || e.columns == nil {
		return table
	}
	cut := *table
	cut.Families = slices.DeleteFunc(slices.Clone(cut.Families), func(f schema.Family) bool {
		return !slices.ContainsFunc(e.columns, func(c column.Column) bool { return string(c.Family) == f.Name })
	})
	return &cut
}

func (e exportEncoding) isText() bool { return e.format == manifest.JSONL || e.format.Delimited() }

// fileName names a split's file. SequenceFiles are named as by Java's Export.
func (e exportEncoding) fileName(task string) string {
	name := "part-m-" + task
	if e.format != manifest.Seq {
		name += "." + string(e.format)
	}
	if e.isText() {
		name += map[codec.Codec]string{codec.Gzip: ".gz", codec.Zstd: ".zst"}[e.compression.Codec]
	}
	return name
}

// batchWriter writes one file. Close ends the file, and leaves its io.Writer open.
type batchWriter interface {
	Write(cell.Batch) error
	Close() error
}

func (e exportEncoding) newWriter(out io.Writer) (batchWriter, error) {
	if !e.isText() || e.compression.Codec == codec.None {
		return e.newFormatWriter(out)
	}
	var w packedWriter
	var err error
	if e.compression.Codec == codec.Gzip {
		w.packer = gzip.NewWriter(out)
	} else if w.packer, err = zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)); err != nil {
		return nil, err
	}
	w.batchWriter, err = e.newFormatWriter(w.packer)
	return w, err
}

func (e exportEncoding) newFormatWriter(out io.Writer) (batchWriter, error) {
	switch e.format {
	case manifest.JSONL:
		return jsonl.NewWriter(out, e.columns)
	case manifest.Parquet:
		return parquet.NewWriter(out, e.columns, e.compression.Codec)
	case manifest.CSV:
		return delimited.NewWriter(out, e.columns, ',')
	case manifest.TSV:
		return delimited.NewWriter(out, e.columns, '\t')
	}
	return seqfile.NewWriter(out, e.compression), nil
}

// packedWriter writes text that is compressed as a whole.
type packedWriter struct {
	batchWriter
	packer io.WriteCloser
}

func (w packedWriter) Close() error {
	if err := w.batchWriter.Close(); err != nil {
		return err
	}
	return w.packer.Close()
}

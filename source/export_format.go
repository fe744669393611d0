package source

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/column"
	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/internal/manifest"
	"github.com/hbmr/hbmr/internal/parquet"
	"github.com/hbmr/hbmr/internal/seqfile"
	"github.com/hbmr/hbmr/mapreduce"
)

// exportHeadSize is how much of a file's start tells its format.
const exportHeadSize = 512

// identifyFiles learns the format of each file that no manifest lists, and
// checks its header or footer.
func (e *Export) identifyFiles(ctx context.Context) error {
	const atOnce = 16 // the time goes in waiting for the store
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for url, f := range e.files {
		if f.listed == nil {
			group.Go(func() error { return nameFile(url, e.identify(ctx, f)) })
		}
	}
	return group.Wait()
}

func (e *Export) identify(ctx context.Context, f *exportFile) error {
	if f.columns = e.options.Columns; f.Size == 0 && !strings.HasPrefix(textExtension(f.Path.Base()), ".json") {
		return errors.New("the file is empty, where even an export of no rows has a header; fetch a whole copy of it")
	}
	file, err := openFile(ctx, e.options.Resolver, mapreduce.FileRange{URL: f.Path.String(), FileSize: f.Size})
	if err != nil {
		return err
	}
	defer file.Close()
	if f.hadoopSums != nil { // opening checks the size
		if err := e.withStream(ctx, f, func(*checkedStream) error { return nil }); err != nil {
			return err
		}
	}
	content, err := unpack(io.NewSectionReader(file, 0, f.Size))
	if err != nil {
		return err
	}
	defer content.close()
	f.packed = content.unpacker != nil
	f.format, err = content.format(f.columns)
	switch {
	case err != nil:
		return err
	case f.format == manifest.Seq && f.columns != nil:
		return errColumnsUnused
	case f.format == manifest.Seq:
		return seqfile.CheckHeader(content)
	case f.format == manifest.Parquet && f.packed:
		return errParquetStream
	case f.format == manifest.Parquet:
		return parquet.ReadRange(file, f.Size, 0, 0, parquet.Options{Columns: f.columns}, nil)
	}
	return nil
}

var (
	errParquetStream = errors.New("it is Parquet, which is read from its end; save it as a plain file, and import that")
	errColumnsUnused = errors.New("it describes itself, and --columns does not choose cells; leave that out, and choose with --families or --filter")
)

// exportContent is a stream, less the compression that it had as a whole.
type exportContent struct {
	*bufio.Reader
	unpacker io.Closer // nil if there was none
}

func unpack(stored io.Reader) (exportContent, error) {
	in := bufio.NewReader(stored)
	compression, err := peekCompression(in)
	if err != nil || compression == nil {
		return exportContent{Reader: in}, err
	}
	unpacked, err := compression.open(in)
	return exportContent{bufio.NewReader(unpacked), unpacked}, err
}

func (c exportContent) close() {
	if c.unpacker != nil {
		c.unpacker.Close()
	}
}

// format tells the format by the first bytes. No records at all are JSON Lines.
// CSV and TSV are known by the header that an export of the columns has.
func (c exportContent) format(columns column.List) (manifest.Format, error) {
	head, err := peekText(c.Reader, exportHeadSize)
	text := strings.TrimSpace(strings.TrimPrefix(head, delimited.ByteOrderMark))
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(head, seqfile.Magic):
		return manifest.Seq, nil
	case strings.HasPrefix(head, parquet.Magic):
		return manifest.Parquet, nil
	case text == "" || text[0] == '{' || text[0] == '[': // the reader explains what is wrong with an array
		return manifest.JSONL, nil
	}
	for _, format := range []manifest.Format{manifest.CSV, manifest.TSV} {
		var header strings.Builder
		w, err := delimited.NewWriter(&header, columns, exportDialect(format).Separator)
		if err == nil && w.Close() == nil && strings.HasPrefix(head, header.String()[:min(header.Len(), exportHeadSize)]) {
			return format, nil
		}
	}
	return "", errors.New("it is not a SequenceFile, JSON Lines or Parquet; for CSV or TSV from hbmr export give the same --columns, and for any other use hbmr importtsv")
}

func exportDialect(format manifest.Format) delimited.Dialect {
	if format == manifest.CSV {
		return delimited.Dialect{Separator: ',', Quotes: true}
	}
	return delimited.Dialect{Separator: '\t'}
}

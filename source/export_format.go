package source

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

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
	f.format, err = content.format()
	switch {
	case err != nil:
		return err
	case f.format == manifest.Seq:
		return seqfile.CheckHeader(content)
	case f.format == manifest.Parquet && f.packed:
		return errParquetStream
	case f.format == manifest.Parquet:
		return parquet.ReadRange(file, f.Size, 0, 0, parquet.Options{Columns: f.columns}, nil)
	}
	return nil
}

var errParquetStream = errors.New("it is Parquet, which is read from its end; save it as a plain file, and import that")

// exportContent is a stream, less the compression that it had as a whole.
type exportContent struct {
	*bufio.Reader
	unpacker io.Closer // nil if there was none
}

func unpack(stored io.Reader) (exportContent, error) {
	in := bufio.NewReader(stored)
	head, err := peekText(in, exportHeadSize)
	if err != nil {
		return exportContent{}, err
	}
	for _, c := range textCodecs() {
		if c.magic != "" && strings.HasPrefix(head, c.magic) {
			unpacked, err := c.open(in)
			return exportContent{bufio.NewReader(unpacked), unpacked}, err
		}
	}
	return exportContent{Reader: in}, nil
}

func (c exportContent) close() {
	if c.unpacker != nil {
		c.unpacker.Close()
	}
}

// format tells the format by the first bytes. No records at all are JSON Lines.
func (c exportContent) format() (manifest.Format, error) {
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
	return "", errors.New("it is not a SequenceFile, JSON Lines or Parquet; for CSV or TSV without an export's manifest, use hbmr importtsv")
}

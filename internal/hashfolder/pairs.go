package hashfolder

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/seqfile"
	"github.com/hbmr/hbmr/storage"
)

// eachPair visits the pairs of a file, from an offset or, if that is 0, from
// the first, until visit returns false. It proves that the rows ascend.
func eachPair(ctx context.Context, path storage.Path, values seqfile.Values, offset int64, visit func(row, value []byte) (bool, error)) error {
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if offset < 0 || offset > 0 && offset >= file.Size() {
		return fmt.Errorf("%s is cut short: it has %d bytes, and its index points at byte %d; %s", path, file.Size(), offset, remedy)
	}
	stream := file.Stream(0, file.Size())
	defer func() { _ = stream.Close() }()
	pairs, err := seqfile.NewPairReader(stream, values)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if offset > 0 {
		_ = stream.Close()
		stream = file.Stream(offset, file.Size())
		pairs.Continue(stream, offset)
	}
	var last []byte
	for first := true; ; first = false {
		row, value, err := pairs.Next()
		if err == io.EOF { //nolint:errorlint // only the bare value is a clean end
			return nil
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		if !first && bytes.Compare(row, last) <= 0 {
			return fmt.Errorf("%s is damaged: row '%.200s' is out of order; %s", path, cell.Escape(row), remedy)
		}
		last = append(last[:0], row...)
		if more, err := visit(row, value); !more || err != nil {
			return err
		}
	}
}

// ReadData visits the batches in a hash file's data, from an offset that its
// index gave or from 0, until visit returns false. Rows are lent.
func ReadData(ctx context.Context, path storage.Path, offset int64, visit func(row []byte, digest Digest) (bool, error)) error {
	return eachPair(ctx, path, seqfile.ByteValues, offset, func(row, value []byte) (bool, error) {
		if len(value) != len(Digest{}) {
			return false, fmt.Errorf("%s is damaged: row '%.200s' has a digest of %d bytes; %s", path, cell.Escape(row), len(value), remedy)
		}
		return visit(row, Digest(value))
	})
}

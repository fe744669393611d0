package wal

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hbmr/hbmr/internal/codec"
)

// header is a WALHeader.
type header struct {
	compressed, tagsCompressed, valuesCompressed, encrypted bool
	cellCodec                                               string
	// algorithm is the values' compression, as an ordinal of HBase's enum.
	algorithm uint64
}

const plainCellCodec = "org.apache.hadoop.hbase.regionserver.wal.WALCellCodec"

func (r *Reader) readHeader() error {
	if start := r.peek(len(magic)); !strings.HasPrefix(magic, string(start[:min(len(start), len(magic))])) {
		return ErrNotLog
	}
	if _, err := r.take(len(magic)); err != nil {
		return err
	}
	message, err := r.sized(maxMessage)
	if err != nil {
		return err
	}
	h := header{cellCodec: plainCellCodec}
	if err := eachField(message, h.set); err != nil {
		return err
	}
	if h.encrypted {
		return fmt.Errorf("%w: the log is encrypted", errors.ErrUnsupported)
	}
	if h.cellCodec != plainCellCodec {
		return fmt.Errorf("%w: the log's cells were written by %q", errors.ErrUnsupported, h.cellCodec)
	}
	if h.compressed {
		r.expander, err = newExpander(h, r.recovered)
	}
	return err
}

func (h *header) set(f field) error {
	switch f.number {
	case 1:
		h.compressed = f.value != 0
	case 2:
		h.encrypted = true
	case 3:
		h.tagsCompressed = f.value != 0
	case 5:
		h.cellCodec = string(f.bytes)
	case 6:
		h.valuesCompressed = f.value != 0
	case 7:
		h.algorithm = f.value
	}
	return nil
}

func (h *header) valueCodec() (codec.Codec, error) {
	names := []string{"lzo", "gz", "none", "snappy", "lz4", "bzip2", "zstd", "lzma", "brotli"}
	name := fmt.Sprintf("algorithm %d", h.algorithm)
	if h.algorithm < uint64(len(names)) {
		name = names[h.algorithm]
	}
	found, err := codec.Parse(name)
	if err != nil {
		return found, fmt.Errorf("%w: the log's values are compressed with %s", errors.ErrUnsupported, name)
	}
	return found, nil
}

package hashtable

import (
	"bytes"
	"io"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/hashfolder"
)

// batcher divides a split into batches as Java does. The first starts with the
// split, and counts even if it stays empty. Each ends with the row that fills it.
type batcher struct {
	hasher         *hashfolder.Hasher
	out            *hashfolder.Writer
	size           int64
	start, lastRow []byte
	batches        int64
}

func newBatcher(dst io.Writer, start []byte, size int64, ignoreTimestamps bool) *batcher {
	return &batcher{
		hasher: hashfolder.NewHasher(ignoreTimestamps), out: hashfolder.NewWriter(dst, io.Discard),
		size: size, start: bytes.Clone(start),
	}
}

func (b *batcher) Write(batch cell.Batch) error {
	last := b.lastRow
	for c := range batch.Cells.Cells() {
		row := c.Row()
		if b.hasher.Size() >= b.size && !bytes.Equal(row, last) {
			if err := b.endBatch(); err != nil {
				return err
			}
			b.start = append(b.start[:0], row...)
		}
		b.hasher.Add(c)
		last = row
	}
	b.lastRow = append(b.lastRow[:0], last...)
	return nil
}

func (b *batcher) endBatch() error {
	b.batches++
	return b.out.Add(b.start, b.hasher.EndBatch())
}

func (b *batcher) Close() error {
	if err := b.endBatch(); err != nil {
		return err
	}
	return b.out.Close()
}

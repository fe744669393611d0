package cell

import "bytes"

const (
	// BatchSize is the size at which readers end a batch: large enough to
	// spread a call's cost, small enough to stay in the processor's cache.
	BatchSize = 256 << 10
	// MaxWholeRow is the size up to which a row is never divided between
	// batches, and so is read and written atomically.
	MaxWholeRow = 4 << 20
)

// Batch is what travels from a source to a sink: whole rows, but for the case
// that Partial marks.
type Batch struct {
	Cells Block
	// Partial says that the last row exceeds MaxWholeRow and may go on in the
	// next batch.
	Partial bool
}

// Emit receives batches. Their bytes are lent until it returns, and it must
// not change them.
type Emit func(Batch) error

// Batcher gathers cells into batches. Append to Cells, call EndRow after each
// row or, where a row may be huge, EndCell after each of its cells too, and
// call Flush at the end.
type Batcher struct {
	Emit  Emit
	Cells Block

	rowStart int
}

// EndRow notes that Cells ends with a whole row, and emits a full batch.
func (b *Batcher) EndRow() error {
	b.rowStart = len(b.Cells)
	if len(b.Cells) < BatchSize {
		return nil
	}
	return b.emit(false)
}

// EndCell emits a partial batch once the current row exceeds MaxWholeRow.
func (b *Batcher) EndCell() error {
	if len(b.Cells)-b.rowStart <= MaxWholeRow {
		return nil
	}
	return b.emit(true)
}

// Flush emits what is left.
func (b *Batcher) Flush() error {
	if len(b.Cells) == 0 {
		return nil
	}
	return b.emit(false)
}

func (b *Batcher) emit(partial bool) error {
	batch := Batch{Cells: b.Cells, Partial: partial}
	b.Cells, b.rowStart = b.Cells[:0], 0
	return b.Emit(batch)
}

// Tally counts the rows and cells of consecutive blocks. A row that spans
// blocks counts once.
type Tally struct {
	Rows, Cells int64
	// LastRow is the key of the last row counted.
	LastRow []byte
}

// Add counts b.
func (t *Tally) Add(b Block) {
	last := t.LastRow
	for c := range b.Cells() {
		t.Cells++
		if row := c.Row(); !bytes.Equal(row, last) {
			t.Rows++
			last = row
		}
	}
	t.LastRow = append(t.LastRow[:0], last...)
}

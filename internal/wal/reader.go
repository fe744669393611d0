// Package wal reads HBase's write-ahead logs and recovered edits. It knows
// neither clusters nor file systems.
//
//	log:     "PWAL", uvarint size, WALHeader, entry..., [int32 0, "LAWP"]
//	entry:   uvarint size, WALKey, as many cells as the key says
//	cell:    int32 size, KeyValue
//	or, if the header says that the log is compressed:
//	cell:    uvarint key, value and tags lengths, row, family, qualifier,
//	         int64 timestamp, type, value, tags
//
// In a compressed log the names, in keys too, go through dictionaries that last
// for the whole file, so a log can only be read from its start. A value may be
// a uvarint size and a codec's stream, and each tag a dictionary entry.
//
// A log has no checksums. It ends in one of three ways: cleanly; with a torn
// tail, an entry that its server never finished; or in damage.
package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hbmr/hbmr/cell"
)

const (
	magic   = "PWAL"
	trailer = "\x00\x00\x00\x00LAWP"
	// maxMessage bounds a header or a key, which hold a few names each.
	maxMessage = 1 << 20
	// maxEntry bounds an entry's cells. They came in one call to a server.
	maxEntry = 1 << 30
)

// Entry is one atomic edit of a region.
type Entry struct {
	// Table is the table's name as HBase prints it, and Region the region's encoded name.
	Table, Region []byte
	// Sequence orders the edits of a region.
	Sequence int64
	// WriteTime is the server's clock when it took the edit, in epoch milliseconds.
	WriteTime int64
	// Cells are in the order in which they were applied. See [IsEvent].
	Cells cell.Block
}

// DamageError says that a log holds something that no server wrote.
type DamageError struct {
	// Offset is where the entry, or the header, starts.
	Offset int64
	Cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the log is damaged at byte %d: %s", e.Offset, e.Cause)
}

// ErrNotLog is the error for a file of another kind.
var ErrNotLog = errors.New("not a write-ahead log")

// Reader reads one log's entries.
type Reader struct {
	input
	recovered bool
	started   bool
	// expander is nil unless the log is compressed.
	expander *expander
	entry    Entry
	torn     int64
}

// NewReader returns a Reader of the log that in holds. recovered says that it
// lies in a recovered.edits folder, which its content does not tell.
func NewReader(in io.Reader, recovered bool) *Reader {
	return &Reader{source: in, recovered: recovered}
}

// Next returns the next entry, which is lent until the following call, or
// io.EOF after the last whole one. Any error is final.
func (r *Reader) Next() (*Entry, error) {
	err := r.next()
	switch {
	case err == nil:
		return &r.entry, nil
	case r.failure != nil:
		return nil, r.failure
	case errors.Is(err, errClosed):
		return nil, io.EOF
	case errors.Is(err, ErrNotLog), errors.Is(err, errors.ErrUnsupported):
		return nil, err
	case !errors.Is(err, errCut):
		return nil, &DamageError{r.Offset(), err}
	case bytes.HasSuffix(r.held(), []byte(trailer)):
		return nil, &DamageError{r.Offset(), errors.New("an entry runs past the end, though the log was closed")}
	}
	r.torn = int64(len(r.held()))
	return nil, io.EOF
}

// Torn returns, after io.EOF, the size of the unfinished entry that ends the log.
func (r *Reader) Torn() int64 { return r.torn }

var errClosed = errors.New("the log ends with its trailer")

func (r *Reader) next() error {
	if !r.started {
		if err := r.readHeader(); err != nil {
			return err
		}
		r.started = true
	}
	r.release()
	if rest := r.peek(len(trailer) + 1); len(rest) <= len(trailer) && strings.HasPrefix(trailer, string(rest)) {
		if len(rest) == len(trailer) {
			return errClosed
		}
		return errCut
	}
	count, err := r.readKey()
	if err != nil {
		return err
	}
	if r.expander != nil {
		r.entry.Cells, err = r.expander.readCells(&r.input, count)
		return err
	}
	return r.readPlainCells(count)
}

// The fields of a WALKey, and of the messages inside it.
const (
	keyRegion      = 1
	keyTable       = 2
	keySequence    = 3
	keyWriteTime   = 4
	keyScope       = 6
	keyCellCount   = 7
	keyAttribute   = 12
	scopeFamily    = 1
	attributeValue = 2

	keyRequired = 1<<keyRegion | 1<<keyTable | 1<<keySequence | 1<<keyWriteTime
)

// readKey fills all of r.entry but its cells, and returns their number.
func (r *Reader) readKey() (count uint64, err error) {
	const regionTag = keyRegion<<3 | byte(protowire.BytesType)
	size, err := r.size(maxMessage)
	if err != nil {
		return 0, err
	}
	// Looking first keeps a false size near the end from passing for a torn tail.
	if start := r.peek(1); len(start) > 0 && start[0] != regionTag {
		return 0, errors.New("no entry starts there")
	}
	key, err := r.take(size)
	if err != nil {
		return 0, err
	}
	var seen uint64
	e := &r.entry
	err = eachField(key, func(f field) (err error) {
		seen |= 1 << f.number
		if r.expander != nil {
			if f.bytes, err = r.expander.keyField(f); err != nil {
				return err
			}
		}
		switch f.number {
		case keyRegion:
			e.Region = append(e.Region[:0], f.bytes...)
		case keyTable:
			e.Table = append(e.Table[:0], f.bytes...)
		case keySequence:
			e.Sequence = int64(f.value)
		case keyWriteTime:
			e.WriteTime = int64(f.value)
		case keyCellCount:
			count = f.value
		}
		return nil
	})
	if err == nil && seen&keyRequired != keyRequired {
		err = errors.New("an entry's key is incomplete")
	}
	return count, err
}

var (
	errCellLengths   = errors.New("a cell's lengths do not add up")
	errEntryTooLarge = fmt.Errorf("an entry exceeds the limit of %d bytes", maxEntry)
)

// readPlainCells lends the cells where they lie, since they are a Block already.
func (r *Reader) readPlainCells(count uint64) error {
	const sizeSize, lengthsSize = 4, 8
	start := r.taken()
	for range count {
		head := r.peek(sizeSize + lengthsSize)
		if len(head) < sizeSize+lengthsSize {
			return errCut
		}
		size := int32At(head)
		if tags := size - lengthsSize - int32At(head[4:]) - int32At(head[8:]); tags < 0 || tags > 2+cell.MaxTagsLength {
			return errCellLengths
		}
		if int64(r.taken())+size > maxEntry {
			return errEntryTooLarge
		}
		framed, err := r.take(sizeSize + int(size))
		if err != nil {
			return err
		}
		if err := cell.Cell(framed[sizeSize:]).Check(); err != nil {
			return err
		}
	}
	r.entry.Cells = r.held()[start:r.taken()]
	return nil
}

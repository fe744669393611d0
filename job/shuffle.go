package job

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/cell"
)

// A combiner starts afresh at this many keys or bytes.
const (
	combinedKeys  = 1 << 16
	combinedBytes = 4 << 20
)

// shuffler turns one task's pairs into cells that sort by partition, by key and
// then by their place in the input:
//
//	row: uint16 partition, key    qualifier: uint32 split, and piece if any    timestamp: falls with each pair
type shuffler struct {
	task    *Task
	batcher cell.Batcher
	split   []byte
	row     []byte
	// emitted counts the pairs that came in, and sent those that went out.
	emitted, sent int64

	// The combiner's keys and values lie in arena. index finds them by a key's hash.
	combined []pair
	index    map[uint64]int32
	arena    []byte
}

type pair struct{ key, value []byte }

func newShuffler(t *Task, emit cell.Emit) *shuffler {
	s := &shuffler{task: t, batcher: cell.Batcher{Emit: emit}, index: map[uint64]int32{}}
	if s.split = binary.BigEndian.AppendUint32(nil, uint32(t.Index())); t.engine.Piece > 0 {
		s.split = binary.BigEndian.AppendUint32(s.split, uint32(t.engine.Piece))
	}
	return s
}

// add takes pairs as the rows and values of cells.
func (s *shuffler) add(pairs cell.Block) error {
	next := s.send
	if s.task.run.Combine != nil {
		next = s.combine
	}
	for c := range pairs.Cells() {
		s.emitted++
		if err := next(c.Row(), c.Value()); err != nil {
			return err
		}
	}
	return nil
}

func (s *shuffler) send(key, value []byte) error {
	s.row = append(appendPart(s.row[:0], s.task.run.Partition.of(key)), key...)
	s.sent++
	s.batcher.Cells = s.batcher.Cells.Append(&cell.Fields{Row: s.row, Qualifier: s.split, Timestamp: cell.Latest - s.sent, Type: cell.Put, Value: value})
	return s.batcher.EndRow()
}

func (s *shuffler) combine(key, value []byte) error {
	if len(s.combined) == combinedKeys || len(s.arena) >= combinedBytes {
		if err := s.sendCombined(); err != nil {
			return err
		}
	}
	hash := xxhash.Sum64(key)
	at, found := s.index[hash]
	if !found {
		s.index[hash] = int32(len(s.combined))
		s.combined = append(s.combined, pair{s.keep(key, len(key)), s.keep(value, len(value))})
		return nil
	}
	p := &s.combined[at]
	if !bytes.Equal(p.key, key) { // two keys with one hash: the second is not combined
		return s.send(key, value)
	}
	err := s.task.run.guard(func() error {
		value = s.task.run.Combine(p.value, slices.Clip(value))
		return nil
	})
	if err == nil && len(value) > cell.MaxSize {
		err = fmt.Errorf("the result has %d bytes; the limit is %d", len(value), cell.MaxSize)
	}
	if err != nil {
		return fmt.Errorf("combine key '%s': %w", cell.Escape(key), err)
	}
	if len(value) > cap(p.value) {
		p.value = s.keep(value, 2*len(value))
	} else {
		p.value = append(p.value[:0], value...)
	}
	return nil
}

// keep copies b into the arena, with room to grow to size.
func (s *shuffler) keep(b []byte, size int) []byte {
	start := len(s.arena)
	s.arena = slices.Grow(s.arena, size)[:start+size]
	return append(s.arena[start:start:start+size], b...)
}

func (s *shuffler) sendCombined() error {
	for _, p := range s.combined {
		if err := s.send(p.key, p.value); err != nil {
			return err
		}
	}
	s.combined, s.arena = s.combined[:0], s.arena[:0]
	clear(s.index)
	return nil
}

func (s *shuffler) finish() error {
	if err := s.sendCombined(); err != nil {
		return err
	}
	counters := s.task.engine.Counters
	if counters.Add(frameworkGroup, mapOutput, s.emitted); s.task.run.Combine != nil {
		counters.Add(frameworkGroup, combineOutput, s.sent)
	}
	return s.batcher.Flush()
}

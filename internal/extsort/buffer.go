package extsort

import (
	"bytes"
	"runtime"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// buffer holds records in the order of their arrival, and an entry for each.
type buffer struct {
	memory           mapping
	records          []byte
	entries, scratch []entry
	cellBytes        int64
	// slack is how much the records can grow in a run: a large cell stands
	// alone, and so may divide another record of its row.
	slack int
}

const entrySize = 16

type entry struct {
	// key is a prefix of the row during the sort, and the offset of the next
	// cell while the records of one row are merged.
	key uint64
	at  uint32
	// repeats counts the following entries of the same row, after the sort.
	repeats uint32
}

func (b *buffer) allocate(size int) (err error) {
	if b.memory == nil {
		if b.memory, err = allocate(size); err == nil {
			b.records = b.memory[:0:size]
		}
	}
	return err
}

func (b *buffer) reset() {
	b.records, b.entries, b.cellBytes, b.slack = b.records[:0], b.entries[:0], 0, 0
}

func (b *buffer) release() error {
	memory := b.memory
	*b = buffer{}
	return memory.release()
}

func (b *buffer) row(e entry) []byte { return recordRow(b.records[e.at:]) }

// sort orders entries, whose rows agree in their first depth bytes, by row. It
// sorts by a prefix of what follows the shared bytes, and then each tie likewise.
func (b *buffer) sort(entries []entry, depth int) {
	shared := b.row(entries[0])[depth:]
	for _, e := range entries[1:] {
		if len(shared) == 0 {
			break
		}
		if rest := b.row(e)[depth:]; !bytes.HasPrefix(rest, shared) {
			shared = shared[:cell.SharedPrefix(shared, rest)]
		}
	}
	depth += len(shared)
	for i := range entries {
		entries[i].key = prefix(b.row(entries[i])[depth:])
	}
	b.scratch = slices.Grow(b.scratch[:0], len(entries))
	sortByKey(entries, b.scratch[:len(entries)])

	for len(entries) > 0 {
		key, tied := entries[0].key, 1
		for tied < len(entries) && entries[tied].key == key {
			tied++
		}
		if tied > 1 && !isWhole(key) {
			b.sort(entries[:tied], depth+prefixSize)
		} else {
			entries[0].repeats = uint32(tied - 1)
		}
		entries = entries[tied:]
	}
}

// sortByKey is a radix sort from the lowest byte, which skips the bytes in
// which no keys differ.
func sortByKey(entries, scratch []entry) {
	const tooFewForRadix = 48
	if len(entries) <= tooFewForRadix {
		for i, e := range entries {
			for ; i > 0 && entries[i-1].key > e.key; i-- {
				entries[i] = entries[i-1]
			}
			entries[i] = e
		}
		return
	}
	var differing uint64
	ascending := true
	for i, e := range entries[1:] {
		differing |= e.key ^ entries[i].key
		ascending = ascending && e.key >= entries[i].key
	}
	if ascending {
		return
	}
	from, to := entries, scratch
	for shift := uint(0); shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]uint32
		for _, e := range from {
			next[byte(e.key>>shift)]++
		}
		var sum uint32
		for digit, count := range next {
			next[digit], sum = sum, sum+count
		}
		for _, e := range from {
			digit := byte(e.key >> shift)
			to[next[digit]] = e
			next[digit]++
		}
		from, to = to, from
	}
	if &from[0] != &entries[0] {
		copy(entries, from)
	}
}

// writeTo copies the sorted records to a run.
func (b *buffer) writeTo(w *runWriter, o *order) error {
	const group = 32
	for entries, cold := b.entries, b.entries; len(entries) > 0; {
		if len(entries) <= len(cold) {
			n := min(group, len(entries))
			b.warm(entries[:n])
			cold = entries[n:]
		}
		count := 1 + int(entries[0].repeats)
		var err error
		if count == 1 {
			record := b.records[entries[0].at:]
			start, end := recordBounds(record)
			err = w.add(record[recordHeaderSize:start], record[start:end], 0)
		} else {
			err = b.mergeRow(entries[:count], w, o)
		}
		if err != nil {
			return err
		}
		entries = entries[count:]
	}
	return nil
}

// warm fetches the starts of records into the processor's cache. Loads that do
// not depend on each other wait for memory together.
func (b *buffer) warm(entries []entry) {
	const cacheLine = 64
	var sum byte
	last := len(b.records) - 1
	for _, e := range entries {
		at := int(e.at)
		sum += b.records[at] + b.records[min(at+cacheLine, last)] + b.records[min(at+2*cacheLine, last)]
	}
	runtime.KeepAlive(sum)
}

// mergeRow interleaves the records of one row. Their entries serve as the
// heap, so a row that fills the whole buffer needs no more memory.
func (b *buffer) mergeRow(heap []entry, w *runWriter, o *order) error {
	row := b.row(heap[0])
	for i, e := range heap {
		heap[i].key = uint64(int(e.at) + recordHeaderSize + len(row))
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		b.siftDown(heap, i, o)
	}
	var p packed
	for len(heap) > 0 {
		top := &heap[0]
		p.decode(b.records[top.key:])
		if err := w.add(row, b.records[top.key:][:p.size], 0); err != nil {
			return err
		}
		top.key += uint64(p.size)
		if _, end := recordBounds(b.records[top.at:]); top.key == uint64(int(top.at)+end) {
			*top, heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		b.siftDown(heap, 0, o)
	}
	return nil
}

func (b *buffer) siftDown(heap []entry, at int, o *order) {
	if 2*at+1 >= len(heap) {
		return
	}
	// Of equal keys from one origin, the one further on in the buffer is later.
	before := func(x, y *packed, i, j int) bool {
		c := o.compare(x, y)
		return c < 0 || c == 0 && heap[i].key > heap[j].key != o.reversed
	}
	var sinking, left, right packed
	sinking.decode(b.records[heap[at].key:])
	for child := 2*at + 1; child < len(heap); at, child = child, 2*child+1 {
		least := &left
		left.decode(b.records[heap[child].key:])
		if child+1 < len(heap) {
			if right.decode(b.records[heap[child+1].key:]); before(&right, &left, child+1, child) {
				least, child = &right, child+1
			}
		}
		if before(&sinking, least, at, child) {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}

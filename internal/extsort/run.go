package extsort

import (
	"bytes"
	"os"
	"slices"
	"sort"
)

// run is records in order, in memory or in blocks of a file.
type run struct {
	// size is the length of the records.
	size  int64
	index index

	memory mapping

	file       *os.File
	start, end int64
	// largestBlock is the most bytes that a block takes, compressed or not.
	largestBlock int
}

// index marks some of a run's records. It serves seeks, and is the sample of
// the input's rows.
type index struct {
	marks []mark
	rows  []byte
	// spacing is the least distance between marks. It doubles whenever the
	// index outgrows limit bytes.
	spacing int64
	limit   int
}

const markSize = 24

type mark struct {
	// position counts bytes of records; offset is the block's place in the file.
	position, offset int64
	// rowEnd is where the row ends in rows, and the next mark's row starts.
	rowEnd int
}

func (x *index) row(i int) []byte {
	if i == 0 {
		return x.rows[:x.marks[0].rowEnd]
	}
	return x.rows[x.marks[i-1].rowEnd:x.marks[i].rowEnd]
}

// lastPosition returns the position of the last of the first n marks.
func (x *index) lastPosition(n int) int64 {
	if n == 0 {
		return 0
	}
	return x.marks[n-1].position
}

// offer marks a record if it is far enough from the last mark.
func (x *index) offer(row []byte, position, offset int64) {
	if position-x.lastPosition(len(x.marks)) < x.spacing || markSize+len(row) > x.limit {
		return
	}
	x.rows = append(x.rows, row...)
	x.marks = append(x.marks, mark{position: position, offset: offset, rowEnd: len(x.rows)})
	if len(x.rows)+markSize*len(x.marks) <= x.limit {
		return
	}
	thinned := index{spacing: 2 * x.spacing, limit: x.limit}
	for i, m := range x.marks {
		thinned.offer(x.row(i), m.position, m.offset)
	}
	*x = thinned
}

// seek returns a place before which the run has no row from start on.
func (r *run) seek(start []byte) mark {
	x := &r.index
	if n := sort.Search(len(x.marks), func(i int) bool { return bytes.Compare(x.row(i), start) >= 0 }); n > 0 {
		return x.marks[n-1]
	}
	return mark{offset: r.start}
}

// runWriter builds a run from cells in order.
type runWriter struct {
	run    *run
	limits *limits
	// out is all of a run in memory, or else the block that goes to file next.
	out  []byte
	file *spillFile
	// The last record may take more cells if cellsAt is not 0.
	recordAt, cellsAt int
}

// add appends cells of one row. If a large cell lacks bytes of its payload,
// calls of stream must bring them.
func (w *runWriter) add(row, cells []byte, lacking int) error {
	size := len(cells) + lacking
	var payload []byte
	streams := w.file != nil && size > 2*w.limits.record
	if streams {
		var p packed
		p.decode(cells)
		cells, payload = cells[:p.payloadAt], cells[p.payloadAt:]
	}
	if w.file != nil && len(w.out)+recordHeaderSize+len(row)+len(cells) > w.limits.block {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	if w.cellsAt == 0 || size > w.limits.record || len(w.out)-w.cellsAt >= w.limits.record ||
		!bytes.Equal(row, w.out[w.recordAt+recordHeaderSize:w.cellsAt]) {
		w.startRecord(row)
	}
	setCellsLength(w.out[w.recordAt:], len(w.out)-w.cellsAt+size)
	w.out = append(w.out, cells...)
	if !streams {
		return nil
	}
	if err := w.endBlock(); err != nil {
		return err
	}
	return w.stream(payload)
}

func (w *runWriter) startRecord(row []byte) {
	if w.file == nil || len(w.out) == 0 {
		w.run.index.offer(row, w.run.size+int64(len(w.out)), w.run.end)
	}
	w.recordAt = len(w.out)
	w.out = appendRecordHeader(w.out, row)
	w.cellsAt = len(w.out)
}

// stream appends bytes of a large cell's payload. On disk they get blocks of
// their own, so that a merge can compare the cell without holding them.
func (w *runWriter) stream(payload []byte) error {
	if w.file == nil {
		w.out = append(w.out, payload...)
		return nil
	}
	for block := range slices.Chunk(payload, w.limits.block) {
		if err := w.file.write(w.run, block); err != nil {
			return err
		}
	}
	return nil
}

func (w *runWriter) endBlock() error {
	block := w.out
	if w.out, w.cellsAt = w.out[:0], 0; len(block) == 0 {
		return nil
	}
	return w.file.write(w.run, block)
}

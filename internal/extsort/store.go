package extsort

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/hbmr/hbmr/cell"
)

// flush turns a workspace's buffer into a run in memory.
func (s *Sorter) flush(ctx context.Context, space *workspace) error {
	b := &space.buffer
	if len(b.entries) == 0 {
		return nil
	}
	defer b.reset()
	b.sort(b.entries, 0)
	s.noteRows(b.row(b.entries[0]), b.row(b.entries[len(b.entries)-1]))
	order := s.order()
	return s.store(ctx, space, len(b.records)+b.slack, b.cellBytes, func(w *runWriter) error {
		return b.writeTo(w, &order)
	})
}

// addAlone makes a run of one cell that no buffer can hold.
func (s *Sorter) addAlone(ctx context.Context, space *workspace, row []byte, p *packed, payload []byte) error {
	s.noteRows(row, row)
	head := p.appendHead(nil, len(payload))
	size := recordHeaderSize + len(row) + len(head) + len(payload)
	return s.store(ctx, space, size, int64(size), func(w *runWriter) error {
		if err := w.add(row, head, len(payload)); err != nil {
			return err
		}
		return w.stream(payload)
	})
}

// store adds the run of at most size bytes that fill writes. It stays in
// memory unless it is larger than that can ever hold.
func (s *Sorter) store(ctx context.Context, space *workspace, size int, cellBytes int64, fill func(*runWriter) error) (err error) {
	if int64(size) > s.limits.resident {
		err = s.addSpill(s.writeToDisk(space, fill))
	} else if err = s.reserve(ctx, space, int64(size)); err == nil {
		err = s.writeToMemory(size, fill)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cellBytes += cellBytes
	s.failure = cmp.Or(s.failure, err)
	s.freed.Broadcast()
	return err
}

func (s *Sorter) writeToMemory(size int, fill func(*runWriter) error) error {
	memory, err := allocate(size)
	if err != nil {
		return err
	}
	r := &run{memory: memory, index: index{spacing: int64(s.limits.block), limit: size / residentIndexShare}}
	w := runWriter{run: r, limits: &s.limits, out: memory[:0:size]}
	if err := fill(&w); err != nil {
		return errors.Join(err, memory.release())
	}
	r.size = int64(len(w.out))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved -= int64(size) - r.size
	s.resident = append(s.resident, r)
	return nil
}

func (s *Sorter) writeToDisk(space *workspace, fill func(*runWriter) error) (*run, error) {
	file := &space.file
	isNew := file.file == nil
	if isNew {
		if err := file.create(s.dir, s.codec, s.saves != nil); err != nil {
			return nil, err
		}
	}
	r := &run{file: file.file, start: file.size, end: file.size, index: index{spacing: int64(s.limits.block / 2)}}
	s.mu.Lock()
	if isNew {
		s.files = append(s.files, file.file)
	}
	// Runs beyond the fan-in are merged again before any read, and need no marks.
	if len(s.spilled) < s.limits.fanIn {
		r.index.limit = s.limits.index
	}
	s.mu.Unlock()

	w := runWriter{run: r, limits: &s.limits, out: space.block[:0], file: file}
	if err := fill(&w); err != nil {
		return nil, err
	}
	err := w.endBlock()
	space.block = w.out
	return r, err
}

// addSpill takes in a run that was written for lack of memory, unless that failed.
func (s *Sorter) addSpill(r *run, err error) error {
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spilled = append(s.spilled, r)
	s.stats.Spills++
	s.stats.SpilledBytes += r.end - r.start
	return nil
}

// reserve claims memory, and spills the oldest runs if that is what it takes.
func (s *Sorter) reserve(ctx context.Context, space *workspace, size int64) error {
	if s.saves != nil { // half a spill would leave an interrupted sort nothing to save
		ctx = context.WithoutCancel(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.failure == nil && s.reserved+size > s.limits.resident {
		if len(s.resident) == 0 {
			s.freed.Wait() // other workers are writing or spilling all there is
			continue
		}
		var count int
		var taken int64
		for ; count < len(s.resident) && taken < s.limits.spill(); count++ {
			taken += s.resident[count].size
		}
		runs := slices.Clone(s.resident[:count])
		s.resident = slices.Delete(s.resident, 0, count)

		s.mu.Unlock()
		err := s.addSpill(s.mergeToDisk(ctx, space, runs))
		for _, r := range runs {
			err = cmp.Or(err, r.memory.release())
		}
		s.mu.Lock()
		s.reserved -= taken
		s.failure = cmp.Or(s.failure, err)
		s.freed.Broadcast()
	}
	s.reserved += size
	return s.failure
}

func (s *Sorter) mergeToDisk(ctx context.Context, space *workspace, runs []*run) (*run, error) {
	return s.writeToDisk(space, func(w *runWriter) error {
		return space.merger.merge(ctx, s, runs, cell.Range{}, func(c *cursor, cells []byte) error {
			if err := w.add(c.row, cells, c.lacking); err != nil {
				return err
			}
			return c.stream(w.stream)
		})
	})
}

// prepareDiskReads makes room for every worker's blocks, and merges runs on
// disk until one read can take them all.
func (s *Sorter) prepareDiskReads(ctx context.Context) error {
	l := s.limits
	err := s.inParallel(ctx, l.workers, func(ctx context.Context, space *workspace, _ int) error {
		return s.reserve(ctx, space, int64(l.fanIn)*l.cursorCost())
	})
	for err == nil && len(s.spilled) > l.fanIn {
		err = s.mergePass(ctx)
	}
	return err
}

// mergePass merges as few of the newest runs on disk as leave fanIn, or else
// all of them, into new files.
func (s *Sorter) mergePass(ctx context.Context) error {
	l := s.limits
	excess := len(s.spilled) - l.fanIn
	width := min(l.fanIn, 1+(excess+l.workers-1)/l.workers)
	var groups [][]*run
	for excess > 0 && len(s.spilled) > 1 {
		count := min(width, excess+1, len(s.spilled))
		rest := len(s.spilled) - count
		groups, s.spilled = append(groups, slices.Clone(s.spilled[rest:])), s.spilled[:rest]
		excess -= count - 1
	}
	for _, space := range s.workspaces {
		space.file.file = nil
	}
	err := s.inParallel(ctx, len(groups), func(ctx context.Context, space *workspace, i int) error {
		return s.addSpill(s.mergeToDisk(ctx, space, groups[i]))
	})
	s.files = slices.DeleteFunc(s.files, func(file *os.File) bool {
		if slices.ContainsFunc(s.spilled, func(r *run) bool { return r.file == file }) {
			return false
		}
		err = cmp.Or(err, file.Close(), s.saves.drop(file))
		return true
	})
	return err
}

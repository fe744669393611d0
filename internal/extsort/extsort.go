// Package extsort sorts any number of cells within a memory budget.
//
// Each worker packs cells into a buffer of a few megabytes, sorts it while it
// is still in the processor's cache, and copies it out as a run. Runs stay in
// memory until the budget is full; then the oldest are merged into a longer
// run on disk. A read merges one key range of all runs, and only there are
// superseded cells and those of aborted attempts dropped.
//
// Buffers and runs are mapped outside Go's heap, where the collector would let
// garbage grow as large as they are.
//
// Values stream through merges, but a key is always held whole, and so is a
// cell in the batch that carries it out. Only these can exceed the budget.
package extsort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// Options configures a sort.
type Options struct {
	// Memory is the budget in bytes, for all workers together.
	Memory int64
	// Codec names the compression of spills; "" is Snappy.
	Codec string
	// Dir holds the spills; "" is the system's temporary folder.
	Dir string
	// Workers is how many writers, and later reads, should run at once.
	Workers int
	// KeepEqual has reads yield all cells of a key, the later ones first.
	KeepEqual bool
	// Reversed puts the earlier of equal keys first, ready for adding to another sort.
	Reversed bool
	// Lasting gives the spills names, for [Sorter.Save]. Dir must then be the
	// sort's alone, and is for the caller to remove.
	Lasting bool
}

// Stats says how much of a sort went through the disk.
type Stats struct {
	Spills, SpilledBytes int64
}

// Sorter takes cells from writers and, after Seal, yields them in order.
type Sorter struct {
	limits    limits
	codec     codec.Codec
	dir       string
	keepEqual bool
	reversed  bool
	// saves is nil unless the sort is lasting.
	saves *saves
	// adding is shared by the calls of Add, and keeps them out during a save.
	adding sync.RWMutex
	// A writer or a read borrows one of the workspaces from idle.
	workspaces []*workspace
	idle       chan *workspace

	// Timestamps are packed as their distance from the first one seen.
	epoch    int64
	setEpoch sync.Once

	mu        sync.Mutex
	freed     sync.Cond // reserved has fallen, or a run can be spilled
	reserved  int64     // of limits.resident
	resident  []*run
	spilled   []*run
	files     []*os.File
	origins   []origin
	common    []byte // the prefix of all rows; nil before the first run
	cellBytes int64  // the input's size
	stats     Stats
	// failure ends the sort: runs mix attempts, so no retry restores a lost one.
	failure error
}

// origin is the part of one attempt that went into one buffer. Each cell
// carries the number of its origin, and a split's later parts have higher ones.
type origin struct {
	split   int
	aborted bool
}

// workspace is one worker's reusable memory, and the file that it spills to.
type workspace struct {
	buffer buffer
	merger merger
	file   spillFile
	block  []byte
	batch  cell.Block
}

// New returns an empty sorter, which must be closed.
func New(options Options) (*Sorter, error) {
	if options.Memory < MinMemory {
		return nil, fmt.Errorf("a sort cannot run in %d bytes: set --memory to %dMiB or more", options.Memory, MinMemory>>20)
	}
	compression, err := codec.Parse(cmp.Or(options.Codec, codec.Snappy.String()))
	if err == nil {
		_, err = compression.Compress(nil, nil) // some codecs only read
	}
	if err != nil {
		return nil, fmt.Errorf("--map-output-codec: %w", err)
	}
	s := newSorter(divide(options.Memory, options.Workers), compression, cmp.Or(options.Dir, os.TempDir()))
	s.keepEqual, s.reversed = options.KeepEqual, options.Reversed
	if options.Lasting {
		s.saves = &saves{}
	}
	return s, nil
}

func newSorter(limits limits, compression codec.Codec, dir string) *Sorter {
	s := &Sorter{limits: limits, codec: compression, dir: dir, idle: make(chan *workspace, limits.workers)}
	s.freed.L = &s.mu
	for range limits.workers {
		space := &workspace{}
		s.workspaces = append(s.workspaces, space)
		s.idle <- space
	}
	return s
}

// Workers returns how many writers or reads run at once; others wait. It is
// less than Options.Workers if the budget has no room for so many.
func (s *Sorter) Workers() int { return s.limits.workers }

// Codec returns the compression of spills.
func (s *Sorter) Codec() codec.Codec { return s.codec }

func (s *Sorter) borrow(ctx context.Context) (*workspace, error) {
	select {
	case space := <-s.idle:
		return space, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Seal ends the input. Every writer must have finished or aborted.
func (s *Sorter) Seal(ctx context.Context) (Stats, error) {
	if s.saves != nil {
		s.saves.mu.Lock()
		defer s.saves.mu.Unlock()
		s.saves.sealed = true
	}
	if s.failure != nil {
		return Stats{}, s.failure
	}
	err := s.inParallel(ctx, s.limits.workers, func(ctx context.Context, space *workspace, _ int) error {
		return errors.Join(s.flush(ctx, space), space.buffer.release())
	})
	if err == nil && len(s.spilled) > 0 {
		err = s.prepareDiskReads(ctx)
	}
	s.failure = err
	return s.stats, err
}

// inParallel calls work for 0 to n-1, each time with a workspace to itself.
func (s *Sorter) inParallel(ctx context.Context, n int, work func(context.Context, *workspace, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for first, space := range s.workspaces {
		group.Go(func() error {
			for i := first; i < n; i += len(s.workspaces) {
				if err := work(ctx, space, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Close frees the sorter's memory and, unless it is lasting, its disk space. No
// other call may be running.
func (s *Sorter) Close() error {
	var err error
	for _, space := range s.workspaces {
		err = errors.Join(err, space.buffer.release())
	}
	for _, r := range s.resident {
		err = errors.Join(err, r.memory.release())
	}
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	s.resident, s.spilled, s.files = nil, nil, nil
	return err
}

func (s *Sorter) newOrigin(split int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.origins = append(s.origins, origin{split: split})
	return len(s.origins) - 1
}

// noteRows records that a new run holds rows from first to last.
func (s *Sorter) noteRows(first, last []byte) {
	shared := first[:cell.SharedPrefix(first, last)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.common == nil {
		s.common = bytes.Clone(shared)
	}
	s.common = s.common[:cell.SharedPrefix(s.common, shared)]
}

// order returns what is needed to compare the cells added so far.
func (s *Sorter) order() order {
	s.mu.Lock()
	defer s.mu.Unlock()
	return order{origins: s.origins, epoch: s.epoch, shared: len(s.common), reversed: s.reversed}
}

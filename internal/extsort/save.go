package extsort

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hbmr/hbmr/internal/codec"
)

// Saved is what has changed in a lasting sort since it was saved before. The
// series of them, and the sort's folder, restore it in another process.
type Saved struct {
	Codec     string
	Epoch     int64
	Common    []byte
	CellBytes int64
	Stats     Stats
	// Splits has the split of each new origin, and Aborted names origins old and new.
	Splits, Aborted []int
	// Runs are new. If Merged, they replace all earlier ones.
	Runs   []SavedRun
	Merged bool
}

// SavedRun is a run in a file of the sort's folder, with its marks.
type SavedRun struct {
	File               string
	Start, End, Size   int64
	LargestBlock       int
	Rows               []byte
	Positions, Offsets []int64
	RowEnds            []int
}

// saves is what a lasting sort knows of its own saves.
type saves struct {
	mu     sync.Mutex // held through Save and Seal
	sealed bool
	// copies are on disk what a sealed sorter goes on reading in memory.
	copies []*run
	// runs and origins are those that a save has described.
	runs    map[*run]bool
	origins int
	// dropped are the files that only an earlier save needs.
	dropped []string
}

// drop removes a file that has been merged into others, unless a save needs it.
func (v *saves) drop(file *os.File) error {
	if v == nil {
		return nil
	}
	for r := range v.runs {
		if r.file == file {
			v.dropped = append(v.dropped, file.Name())
			return nil
		}
	}
	return os.Remove(file.Name())
}

// Save makes durable all cells that have been added, and gives their description
// to record. It may run beside any call but Close. If it fails for lack of room,
// the sort can go on.
func (s *Sorter) Save(ctx context.Context, record func(Saved) error) error {
	v := s.saves
	v.mu.Lock()
	defer v.mu.Unlock()
	saved, runs, err := s.freeze(ctx)
	if err != nil {
		return err
	}
	synced, known, current := map[*os.File]bool{}, 0, map[*run]bool{}
	for _, r := range runs {
		if current[r] = true; v.runs[r] {
			known++
		}
	}
	saved.Merged = known < len(v.runs)
	for _, r := range runs {
		if v.runs[r] && !saved.Merged {
			continue
		}
		if saved.Runs = append(saved.Runs, r.saved()); !synced[r.file] {
			synced[r.file], err = true, cmp.Or(err, r.file.Sync())
		}
	}
	if len(synced) > 0 { // the files' names, and the folder's own
		err = cmp.Or(err, syncFolder(s.dir), syncFolder(filepath.Dir(s.dir)))
	}
	if err != nil {
		return fmt.Errorf("the sort cannot be saved in %s: %w", s.dir, err)
	}
	if err := record(saved); err != nil {
		return err
	}
	for _, name := range v.dropped {
		_ = os.Remove(name) // otherwise it goes with the folder
	}
	v.runs, v.origins, v.dropped = current, v.origins+len(saved.Splits), nil
	return nil
}

func syncFolder(name string) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	_ = folder.Sync() // not every file system can
	return nil
}

// freeze holds up the writers until all cells are in runs on disk, and returns those.
func (s *Sorter) freeze(ctx context.Context) (saved Saved, runs []*run, err error) {
	s.adding.Lock()
	defer s.adding.Unlock()
	switch v := s.saves; {
	case s.failure != nil:
		err = s.failure
	case !v.sealed:
		err = s.evacuate(ctx)
	case v.copies == nil && len(s.resident) > 0:
		var copied *run
		if copied, err = s.mergeToDisk(ctx, &workspace{}, s.resident); err == nil {
			v.copies = []*run{copied}
		}
	}
	if err != nil {
		return saved, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	saved = Saved{Codec: s.codec.String(), Epoch: s.epoch, Common: s.common, CellBytes: s.cellBytes, Stats: s.stats}
	for i, o := range s.origins {
		if i >= s.saves.origins {
			saved.Splits = append(saved.Splits, o.split)
		}
		if o.aborted {
			saved.Aborted = append(saved.Aborted, i)
		}
	}
	return saved, slices.Concat(s.spilled, s.saves.copies), nil
}

// evacuate moves the buffers and the runs in memory to disk.
func (s *Sorter) evacuate(ctx context.Context) error {
	err := s.inParallel(ctx, s.limits.workers, func(ctx context.Context, space *workspace, _ int) error { return s.flush(ctx, space) })
	if err != nil || len(s.resident) == 0 {
		return err
	}
	// Every run on disk slows the reads, so a little is not worth dividing.
	const leastShare = 32 << 20
	shares := min(s.limits.workers, int(s.reserved/leastShare)+1)
	groups := slices.Collect(slices.Chunk(slices.Clone(s.resident), (len(s.resident)+shares-1)/shares))
	return s.inParallel(ctx, len(groups), func(ctx context.Context, space *workspace, i int) error {
		merged, err := s.mergeToDisk(ctx, space, groups[i])
		if err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.spilled = append(s.spilled, merged)
		s.resident = slices.DeleteFunc(s.resident, func(r *run) bool { return slices.Contains(groups[i], r) })
		for _, r := range groups[i] {
			s.reserved, err = s.reserved-r.size, errors.Join(err, r.memory.release())
		}
		return err
	})
}

func (r *run) saved() SavedRun {
	saved := SavedRun{File: filepath.Base(r.file.Name()), Start: r.start, End: r.end, Size: r.size, LargestBlock: r.largestBlock, Rows: r.index.rows}
	for _, m := range r.index.marks {
		saved.Positions, saved.Offsets, saved.RowEnds = append(saved.Positions, m.position), append(saved.Offsets, m.offset), append(saved.RowEnds, m.rowEnd)
	}
	return saved
}

// Restore fills a new, lasting sorter from a series of saves, which may be empty,
// and removes the files that they do not need. It keeps only the cells of the
// splits that are finished.
func (s *Sorter) Restore(series []Saved, finished func(split int) bool) (err error) {
	var runs []SavedRun
	for _, saved := range series {
		if s.codec, err = codec.Parse(saved.Codec); err != nil {
			return err
		}
		s.epoch, s.common, s.cellBytes, s.stats = saved.Epoch, saved.Common, saved.CellBytes, saved.Stats
		for _, split := range saved.Splits {
			s.origins = append(s.origins, origin{split: split, aborted: !finished(split)})
		}
		for _, i := range saved.Aborted {
			s.origins[i].aborted = true
		}
		if saved.Merged {
			runs = nil
		}
		runs = append(runs, saved.Runs...)
	}
	if len(s.origins) > 0 {
		s.setEpoch.Do(func() {})
		s.common = append([]byte{}, s.common...) // nil would say that there are no rows
	}
	s.saves.origins, s.saves.runs = len(s.origins), map[*run]bool{}

	files := map[string]*os.File{}
	for _, saved := range runs {
		if files[saved.File] == nil {
			if files[saved.File], err = os.Open(filepath.Join(s.dir, saved.File)); err != nil {
				return fmt.Errorf("a saved spill is lost: %w", err)
			}
			s.files = append(s.files, files[saved.File])
		}
		r := &run{file: files[saved.File], start: saved.Start, end: saved.End, size: saved.Size, largestBlock: saved.LargestBlock, index: index{rows: saved.Rows}}
		for i, position := range saved.Positions {
			r.index.marks = append(r.index.marks, mark{position, saved.Offsets[i], saved.RowEnds[i]})
		}
		s.spilled, s.saves.runs[r] = append(s.spilled, r), true
	}
	others, _ := os.ReadDir(s.dir) // what is not removed here goes with the folder
	for _, other := range others {
		if files[other.Name()] == nil {
			_ = os.Remove(filepath.Join(s.dir, other.Name()))
		}
	}
	return nil
}

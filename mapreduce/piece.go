package mapreduce

import (
	"errors"
	"slices"
	"time"

	"github.com/hbmr/hbmr/cell"
)

// A split that runs long is read in pieces, so that a resume need not repeat it
// all. The source ends a piece by returning early, and so every mapper above it
// sees a whole, smaller split.

// cutting lets a task end early.
type cutting struct {
	// owner keeps a mapper's copy of the task from cutting it.
	owner *Task
	began time.Time
	// longest returns how long a piece may run.
	longest func() time.Duration
	// keys are the task's own, until a source has begun to read them.
	keys *cell.Range
	rest *Split
}

// KeepWhole is for a mapper whose result depends on where its split ends.
func (t *Task) KeepWhole() { t.cutting = nil }

// ReadAs is for a mapper whose splits are its input's under other names. While read
// runs the task has the input's split, which may end early. outer names a part of it.
func (t *Task) ReadAs(inner Split, outer func(Split) Split, read func() error) error {
	if t.Split = inner; t.cutting != nil && t.cutting.keys != nil {
		t.cutting.keys = &inner.Keys
	}
	err := read()
	if t.Split = outer(t.Split); t.cutting != nil && t.cutting.rest != nil {
		t.cutting.rest = new(outer(*t.cutting.rest))
	}
	return err
}

func (t *Task) due() bool {
	c := t.cutting
	return c != nil && c.owner == t && c.rest == nil && time.Since(c.began) >= c.longest()
}

var errCut = errors.New("the piece is complete")

// ReadRows is for a source that emits the ascending rows of the task's key range,
// and could as well be asked for any part of it. It calls read, and may end that
// between two rows. The engine then reads the rest as a split of its own.
func (t *Task) ReadRows(emit cell.Emit, read func(cell.Emit) error) error {
	// A mapper that reads other rows as well has not finished when this returns.
	if t.cutting == nil || t.cutting.owner != t {
		return read(emit)
	}
	own := t.cutting.keys
	if t.cutting.keys = nil; own == nil || !own.Equal(t.Split.Keys) {
		return read(emit)
	}
	err := read(func(batch cell.Batch) error {
		if err := emit(batch); err != nil || batch.Partial || len(batch.Cells) == 0 || !t.due() {
			return err
		}
		rest := t.Split
		if rest.Keys.Start = cell.RowRange(lastRow(batch.Cells)).Stop; len(rest.Keys.Start) == 0 || rest.Keys.Empty() {
			return nil
		}
		rest.Size -= int64(t.fraction * float64(rest.Size))
		t.cutting.rest, t.Split.Keys.Stop = &rest, rest.Keys.Start
		return errCut
	})
	if errors.Is(err, errCut) {
		return nil
	}
	return err
}

// EndAt is for a source that has emitted the task's files before one, and that one
// up to an offset at which a split could start. It reports whether the source is to
// return. The engine then reads the rest as a split of its own.
func (t *Task) EndAt(file int, offset int64) bool {
	if !t.due() || file == 0 && offset == t.Split.Files[0].Start {
		return false
	}
	rest := t.Split
	rest.Files, rest.Size = slices.Clone(rest.Files[file:]), 0
	rest.Files[0].Start = offset
	for _, part := range rest.Files {
		rest.Size += part.End - part.Start
	}
	t.cutting.rest = &rest
	return true
}

// divide returns what has been read of the task's split, and what is left, if anything.
func (t *Task) divide() (read Split, rest *Split) {
	if read = t.Split; t.cutting == nil || t.cutting.rest == nil {
		return read, nil
	}
	rest = t.cutting.rest
	if read.Size -= rest.Size; len(rest.Files) == 0 {
		return read, rest
	}
	last := len(read.Files) - len(rest.Files)
	read.Files = slices.Clone(read.Files[:last+1])
	if read.Files[last].End = rest.Files[0].Start; read.Files[last].End == read.Files[last].Start {
		read.Files = read.Files[:last]
	}
	return read, rest
}

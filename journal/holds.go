package journal

import (
	"context"
	"slices"
	"strings"
)

// Holds are named alike in all steps, and outlive a fresh start.
const holdPrefix = "hold/"

func isHold(name string) bool { return strings.HasPrefix(name, holdPrefix) }

type hold[T any] struct {
	Job   string
	Value T
}

// Holder says which job holds something.
type Holder int

const (
	// Nobody holds it.
	Nobody Holder = iota
	// ThisJob made it, in this process or an earlier one.
	ThisJob
	// AbandonedJob made it, and this one has started afresh in its place. It is
	// for this job to remove.
	AbandonedJob
)

// Hold durably records that the job has made, or is about to make, something
// outside its journal, such as a snapshot. what names it in messages.
func Hold[T any](ctx context.Context, what string, value T) error {
	s := scopeOf(ctx)
	if s == nil {
		return nil
	}
	encoded, err := encode(hold[T]{s.journal.header.ID, value})
	s.journal.record(entry{Name: holdPrefix + what, Value: encoded}, err)
	return Flush(ctx)
}

// Held returns what [Hold] recorded.
func Held[T any](ctx context.Context, what string) (value T, _ Holder, _ error) {
	s := scopeOf(ctx)
	if s == nil {
		return value, Nobody, nil
	}
	holds, err := decodeAll[hold[T]](s.journal, holdPrefix+what)
	switch {
	case len(holds) == 0:
		return value, Nobody, err
	case holds[0].Job == s.journal.header.ID:
		return holds[0].Value, ThisJob, nil
	}
	return holds[0].Value, AbandonedJob, nil
}

// Release records that what was held is gone, or is now the user's.
func Release(ctx context.Context, what string) {
	if s := scopeOf(ctx); s != nil {
		s.journal.record(entry{Name: holdPrefix + what}, nil)
	}
}

func (j *Journal) holds() (names []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for name := range j.values {
		if what, found := strings.CutPrefix(name, holdPrefix); found {
			names = append(names, what)
		}
	}
	slices.Sort(names)
	return names
}

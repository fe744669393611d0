package journal

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hbmr/hbmr/storage"
)

// scope is the part of a journal that a context names values in.
type scope struct {
	journal *Journal
	prefix  string
	steps   atomic.Int64
	pinning sync.Mutex
}

type scopeKey struct{}

func scopeOf(ctx context.Context) *scope {
	s, _ := ctx.Value(scopeKey{}).(*scope)
	return s
}

// Active reports whether ctx carries a journal.
func Active(ctx context.Context) bool { return scopeOf(ctx) != nil }

// Without returns a context that carries no journal.
func Without(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, (*scope)(nil))
}

// Saving reports whether what has been recorded will reach a later process.
func Saving(ctx context.Context) bool {
	s := scopeOf(ctx)
	if s == nil {
		return false
	}
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.journal.failure == nil || !s.journal.optional
}

// Resumed reports whether another process has worked on the job before this one.
func Resumed(ctx context.Context) bool { return Active(ctx) && scopeOf(ctx).journal.resumed }

// Now returns the job's time or, without a journal, the present.
func Now(ctx context.Context) time.Time {
	if s := scopeOf(ctx); s != nil {
		return s.journal.Now()
	}
	return time.Now()
}

// Step returns a context whose values are apart from all others. Steps are told
// apart by their order, so every process must take the same ones, one at a time.
func Step(ctx context.Context) context.Context {
	s := scopeOf(ctx)
	if s == nil {
		return ctx
	}
	return context.WithValue(ctx, scopeKey{}, &scope{journal: s.journal, prefix: fmt.Sprintf("%sstep%d/", s.prefix, s.steps.Add(1))})
}

// Files returns a folder, which may not exist yet, for a step's own files. It is
// closed to other users, and goes with the journal.
func Files(ctx context.Context) (_ storage.Path, found bool) {
	s := scopeOf(ctx)
	if s == nil {
		return storage.Path{}, false
	}
	return s.journal.files().Join(s.prefix), true
}

func (j *Journal) files() storage.Path { return j.folder.Join(filesPrefix + j.header.ID) }

func encode[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}

func decode[T any](place storage.Path, name string, encoded []byte, value *T) error {
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(value); err != nil {
		return unusableError{fmt.Errorf("%s has an unreadable record of %s (%w)", place, name, err)}
	}
	return nil
}

func decodeAll[T any](j *Journal, name string) ([]T, error) {
	encoded := j.lookUp(name)
	values := make([]T, len(encoded))
	for i := range values {
		if err := decode(j.folder, name, encoded[i], &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func put[T any](ctx context.Context, name string, value T, adds bool) {
	if s := scopeOf(ctx); s != nil {
		encoded, err := encode(value)
		s.journal.record(entry{Name: s.prefix + name, Value: encoded, Adds: adds}, err)
	}
}

// Set records a value that encoding/gob can write. It is durable after [Flush],
// or else in about a second. No value is saved without those set before it.
func Set[T any](ctx context.Context, name string, value T) { put(ctx, name, value, false) }

// Add is [Set] for one more of a name's values.
func Add[T any](ctx context.Context, name string, value T) { put(ctx, name, value, true) }

// All returns a name's values, in the order of their adding.
func All[T any](ctx context.Context, name string) ([]T, error) {
	s := scopeOf(ctx)
	if s == nil {
		return nil, nil
	}
	return decodeAll[T](s.journal, s.prefix+name)
}

// Has reports whether a name has a value.
func Has(ctx context.Context, name string) bool {
	s := scopeOf(ctx)
	return s != nil && len(s.journal.lookUp(s.prefix+name)) > 0
}

// Get returns the value that was set last.
func Get[T any](ctx context.Context, name string) (value T, found bool, _ error) {
	values, err := All[T](ctx, name)
	if len(values) == 0 {
		return value, false, err
	}
	return values[len(values)-1], true, nil
}

// Pin returns the value that the job has under a name. The first process to ask
// makes it. Callers that ask at once all get the same.
func Pin[T any](ctx context.Context, name string, create func() (T, error)) (T, error) {
	value, found, err := Get[T](ctx, name)
	if found || err != nil {
		return value, err
	}
	if value, err = create(); err != nil || !Active(ctx) {
		return value, err
	}
	s := scopeOf(ctx)
	s.pinning.Lock()
	defer s.pinning.Unlock()
	if first, found, err := Get[T](ctx, name); found || err != nil {
		return first, err
	}
	Set(ctx, name, value)
	return value, nil
}

// Once calls do unless it has succeeded in an earlier process. A process that is
// killed at the wrong moment leaves it to be called again.
func Once(ctx context.Context, name string, do func() error) error {
	if Has(ctx, name) {
		return nil
	}
	if err := do(); err != nil {
		return err
	}
	Set(ctx, name, true)
	return Flush(ctx)
}

// Flush makes all values durable, even after ctx has ended.
func Flush(ctx context.Context) error {
	if s := scopeOf(ctx); s != nil {
		return s.journal.flush(ctx)
	}
	return nil
}

// Keep says that the job has got far enough to be worth resuming if it fails.
func Keep(ctx context.Context) {
	if s := scopeOf(ctx); s != nil {
		s.journal.mu.Lock()
		defer s.journal.mu.Unlock()
		s.journal.kept = true
	}
}

// Finally has cleanUp called once the job is over for good, and not while it can
// still be resumed. Without a journal it calls it now.
func Finally(ctx context.Context, cleanUp func()) {
	s := scopeOf(ctx)
	if s == nil {
		cleanUp()
		return
	}
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.journal.finally = append(s.journal.finally, cleanUp)
}

package mapreduce

import "context"

// NoOutput has every method of a [Sink] but Open, and they do nothing. A sink
// that stores nothing embeds it.
type NoOutput struct{}

// storesNothing spares a short job the writing of its journal.
func (NoOutput) storesNothing() {}

// Check accepts any input.
func (NoOutput) Check(context.Context, Traits) (Needs, error) { return Needs{}, nil }

// Prepare does nothing.
func (NoOutput) Prepare(context.Context, Traits) error { return nil }

// Commit does nothing.
func (NoOutput) Commit(context.Context, []Receipt) error { return nil }

// Discard does nothing.
func (NoOutput) Discard(context.Context) error { return nil }

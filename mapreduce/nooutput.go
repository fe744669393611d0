package mapreduce

import (
	"context"
	"encoding/json"

	"github.com/hbmr/hbmr/cell"
)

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

// NoCells is the sink of a source that emits nothing.
type NoCells struct {
	NoOutput
	// Serial is as in [Needs].
	Serial bool
}

// Check accepts any input.
func (n NoCells) Check(context.Context, Traits) (Needs, error) { return Needs{Serial: n.Serial}, nil }

// Open returns a writer that does nothing.
func (NoCells) Open(context.Context, *Task) (Writer, error) { return noWriter{}, nil }

type noWriter struct{}

func (noWriter) Write(cell.Batch) error           { return nil }
func (noWriter) Finish() (json.RawMessage, error) { return nil, nil }
func (noWriter) Abort()                           {}

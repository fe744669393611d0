package mapreduce

import (
	"context"
	"encoding/json"

	"github.com/hbmr/hbmr/cell"
)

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

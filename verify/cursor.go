package verify

import (
	"context"

	"github.com/hbmr/hbmr/cell"
)

// Reader emits one side's cells in the order of [cell.Compare]. It may run on a
// goroutine of its own, and must end with its context.
type Reader func(context.Context, cell.Emit) error

// cursor turns a Reader around, so that its batches can be pulled. They are
// lent and not copied: the Reader waits until each is released.
type cursor struct {
	// cells is what is left of the current batch.
	cells cell.Block

	run      func()
	cancel   context.CancelFunc
	batches  chan cell.Block // closed when the Reader has returned
	released chan struct{}
	err      error // the Reader's; it may be read once batches is closed

	started, holds, ended bool
}

func newCursor(ctx context.Context, read Reader) *cursor {
	ctx, cancel := context.WithCancel(ctx)
	c := &cursor{batches: make(chan cell.Block), released: make(chan struct{}), cancel: cancel}
	c.run = func() {
		defer close(c.batches)
		c.err = read(ctx, func(batch cell.Batch) error {
			if len(batch.Cells) > 0 {
				c.batches <- batch.Cells
				<-c.released
			}
			return context.Cause(ctx)
		})
	}
	return c
}

// start has the Reader begin before its first batch is needed.
func (c *cursor) start() {
	if !c.started {
		c.started = true
		go c.run()
	}
}

// release lets the Reader go on, if its batch is used up.
func (c *cursor) release() {
	if c.holds && len(c.cells) == 0 {
		c.holds = false
		c.released <- struct{}{}
	}
}

// fill waits for a batch after a release. Cells stays empty only at the end.
func (c *cursor) fill() error {
	if c.holds {
		return nil
	}
	if !c.ended {
		c.start()
		if c.cells, c.holds = <-c.batches; c.holds {
			return nil
		}
		c.ended = true
	}
	return c.err
}

// close stops the Reader and waits for it.
func (c *cursor) close() {
	c.cancel()
	for c.started && !c.ended {
		c.cells = nil
		c.release()
		_ = c.fill() // an error that nobody waited for comes from the cancelling
	}
}

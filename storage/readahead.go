package storage

import (
	"context"
	"io"
)

const (
	// Chunks start small, so that a reader of a file's head waits for little.
	firstChunkSize = 64 << 10
	chunkSize      = 512 << 10
	chunksAhead    = 4
)

// rangeOpener starts a remote read of the bytes from start up to end. The read
// fails when ctx ends.
type rangeOpener func(ctx context.Context, start, end int64) (io.ReadCloser, error)

// rangeReader reads a remote range. It carries on over broken connections.
type rangeReader struct {
	ctx         context.Context
	open        rangeOpener
	offset, end int64
	body        io.ReadCloser
}

// fill reads all of b, or returns an error.
func (r *rangeReader) fill(b []byte) (filled int, _ error) {
	var trouble outage
	for filled < len(b) {
		n, err := r.read(b[filled:])
		if filled, r.offset = filled+n, r.offset+int64(n); n > 0 {
			trouble = outage{}
		}
		if err != nil && filled < len(b) {
			r.close()
			if err := trouble.outlast(r.ctx, err); err != nil {
				return filled, err
			}
		}
	}
	return filled, nil
}

func (r *rangeReader) read(b []byte) (_ int, err error) {
	if r.body == nil {
		if r.body, err = r.open(r.ctx, r.offset, r.end); err != nil {
			return 0, err
		}
	}
	return r.body.Read(b)
}

func (r *rangeReader) close() {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
}

func readRange(ctx context.Context, open rangeOpener, b []byte, offset int64) (int, error) {
	r := rangeReader{ctx: ctx, open: open, offset: offset, end: offset + int64(len(b))}
	defer r.close()
	return r.fill(b)
}

// readAhead fetches a remote range while its reader works on earlier bytes.
type readAhead struct {
	full, free chan []byte
	cancel     context.CancelFunc
	err        error // set before full is closed
	chunk      []byte
	taken      int
}

func newReadAhead(ctx context.Context, open rangeOpener, start, end int64) *readAhead {
	ctx, cancel := context.WithCancel(ctx)
	r := &readAhead{full: make(chan []byte, chunksAhead), free: make(chan []byte, chunksAhead), cancel: cancel}
	for range chunksAhead {
		r.free <- nil
	}
	go func() {
		defer close(r.full)
		source := rangeReader{ctx: ctx, open: open, offset: start, end: end}
		defer source.close()
		r.err = r.fetch(ctx, &source)
	}()
	return r
}

func (r *readAhead) fetch(ctx context.Context, source *rangeReader) error {
	for fetched := 0; source.offset < source.end; fetched++ {
		var chunk []byte
		select {
		case chunk = <-r.free:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		size := int64(chunkSize)
		if fetched < chunksAhead {
			size = firstChunkSize
		}
		if size = min(size, source.end-source.offset); int64(cap(chunk)) < size {
			chunk = make([]byte, size)
		}
		n, err := source.fill(chunk[:size])
		if r.full <- chunk[:n]; err != nil {
			return err
		}
	}
	return io.EOF
}

func (r *readAhead) Read(b []byte) (int, error) {
	for r.taken == len(r.chunk) {
		if r.chunk != nil {
			r.free <- r.chunk
		}
		var more bool
		r.taken = 0
		if r.chunk, more = <-r.full; !more {
			return 0, r.err
		}
	}
	n := copy(b, r.chunk[r.taken:])
	r.taken += n
	return n, nil
}

func (r *readAhead) Close() error {
	r.cancel()
	for range r.full { // waits for the fetching to end
	}
	return nil
}

package storage

import (
	"context"
	"io"
	"io/fs"
)

// draft is a store's unfinished file. abort also follows a failed commit.
type draft interface {
	io.Writer
	commit() error
	abort() error
}

// Writer writes a new file, which nobody sees before Commit. It buffers small
// writes, and belongs to one goroutine.
type Writer struct {
	ctx   context.Context
	path  Path
	draft draft // nil once committed or aborted
	err   error
}

// Create starts a new file at p, and makes its missing parents. The file gets
// perm less the umask, where the store has permissions: 0o666 is the usual
// mode, and 0o600 closes it to other users. If p is taken, Create or Commit
// fails with fs.ErrExist. Writing ends with ctx. End every Writer with Commit
// or Abort.
func (p Path) Create(ctx context.Context, perm fs.FileMode) (*Writer, error) {
	draft, err := p.store.create(ctx, p.name, perm)
	if err != nil {
		return nil, p.wrap("create", err)
	}
	return &Writer{ctx: ctx, path: p, draft: draft}, nil
}

// WriteFile creates p with the given content.
func (p Path) WriteFile(ctx context.Context, data []byte, perm fs.FileMode) error {
	for trouble := (outage{}); ; {
		w, err := p.Create(ctx, perm)
		if err != nil {
			return err
		}
		_, _ = w.Write(data)                                      // Commit reports a failure
		if err = w.Commit(); err == nil || p.Scheme() != "hdfs" { // S3 has had its retries
			return err
		}
		if err := trouble.outlast(ctx, err); err != nil {
			return err
		}
	}
}

// Write implements io.Writer. After one failure, Write and Commit repeat it.
func (w *Writer) Write(b []byte) (n int, err error) {
	if w.usable() {
		n, err = w.draft.Write(b)
		w.err = w.path.wrap("write", err)
	}
	return n, w.err
}

// Commit makes the file durable and gives it its name. If it fails, it aborts.
func (w *Writer) Commit() error {
	if w.usable() {
		w.err = w.path.wrap("write", w.draft.commit())
	}
	if w.err != nil {
		w.Abort()
		return w.err
	}
	w.draft, w.err = nil, w.path.wrap("write", fs.ErrClosed)
	return nil
}

// Abort drops the unfinished file, even when the context has ended. After
// Commit it does nothing, so it can be deferred. A store that cannot be
// reached keeps a hidden file or an open upload.
func (w *Writer) Abort() {
	if w.draft == nil {
		return
	}
	_ = w.draft.abort() // the failure that led here is the one to report
	if w.draft = nil; w.err == nil {
		w.err = w.path.wrap("write", fs.ErrClosed)
	}
}

func (w *Writer) usable() bool {
	if w.err == nil {
		w.err = w.path.wrap("write", context.Cause(w.ctx))
	}
	return w.err == nil
}

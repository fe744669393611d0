package storage

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/colinmarc/hdfs/v2"
)

func (s *hdfsStore) open(ctx context.Context, name string) (content, error) {
	content := &hdfsContent{ctx: ctx, store: s, name: name}
	cursor, err := content.newCursor(ctx)
	if err != nil {
		return nil, err
	}
	content.status, content.idle = statusOf(cursor.reader), cursor
	// Unlike the NameNode's figure, this has all that a writer who still has the file open has synced.
	if content.length, err = cursor.reader.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, content.Close())
	}
	return content, nil
}

func statusOf(reader *hdfs.FileReader) *hdfs.FileStatus {
	return reader.Stat().Sys().(*hdfs.FileStatus)
}

// hdfsContent gives each read a cursor of its own, since the library's readers
// have one offset. It keeps the last cursor, with the file's block list and the
// DataNode connection, so that a read which follows on costs no round trip.
type hdfsContent struct {
	ctx    context.Context
	store  *hdfsStore
	name   string
	status *hdfs.FileStatus
	length int64

	mu     sync.Mutex
	idle   *hdfsCursor
	closed bool
}

func (f *hdfsContent) size() int64 { return f.length }

func (f *hdfsContent) ReadAt(b []byte, offset int64) (int, error) {
	return readRange(f.ctx, f.openRange, b, offset)
}

func (f *hdfsContent) stream(start, end int64) io.ReadCloser {
	return newReadAhead(f.ctx, f.openRange, start, end)
}

func (f *hdfsContent) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.idle != nil {
		f.idle.discard()
	}
	f.idle, f.closed = nil, true
	return nil
}

func (f *hdfsContent) openRange(ctx context.Context, start, _ int64) (_ io.ReadCloser, err error) {
	f.mu.Lock()
	cursor := f.idle
	f.idle = nil
	f.mu.Unlock()
	if cursor == nil {
		if cursor, err = f.newCursor(ctx); err != nil {
			return nil, err
		}
	}
	cursor.ctx = ctx
	err = cursor.client.do(ctx, func() error {
		if now := statusOf(cursor.reader); now.GetFileId() != f.status.GetFileId() || now.GetLength() < f.status.GetLength() {
			return errReplaced
		}
		_, err := cursor.reader.Seek(start, io.SeekStart)
		return err
	})
	if err != nil {
		cursor.discard()
		return nil, err
	}
	return cursor, nil
}

func (f *hdfsContent) newCursor(ctx context.Context) (cursor *hdfsCursor, err error) {
	err = f.store.borrowing(ctx, func(client *hdfsClient) (err error) {
		cursor, err = f.cursorOn(ctx, client)
		return err
	})
	return cursor, err
}

func (f *hdfsContent) cursorOn(ctx context.Context, client *hdfsClient) (*hdfsCursor, error) {
	cursor := &hdfsCursor{content: f, client: client}
	err := client.do(ctx, func() (err error) {
		switch cursor.reader, err = client.Open(f.name); {
		case err != nil:
			return err
		case cursor.reader.Stat().IsDir():
			return errIsFolder
		}
		// An empty read fetches the block list.
		if _, err := cursor.reader.Read(nil); err != io.EOF { //nolint:errorlint // a wrapped EOF is a failed call
			return err
		}
		return nil
	})
	if err != nil {
		f.store.release(client)
		return nil, err
	}
	return cursor, nil
}

// hdfsCursor is a library reader with the client that it runs on.
type hdfsCursor struct {
	ctx     context.Context
	content *hdfsContent
	client  *hdfsClient
	reader  *hdfs.FileReader
	failed  bool
}

// Read fills b, for the library returns one packet a call.
func (c *hdfsCursor) Read(b []byte) (n int, err error) {
	err = c.client.do(c.ctx, func() error {
		n, err = io.ReadFull(c.reader, b)
		return err
	})
	c.failed = err != nil
	return n, err
}

// Close hands the cursor back to its file.
func (c *hdfsCursor) Close() error {
	f := c.content
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.failed || !c.client.healthy() || f.closed || f.idle != nil {
		c.discard()
	} else {
		f.idle = c
	}
	return nil
}

func (c *hdfsCursor) discard() {
	if c.reader.Close(); c.failed {
		c.client.cut() // the library leaves failed connections open
	}
	c.content.store.release(c.client)
}

package storage

import (
	"context"
	"errors"
	"io"
	"math"
	"sort"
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
	content.length = readableLength(cursor.reader)
	return content, nil
}

// readableLength returns the length of a file, with all that a writer who still
// has it open has synced. The NameNode's figure leaves that out. The library
// learns it with the block list, and reveals it only by refusing a longer seek.
func readableLength(reader *hdfs.FileReader) int64 {
	listed := reader.Stat().Size()
	return listed + int64(sort.Search(math.MaxInt/2, func(more int) bool {
		_, err := reader.Seek(listed+int64(more)+1, io.SeekStart)
		return err != nil
	}))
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
		return seekTo(cursor.reader, start)
	})
	if err != nil {
		cursor.discard()
		return nil, err
	}
	return cursor, nil
}

// seekTo moves a reader. Within an open connection the library takes an offset
// in the file for one in the current block, and then reads the wrong bytes; so
// we skip short distances ourselves, and otherwise have it drop the connection.
func seekTo(reader *hdfs.FileReader, offset int64) error {
	const maxSkip = 64 << 10
	current, err := reader.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if skip := offset - current; skip >= 0 && skip <= maxSkip {
		_, err = io.CopyN(io.Discard, reader, skip)
		return err
	}
	if _, err = reader.Seek(0, io.SeekStart); err == nil {
		_, err = reader.Seek(offset, io.SeekStart)
	}
	return err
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
		case statusOf(cursor.reader).GetEcPolicy() != nil:
			return errErasureCoded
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

// The library would take one stripe of such a file for its content.
var errErasureCoded = errors.New("erasure coding is not supported; use a folder with the REPLICATION policy")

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

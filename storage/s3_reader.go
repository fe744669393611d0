package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"
)

func (s *s3Store) open(ctx context.Context, name string) (content, error) {
	object, isFolder, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if isFolder {
		return nil, errIsFolder
	}
	return &s3Content{ctx, s, keyOf(name), object.ETag, object.Size}, nil
}

// s3Content reads the version of an object that it was opened on.
type s3Content struct {
	ctx       context.Context
	store     *s3Store
	key, etag string
	length    int64
}

func (c *s3Content) size() int64  { return c.length }
func (c *s3Content) Close() error { return nil }

func (c *s3Content) ReadAt(b []byte, offset int64) (int, error) {
	return readRange(c.ctx, c.openRange, b, offset)
}

func (c *s3Content) stream(start, end int64) io.ReadCloser {
	return newReadAhead(c.ctx, c.openRange, start, end)
}

func (c *s3Content) openRange(ctx context.Context, start, end int64) (reader io.ReadCloser, err error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(start, end-1); err != nil {
		return nil, err
	}
	err = c.store.retry(ctx, func() error {
		body, object, header, err := c.store.GetObject(ctx, c.store.bucket, c.key, options)
		if minio.ToErrorResponse(err).Code == minio.InvalidRange {
			return errReplaced
		} else if err != nil {
			return err
		}
		switch answer := header.Get("Content-Range"); {
		case object.ETag != c.etag:
			err = errReplaced
		case start > 0 && !strings.HasPrefix(answer, fmt.Sprintf("bytes %d-", start)):
			err = fmt.Errorf("the store answered with the range %q; it must support ranged reads", answer)
		default:
			reader = s3Body{ctx, body}
			return nil
		}
		body.Close()
		return err
	})
	return reader, err
}

type s3Body struct {
	ctx context.Context
	io.ReadCloser
}

func (b s3Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = explainS3(b.ctx, err)
	}
	return n, err
}

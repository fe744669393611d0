package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"

	"github.com/minio/minio-go/v7"
)

const (
	s3WriterMemory = 16 << 20
	s3MaxParts     = 10_000
	// s3HalfParts parts take half of the memory, so that one uploads while the
	// next fills. Later ones take all of it, so that an object can reach 148 GiB.
	s3HalfParts = 1000
	// writerHeader holds a token by which a writer knows its own object.
	writerHeader = "X-Amz-Meta-Hbmr-Writer"
)

func s3PartSize(number int) int {
	if number < s3HalfParts {
		return s3WriterMemory / 2
	}
	return s3WriterMemory
}

// s3Draft uploads an object of one part in one request, and a larger one as a
// multipart upload. Either stays unseen until the last request.
type s3Draft struct {
	writeBehind
	ctx         context.Context
	stopSending context.CancelFunc
	store       *s3Store
	name, token string
	uploadID    string
	parts       []minio.CompletePart
}

func (s *s3Store) create(ctx context.Context, name string, _ fs.FileMode) (draft, error) {
	if _, _, err := s.find(ctx, name); err == nil {
		return nil, fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sending, stop := context.WithCancel(ctx)
	d := &s3Draft{ctx: ctx, stopSending: stop, store: s, name: name, token: rand.Text()}
	d.writeBehind = writeBehind{
		memory: s3WriterMemory, pieceSize: s3PartSize,
		send: func(number int, part []byte) error { return d.sendPart(sending, number+1, part) },
	}
	return d, nil
}

// objectOptions leaves the content to Content-MD5, which every store checks.
func (d *s3Draft) objectOptions() minio.PutObjectOptions {
	return minio.PutObjectOptions{
		UserMetadata: map[string]string{writerHeader: d.token}, ServerSideEncryption: d.store.encryption, DisableContentSha256: true,
	}
}

func contentMD5(content []byte) string {
	sum := md5.Sum(content)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (d *s3Draft) sendPart(ctx context.Context, number int, content []byte) error {
	if number > s3MaxParts {
		return errors.New("a file on S3 can hold 148 GiB; write more files, with a smaller --split-size")
	}
	s, key := d.store, keyOf(d.name)
	if number == 1 {
		later, cancel := lingering(ctx)
		defer cancel()
		err := s.retry(ctx, func() (err error) {
			d.uploadID, err = s.NewMultipartUpload(later, s.bucket, key, d.objectOptions())
			return err
		})
		if err != nil {
			return err
		}
	}
	options := minio.PutObjectPartOptions{Md5Base64: contentMD5(content), DisableContentSha256: true}
	return s.retry(ctx, func() error {
		part, err := s.PutObjectPart(ctx, s.bucket, key, d.uploadID, number, bytes.NewReader(content), int64(len(content)), options)
		if err == nil {
			d.parts = append(d.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
		}
		return err
	})
}

func (d *s3Draft) commit() error {
	defer d.stopSending()
	if d.sent > 0 {
		if err := d.flush(); err != nil {
			return err
		}
	}
	// The look is for stores that ignore If-None-Match. Before a second attempt,
	// it also finds whether the first got through and only its answer was lost.
	err := d.store.retry(d.ctx, func() error {
		object, err := d.store.StatObject(d.ctx, d.store.bucket, keyOf(d.name), minio.StatObjectOptions{})
		switch {
		case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
			return d.publish()
		case err == nil && object.Metadata.Get(writerHeader) != d.token:
			return fs.ErrExist
		}
		return err
	})
	if errors.Is(err, errPrecondition) {
		return fs.ErrExist
	}
	return err
}

func (d *s3Draft) publish() (err error) {
	// An answer that nobody waits for could bring the file after a clean-up.
	ctx, cancel := lingering(d.ctx)
	defer cancel()
	s, key := d.store, keyOf(d.name)
	if d.sent > 0 {
		var options minio.PutObjectOptions
		options.SetMatchETagExcept("*")
		_, err = s.CompleteMultipartUpload(ctx, s.bucket, key, d.uploadID, d.parts, options)
		return err
	}
	options := d.objectOptions()
	options.SetMatchETagExcept("*")
	_, err = s.PutObject(ctx, s.bucket, key, bytes.NewReader(d.filling), int64(len(d.filling)), contentMD5(d.filling), "", options)
	return err
}

func (d *s3Draft) abort() error {
	d.stopSending()
	if _ = d.wait(); d.uploadID == "" {
		return nil
	}
	ctx, cancel := lingering(d.ctx)
	defer cancel()
	s := d.store
	return s.retry(ctx, func() error { return s.AbortMultipartUpload(ctx, s.bucket, keyOf(d.name), d.uploadID) })
}

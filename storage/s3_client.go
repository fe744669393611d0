package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/hbmr/hbmr/internal/wait"
)

// s3Client sends requests to one endpoint.
type s3Client struct {
	*minio.Core
	transport *http.Transport
	patience  atomic.Int64
}

func newS3Client(config s3Config) (*s3Client, error) {
	endpoint, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	options := minio.Options{
		Secure: endpoint.Scheme == "https", Region: config.region(), BucketLookup: config.bucketLookup(endpoint),
		MaxRetries: 1, // the library would try an unreachable store for minutes
	}
	if options.Creds, err = config.credentials(); err != nil {
		return nil, err
	}
	c := &s3Client{}
	c.patience.Store(int64(contactTimeout / 2))
	if c.transport, err = minio.DefaultTransport(options.Secure); err != nil {
		return nil, err
	}
	c.transport.MaxIdleConnsPerHost = c.transport.MaxIdleConns
	c.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, &c.patience}, nil
	}
	options.Transport = c.transport
	c.Core, err = minio.NewCore(endpoint.Host, &options)
	return c, err
}

// Close ends the idle connections.
func (c *s3Client) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

// retry runs request until it succeeds or another attempt is not worth it.
func (c *s3Client) retry(ctx context.Context, request func() error) error {
	began := time.Now()
	var trouble outage
	for attempt := 1; ; attempt++ {
		err := request()
		response, answered := errors.AsType[minio.ErrorResponse](err)
		if err == nil || answered {
			c.patience.Store(int64(stallTimeout))
		}
		if err == nil {
			return nil
		}
		err = explainS3(ctx, err)
		if hasAnswered := c.patience.Load() == int64(stallTimeout); hasAnswered && isNetworkError(err) {
			if err := trouble.outlast(ctx, err); err != nil {
				return err
			}
			continue
		}
		attempts := 1
		switch {
		case isNetworkError(err) && time.Since(began) > dialTimeout:
			attempts = 2
		case response.StatusCode == http.StatusServiceUnavailable, response.StatusCode == http.StatusTooManyRequests:
			attempts = 9 // throttling takes a while to pass
		case isNetworkError(err), response.StatusCode >= 500 && response.StatusCode != http.StatusNotImplemented,
			response.Code == "InternalError", response.Code == "RequestTimeout", response.Code == "ConditionalRequestConflict":
			attempts = 5
		}
		if attempt >= attempts {
			return err
		}
		if err := wait.Sleep(ctx, 50*time.Millisecond<<attempt); err != nil {
			return err
		}
	}
}

var errPrecondition = errors.New("precondition failed")

// explainS3 gives a library error its kind, and says what to do about it.
func explainS3(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return networkError("request", failure.Err)
	}
	response, answered := errors.AsType[minio.ErrorResponse](err)
	switch words := oneLine(response.Code + ": " + response.Message); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return networkError("read", errors.New("the server closed the connection"))
	case !answered:
		return err
	case response.Code == minio.NoSuchBucket:
		return errors.New("the bucket does not exist; create it, or check its name and the endpoint")
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.StatusCode == http.StatusPreconditionFailed:
		return errPrecondition
	case response.StatusCode == http.StatusForbidden, response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w (%s); check the S3 credentials and their rights", fs.ErrPermission, words)
	case response.Region != "" && (response.StatusCode == http.StatusMovedPermanently || response.StatusCode == http.StatusBadRequest):
		return fmt.Errorf("%s; the bucket's region is %s, so check fs.s3a.endpoint.region or AWS_REGION", words, response.Region)
	default:
		return fmt.Errorf("the store answered %d, %s", response.StatusCode, words)
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

package storage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/hbmr/hbmr/internal/tests3"
)

func conformOnS3(t *testing.T, server *tests3.Server) {
	conform(t, server.Configure(configOf()), server.URL()+"/conformance")
	if open := server.OpenUploads(t); open > 0 {
		t.Errorf("%d uploads are left open", open)
	}
	_, err := resolve(t, server.Configure(configOf()), "s3://no-such-bucket/a").Stat(t.Context())
	wantError(t, err, nil, "s3://no-such-bucket/a", "bucket does not exist")
}

func TestFakeS3Conforms(t *testing.T) { conformOnS3(t, tests3.Fake(t, nil)) }

func fakeBucket(t *testing.T, middleware tests3.Middleware) (Path, *tests3.Server) {
	server := tests3.Fake(t, middleware)
	return resolve(t, server.Configure(configOf()), server.URL()), server
}

func isRangedRead(r *http.Request) bool { return r.Header.Get("Range") != "" }
func isPart(r *http.Request) bool       { return r.URL.Query().Has("partNumber") }

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No.</Message></Error>", code)
}

func TestS3KeysOfOtherTools(t *testing.T) {
	bucket, server := fakeBucket(t, nil)
	for key, content := range map[string]string{"in/marked": "", "in/marked/f": "x", "both/a": "x", "both/a/b": "x", "dots/../a": "x"} {
		must(server.Client(t).PutObject(t.Context(), tests3.Bucket, key, strings.NewReader(content), int64(len(content)), "", "",
			minio.PutObjectOptions{DisableContentSha256: true}))(t)
	}
	wantNames(t, bucket, must(bucket.Join("in").List(t.Context()))(t), "in/marked/")
	wantNames(t, bucket, must(bucket.Join("in/marked").Glob(t.Context()))(t), "in/marked/")
	for _, name := range []string{"both", "dots"} {
		_, err := bucket.Join(name).List(t.Context())
		wantError(t, err, nil, "no path can name")
	}
	wantError(t, bucket.RemoveAll(t.Context()), nil, "root")
}

func TestS3ListsEveryPage(t *testing.T) {
	bucket, _ := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("list-type") && !r.URL.Query().Has("max-keys") {
			r.URL.RawQuery += "&max-keys=2"
		}
		next.ServeHTTP(w, r)
	})
	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		put(t, bucket.Join("in", name), nil)
	}
	wantNames(t, bucket.Join("in"), must(bucket.Join("in").List(t.Context()))(t), names...)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := bucket.List(ctx)
	wantError(t, err, context.Canceled)
}

func TestS3StreamIsOneRequestUntilItBreaks(t *testing.T) {
	var reads, breaks atomic.Int32
	bucket, _ := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isRangedRead(r) {
			if reads.Add(1); breaks.Add(-1) >= 0 {
				w = &cutResponse{w, 100_000}
			}
		}
		next.ServeHTTP(w, r)
	})
	data := noise(5 << 20)
	p := put(t, bucket.Join("f"), data)
	for _, broken := range []int32{0, 3} {
		reads.Store(0)
		breaks.Store(broken)
		if wantContent(t, p, data); reads.Load() != broken+1 {
			t.Errorf("with %d breaks, reading took %d requests", broken, reads.Load())
		}
	}
}

// cutResponse drops the connection after some bytes of the body.
type cutResponse struct {
	http.ResponseWriter
	left int
}

func (c *cutResponse) Write(b []byte) (int, error) {
	n, err := c.ResponseWriter.Write(b[:min(len(b), c.left)])
	if c.left -= n; c.left == 0 {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestS3BadReads(t *testing.T) {
	var ignoreRange atomic.Bool
	var reads atomic.Int64
	bucket, _ := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if ignoreRange.Load() {
			r.Header.Del("Range")
		} else if isRangedRead(r) && reads.Add(1) <= 3 {
			w = &cutResponse{w, 0}
		}
		next.ServeHTTP(w, r)
	})
	p := put(t, bucket.Join("f"), noise(1000))
	wantContent(t, p, noise(1000))
	ignoreRange.Store(true)
	_, err := must(p.Open(t.Context()))(t).ReadAt(make([]byte, 10), 10)
	wantError(t, err, nil, "ranged reads")
}

func TestS3FailedUploadLeavesNothing(t *testing.T) {
	for name, fails := range map[string]func(*http.Request) bool{
		"second part": func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "2" },
		"last part":   func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "3" },
		"completion":  func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") },
	} {
		t.Run(name, func(t *testing.T) {
			bucket, server := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if fails(r) {
					refuse(w, r, http.StatusForbidden, "AccessDenied")
				} else {
					next.ServeHTTP(w, r)
				}
			})
			wantError(t, bucket.Join("f").WriteFile(t.Context(), noise(severalParts), 0o666), fs.ErrPermission, bucket.Join("f").String())
			if infos := must(bucket.List(t.Context()))(t); len(infos) > 0 || server.OpenUploads(t) > 0 {
				t.Errorf("%v and %d uploads are left", infos, server.OpenUploads(t))
			}
		})
	}
}

func TestS3RidesOutThrottlingAndLostAnswers(t *testing.T) {
	var parts atomic.Int32
	bucket, server := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case isPart(r) && parts.Add(1)%2 == 1:
			refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
		case r.Header.Get("If-None-Match") == "*":
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			next.ServeHTTP(w, r)
		}
	})
	for _, size := range []int{10, severalParts} {
		wantContent(t, put(t, bucket.Join(fmt.Sprint(size)), noise(size)), noise(size))
	}
	if open := server.OpenUploads(t); open > 0 {
		t.Errorf("%d uploads are left open", open)
	}
}

func TestS3CancelStopsBlockedCalls(t *testing.T) {
	blocked := make(chan struct{})
	bucket, server := fakeBucket(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !isRangedRead(r) && !isPart(r) {
			next.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		blocked <- struct{}{}
		<-r.Context().Done()
	})
	file := must(put(t, bucket.Join("f"), noise(10)).Open(cancelledOn(t, blocked)))(t)
	stream := file.Stream(0, 10)
	defer stream.Close()
	_, err := io.ReadAll(stream)
	wantError(t, err, context.Canceled)
	wantError(t, bucket.Join("g").WriteFile(cancelledOn(t, blocked), noise(severalParts), 0o666), context.Canceled)
	if open := server.OpenUploads(t); open > 0 {
		t.Errorf("%d uploads are left open", open)
	}
}

func cancelledOn(t *testing.T, signal <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		select {
		case <-signal:
		case <-ctx.Done():
		}
	}()
	return ctx
}

func TestS3AsksForEncryption(t *testing.T) {
	var encrypted atomic.Int32
	server := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("X-Amz-Server-Side-Encryption") == "aws:kms" && r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") == "k" {
			encrypted.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	config := server.Configure(configOf("fs.s3a.encryption.algorithm", "SSE-KMS", "fs.s3a.encryption.key", "k"))
	put(t, resolve(t, config, server.URL()+"/small"), nil)
	put(t, resolve(t, config, server.URL()+"/large"), bytes.Repeat([]byte{1}, severalParts))
	if encrypted.Load() != 2 {
		t.Errorf("%d requests asked for encryption, want the one that starts each file", encrypted.Load())
	}
}

// A store that takes the connection and says nothing must fail like one that refuses it.
func TestUnreachableStores(t *testing.T) {
	t.Parallel()
	failures := make(chan error)
	for _, address := range []string{deadAddress(t), startProxy(t, "").address} {
		config := (&tests3.Server{Endpoint: "http://" + address}).Configure(configOf())
		for _, url := range []string{"s3://bucket/a", "hdfs://" + address + "/a"} {
			p := resolve(t, config, url)
			go func() {
				_, err := p.Stat(t.Context())
				failures <- err
			}()
		}
	}
	for range 4 {
		err := <-failures
		wantNetworkError(t, err, "/a", "127.0.0.1")
		t.Log(err)
	}
}

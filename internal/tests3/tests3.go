// Package tests3 runs S3 servers on loopback, for tests.
package tests3

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/hbmr/hbmr/conf"
)

// Every server has this bucket, and takes these credentials.
const (
	Bucket    = "hbmr-test"
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
	Region    = "us-east-1"
)

// Server is a running S3 server.
type Server struct {
	// Endpoint is http://127.0.0.1:PORT.
	Endpoint string
}

// Middleware stands in front of a server, to watch requests or to fail them.
type Middleware func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Fake is [StartFake] for a test.
func Fake(t testing.TB, middleware Middleware) *Server {
	t.Helper()
	server, stop, err := StartFake(middleware)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return server
}

// StartFake starts gofakes3, which keeps objects in memory and checks no signature.
// middleware may be nil.
func StartFake(middleware Middleware) (_ *Server, stop func(), _ error) {
	backend := s3mem.New()
	if err := backend.CreateBucket(Bucket); err != nil {
		return nil, nil, err
	}
	handler := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if middleware == nil {
			handler.ServeHTTP(w, r)
		} else {
			middleware(w, r, handler)
		}
	}))
	return &Server{server.URL}, server.Close, nil
}

// URL returns the bucket's URL.
func (*Server) URL() string { return "s3://" + Bucket }

// Configure sets the fs.s3a.* keys that lead to the server, and returns config.
func (s *Server) Configure(config *conf.Config) *conf.Config {
	config.Set("fs.s3a.endpoint", s.Endpoint)
	config.Set("fs.s3a.endpoint.region", Region)
	config.Set("fs.s3a.access.key", AccessKey)
	config.Set("fs.s3a.secret.key", SecretKey)
	return config
}

// Client returns a client that owes nothing to package storage.
func (s *Server) Client(t testing.TB) *minio.Core {
	t.Helper()
	client, err := minio.NewCore(strings.TrimPrefix(s.Endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region, MaxRetries: 1,
	})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// OpenUploads counts the multipart uploads that are neither completed nor aborted.
func (s *Server) OpenUploads(t testing.TB) int {
	t.Helper()
	result, err := s.Client(t).ListMultipartUploads(t.Context(), Bucket, "", "", "", "", 1000)
	// gofakes3 answers so for a bucket that never had an upload.
	if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
		t.Fatal(err)
	}
	return len(result.Uploads)
}

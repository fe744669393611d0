package storage

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/hbmr/hbmr/conf"
)

// s3Config reads Hadoop's fs.s3a.* keys for one bucket.
type s3Config struct {
	config *conf.Config
	bucket string
}

// get returns the first of the keys that the bucket has, or else that all share.
func (c s3Config) get(keys ...string) string {
	for _, prefix := range []string{"fs.s3a.bucket." + c.bucket + ".", "fs.s3a."} {
		for _, key := range keys {
			if value := c.config.Get(prefix+key, ""); value != "" {
				return value
			}
		}
	}
	return ""
}

func (c s3Config) endpoint() (*url.URL, error) {
	text := cmp.Or(c.get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	if !strings.Contains(text, "://") {
		if strings.EqualFold(c.get("connection.ssl.enabled"), "false") {
			text = "http://" + text
		} else {
			text = "https://" + text
		}
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil ||
		strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, errors.New("the S3 endpoint (fs.s3a.endpoint or AWS_ENDPOINT_URL) must be https://HOST[:PORT] or " +
			"http://HOST[:PORT], with no user and no path")
	}
	return u, nil
}

// region is empty if the store must be asked for it.
func (c s3Config) region() string {
	return cmp.Or(c.get("endpoint.region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

func (c s3Config) bucketLookup(endpoint *url.URL) minio.BucketLookupType {
	switch style := strings.ToLower(c.get("path.style.access")); {
	case style == "true" || net.ParseIP(endpoint.Hostname()) != nil:
		return minio.BucketLookupPath
	case style == "false":
		return minio.BucketLookupDNS
	}
	return minio.BucketLookupAuto
}

// encryption refuses what it cannot do, rather than write in the clear.
func (c s3Config) encryption() (encrypt.ServerSide, error) {
	switch algorithm := c.get("encryption.algorithm", "server-side-encryption-algorithm"); strings.ToUpper(algorithm) {
	case "":
		return nil, nil
	case "AES256":
		return encrypt.NewSSE(), nil
	case "SSE-KMS":
		return encrypt.NewSSEKMS(c.get("encryption.key", "server-side-encryption.key"), nil)
	}
	return nil, errors.New("fs.s3a.encryption.algorithm is set to a method that hbmr lacks; it supports AES256 and SSE-KMS")
}

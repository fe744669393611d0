//go:build seaweedfs

package storage

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/hbmr/hbmr/internal/tests3"
)

func TestSeaweedFS(t *testing.T) {
	server := tests3.SeaweedFS(t)
	conformOnS3(t, server)

	t.Run("wrong secret", func(t *testing.T) {
		p := resolve(t, with(server.Configure(configOf()), "fs.s3a.secret.key", "WRONG"), server.URL()+"/conformance")
		_, statErr := p.Stat(t.Context())
		_, listErr := p.List(t.Context())
		for _, err := range []error{statErr, listErr, p.Join("f").WriteFile(t.Context(), nil, 0o666)} {
			if wantError(t, err, fs.ErrPermission, p.String(), "credentials"); strings.Contains(err.Error(), "WRONG") {
				t.Errorf("the error shows the secret: %v", err)
			}
		}
	})

	t.Run("emptied folder", func(t *testing.T) {
		dir := resolve(t, server.Configure(configOf()), server.URL()+"/emptied")
		put(t, dir.Join("other"), nil)
		check(t, put(t, dir.Join("a", "f"), nil).Remove(t.Context()))
		check(t, dir.Join("a").Remove(t.Context()))
		wantNames(t, dir, must(dir.List(t.Context()))(t), "other")
		// Removing a folder's key must spare a file that has come meanwhile.
		check(t, dir.store.(*s3Store).deleteKey(t.Context(), prefixOf(dir.name)))
		wantContent(t, dir.Join("other"), nil)
	})

	t.Run("folder marker", func(t *testing.T) {
		must(server.Client(t).PutObject(t.Context(), tests3.Bucket, "marked/", strings.NewReader(""), 0, "", "", minio.PutObjectOptions{}))(t)
		dir := resolve(t, with(server.Configure(configOf()), "fs.s3a.endpoint.region", ""), server.URL()+"/marked")
		wantNames(t, dir, must(dir.List(t.Context()))(t))
		put(t, dir.Join("f"), nil)
		wantNames(t, dir, must(dir.List(t.Context()))(t), "f")
	})
}

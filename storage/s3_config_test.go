package storage

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hbmr/hbmr/internal/tests3"
)

// mockRoles answers as the credential services of a machine, a container and STS.
func mockRoles(t *testing.T) (url string, calls *atomic.Int32) {
	calls = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const expiration = "2999-01-01T00:00:00Z"
		switch calls.Add(1); r.URL.Path {
		case "/latest/api/token", "/latest/meta-data/iam/security-credentials/":
			fmt.Fprint(w, "machine")
		case "/":
			fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
				<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>pod</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, expiration)
		default:
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`,
				filepath.Base(r.URL.Path), expiration)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func tempFile(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

// Each step adds a source that must win over all before it.
func TestS3CredentialsInOrder(t *testing.T) {
	var signature atomic.Value
	server := tests3.Fake(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		signature.Store(r.Header.Get("Authorization"))
		next.ServeHTTP(w, r)
	})
	roles, calls := mockRoles(t)
	t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", roles)
	config := configOf()
	_, err := resolve(t, config, server.URL()).List(t.Context())
	if wantError(t, err, fs.ErrPermission, "no S3 credentials", "AWS_EC2_METADATA_DISABLED"); calls.Load() > 0 {
		t.Error("the metadata service was asked, though it is disabled")
	}

	files := tempFile(t, "[default]\naws_access_key_id=file\naws_secret_access_key=s\n[p]\naws_access_key_id=profile\naws_secret_access_key=s\n")
	for _, step := range []struct {
		want     string
		settings []string
	}{
		{"=machine/", []string{"AWS_EC2_METADATA_DISABLED", "false"}},
		{"=container/", []string{"AWS_CONTAINER_CREDENTIALS_FULL_URI", roles + "/container"}},
		{"=pod/", []string{"AWS_ENDPOINT_URL_STS", roles, "AWS_WEB_IDENTITY_TOKEN_FILE", tempFile(t, "token"), "AWS_ROLE_ARN", "arn"}},
		{"=file/", []string{"AWS_SHARED_CREDENTIALS_FILE", files}},
		{"=profile/", []string{"AWS_PROFILE", "p"}},
		{"=environment/", []string{"AWS_ACCESS_KEY_ID", "environment", "AWS_SECRET_ACCESS_KEY", "s"}},
		{"=site/", []string{"fs.s3a.access.key", "site", "fs.s3a.secret.key", "s", "fs.s3a.bucket.other.access.key", "other"}},
		{"=bucket/", []string{"fs.s3a.bucket." + tests3.Bucket + ".access.key", "bucket"}},
		{"/eu-west-1/", []string{"AWS_REGION", "eu-west-1"}},
		{"/eu-west-2/", []string{"fs.s3a.endpoint.region", "eu-west-2"}},
		{"", []string{"fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"}},
	} {
		for i := 0; i < len(step.settings); i += 2 {
			if name, value := step.settings[i], step.settings[i+1]; strings.HasPrefix(name, "AWS_") {
				t.Setenv(name, value)
			} else {
				config.Set(name, value)
			}
		}
		must(resolve(t, config, server.URL()).List(t.Context()))(t)
		if got := signature.Load().(string); !strings.Contains(got, step.want) || step.want == "" && got != "" {
			t.Errorf("after %q the signature is %q, want %q in it", step.settings, got, step.want)
		}
	}
}

func TestS3BrokenProfileIsNotPassedOver(t *testing.T) {
	server := tests3.Fake(t, nil)
	t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
	t.Setenv("AWS_PROFILE", "p")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", tempFile(t, "[p]\naws_secret_access_key SECRET\n"))
	_, err := resolve(t, configOf(), server.URL()).List(t.Context())
	if wantError(t, err, nil, `profile "p"`); strings.Contains(err.Error(), "SECRET") {
		t.Errorf("the error shows a secret: %v", err)
	}
}

func TestS3Endpoint(t *testing.T) {
	for want, settings := range map[string][]string{
		"https://s3.amazonaws.com": nil,
		"https://store:9000":       {"fs.s3a.endpoint", "store:9000"},
		"http://store":             {"fs.s3a.endpoint", "store", "fs.s3a.connection.ssl.enabled", "false"},
		"http://own":               {"fs.s3a.endpoint", "store", "fs.s3a.bucket.b.endpoint", "http://own"},
	} {
		if got := must(s3Config{configOf(settings...), "b"}.endpoint())(t); got.String() != want {
			t.Errorf("%q gives %s, want %s", settings, got, want)
		}
	}
}

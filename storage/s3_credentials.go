package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

func (c s3Config) credentials() (*credentials.Credentials, error) {
	key, secret := c.get("access.key"), c.get("secret.key")
	switch provider := c.get("aws.credentials.provider"); {
	case strings.HasSuffix(provider, ".AnonymousAWSCredentialsProvider") && !strings.Contains(provider, ","):
		return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
	case key != "" && secret != "":
		return credentials.NewStaticV4(key, secret, c.get("session.token")), nil
	case key != "" || secret != "":
		return nil, errors.New("only one of fs.s3a.access.key and fs.s3a.secret.key is set; set both or neither")
	}
	return credentials.New(&awsCredentials{}), nil
}

// awsCredentials takes credentials from the environment, the AWS files or a
// role. The library's own chain hides failures, and goes on unsigned.
type awsCredentials struct {
	found credentials.Provider
}

func (a *awsCredentials) IsExpired() bool { return a.found == nil || a.found.IsExpired() }

func (a *awsCredentials) Retrieve() (credentials.Value, error) { return a.RetrieveWithCredContext(nil) }

func (a *awsCredentials) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	// The store's own client may lead through a proxy, and waits too long.
	transport := &http.Transport{DisableKeepAlives: true}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" || os.Getenv("AWS_PROFILE") != "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	caller := &credentials.CredContext{Client: &http.Client{Transport: transport, Timeout: 5 * time.Second}}
	if a.found != nil {
		value, err := a.found.RetrieveWithCredContext(caller)
		if err != nil {
			return value, networkError("renew the S3 credentials", err)
		}
		return value, nil
	}

	var provider credentials.Provider = &credentials.EnvAWS{}
	value, _ := provider.RetrieveWithCredContext(caller) // it cannot fail
	if (value.AccessKeyID == "") != (value.SecretAccessKey == "") {
		return credentials.Value{}, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both or neither")
	}
	if value.AccessKeyID == "" {
		provider = &credentials.FileAWSCredentials{}
		// The error stays out of messages: it can quote a line that holds a secret.
		value, _ = provider.RetrieveWithCredContext(caller)
		if profile := os.Getenv("AWS_PROFILE"); value.AccessKeyID == "" && profile != "" {
			return value, fmt.Errorf("the AWS files give no credentials for the profile %q; "+
				"check it with: aws configure export-credentials", profile)
		}
	}
	if value.AccessKeyID == "" {
		var err error
		if provider, err = role(); err == nil {
			value, err = provider.RetrieveWithCredContext(caller)
		}
		if err != nil {
			return value, fmt.Errorf("%w: no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "+
				"or fs.s3a.access.key and fs.s3a.secret.key (no role: %s)", fs.ErrPermission, oneLine(err.Error()))
		}
	}
	a.found = provider
	return value, nil
}

// role returns the role of the pod, the container or the machine.
func role() (credentials.Provider, error) {
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return &credentials.IAM{Endpoint: os.Getenv("AWS_ENDPOINT_URL_STS")}, nil
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "", os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return &credentials.IAM{}, nil
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil, errors.New("AWS_EC2_METADATA_DISABLED is true")
	}
	return &credentials.IAM{Endpoint: strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")}, nil
}

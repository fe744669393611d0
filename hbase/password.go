package hbase

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/keystore"
)

const (
	providersKey        = "hadoop.security.credential.provider.path"
	clearTextKey        = "hadoop.security.credential.clear-text-fallback"
	providerPasswordEnv = "HADOOP_CREDSTORE_PASSWORD"
)

// findPassword looks where Hadoop does: in the credential providers, then in
// the configuration. Its origin says where that was, for a message.
func findPassword(config *conf.Config, key string) (password, origin string, err error) {
	var skipped string
	for provider := range strings.SplitSeq(config.Get(providersKey, ""), ",") {
		provider = strings.TrimSpace(provider)
		location, err := url.Parse(provider)
		if err != nil || location.Host != "file" || location.Scheme != "jceks" && location.Scheme != "localjceks" {
			if provider != "" {
				skipped = "; of " + providersKey + ", hbmr reads only jceks://file/ and localjceks://file/"
			}
			continue
		}
		password, found, err := readCredential(location.Path, key)
		if err != nil {
			return "", "", fmt.Errorf("read the credentials in %s: %w", location.Path, err)
		}
		if found {
			return password, key + " in " + location.Path, nil
		}
	}
	if config.Bool(clearTextKey, true) {
		password = config.Untrimmed(key)
	}
	return password, key + skipped, nil
}

func readCredential(path, alias string) (secret string, found bool, err error) {
	store, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) { // Hadoop takes it for an empty store
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	password, isSet := os.LookupEnv(providerPasswordEnv)
	if !isSet {
		password = "none"
	}
	secret, found, err = keystore.Secret(store, password, alias)
	if errors.Is(err, keystore.ErrPassword) {
		err = fmt.Errorf("%w; set %s", err, providerPasswordEnv)
	}
	return secret, found, err
}

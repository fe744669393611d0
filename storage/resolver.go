package storage

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/hbmr/hbmr/conf"
)

// Resolver turns users' text into paths. It keeps one client per store, and
// connects it on first use. It is safe for concurrent use.
type Resolver struct {
	config *conf.Config
	mu     sync.Mutex
	stores map[string]store
}

// NewResolver returns a Resolver that takes its settings from config.
func NewResolver(config *conf.Config) *Resolver {
	return &Resolver{config: config, stores: map[string]store{}}
}

// Close ends the connections. The Resolver's paths cannot be used after it.
func (r *Resolver) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	for _, s := range r.stores {
		err = errors.Join(err, s.Close())
	}
	return err
}

// Resolve reads a file://, hdfs://, s3:// or s3a:// URL, or a bare path. A bare
// path follows fs.defaultFS and is local when that is not set; one that starts
// with ./ or ../ is always local. A relative path starts in the current folder
// on local disk, and in /user/NAME elsewhere. Nothing in a path is an escape.
// Resolve does not use the network.
func (r *Resolver) Resolve(text string) (Path, error) {
	if text == "" {
		return Path{}, errors.New("a path is empty")
	}
	scheme, authority, name := splitURL(text)
	defaultScheme, defaultAuthority, err := r.defaultFS()
	switch first, _, _ := strings.Cut(text, "/"); {
	case first == "." || first == "..":
		scheme = "file"
	case scheme == "" && err != nil:
		return Path{}, err
	case scheme == "" || scheme == "hdfs" && defaultScheme == "hdfs" && authority == "":
		scheme, authority = defaultScheme, defaultAuthority
	}
	s, err := r.store(scheme, authority)
	if err != nil {
		return Path{}, err
	}
	if scheme == "file" {
		if name, err = filepath.Abs(name); err != nil {
			return Path{}, fmt.Errorf("resolve %s: %w", text, err)
		}
	} else if !path.IsAbs(name) {
		home, err := homeOf(s)
		if err != nil {
			return Path{}, err
		}
		name = path.Join(home, name)
	}
	return Path{s, path.Clean(name)}, nil
}

func (r *Resolver) defaultFS() (scheme, authority string, err error) {
	scheme, authority, _ = splitURL(r.config.Get("fs.defaultFS", r.config.Get("fs.default.name", "file:///")))
	if scheme == "" {
		return "", "", errors.New("fs.defaultFS is not a URL; write it as hdfs://HOST:PORT")
	}
	return scheme, authority, nil
}

// homeOf returns the folder in which a store's relative paths start.
func homeOf(s store) (string, error) {
	user := conf.HadoopUser()
	if store, isHDFS := s.(*hdfsStore); isHDFS && store.settings.security != nil {
		login, err := store.settings.security.login()
		if err != nil {
			return "", fmt.Errorf("a relative path starts in the user's home on %s: %w", s.url(), err)
		}
		user = login.ShortName()
	}
	return "/user/" + user, nil
}

// Hadoop prints a URL without an authority with one slash, as in file:/tmp.
var urlPattern = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)(.*)|(/.*))$`)

// splitURL returns an empty scheme for a bare path. net/url would take %, #
// and ? for syntax.
func splitURL(text string) (scheme, authority, name string) {
	parts := urlPattern.FindStringSubmatch(text)
	if parts == nil {
		return "", "", text
	}
	return strings.ToLower(parts[1]), parts[2], path.Join("/", parts[3], parts[4])
}

// store's errors do not repeat an authority, which may hold a password.
func (r *Resolver) store(scheme, authority string) (s store, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	url := scheme + "://" + authority
	if known, found := r.stores[url]; found {
		return known, nil
	}
	switch {
	case url == "file://" || url == "file://localhost":
		s = localStore{}
	case scheme == "file":
		err = errors.New("a file:// URL names no host; write file:///PATH, with three slashes")
	case scheme == "hdfs":
		s, err = newHDFSStore(r.config, authority)
	case scheme == "s3" || scheme == "s3a":
		s, err = newS3Store(r.config, scheme, authority)
	default:
		err = fmt.Errorf("%s:// is not supported; use file://, hdfs:// or s3://", scheme)
	}
	if err != nil {
		return nil, err
	}
	r.stores[url] = s
	return s, nil
}

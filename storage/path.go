// Package storage reads and writes files on local disk, HDFS and S3 through
// one type, [Path].
//
// Every store keeps the same promises. A new file appears whole and durable or
// not at all, and replaces nothing. A file that ends early is an error, never
// a clean end. Errors are *fs.PathError values that name the URL; they wrap
// fs.ErrNotExist, fs.ErrExist and fs.ErrPermission, and a network failure
// keeps its *net.OpError.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// store is one file system or bucket. Names are clean, absolute and separated
// by slashes. Its errors need not name the file.
type store interface {
	// url returns the scheme and the authority, as in hdfs://namenode:8020.
	url() string
	stat(ctx context.Context, name string) (Info, error)
	list(ctx context.Context, name string) ([]Info, error)
	open(ctx context.Context, name string) (content, error)
	create(ctx context.Context, name string, perm fs.FileMode) (draft, error)
	mkdirAll(ctx context.Context, name string, perm fs.FileMode) error
	chmod(ctx context.Context, name string, perm fs.FileMode) error
	chown(ctx context.Context, name string, owner Owner) error
	rename(ctx context.Context, from, to string) error
	remove(ctx context.Context, name string) error
	removeAll(ctx context.Context, name string) error
	io.Closer
}

var (
	errIsFolder  = errors.New("is a folder, not a file")
	errNotFolder = errors.New("is a file, not a folder")
	errReplaced  = errors.New("the file was changed during the run; run again once nothing writes to it")
)

// Path names a file or folder, which need not exist. A [Resolver] makes it.
// Paths of one Resolver can be compared with == and used as map keys.
type Path struct {
	store store
	name  string
}

// Info describes a file or folder.
type Info struct {
	Path Path
	// Size is a file's length in bytes.
	Size int64
	// Mode holds the type and, where the store has them, the permissions.
	Mode fs.FileMode
	// Modified is when a file was last written, in milliseconds since 1970, and as
	// exact as every call to its store tells it.
	Modified int64
}

// IsDir reports whether the path is a folder.
func (i Info) IsDir() bool { return i.Mode.IsDir() }

func describe(s store, name string, info fs.FileInfo) Info {
	if info.IsDir() {
		return Info{Path: Path{s, name}, Mode: info.Mode()}
	}
	return Info{Path{s, name}, info.Size(), info.Mode(), info.ModTime().UnixMilli()}
}

// String returns the resolved URL. As in Hadoop, nothing in it is escaped.
func (p Path) String() string {
	if p.store == nil {
		return ""
	}
	return p.store.url() + p.name
}

// Scheme returns file, hdfs, s3 or s3a.
func (p Path) Scheme() string {
	scheme, _, _ := strings.Cut(p.String(), ":")
	return scheme
}

// Join returns the path of elements under p.
func (p Path) Join(elements ...string) Path {
	return Path{p.store, path.Join(p.name, path.Join(elements...))}
}

// Base returns the last element.
func (p Path) Base() string { return path.Base(p.name) }

// Dir returns the folder that holds p. The root holds itself.
func (p Path) Dir() Path { return Path{p.store, path.Dir(p.name)} }

// Hidden reports whether the name is not data, by Hadoop's rule.
func (p Path) Hidden() bool {
	return strings.HasPrefix(p.Base(), "_") || strings.HasPrefix(p.Base(), ".")
}

// Stat describes p.
func (p Path) Stat(ctx context.Context) (Info, error) {
	info, err := p.store.stat(ctx, p.name)
	return info, p.wrap("find", err)
}

// List describes all that the folder p holds, hidden names too, sorted by name.
func (p Path) List(ctx context.Context) ([]Info, error) {
	infos, err := p.store.list(ctx, p.name)
	if err != nil {
		return nil, p.wrap("list", err)
	}
	slices.SortFunc(infos, byName)
	return infos, nil
}

func byName(a, b Info) int { return strings.Compare(a.Path.name, b.Path.name) }

// MkdirAll makes the folder p and its missing parents, with perm less the
// umask. On S3, where a folder exists while it holds a file, it does nothing.
func (p Path) MkdirAll(ctx context.Context, perm fs.FileMode) error {
	return p.wrap("make the folder", p.store.mkdirAll(ctx, p.name, perm))
}

// Chmod sets p's permissions to exactly perm, which may hold fs.ModeSticky. On
// S3 it fails with errors.ErrUnsupported.
func (p Path) Chmod(ctx context.Context, perm fs.FileMode) error {
	return p.wrap("set the permissions of", p.store.chmod(ctx, p.name, perm))
}

// Owner names a user and a group. An empty name stands for no change.
type Owner struct{ User, Group string }

// Chown gives p to an owner. On S3 it fails with errors.ErrUnsupported.
func (p Path) Chown(ctx context.Context, owner Owner) error {
	return p.wrap("set the owner of", p.store.chown(ctx, p.name, owner))
}

// Rename moves a file or folder to a name that is free, in a folder that
// exists. On S3, and between stores, it fails with errors.ErrUnsupported.
func (p Path) Rename(ctx context.Context, to Path) error {
	err := errors.ErrUnsupported
	if p.store == to.store {
		err = p.store.rename(ctx, p.name, to.name)
	}
	if err != nil {
		return p.wrap("rename", fmt.Errorf("to %s: %w", to, bare(err)))
	}
	return nil
}

// Remove removes a file or an empty folder. A missing one is no error.
func (p Path) Remove(ctx context.Context) error {
	return p.wrap("remove", unlessMissing(p.store.remove(ctx, p.name)))
}

// RemoveAll removes p and all under it. A missing p is no error.
func (p Path) RemoveAll(ctx context.Context) error {
	if p.name == "/" {
		return p.wrap("remove", errors.New("is the root of its store"))
	}
	return p.wrap("remove", unlessMissing(p.store.removeAll(ctx, p.name)))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// wrap names the operation and the URL in err, if there is one.
func (p Path) wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: p.String(), Err: bare(err)}
}

// bare strips a library's own naming of the file, which may be a temporary one.
func bare(err error) error {
	if named, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost layer is redundant
		return named.Err
	}
	return err
}

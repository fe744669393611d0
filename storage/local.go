package storage

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path"
	"strconv"
	"syscall"
)

// localStore is the machine's own file system.
type localStore struct{}

func (localStore) url() string  { return "file://" }
func (localStore) Close() error { return nil }

func (s localStore) stat(_ context.Context, name string) (Info, error) {
	info, err := os.Stat(name)
	if errors.Is(err, syscall.ENOTDIR) { // a parent is a file
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, err
	}
	return describe(s, name, info), nil
}

func (s localStore) list(_ context.Context, name string) ([]Info, error) {
	entries, err := os.ReadDir(name)
	if errors.Is(err, syscall.ENOTDIR) {
		err = errNotFolder
	}
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		child := path.Join(name, entry.Name())
		info, err := os.Stat(child)
		if err != nil {
			info, err = entry.Info() // a broken link is listed as a link
		}
		if err == nil {
			infos = append(infos, describe(s, child, info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, nil
}

func (s localStore) open(ctx context.Context, name string) (content, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errIsFolder
	case !info.Mode().IsRegular():
		err = errors.New("is a pipe or a device, not a file")
	default:
		return localContent{ctx, file, info.Size()}, nil
	}
	file.Close()
	return nil, err
}

type localContent struct {
	ctx    context.Context
	file   *os.File
	length int64
}

func (c localContent) size() int64  { return c.length }
func (c localContent) Close() error { return c.file.Close() }

func (c localContent) ReadAt(b []byte, offset int64) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.file.ReadAt(b, offset)
}

// stream leaves reading ahead to the kernel.
func (c localContent) stream(start, end int64) io.ReadCloser {
	return io.NopCloser(io.NewSectionReader(c, start, end-start))
}

func (localStore) create(_ context.Context, name string, perm fs.FileMode) (draft, error) {
	if _, err := os.Lstat(name); err == nil {
		return nil, fs.ErrExist
	}
	if err := makeFolders(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	temporary := path.Join(path.Dir(name), ".hbmr-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return &localDraft{bufio.NewWriterSize(file, 64<<10), file, name}, nil
}

type localDraft struct {
	*bufio.Writer
	file *os.File
	name string
}

func (d *localDraft) commit() error {
	if err := d.Flush(); err != nil {
		return err
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	if err := d.file.Close(); err != nil {
		return err
	}
	return move(d.file.Name(), d.name)
}

func (d *localDraft) abort() error {
	d.file.Close()
	return os.Remove(d.file.Name())
}

func (localStore) rename(_ context.Context, from, to string) error {
	if err := move(from, to); err != nil {
		return err
	}
	return removeChecksums(from)
}

// move renames durably, and fails if to is taken.
func move(from, to string) error {
	// A link claims a name atomically, on NFS too. Folders, and file systems
	// without links, leave only a look before the rename.
	err := os.Link(from, to)
	if err == nil {
		if err := os.Remove(from); err != nil {
			return errors.Join(err, os.Remove(to))
		}
	} else if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	} else if err := os.Rename(from, to); err != nil {
		return errors.Unwrap(err)
	}
	if err := removeChecksums(to); err != nil {
		return err
	}
	return syncFolder(path.Dir(to))
}

// removeChecksums removes the side file in which Hadoop keeps a local file's
// checksums. A stale one makes Java refuse good data.
func removeChecksums(name string) error {
	err := os.Remove(path.Join(path.Dir(name), "."+path.Base(name)+".crc"))
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return unlessMissing(err)
}

// syncFolder makes a folder's entries durable, where that can be asked for.
func syncFolder(name string) error {
	folder, err := os.Open(name)
	if err == nil {
		defer folder.Close()
		err = folder.Sync()
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (localStore) mkdirAll(_ context.Context, name string, perm fs.FileMode) error {
	return makeFolders(name, perm)
}

// makeFolders is os.MkdirAll, made durable.
func makeFolders(name string, perm fs.FileMode) error {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	if err := makeFolders(path.Dir(name), perm); err != nil {
		return err
	}
	if err := os.MkdirAll(name, perm); err != nil {
		return err
	}
	return syncFolder(path.Dir(name))
}

func (localStore) chmod(_ context.Context, name string, perm fs.FileMode) error {
	return os.Chmod(name, perm)
}

func (localStore) chown(_ context.Context, name string, owner Owner) error {
	uid, gid := -1, -1
	if owner.User != "" {
		found, err := user.Lookup(owner.User)
		if err != nil {
			return err
		}
		if uid, err = strconv.Atoi(found.Uid); err != nil {
			return err
		}
	}
	if owner.Group != "" {
		found, err := user.LookupGroup(owner.Group)
		if err != nil {
			return err
		}
		if gid, err = strconv.Atoi(found.Gid); err != nil {
			return err
		}
	}
	return os.Chown(name, uid, gid)
}

func (localStore) remove(_ context.Context, name string) error {
	if err := os.Remove(name); err != nil {
		return err
	}
	return removeChecksums(name)
}

func (localStore) removeAll(_ context.Context, name string) error {
	if err := os.RemoveAll(name); err != nil {
		return err
	}
	return removeChecksums(name)
}

package storage

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/hbmr/hbmr/conf"
)

// hdfsStore is one HDFS nameservice, or one NameNode.
type hdfsStore struct {
	authority string
	hdfsPool
}

func newHDFSStore(config *conf.Config, authority string) (store, error) {
	settings, err := readHDFSSettings(config, authority)
	if err != nil {
		return nil, err
	}
	return &hdfsStore{authority, hdfsPool{settings: settings}}, nil
}

func (s *hdfsStore) url() string { return "hdfs://" + s.authority }

func (s *hdfsStore) stat(ctx context.Context, name string) (info Info, err error) {
	err = s.with(ctx, func(c *hdfsClient) error {
		status, err := c.Stat(name)
		if err == nil {
			info = describe(s, name, status)
		}
		return err
	})
	return info, err
}

func (s *hdfsStore) list(ctx context.Context, name string) (infos []Info, err error) {
	err = s.with(ctx, func(c *hdfsClient) error {
		folder, err := c.Open(name)
		if err != nil {
			return err
		}
		defer folder.Close()
		if !folder.Stat().IsDir() {
			return errNotFolder
		}
		children, err := folder.Readdir(0)
		infos = nil
		for _, child := range children {
			infos = append(infos, describe(s, path.Join(name, child.Name()), child))
		}
		return err
	})
	return infos, err
}

func (s *hdfsStore) mkdirAll(ctx context.Context, name string, perm fs.FileMode) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.MkdirAll(name, hdfsMode(perm&^s.settings.umask)) })
}

func (s *hdfsStore) chmod(ctx context.Context, name string, perm fs.FileMode) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.Chmod(name, hdfsMode(perm)) })
}

func (s *hdfsStore) chown(ctx context.Context, name string, owner Owner) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.Chown(name, owner.User, owner.Group) })
}

// hdfsMode moves the sticky bit to its Unix place; the library sends modes as they are.
func hdfsMode(mode fs.FileMode) fs.FileMode {
	if mode&fs.ModeSticky != 0 {
		return mode.Perm() | 0o1000
	}
	return mode.Perm()
}

func (s *hdfsStore) rename(ctx context.Context, from, to string) error {
	return s.with(ctx, (&hdfsMove{from: from, to: to}).try)
}

// hdfsMove is a rename that can be tried again after a lost reply.
type hdfsMove struct {
	from, to string
	sent     bool
}

// try looks before it renames, because the library's rename overwrites.
func (m *hdfsMove) try(c *hdfsClient) error {
	err := c.checkFree(m.to)
	if m.sent && errors.Is(err, fs.ErrExist) {
		return c.checkFree(m.from) // if that is gone, the earlier try has worked
	} else if err != nil {
		return err
	}
	m.sent = true
	return c.Rename(m.from, m.to)
}

func (c *hdfsClient) checkFree(name string) error {
	_, err := c.Stat(name)
	if err == nil {
		return fs.ErrExist
	}
	return unlessMissing(err)
}

func (s *hdfsStore) remove(ctx context.Context, name string) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.Remove(name) })
}

func (s *hdfsStore) removeAll(ctx context.Context, name string) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.RemoveAll(name) })
}

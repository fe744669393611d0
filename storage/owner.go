package storage

import (
	"context"
	"errors"
	"os"
	"os/user"
	"strconv"
)

// Owner names a user and a group. An empty name stands for no change.
type Owner struct{ User, Group string }

// Chown gives p to an owner. On S3 it fails with errors.ErrUnsupported.
func (p Path) Chown(ctx context.Context, owner Owner) error {
	return p.wrap("set the owner of", p.store.chown(ctx, p.name, owner))
}

func (*s3Store) chown(context.Context, string, Owner) error { return errors.ErrUnsupported }

func (s *hdfsStore) chown(ctx context.Context, name string, owner Owner) error {
	return s.with(ctx, func(c *hdfsClient) error { return c.Chown(name, owner.User, owner.Group) })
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

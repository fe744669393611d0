package exportsnapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/hbmr/hbmr/storage"
)

// setAccess gives a file or folder the Owner and, unless that is 0, a mode. On a
// store that has neither, it does nothing.
func (o *Options) setAccess(ctx context.Context, path storage.Path, mode fs.FileMode) (err error) {
	if mode != 0 {
		err = path.Chmod(ctx, mode)
	}
	if err == nil && o.Owner != (storage.Owner{}) {
		err = path.Chown(ctx, o.Owner)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// folderMode lets the owner write, and whoever may read the files enter. It is 0 if Mode is.
func (o *Options) folderMode() fs.FileMode {
	if o.Mode == 0 {
		return 0
	}
	return 0o700 | o.Mode | o.Mode&0o444>>2
}

// makeFolder makes a folder and its missing parents with the access that was
// asked for, since HBase cannot move a file out of a folder that is not its own.
// Without such a wish it leaves that to the first file.
func (o *Options) makeFolder(ctx context.Context, folder storage.Path) error {
	if o.Mode == 0 && o.Owner == (storage.Owner{}) || folder == folder.Dir() {
		return nil
	}
	if _, err := folder.Stat(ctx); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := o.makeFolder(ctx, folder.Dir()); err != nil {
		return err
	}
	if err := folder.MkdirAll(ctx, 0o777); err != nil {
		return err
	}
	if err := o.setAccess(ctx, folder, o.folderMode()); err != nil {
		return errors.Join(err, folder.Remove(ctx)) // or the next run would take it as it is
	}
	return nil
}

// writeFile writes a small file with the access that was asked for.
func (o *Options) writeFile(ctx context.Context, path storage.Path, content []byte) error {
	if err := o.makeFolder(ctx, path.Dir()); err != nil {
		return err
	}
	if err := path.WriteFile(ctx, content, cmp.Or(o.Mode, 0o666)); err != nil {
		return err
	}
	return o.setAccess(ctx, path, o.Mode)
}

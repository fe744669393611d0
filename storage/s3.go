package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/conf"
)

// s3Store is one bucket. A folder is a prefix that some key has.
type s3Store struct {
	*s3Client
	scheme, bucket string
	encryption     encrypt.ServerSide
}

func newS3Store(config *conf.Config, scheme, bucket string) (_ store, err error) {
	if strings.Contains(bucket, ":") || s3utils.CheckValidBucketName(bucket) != nil {
		return nil, fmt.Errorf("an %[1]s:// URL is %[1]s://BUCKET/PATH, with a valid bucket name; "+
			"credentials and the endpoint go in the environment or in fs.s3a.* keys", scheme)
	}
	s, settings := &s3Store{scheme: scheme, bucket: bucket}, s3Config{config, bucket}
	if s.encryption, err = settings.encryption(); err == nil {
		s.s3Client, err = newS3Client(settings)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.url(), err)
	}
	return s, nil
}

func (s *s3Store) url() string { return s.scheme + "://" + s.bucket }

func keyOf(name string) string { return name[1:] }

func prefixOf(name string) string { return strings.TrimPrefix(keyOf(name)+"/", "/") }

func (s *s3Store) head(ctx context.Context, name string) (object minio.ObjectInfo, err error) {
	if name == "/" {
		return object, fs.ErrNotExist
	}
	err = s.retry(ctx, func() error {
		object, err = s.StatObject(ctx, s.bucket, keyOf(name), minio.StatObjectOptions{})
		return err
	})
	return object, err
}

// objects returns what lies under a folder: all of it, or the first limit entries.
func (s *s3Store) objects(ctx context.Context, name string, recursive bool, limit int) (objects []minio.ObjectInfo, err error) {
	options := minio.ListObjectsOptions{Prefix: prefixOf(name), Recursive: recursive, MaxKeys: limit, FetchOwner: new(false)}
	err = s.retry(ctx, func() error {
		objects = nil
		for object := range s.ListObjectsIter(ctx, s.bucket, options) {
			if objects = append(objects, object); object.Err != nil || len(objects) == limit {
				return object.Err
			}
		}
		return ctx.Err() // the library ends a cancelled listing as if it were whole
	})
	return objects, err
}

// find returns the object that a name stands for, or reports a folder. Some
// tools mark a folder with an empty object of its name.
func (s *s3Store) find(ctx context.Context, name string) (object minio.ObjectInfo, isFolder bool, err error) {
	object, err = s.head(ctx, name)
	if object.Size > 0 || unlessMissing(err) != nil {
		return object, false, err
	}
	children, listErr := s.objects(ctx, name, false, 1)
	if listErr != nil || len(children) > 0 || name == "/" {
		return object, true, listErr
	}
	return object, false, err
}

func (s *s3Store) stat(ctx context.Context, name string) (Info, error) {
	object, isFolder, err := s.find(ctx, name)
	if err != nil {
		return Info{}, err
	}
	if isFolder {
		return Info{Path: Path{s, name}, Mode: fs.ModeDir}, nil
	}
	return Info{Path: Path{s, name}, Size: object.Size, Modified: object.LastModified.Unix() * 1000}, nil
}

func (s *s3Store) list(ctx context.Context, name string) ([]Info, error) {
	objects, err := s.objects(ctx, name, false, 0)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		if info, err := s.stat(ctx, name); err != nil || info.IsDir() {
			return nil, err
		}
		return nil, errNotFolder
	}
	var infos []Info
	places := map[string]int{}
	for _, object := range objects {
		if object.Key == prefixOf(name) {
			continue // the folder's own marker
		}
		key, isFolder := strings.CutSuffix(object.Key, "/")
		info := Info{Path: Path{s, "/" + key}, Size: object.Size, Modified: object.LastModified.Unix() * 1000}
		if isFolder {
			info.Mode = fs.ModeDir
		}
		place, twice := places[key]
		if path.Clean(info.Path.name) != info.Path.name || key+"/" == prefixOf(name) || twice && infos[place].Size+info.Size > 0 {
			return nil, fmt.Errorf("no path can name the key %q, as it has an empty or dot element, "+
				"or is both file and folder; rename it", object.Key)
		}
		if twice {
			infos[place].Mode = fs.ModeDir
		} else {
			places[key], infos = len(infos), append(infos, info)
		}
	}
	return infos, nil
}

func (*s3Store) mkdirAll(context.Context, string, fs.FileMode) error { return nil }
func (*s3Store) chmod(context.Context, string, fs.FileMode) error    { return errors.ErrUnsupported }

func (*s3Store) chown(context.Context, string, Owner) error { return errors.ErrUnsupported }

func (*s3Store) rename(context.Context, string, string) error { return errors.ErrUnsupported }

func (s *s3Store) remove(ctx context.Context, name string) error {
	_, isFolder, err := s.find(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		// A store with real folders, such as SeaweedFS, still lists an emptied one in its parent.
		return s.deleteKey(ctx, prefixOf(name))
	} else if err != nil {
		return err
	}
	if !isFolder {
		return s.deleteKey(ctx, keyOf(name))
	}
	children, err := s.objects(ctx, name, true, 2)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.Key != prefixOf(name) {
			return syscall.ENOTEMPTY
		}
	}
	return s.deleteKey(ctx, prefixOf(name))
}

func (s *s3Store) removeAll(ctx context.Context, name string) error {
	objects, err := s.objects(ctx, name, true, 0)
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	folders := map[string]bool{prefixOf(name): true}
	for _, object := range objects {
		for i := len(prefixOf(name)); i < len(object.Key); i++ {
			if object.Key[i] == '/' {
				folders[object.Key[:i+1]] = true
			}
		}
		if !folders[object.Key] {
			group.Go(func() error { return s.deleteKey(groupCtx, object.Key) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(folders))) { // children before parents
		if err := s.deleteKey(ctx, folder); err != nil {
			return err
		}
	}
	return s.deleteKey(ctx, keyOf(name))
}

func (s *s3Store) deleteKey(ctx context.Context, key string) error {
	return unlessMissing(s.retry(ctx, func() error { return s.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{}) }))
}

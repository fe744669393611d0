package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/storage"
)

const (
	// maxManifest has room for about four million store files.
	maxManifest = 256 << 20
	// maxMetadata bounds every other file that is read whole.
	maxMetadata = 16 << 20
	// fileCalls is how many small calls to a file system run at once.
	fileCalls = 16
	// magic starts most of HBase's files that hold a protobuf.
	magic = "PBUF"
)

var errDamaged = errors.New("is damaged")

func readFile(ctx context.Context, path storage.Path, limit int64) ([]byte, error) {
	content, err := path.ReadFile(ctx, limit)
	return content, explain(err)
}

func decode(path storage.Path, content []byte, message proto.Message) error {
	if err := proto.Unmarshal(content, message); err != nil {
		return fmt.Errorf("%s %w: %w", path, errDamaged, err)
	}
	return nil
}

// readMarked returns what follows a file's magic.
func readMarked(ctx context.Context, path storage.Path) ([]byte, error) {
	content, err := readFile(ctx, path, maxMetadata)
	content, marked := bytes.CutPrefix(content, []byte(magic))
	if err == nil && !marked {
		err = fmt.Errorf("%s %w: it does not start with %s", path, errDamaged, magic)
	}
	return content, err
}

func readMessage(ctx context.Context, path storage.Path, message proto.Message) error {
	content, err := readMarked(ctx, path)
	if err != nil {
		return err
	}
	return decode(path, content, message)
}

// list takes a missing folder as an empty one, since S3 has no empty folders.
func list(ctx context.Context, folder storage.Path) ([]storage.Info, error) {
	entries, err := folder.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, explain(err)
}

// clusterID returns the id of the cluster that owns root, or "" if none does.
func clusterID(ctx context.Context, root storage.Path) (string, error) {
	var id pb.ClusterId
	if err := readMessage(ctx, root.Join("hbase.id"), &id); !errors.Is(err, fs.ErrNotExist) {
		return id.GetClusterId(), err
	}
	return "", nil
}

// CheckRoot proves that root is the root directory of the cluster with that id.
func CheckRoot(ctx context.Context, root storage.Path, id string) error {
	switch found, err := clusterID(ctx, root); {
	case err != nil:
		return err
	case found == "":
		return fmt.Errorf("%s has no hbase.id", root)
	case found != id:
		return fmt.Errorf("the hbase.id in %s is another cluster's", root)
	}
	return nil
}

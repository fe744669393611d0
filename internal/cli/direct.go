package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

const (
	rootDirKey = "hbase.rootdir"
	walDirKey  = "hbase.wal.dir"
)

// fileFlags have a reader go around the region servers.
type fileFlags struct {
	direct, snapshot bool
	root             string
	// all are the command's flags.
	all *pflag.FlagSet
}

func (f *fileFlags) register(flags *pflag.FlagSet) {
	f.all = flags
	flags.BoolVar(&f.direct, "direct", false, "flush the table and read the files of a temporary snapshot: much faster, but needs access to HBase's files")
	flags.BoolVar(&f.snapshot, "snapshot", false, "TABLE names a snapshot, whose files are read in place")
	flags.Func("rootdir", "read files under this root directory (`URL`): a stopped cluster's or, with --snapshot, an export's", func(text string) error {
		if f.root = text; text == "" {
			return errors.New("write a URL")
		}
		return nil
	})
}

// sourceTable checks a table's name and the selection, and then opens the
// table. The caller closes it.
func (a *app) sourceTable(ctx context.Context, name string, cells *selectionFlags) (table source.Table, err error) {
	selection, err := cells.selection()
	if err != nil {
		return table, err
	}
	switch files := &cells.files; {
	case files.direct && files.snapshot:
		err = usagef("--direct takes a snapshot and --snapshot reads one that exists; give one of the two")
	case selection.Authorizations != nil && files.root != "" && !files.direct:
		err = usagef("only a running cluster knows the names of visibility labels; leave out the authorizations, or --rootdir")
	case files.snapshot:
		table, err = a.openSnapshot(ctx, name, files.root)
	default:
		table, err = a.openTable(ctx, name, files)
	}
	table.Selection = selection
	return table, err
}

func (a *app) openSnapshot(ctx context.Context, name, url string) (source.Table, error) {
	if err := snapshot.CheckName(name); err != nil {
		return source.Table{}, usagef("%w; to read a table's files with no snapshot of your own, use --direct", err)
	}
	root, home, err := a.snapshotRoot(ctx, a.files, url)
	if err != nil {
		return source.Table{}, err
	}
	table, err := source.OpenSnapshot(ctx, root, name)
	table.Home = home
	return table, err
}

func (a *app) openTable(ctx context.Context, name string, files *fileFlags) (table source.Table, err error) {
	if table.Name, err = tableArgument(name); err != nil {
		return table, err
	}
	if files.root != "" && !files.direct {
		root, err := a.files.Resolve(files.root)
		if err != nil {
			return table, usage(err)
		}
		walRoot, err := a.walRoot(root)
		if err != nil {
			return table, usagef("%s: %w", walDirKey, err)
		}
		return source.OpenStopped(ctx, root, walRoot, table.Name)
	}
	if table.Client, err = a.connect(ctx, a.config); err != nil || !files.direct {
		return table, err
	}
	root, err := clusterRoot(ctx, table.Client, a.files, files.root)
	if err != nil {
		return table, err
	}
	if isSet(files.all, "dry-run") {
		a.log.Info("a dry run takes no snapshot, so its plan follows the regions")
		return table, nil
	}
	return source.OpenDirect(ctx, table.Client, root, table.Name, a.log)
}

// walRoot heeds the site files only if they are about root. They may describe a copy's target.
func (a *app) walRoot(root storage.Path) (storage.Path, error) {
	configured, _ := a.files.Resolve(a.config.Get(rootDirKey, ""))
	given := slices.ContainsFunc(a.cluster.properties, func(p property) bool { return p.key == walDirKey })
	if url := a.config.Get(walDirKey, ""); url != "" && (given || configured == root) {
		return a.files.Resolve(url)
	}
	return storage.Path{}, nil
}

// snapshotRoot returns the root directory at url, which needs no cluster, or else the cluster's, with the cluster.
func (a *app) snapshotRoot(ctx context.Context, files *storage.Resolver, url string) (storage.Path, *hbase.Client, error) {
	if url != "" {
		root, err := files.Resolve(url)
		return root, nil, usage(err)
	}
	client, err := a.connect(ctx, a.config)
	if err != nil {
		return storage.Path{}, nil, err
	}
	root, err := clusterRoot(ctx, client, files, "")
	return root, client, err
}

// clusterRoot returns a cluster's root directory, at url or else where its configuration says.
func clusterRoot(ctx context.Context, client *hbase.Client, files *storage.Resolver, url string) (root storage.Path, err error) {
	if url == "" {
		url = client.Config().Get(rootDirKey, "")
	}
	if url == "" {
		err = errors.New("its root directory is unknown")
	} else if root, err = files.Resolve(url); err == nil {
		err = snapshot.CheckRoot(ctx, root, client.ID())
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("find the files of %s: %w; give its site files with --conf, or -D%s=URL", client, err, rootDirKey)
	}
	return root, err
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/store"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/storage"
)

// tableMatters makes a table's faults failures only if the user named it.
func (e *examination) tableMatters() Status {
	if e.Table == nil {
		return No
	}
	return Failed
}

func (e *examination) chooseTable(ctx context.Context) (string, error) {
	if e.Table != nil {
		return e.describe(ctx, *e.Table)
	}
	tables, err := e.client.Tables(ctx)
	if err != nil {
		return "", err
	}
	err = errors.New("there is none that this user can see, so rights, --direct and --bulkload are not checked")
	for _, name := range tables {
		var detail string
		if detail, err = e.describe(ctx, name); err == nil {
			return detail + "; it stands in, since none was named", nil
		}
	}
	return "", err
}

func (e *examination) describe(ctx context.Context, name schema.TableName) (string, error) {
	regions, err := e.client.Regions(ctx, name)
	if err != nil {
		return "", err
	}
	e.name = name
	if table, err := e.client.Describe(ctx, name); err == nil {
		e.families = table.Families
	} else if !hbase.Denied(err) { // live reads and writes do without the schema
		return "", err
	}
	return fmt.Sprintf("%s, regions: %d", name, len(regions)), nil
}

func (e *examination) rights(ctx context.Context) (string, error) {
	security, err := e.client.Security(ctx)
	if err != nil {
		return "", err
	}
	var held []string
	for _, right := range []hbase.Right{hbase.Read, hbase.Write, hbase.Create, hbase.Admin} {
		may := true
		if security.Grants {
			if may, err = e.client.May(ctx, right, e.name, nil); err != nil {
				return "", err
			}
		}
		if may {
			held = append(held, right.String())
		} else {
			e.lacks = append(e.lacks, right)
		}
	}
	detail := "the cluster checks no grants"
	switch {
	case len(held) == 0:
		return "", fmt.Errorf("this user has no grant on all of %s; ask for R to read it, or W to write it", e.name)
	case security.Grants:
		detail = strings.Join(held, ", ") + " on " + e.name.String()
	}
	if security.Restricted() {
		detail += "; visibility labels may hide cells from this user"
	}
	return detail, nil
}

func (e *examination) findRoot(ctx context.Context) (string, error) {
	e.root, e.rootErr = e.FindRoot(ctx, e.client)
	if e.rootErr != nil {
		return "", e.rootErr
	}
	return e.root.String() + " is this cluster's root directory", nil
}

// direct takes no snapshot, since that would flush the table.
func (e *examination) direct(ctx context.Context) (string, error) {
	switch {
	case e.rootErr != nil:
		return "", errors.New("it needs the cluster's files; see above")
	case !e.Config.Bool("hbase.snapshot.enabled", true):
		return "", errors.New("it takes a snapshot, and hbase.snapshot.enabled is false")
	case slices.Contains(e.lacks, hbase.Admin):
		return "", fmt.Errorf("it takes a snapshot, which needs the grant A on %s", e.name)
	}
	for _, family := range e.families {
		if err := store.Check(family, false); err != nil {
			return "", err
		}
	}
	if err := e.readFiles(ctx); errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("%w; run as HBase's own user, or get read access to its root directory", err)
	} else if err != nil {
		return "", err
	}
	return "this user may take a snapshot of " + e.name.String() + " and read its files", nil
}

// readFiles enters the folders that a direct read needs, and reads from one of the table's files.
func (e *examination) readFiles(ctx context.Context) error {
	for _, folder := range []string{".hbase-snapshot", "archive"} {
		if _, err := e.root.Join(folder, "data").Stat(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	regions, err := e.root.Join("data", e.name.Namespace, e.name.Qualifier).List(ctx)
	if err != nil {
		return err
	}
	const regionsTried = 20
	for _, region := range regions[:min(len(regions), regionsTried)] {
		for _, family := range e.families {
			files, err := region.Path.Join(family.Name).List(ctx)
			if i := slices.IndexFunc(files, func(file storage.Info) bool { return !file.IsDir() && file.Size > 0 }); i >= 0 {
				err = readByte(ctx, files[i].Path)
				if err == nil {
					return nil
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // a compaction may have taken the file
				return err
			}
		}
	}
	return nil
}

func readByte(ctx context.Context, path storage.Path) error {
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(make([]byte, 1), 0)
	return err
}

func (e *examination) bulkLoad(ctx context.Context) (string, error) {
	if slices.Contains(e.lacks, hbase.Create) && slices.Contains(e.lacks, hbase.Admin) {
		return "", fmt.Errorf("it needs the grant C on %s", e.name)
	}
	err := sink.Table{Client: e.client, Name: e.name, Bulkload: true, Files: e.Files}.TryBulkLoad(ctx, e.Log)
	return "a file for " + e.name.String() + " was staged, and removed again", err
}

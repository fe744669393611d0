package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/pb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

var (
	regionFolder = regexp.MustCompile(`^[0-9a-f]+$`)
	editsFile    = regexp.MustCompile(`^-?[0-9]+$`)
)

// LoadStopped reads a table's folders in the root of a cluster that was stopped
// cleanly. walRoot is its hbase.wal.dir; if that is the zero Path, root must
// show that it holds the WALs.
func LoadStopped(ctx context.Context, root, walRoot storage.Path, name schema.TableName) (_ *Table, err error) {
	if name.System() {
		return nil, fmt.Errorf("%s is one of HBase's own tables, which only a running cluster can read", name)
	}
	s := stopped{Table: &Table{Root: root}, walRoot: walRoot, folder: root.Join("data", name.Namespace, name.Qualifier)}
	if err := s.load(ctx, name); err != nil {
		return nil, fmt.Errorf("read the files of %s: %w", name, err)
	}
	return s.Table, nil
}

type stopped struct {
	*Table
	walRoot, folder storage.Path
}

func (s stopped) load(ctx context.Context, name schema.TableName) (err error) {
	if s.Schema, err = s.readSchema(ctx); err != nil {
		return err
	}
	s.Schema.Name = name // the folder decides, as it does for the files
	if s.walRoot == (storage.Path{}) {
		if s.walRoot, err = s.Root, s.checkHoldsWALs(ctx); err != nil {
			return err
		}
	}
	if err := s.checkWALs(ctx); err != nil {
		return err
	}
	if s.ClusterID, err = clusterID(ctx, s.Root); err != nil {
		return err
	}
	regions, err := s.servingRegions(ctx)
	if err != nil {
		return err
	}
	if err := s.setRegions(regions); err != nil {
		return fmt.Errorf("%s: %w; the table needs HBCK2", s.folder, err)
	}
	return inParallel(ctx, len(regions), func(ctx context.Context, i int) error { return s.readRegion(ctx, regions[i]) })
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fileCalls)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// readSchema takes the newest descriptor that was written to its end.
func (s stopped) readSchema(ctx context.Context) (*schema.Table, error) {
	entries, err := list(ctx, s.folder.Join(".tabledesc"))
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("there is no table in %s; check the name, and add --snapshot if it is a snapshot's", s.folder)
	for _, entry := range slices.Backward(entries) {
		rest, isDescriptor := strings.CutPrefix(entry.Path.Base(), ".tableinfo")
		if !isDescriptor {
			continue
		}
		if parts := strings.Split(rest, "."); len(parts) == 3 && parts[2] != fmt.Sprint(entry.Size) { // .SEQUENCE.LENGTH
			err = fmt.Errorf("%s %w: it has %d bytes", entry.Path, errDamaged, entry.Size)
			continue
		}
		var message pb.TableSchema
		if err := readMessage(ctx, entry.Path, &message); err != nil {
			return nil, err
		}
		return descriptor.Table(&message), nil
	}
	return nil, err
}

func (s stopped) checkHoldsWALs(ctx context.Context) error {
	for _, name := range []string{"WALs", "oldWALs"} {
		if _, err := s.Root.Join(name).Stat(ctx); !errors.Is(err, fs.ErrNotExist) {
			return explain(err)
		}
	}
	return fmt.Errorf("%s has no WALs or oldWALs folder, so nothing shows that its edits were flushed; "+
		"give their place as -Dhbase.wal.dir=URL, or the root itself if you know that they were", s.Root)
}

// checkWALs relies on a region server moving its WALs to oldWALs when it stops
// cleanly. One that runs always has a WAL.
func (s stopped) checkWALs(ctx context.Context) error {
	servers, err := list(ctx, s.walRoot.Join("WALs"))
	if err != nil {
		return err
	}
	for _, server := range servers {
		if !server.IsDir() {
			continue
		}
		logs, err := list(ctx, server.Path)
		if err != nil {
			return err
		}
		if len(logs) > 0 {
			return unflushed(server.Path)
		}
	}
	return nil
}

func unflushed(path storage.Path) error {
	return fmt.Errorf("%s may hold unflushed edits, so the cluster is running or did not stop cleanly; "+
		"use --direct on a running cluster, or start it and stop it cleanly", path)
}

// servingRegions leaves out the parents of splits and merges, which stay on
// disk for a while. Their .regioninfo does not say so, but a region's id is
// always above its parents'.
func (s stopped) servingRegions(ctx context.Context) ([]Region, error) {
	entries, err := list(ctx, s.folder)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e storage.Info) bool { return !e.IsDir() || !regionFolder.MatchString(e.Path.Base()) })
	infos := make([]*pb.RegionInfo, len(entries))
	err = inParallel(ctx, len(entries), func(ctx context.Context, i int) (err error) {
		infos[i], err = s.readRegionInfo(ctx, entries[i].Path)
		return err
	})
	if err != nil {
		return nil, err
	}
	var found []datedRegion
	for i, info := range infos {
		if info != nil && !info.GetSplit() {
			found = append(found, datedRegion{newRegion(entries[i].Path.Base(), info), info.GetRegionId()})
		}
	}
	serving := newest(found)
	return serving, s.checkReplaced(ctx, found, serving)
}

// checkReplaced refuses the remains of a failed split or merge, which would pass
// for the newer region. A true child starts from its parents' last sequence id.
func (s stopped) checkReplaced(ctx context.Context, all []datedRegion, serving []Region) error {
	return inParallel(ctx, len(all), func(ctx context.Context, i int) error {
		parent := all[i].Region
		first := sort.Search(len(serving), func(j int) bool { return serving[j].Rows.StopsAfter(parent.Rows.Start) })
		for _, child := range serving[first:] {
			if child.Name == parent.Name || !parent.Rows.StopsAfter(child.Rows.Start) {
				break
			}
			parentID, parentErr := s.lastSequenceID(ctx, parent)
			childID, childErr := s.lastSequenceID(ctx, child)
			if err := cmp.Or(parentErr, childErr); err != nil {
				return err
			}
			if parentID > childID {
				return fmt.Errorf("%s overlaps the newer region %s but was in use after it, so only hbase:meta can say which counts; "+
					"start the cluster and use --direct, or repair the table with HBCK2", s.folder.Join(parent.Name), child.Name)
			}
		}
		return nil
	})
}

// lastSequenceID returns the id that a region noted when it last opened or closed, or 0.
func (s stopped) lastSequenceID(ctx context.Context, region Region) (last int64, _ error) {
	files, err := s.recoveredEdits(ctx, region)
	for _, file := range files {
		if digits, found := strings.CutSuffix(file.Path.Base(), ".seqid"); found {
			id, _ := strconv.ParseInt(digits, 10, 64) // HBase ignores other names too
			last = max(last, id)
		}
	}
	return last, err
}

// recoveredEdits lists that folder of a region, under both roots.
func (s stopped) recoveredEdits(ctx context.Context, region Region) (files []storage.Info, _ error) {
	name := s.Schema.Name
	for _, root := range slices.Compact([]storage.Path{s.Root, s.walRoot}) {
		found, err := list(ctx, root.Join("data", name.Namespace, name.Qualifier, region.Name, "recovered.edits"))
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// readRegionInfo returns nil for the remains of a region, with no family left.
func (s stopped) readRegionInfo(ctx context.Context, folder storage.Path) (*pb.RegionInfo, error) {
	path := folder.Join(".regioninfo")
	content, err := readMarked(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		entries, listErr := list(ctx, folder)
		if listErr == nil && !slices.ContainsFunc(entries, func(e storage.Info) bool {
			return slices.Contains(s.Schema.FamilyNames(), e.Path.Base())
		}) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	content, _ = protowire.ConsumeBytes(content) // a bad length leaves none, which decode refuses
	info := &pb.RegionInfo{}
	return info, decode(path, content, info)
}

func (s stopped) readRegion(ctx context.Context, region Region) error {
	edits, err := s.recoveredEdits(ctx, region)
	if err != nil {
		return err
	}
	for _, file := range edits {
		if editsFile.MatchString(file.Path.Base()) && file.Size > 0 {
			return unflushed(file.Path)
		}
	}
	for _, family := range s.Schema.Families {
		files, err := s.readStore(ctx, region.Name, family)
		if err != nil {
			return err
		}
		region.Stores[family.Name] = files
	}
	return nil
}

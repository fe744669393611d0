package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"regexp"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// A snapshot's folder holds these two files.
const (
	InfoFile     = ".snapshotinfo"
	ManifestFile = "data.manifest"
)

// Snapshot is a finished snapshot.
type Snapshot struct {
	Table
	Name string
	// Files has each HFile that the manifest needs, once. That includes MOB
	// files and those of split parents.
	Files []StoreFile
	// MOBLinks are the empty files, as paths under a root, that HBase 2.6 looks
	// for in the place of the MOB files that a clone links to.
	MOBLinks []string
	// Manifest is the content of ManifestFile.
	Manifest []byte

	info *pb2.SnapshotInfo
}

var legalName = regexp.MustCompile(`^[_\pL\p{Nd}\p{Nl}][-._\pL\p{Nd}\p{Nl}]*$`)

// CheckName reports whether HBase allows a snapshot of this name.
func CheckName(name string) error {
	if !legalName.MatchString(name) {
		return fmt.Errorf("%q is not a snapshot's name: write letters, digits, '_', '-' and '.'", name)
	}
	return nil
}

// Folder returns the folder that holds the snapshots of a root.
func Folder(root storage.Path) storage.Path { return root.Join(".hbase-snapshot") }

// Load reads a snapshot's description and manifest.
func Load(ctx context.Context, root storage.Path, name string) (*Snapshot, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	s := &Snapshot{Root: root, Name: name, info: &pb2.SnapshotInfo{}}
	folder := Folder(root).Join(name)
	content, err := readFile(ctx, folder.Join(InfoFile), maxMetadata)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no snapshot %s in %s; check the name and the root directory", name, Folder(root))
	}
	if err == nil {
		err = decode(folder.Join(InfoFile), content, s.info)
	}
	if err == nil {
		err = s.load(ctx, folder)
	}
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", name, err)
	}
	return s, nil
}

func (s *Snapshot) load(ctx context.Context, folder storage.Path) (err error) {
	switch version := s.info.GetVersion(); {
	case version < 2:
		return errors.New("it has the layout of HBase 0.98 and before (manifest v1); clone it and take a new snapshot")
	case version > 2:
		return fmt.Errorf("its manifest has the unknown version %d", version)
	}
	if _, err := folder.Join("_CORRUPTED").Stat(ctx); err == nil {
		return errors.New("HBase has marked it as corrupt; take a new one")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return explain(err)
	}
	if s.ClusterID, err = clusterID(ctx, s.Root); err != nil {
		return err
	}
	if s.Manifest, err = readFile(ctx, folder.Join(ManifestFile), maxManifest); err != nil {
		return err
	}
	var manifest pb2.SnapshotManifest
	if err := decode(folder.Join(ManifestFile), s.Manifest, &manifest); err != nil {
		return err
	}
	s.Schema = descriptor.Table(manifest.Schema)
	if s.info.GetType() != pb.SnapshotDescription_SKIPFLUSH {
		s.Taken = time.UnixMilli(s.info.GetCreatedMs())
	}

	if _, err := schema.ParseTableName(s.Schema.Name.String()); err != nil {
		return fmt.Errorf("%s %w: %w", folder.Join(ManifestFile), errDamaged, err)
	}

	var serving []Region
	seen := map[string]bool{}
	for _, listed := range manifest.Regions {
		if listed.Info.GetReplicaId() != 0 {
			continue
		}
		region := newRegion(encodedName(s.Schema.Name, listed.Info.StartKey, listed.Info.GetRegionId()), listed.Info)
		for _, family := range listed.Families {
			at := place{s.Schema.Name, region.Name, string(family.Name)}
			for _, entry := range family.Files {
				file, err := s.listedFile(ctx, at, entry)
				if err != nil {
					return err
				}
				region.Stores[at.family] = append(region.Stores[at.family], file)
				if file.isMOB() && file.at != at {
					s.MOBLinks = append(s.MOBLinks, path.Join("archive", at.folder(), file.Name))
				}
				if !seen[file.home] {
					seen[file.home], s.Files = true, append(s.Files, file)
				}
			}
		}
		if !listed.Info.GetSplit() && region.Name != mobRegion(s.Schema.Name) {
			serving = append(serving, region)
		}
	}
	if err := s.setRegions(serving); err != nil {
		return fmt.Errorf("%s %w: %w", folder.Join(ManifestFile), errDamaged, err)
	}
	return nil
}

func (s *Snapshot) listedFile(ctx context.Context, at place, entry *pb2.SnapshotManifest_File) (StoreFile, error) {
	file, err := newStoreFile(s.Root, at, entry.GetName())
	if err == nil && file.isReference() {
		err = file.setReference(entry.Reference)
	}
	if err != nil {
		return file, err
	}
	file.Size = int64(min(entry.GetSize(), math.MaxInt64))
	err = file.measure(ctx)
	return file, err
}

// CheckExpiry refuses a snapshot past its TTL, as HBase does, since a master
// may delete it and its files at any moment.
func (s *Snapshot) CheckExpiry(now time.Time) error {
	created, ttl := s.info.GetCreatedMs(), s.info.GetTtlSeconds()
	if created <= 0 || ttl <= 0 || ttl > (now.UnixMilli()-created-1)/1000 {
		return nil
	}
	return fmt.Errorf("snapshot %s expired at %s, by its TTL; take a new one, or copy it with exportsnapshot --no-source-verify --reset-ttl",
		s.Name, time.UnixMilli(created+ttl*1000).UTC().Format(time.RFC3339))
}

// Info returns the content of InfoFile for a copy under that name.
func (s *Snapshot) Info(name string, keepTTL bool) ([]byte, error) {
	info := proto.CloneOf(s.info)
	if info.Name = &name; !keepTTL {
		info.TtlSeconds = new(int64(0))
	}
	return proto.Marshal(info)
}

package snapshot

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

const trackerKey = "hbase.store.file-tracker.impl"

var trackerFile = regexp.MustCompile(`^f[12](?:\.([0-9]{1,18}))?$`)

// readStore returns the files that a server would open for a family.
func (s stopped) readStore(ctx context.Context, region string, family schema.Family) ([]StoreFile, error) {
	if err := schema.CheckFamilyName(family.Name); err != nil {
		return nil, err
	}
	folder := s.folder.Join(region, family.Name)
	entries, err := s.storeEntries(ctx, folder, family)
	if err != nil {
		return nil, err
	}
	files := make([]StoreFile, len(entries))
	for i, entry := range entries {
		file := &files[i]
		if *file, err = newStoreFile(s.Root, place{s.Schema.Name, region, family.Name}, entry.GetName()); err != nil {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
		if file.isReference() {
			var reference pb.Reference
			if err := readMessage(ctx, folder.Join(file.Name), &reference); err != nil {
				return nil, err
			}
			if err := file.setReference(&reference); err != nil {
				return nil, fmt.Errorf("%s: %w", folder, err)
			}
		} else if !strings.Contains(file.Name, "=") { // a link has no length of its own
			file.Size = int64(min(entry.GetSize(), math.MaxInt64))
		}
		if err := file.measure(ctx); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// storeEntries asks the family's store file tracker. A migration reads from its source.
func (s stopped) storeEntries(ctx context.Context, folder storage.Path, family schema.Family) ([]*pb2.StoreFileList_File, error) {
	setting := func(key string) string {
		return cmp.Or(family.Configuration.Get(key, ""), family.Attributes.Get(key, ""),
			s.Schema.Attributes.Get(key, ""), s.Schema.Configuration.Get(key, ""), "DEFAULT")
	}
	tracker := setting(trackerKey)
	if strings.EqualFold(tracker, "MIGRATION") || strings.HasSuffix(tracker, ".MigrationStoreFileTracker") {
		tracker = setting("hbase.store.file-tracker.migration.src.impl")
	}
	switch {
	case strings.EqualFold(tracker, "FILE") || strings.HasSuffix(tracker, ".FileBasedStoreFileTracker"):
		return trackedEntries(ctx, folder)
	case strings.EqualFold(tracker, "DEFAULT") || strings.HasSuffix(tracker, ".DefaultStoreFileTracker"):
		return listedEntries(ctx, folder)
	}
	return nil, fmt.Errorf("family %q has the unknown store file tracker %q; read a snapshot instead", family.Name, tracker)
}

func listedEntries(ctx context.Context, folder storage.Path) (entries []*pb2.StoreFileList_File, _ error) {
	listing, err := list(ctx, folder)
	for _, info := range listing {
		// Hidden files are Hadoop's checksums on a local disk.
		if name := info.Path.Base(); !info.IsDir() && name[0] != '.' {
			entries = append(entries, &pb2.StoreFileList_File{Name: &name, Size: new(uint64(info.Size))})
		}
	}
	return entries, err
}

// trackedEntries reads the newest whole list. Each opening of the store starts
// a generation of two files, which it writes in turn.
func trackedEntries(ctx context.Context, folder storage.Path) ([]*pb2.StoreFileList_File, error) {
	listing, err := list(ctx, folder.Join(".filelist"))
	if err != nil {
		return nil, err
	}
	generations := map[int64][]storage.Path{}
	for _, info := range listing {
		if parts := trackerFile.FindStringSubmatch(info.Path.Base()); parts != nil {
			generation, _ := strconv.ParseInt(parts[1], 10, 64) // none is 0
			generations[generation] = append(generations[generation], info.Path)
		}
	}
	for _, generation := range slices.Backward(slices.Sorted(maps.Keys(generations))) {
		var latest *pb2.StoreFileList
		for _, path := range generations[generation] {
			files, err := readFileList(ctx, path)
			if err != nil {
				return nil, err
			}
			if files != nil && (latest == nil || files.GetTimestamp() > latest.GetTimestamp()) {
				latest = files
			}
		}
		if latest != nil {
			return latest.Files, nil
		}
	}
	untracked, err := listedEntries(ctx, folder)
	if err == nil && len(untracked) > 0 {
		err = fmt.Errorf("%s has store files but no whole list of them in .filelist; rebuild it with HBCK2", folder)
	}
	return nil, err
}

// readFileList returns nil for a list that was not written to its end.
func readFileList(ctx context.Context, path storage.Path) (*pb2.StoreFileList, error) {
	content, err := readFile(ctx, path, maxMetadata)
	if err != nil || len(content) < 8 {
		return nil, err
	}
	length := int(binary.BigEndian.Uint32(content))
	if length <= maxMetadata && len(content) < 8+length {
		return nil, nil
	}
	if length > maxMetadata || crc32.ChecksumIEEE(content[4:4+length]) != binary.BigEndian.Uint32(content[4+length:]) {
		return nil, fmt.Errorf("%s %w: its checksum is wrong", path, errDamaged)
	}
	files := &pb2.StoreFileList{}
	if err := decode(path, content[4:4+length], files); err != nil {
		return nil, err
	}
	if files.GetVersion() > 1 {
		return nil, fmt.Errorf("%s has the unknown version %d", path, files.GetVersion())
	}
	return files, nil
}

package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/tests3"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func resolve(t *testing.T, config *conf.Config, url string) storage.Path {
	files := storage.NewResolver(config)
	t.Cleanup(func() { must(t, files.Close()) })
	path, err := files.Resolve(url)
	must(t, err)
	return path
}

func localRoot(t *testing.T) storage.Path { return resolve(t, &conf.Config{}, "file://"+t.TempDir()) }

func somePlace() place {
	return place{schema.TableName{Namespace: "default", Qualifier: "t"}, "aa", "d"}
}

func TestNamesLeadToTheirFiles(t *testing.T) {
	for name, want := range map[string]string{
		"f1":                   "data/default/t/aa/d/f1",
		"f1_SeqId_7_.bb":       "data/default/t/bb/d/f1_SeqId_7_",
		"a-1.b=cc-f1":          "data/default/a-1.b/cc/d/f1",
		"ns=a-1.b=cc-f1.bb":    "data/ns/a-1.b/cc/d/f1",
		"ns=other=cc-f1_ee055": "data/ns/other/cc/d/f1_ee055",
	} {
		file, err := newStoreFile(storage.Path{}, somePlace(), name)
		if err != nil || file.home != want || file.isReference() != strings.HasSuffix(name, ".bb") {
			t.Errorf("%s leads to %s, %v; want %s", name, file.home, err, want)
		}
	}
}

func TestNoNameLeadsOutOfItsFolder(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"..", "/", ".", "=", "-", ":", "a", "a", "a=a-a"}), 0, 4),
		func(parts []string) string { return strings.Join(parts, "") })
	orPlain := rapid.OneOf(rapid.Just("a"), text)
	rapid.Check(t, func(t *rapid.T) {
		at := place{schema.TableName{Namespace: orPlain.Draw(t, "namespace"), Qualifier: orPlain.Draw(t, "table")}, "aa", orPlain.Draw(t, "family")}
		file, err := newStoreFile(storage.Path{}, at, orPlain.Draw(t, "name"))
		if parts := strings.Split(file.home, "/"); err == nil && (len(parts) != 6 || parts[0] != "data") {
			t.Fatalf("led to %s", file.home)
		}
	})
}

func TestReadsFollowAFileToTheArchive(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	c, s3 := testcluster.Main(t), tests3.Fake(t, nil)
	content := bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	for _, root := range []storage.Path{
		localRoot(t),
		resolve(t, &conf.Config{}, fmt.Sprintf("%s/moves/%d", c.HDFS, os.Getpid())),
		resolve(t, s3.Configure(&conf.Config{}), s3.URL()+"/root"),
	} {
		ctx := t.Context()
		entry, err := newStoreFile(root, somePlace(), "f1")
		must(t, err)
		must(t, entry.Paths()[0].WriteFile(ctx, content, 0o666))
		streamed, err := entry.Open(ctx)
		must(t, err)
		probed, err := entry.Open(ctx)
		must(t, err)

		must(t, entry.Archived(root).Dir().MkdirAll(ctx, 0o777))
		if err := entry.Paths()[0].Rename(ctx, entry.Archived(root)); errors.Is(err, errors.ErrUnsupported) {
			must(t, errors.Join(entry.Archived(root).WriteFile(ctx, content, 0o666), entry.Paths()[0].Remove(ctx)))
		} else {
			must(t, err)
		}
		stream, piece := streamed.Stream(5, int64(len(content))), make([]byte, 100)
		rest, err := io.ReadAll(stream)
		must(t, err)
		_, err = probed.ReadAt(piece, 7)
		must(t, errors.Join(err, stream.Close(), streamed.Close(), probed.Close()))
		if !bytes.Equal(rest, content[5:]) || !bytes.Equal(piece, content[7:107]) {
			t.Errorf("%s: read other bytes after the move", root)
		}

		must(t, root.RemoveAll(ctx))
		if _, err := entry.Open(ctx); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), entry.String()) {
			t.Errorf("want the missing file named, got %v", err)
		}
	}
}

func TestFaultySnapshotsAreRefused(t *testing.T) {
	table := &pb.TableName{Namespace: []byte("default"), Qualifier: []byte("t")}
	manifest := func(file string, borders ...string) []byte {
		m := &pb2.SnapshotManifest{Schema: &pb.TableSchema{TableName: table}}
		for rows := range slices.Chunk(borders, 2) {
			m.Regions = append(m.Regions, &pb2.SnapshotManifest_Region{
				Info:     &pb.RegionInfo{RegionId: new(uint64(1)), TableName: table, StartKey: []byte(rows[0]), EndKey: []byte(rows[1])},
				Families: []*pb2.SnapshotManifest_Family{{Name: []byte("d"), Files: []*pb2.SnapshotManifest_File{{Name: &file, Size: new(uint64(1))}}}},
			})
		}
		content, err := proto.Marshal(m)
		must(t, err)
		return content
	}
	whole := manifest("f1", "", "")
	for _, fault := range []struct {
		want     string
		version  int32
		manifest []byte
		marker   string
	}{
		{"manifest v1", 0, whole, "other"},
		{"unknown version 3", 3, whole, "other"},
		{"marked it as corrupt", 2, whole, "_CORRUPTED"},
		{"data.manifest is damaged", 2, whole[:len(whole)-1], "other"},
		{"hole or an overlap at row ''", 2, manifest("f1"), "other"},
		{"hole or an overlap at row 'm'", 2, manifest("f1", "", "m"), "other"},
		{"hole or an overlap at row 'm'", 2, manifest("f1", "k", "", "", "m"), "other"},
		{"not the name of a store file", 2, manifest("../../../../../../hbase.id", "", ""), "other"},
		{"has no split row", 2, manifest("f1.bb", "", ""), "other"},
	} {
		root := localRoot(t)
		info, err := proto.Marshal(&pb2.SnapshotInfo{Name: new("s"), Version: &fault.version})
		must(t, err)
		for name, content := range map[string][]byte{InfoFile: info, ManifestFile: fault.manifest, fault.marker: nil} {
			must(t, Folder(root).Join("s", name).WriteFile(t.Context(), content, 0o600))
		}
		if _, err := Load(t.Context(), root, "s"); err == nil || !strings.Contains(err.Error(), fault.want) {
			t.Errorf("want %q, got %v", fault.want, err)
		}
	}
}

func TestTrackerReadsTheNewestWholeList(t *testing.T) {
	list := func(timestamp uint64, name string) []byte {
		message, err := proto.Marshal(&pb2.StoreFileList{Timestamp: &timestamp, Files: []*pb2.StoreFileList_File{{Name: &name, Size: new(uint64(1))}}})
		must(t, err)
		return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...), crc32.ChecksumIEEE(message))
	}
	folder := localRoot(t)
	for name, content := range map[string][]byte{"f1.9": list(9, "a"), "f1.10": list(2, "b"), "f2.10": list(1, "c"), "f1.11": list(3, "d")[:10]} {
		must(t, folder.Join(".filelist", name).WriteFile(t.Context(), content, 0o600))
	}
	if entries, err := trackedEntries(t.Context(), folder); err != nil || len(entries) != 1 || entries[0].GetName() != "b" {
		t.Errorf("got %v, %v; want b", entries, err)
	}
	must(t, folder.Join(".filelist", "f2.11").WriteFile(t.Context(), bytes.Replace(list(4, "x"), []byte("x"), []byte("y"), 1), 0o600))
	if _, err := trackedEntries(t.Context(), folder); !errors.Is(err, errDamaged) {
		t.Errorf("want a damaged list, got %v", err)
	}
}

func TestParentsOfSplitsAndMergesAreLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		serving := []datedRegion{{Region{Name: "0"}, 0}}
		var parents []datedRegion
		for step, key := range rapid.SliceOfN(rapid.ByteRange(1, 12), 0, 20).Draw(t, "keys") {
			row := []byte{key}
			i := slices.IndexFunc(serving, func(r datedRegion) bool { return r.Rows.Contains(row) })
			from, ranges := i, serving[i].Rows.Cut([][]byte{row})
			if len(ranges) == 1 { // the row is a border already
				from, ranges = i-1, []cell.Range{{Start: serving[i-1].Rows.Start, Stop: serving[i].Rows.Stop}}
			}
			if rapid.Bool().Draw(t, "left behind") {
				parents = append(parents, serving[from:i+1]...)
			}
			var children []datedRegion
			for _, rows := range ranges {
				children = append(children, datedRegion{Region{Name: fmt.Sprint(step+1, rows), Rows: rows}, uint64(step + 1)})
			}
			serving = slices.Replace(serving, from, i+1, children...)
		}
		got := newest(slices.Concat(parents, serving))
		if !slices.EqualFunc(got, serving, func(a Region, b datedRegion) bool { return a.Name == b.Name }) {
			t.Fatalf("got %v, want %v", got, serving)
		}
	})
}

func TestRemainsOfAFailedMergeAreNotTakenForTheTable(t *testing.T) {
	root, name := localRoot(t), somePlace().table
	write := func(file string, content []byte) {
		must(t, root.Join("data/default/t", file).WriteFile(t.Context(), content, 0o600))
	}
	marshal := func(message proto.Message) []byte {
		content, err := proto.Marshal(message)
		must(t, err)
		return content
	}
	write(".tabledesc/.tableinfo.0000000001", append([]byte(magic), marshal(descriptor.TableProto(&schema.Table{Name: name}))...))
	for id, rows := range []cell.Range{{Stop: []byte("m")}, {Start: []byte("m")}, {}} {
		info := &pb.RegionInfo{RegionId: new(uint64(id)), TableName: descriptor.NameProto(name), StartKey: rows.Start, EndKey: rows.Stop}
		write(fmt.Sprint(id, "/.regioninfo"), protowire.AppendBytes([]byte(magic), marshal(info)))
		write(fmt.Sprint(id, "/recovered.edits/9.seqid"), nil)
	}
	if table, err := LoadStopped(t.Context(), root, root, name); err != nil || len(table.Regions) != 1 {
		t.Fatalf("want the merged region, got %v, %v", table, err)
	}
	write("1/recovered.edits/10.seqid", nil)
	if _, err := LoadStopped(t.Context(), root, root, name); err == nil || !strings.Contains(err.Error(), "t/1 overlaps the newer region 2") {
		t.Errorf("want a refusal, got %v", err)
	}
}

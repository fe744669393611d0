package cli

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/hashfolder"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/storage"
)

// newHashDir returns the URL of a local folder that does not exist yet.
func newHashDir(t *testing.T) string { return "file://" + filepath.Join(t.TempDir(), "hashes") }

// readHashes returns a local folder's manifest, as far as Java has it, and its batches.
func readHashes(t *testing.T, url string) (hashfolder.Manifest, []hashfolder.Batch) {
	t.Helper()
	path, err := storage.NewResolver(&conf.Config{}).Resolve(url)
	must(t, err)
	folder, err := hashfolder.Open(t.Context(), path)
	must(t, err)
	var batches []hashfolder.Batch
	for batch, err := range folder.Batches(t.Context(), nil) {
		must(t, err)
		batches = append(batches, batch)
	}
	folder.Ours = nil
	return folder.Manifest, batches
}

func TestOurHashesEqualJavas(t *testing.T) {
	c := testcluster.Main(t)
	awkward := c.Awkward(t, "hashes", 1)
	regions := c.Regions(t, awkward)
	// Java's raw scan can hang a server on an empty qualifier, so this table has none.
	marked := c.TableName(t, "")
	c.CreateTable(t, testcluster.Table{
		Name: marked, Splits: [][]byte{[]byte("m"), []byte("n")},
		Families: []testcluster.Family{{Name: "d", Settings: map[string]string{"KEEP_DELETED_CELLS": "TRUE"}}},
	})
	c.Write(t, marked,
		testcluster.Cell{Row: []byte("a"), Family: "d", Qualifier: []byte("q"), Timestamp: 1, Value: []byte("hidden")},
		testcluster.Cell{Row: []byte("a"), Family: "d", Qualifier: []byte("q"), Timestamp: 2, Type: testcluster.DeleteColumn},
		testcluster.Cell{Row: []byte("z"), Family: "d", Qualifier: []byte("q"), Timestamp: 3, Type: testcluster.Delete})

	for name, args := range map[string][]string{
		"defaults": {awkward},
		"every option": {
			"--batchsize=300", "--numhashfiles=2", "--versions=3", "--families=b,a", "--scanbatch=2", "--ignoreTimestamps=true",
			"--starttime=1", "--endtime=4000000000000", "--startrow=" + hex.EncodeToString(regions[1].Start) + "00",
			"--stoprow=" + hex.EncodeToString(regions[3].Start) + "ff", awkward,
		},
		"raw, with an empty region": {"--rawScan=true", "--numhashfiles=9", marked},
	} {
		t.Run(name, func(t *testing.T) {
			javas, tuning := newHashDir(t), []string{}
			if name == "every option" {
				tuning = []string{"-Dmapreduce.output.fileoutputformat.compress=true", "-Dmapreduce.output.fileoutputformat.compress.type=BLOCK"}
			}
			c.RunTool(t, "HashTable", slices.Concat(tuning, args, []string{javas})...)
			wantManifest, want := readHashes(t, javas)
			for _, way := range []string{"--parallel=1", "--direct"} {
				ours := newHashDir(t)
				o := hbmr(t, c, slices.Concat([]string{"org.apache.hadoop.hbase.mapreduce.HashTable", way}, args, []string{ours})...).want(t, exitDone)
				manifest, got := readHashes(t, ours)
				if !reflect.DeepEqual(manifest, wantManifest) {
					t.Errorf("%s: our manifest is %+v, and Java's %+v", way, manifest, wantManifest)
				}
				if len(want) < 3 || !reflect.DeepEqual(got, want) || o.counter("HASHES_WRITTEN") != int64(len(want)) {
					t.Errorf("%s: our %d hashes are not Java's %d", way, len(got), len(want))
				}
				if _, err := os.Stat(filepath.Join(ours[len("file://"):], "_pieces")); err == nil {
					t.Errorf("%s: the pieces are left", way)
				}
			}
		})
	}
}

func TestJavasCheckingToolsRefuseWrongUsage(t *testing.T) {
	for want, args := range map[string][]string{
		"in hex":             {"hashtable", "--startrow=row1", "t", "dir"},
		"comes after":        {"hashtable", "--startrow=62", "--stoprow=61", "t", "dir"},
		"from 1 up":          {"hashtable", "--batchsize=0", "t", "dir"},
		"unknown flag":       {"hashtable", "--sample=1%", "t", "dir"},
		"true or false":      {"synctable", "--dryrun=yes", "dir", "a", "b"},
		"sync.table.dry.run": {"SyncTable", "-Dsync.table.dry.run=true", "dir", "a", "b"},
		"--sourcezkcluster":  {"synctable", "--sourcezkcluster=localhost:port", "dir", "a", "b"},
		"--peerSnapshotName": {"verifyrep", "--peerFSAddress=file:///", "1", "t"},
		"verifyrep.families": {"VerifyReplication", "-Dverifyrep.families=d", "1", "t"},
	} {
		hbmr(t, nil, args...).want(t, exitUsage, want)
	}
}

// Package since is the file in which a series of incremental runs keeps how far
// it has got.
package since

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/google/renameio/v2"

	"github.com/hbmr/hbmr/internal/manifest"
)

const (
	// version rises only when an older reader would go wrong.
	version = 1
	// maxSize has room for a selection of thousands of ranges.
	maxSize = 16 << 20
)

// Series says which runs may share a file. Any other would skip cells that it never had.
type Series struct {
	Table string `json:"table"`
	// ClusterID is "" where the source is read with no cluster.
	ClusterID string         `json:"clusterId,omitempty"`
	Selection manifest.Scope `json:"selection"`
	// Target names a copy's table, cluster and renamed families, and is "" for exports.
	Target string `json:"target,omitempty"`
	// TargetLineage is that of a copy's table after the last run that wrote to it.
	TargetLineage Lineage `json:"targetLineage,omitzero"`
}

// Lineage is the stored form of hbase.Lineage.
type Lineage struct {
	Enabled int64 `json:"enabled"`
	Opened  int64 `json:"opened"`
}

// File is the file's content.
type File struct {
	Version int `json:"version"`
	Series
	// Next is the time, in epoch ms, up to which the last successful run saw every write.
	Next int64 `json:"next"`
}

// Read returns the file at path, or nil if there is none.
func Read(path string) (*File, error) {
	in, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer in.Close()
	file := &File{}
	err = json.NewDecoder(io.LimitReader(in, maxSize)).Decode(file)
	if file.Version > version {
		return nil, fmt.Errorf("%s has version %d, and this hbmr reads version %d; use a newer hbmr", path, file.Version, version)
	}
	if err != nil || file.Version != version || file.Table == "" || file.Next <= 0 {
		return nil, fmt.Errorf("%s is damaged, or hbmr did not write it; name a new file, with --starttime if the earlier cells have arrived", path)
	}
	return file, nil
}

// Write replaces the file at path, atomically and durably.
func Write(path string, series Series, next int64) error {
	data, err := json.MarshalIndent(File{version, series, next}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// CheckWritable finds out before a long run whether Write would fail.
func CheckWritable(path string) error {
	pending, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w; its folder must exist and be yours", path, errors.Unwrap(err))
	}
	return pending.Cleanup()
}

// Differs names the first thing in which a run is not of the series, or returns "".
func (s Series) Differs(run Series) string {
	switch {
	case s.Table != run.Table:
		return "the table " + s.Table
	case s.ClusterID != run.ClusterID && s.ClusterID != "" && run.ClusterID != "":
		return "another cluster's " + s.Table
	case s.Target != run.Target && s.Target == "":
		return "exports"
	case s.Target != run.Target:
		return "copies to " + s.Target
	case !reflect.DeepEqual(s.Selection, run.Selection):
		return "another choice of rows or columns"
	}
	return ""
}

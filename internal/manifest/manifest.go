// Package manifest is an export's description of itself: what was selected,
// from which table, and what each file must hold.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/hbmr/hbmr/cell"
)

const (
	// Name is the manifest's name in its folder. Hadoop's tools skip it.
	Name = "_manifest.json"
	// maxSize bounds a manifest. It has room for more than 100 TiB of files.
	maxSize = 256 << 20
	// version rises only when an older reader would go wrong. Readers ignore
	// fields that they do not know.
	version = 1
)

// Format is the format of an export's files.
type Format string

// The formats.
const (
	Seq     Format = "seq"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	CSV     Format = "csv"
	TSV     Format = "tsv"
)

// Check reports whether f is one of the formats.
func (f Format) Check() error {
	if f != Seq && f != JSONL && f != Parquet && !f.Delimited() {
		return fmt.Errorf("%q is not a format: use seq, jsonl, parquet, csv or tsv", string(f))
	}
	return nil
}

// Delimited reports whether f is CSV or TSV.
func (f Format) Delimited() bool { return f == CSV || f == TSV }

// Manifest describes one export.
type Manifest struct {
	// Version is set by Encode.
	Version   int    `json:"version"`
	Table     string `json:"table"`
	ClusterID string `json:"clusterId,omitempty"`
	Format    Format `json:"format"`
	// Compression is a codec's name, for people; files declare their own.
	Compression string `json:"compression"`
	// Columns is the column list of an export with one record per row.
	Columns string `json:"columns,omitempty"`
	// Sorted says that each file is in key order, and no row is in two files.
	Sorted      bool      `json:"sorted"`
	Selection   Selection `json:"selection"`
	Window      Window    `json:"window"`
	Schema      *Schema   `json:"schema,omitempty"`
	SplitPoints []Bytes   `json:"splitPoints,omitempty"`
	Protection
	Files []File `json:"files"`
}

// Selection says which of the table's cells were asked for, apart from their time.
type Selection struct {
	Scope
	// Versions is the most versions of a column; 0 is all.
	Versions int  `json:"versions"`
	Markers  bool `json:"markers"`
	// Partial says that the servers may have hidden cells from the exporting user.
	Partial bool `json:"partial,omitempty"`
}

// Scope is a part of a table. The zero Scope is all of it.
type Scope struct {
	Rows []Range `json:"rows,omitempty"`
	// Columns holds families and family:qualifier pairs.
	Columns []Bytes `json:"columns,omitempty"`
	// Filter describes whatever else narrowed the export.
	Filter Bytes `json:"filter,omitempty"`
}

// Range is the rows from Start up to Stop. An empty key leaves that end open.
type Range struct {
	Start Bytes `json:"start"`
	Stop  Bytes `json:"stop"`
}

// File describes one of the export's files.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
	// Cells is left out where a record is a row.
	Cells     int64     `json:"cells,omitempty"`
	Checksums Checksums `json:"crc32c"`
}

// Bytes holds any bytes. They are written as HBase prints them, since JSON
// would replace those that are not UTF-8.
type Bytes string

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) { return cell.AppendEscaped(nil, []byte(b)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	data, err := cell.Unescape(string(text))
	*b = Bytes(data)
	return err
}

var errTooLarge = fmt.Errorf("the manifest is larger than the limit of %d MiB", maxSize>>20)

// Encode returns the manifest's file.
func (m Manifest) Encode() ([]byte, error) {
	m.Version = version
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(m); err != nil {
		return nil, err
	}
	if file.Len() > maxSize {
		return nil, errTooLarge
	}
	return file.Bytes(), nil
}

// Read reads and checks a manifest's file of the given size.
func Read(src io.Reader, size int64) (*Manifest, error) {
	if size > maxSize {
		return nil, errTooLarge
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(src, data); err != nil {
		return nil, err
	}
	// A field of the wrong type does not keep the version from being read.
	m := &Manifest{}
	err := json.Unmarshal(data, m)
	if m.Version > version {
		return nil, fmt.Errorf("the manifest has version %d, and this hbmr reads version %d; use a newer hbmr", m.Version, version)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the manifest is damaged (%w); fetch another copy of it", err)
	}
	return m, nil
}

func (m *Manifest) check() error {
	if m.Version != version {
		return errors.New("it has no version")
	}
	names := map[string]bool{}
	for _, file := range m.Files {
		if file.Name != path.Base(file.Name) || names[file.Name] {
			return fmt.Errorf("the file name %q is repeated or is a path", file.Name)
		}
		if file.Size < 0 || int64(len(file.Checksums)) != chunks(file.Size)*checksumSize {
			return fmt.Errorf("the checksums of %q do not fit its size", file.Name)
		}
		names[file.Name] = true
	}
	for i, row := range m.SplitPoints {
		if row == "" || len(row) > cell.MaxRowLength || i > 0 && row <= m.SplitPoints[i-1] {
			return errors.New("the split points are not ascending row keys")
		}
	}
	if _, err := m.Descriptor(); err != nil {
		return err
	}
	return m.Format.Check()
}

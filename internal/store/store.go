// Package store reads a region's store files as a region server does. A
// [Scanner] merges one family's files and applies HBase's read rules: delete
// markers, versions, time to live and the scan's own choices. [ReadRows] joins
// the families. The package knows no file system, and runs no filter.
package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/schema"
)

// Query is what a scan asks of one family.
type Query struct {
	Rows cell.Range
	// Qualifiers are the columns to read; none is all.
	Qualifiers [][]byte
	Time       cell.TimeRange
	// Versions is the most versions of a column; 0 is all that the family keeps.
	Versions int
	// Raw returns markers and the cells that they hide, in all versions, and
	// ignores the family's time to live.
	Raw bool
	// Labels says that the cluster enforces visibility labels, which changes what markers hide.
	Labels bool
	// Now is the time, in milliseconds, by which cells expire.
	Now int64
	// ReadAhead is the most that one read takes from a file.
	ReadAhead int
}

// File is an open store file.
type File struct {
	*hfile.Reader
	// Name is the file's name in its family's folder. It can hold a sequence id.
	Name string
	// URL names the file in errors.
	URL string
	// Rows is the half that a reference stands for, or else all rows.
	Rows cell.Range
	// Top says that the file is a reference to an upper half.
	Top bool
}

// Serving returns the files that no compaction among them has replaced. A server
// archives the others a while later, so a store can list both.
func Serving(files []File) []File {
	var replaced []string
	for _, file := range files {
		replaced = append(replaced, file.Info().Replaces...)
	}
	return slices.DeleteFunc(files, func(f File) bool { return slices.Contains(replaced, f.Name) })
}

// Check refuses a family whose answers we cannot reproduce.
func Check(family schema.Family, raw bool) error {
	switch {
	case family.Encrypted():
		return fmt.Errorf("family %q has ENCRYPTION, so only a region server can read its files", family.Name)
	case family.NewVersionBehavior() && !raw:
		return fmt.Errorf("family %q has NEW_VERSION_BEHAVIOR, whose rules only a region server applies", family.Name)
	}
	return nil
}

// rank says which of two cells with equal keys was written later.
type rank struct {
	sequenceID int64
	// bulkLoaded says that all cells have the file's sequence id, not their own.
	bulkLoaded     bool
	size, loadTime int64
	name           string
}

func (f File) rank() rank {
	info := f.Info()
	r := rank{sequenceID: info.MaxSequenceID, size: info.Size, loadTime: math.MaxInt64, name: f.Name}
	if !info.BulkLoadTime.IsZero() {
		r.bulkLoaded, r.loadTime = true, info.BulkLoadTime.UnixMilli()
	}
	_, rest, _ := strings.Cut(f.Name, "SeqId_")
	digits, _, _ := strings.Cut(rest, "_")
	if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
		r.bulkLoaded, r.sequenceID = true, id
	}
	if f.Top && r.sequenceID >= 0 {
		r.sequenceID++
	}
	if keep := info.FileInfo["SKIP_RESET_SEQ_ID"]; r.bulkLoaded && len(keep) == 1 && keep[0] != 0 {
		r.bulkLoaded = false
		r.sequenceID++
	}
	return r
}

// compare orders files from the earliest to the latest.
func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.sequenceID, other.sequenceID), cmp.Compare(other.size, r.size),
		cmp.Compare(r.loadTime, other.loadTime), strings.Compare(r.name, other.name))
}

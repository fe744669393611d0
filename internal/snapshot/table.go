// Package snapshot finds a table's files under an HBase root directory, from a
// snapshot's manifest or from the folders of a stopped cluster, and opens them
// wherever HBase has moved them. It does not look inside an HFile.
package snapshot

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// Table is a table's files at one point in time.
type Table struct {
	Root   storage.Path
	Schema *schema.Table
	// ClusterID is the root's hbase.id, or "" if it has none.
	ClusterID string
	// Taken is when the snapshot began. It is zero if the files need not hold
	// every write up to a known time: for a stopped cluster, or without a flush.
	Taken time.Time
	// Regions are those that serve rows, in key order. They tile the key space.
	Regions []Region
}

// Region is a range of rows and the files that hold them.
type Region struct {
	// Name is the encoded name, which its folder has.
	Name string
	Rows cell.Range
	// Stores holds each family's files, in no order. In a stopped cluster they
	// can include the inputs of a compaction: as a server does, a reader must
	// drop those whose Name is in another's COMPACTION_EVENT_KEY.
	Stores map[string][]StoreFile
}

// Borders returns the rows at which one region ends and the next starts.
func (t *Table) Borders() [][]byte {
	var borders [][]byte
	for _, region := range t.Regions[1:] {
		borders = append(borders, region.Rows.Start)
	}
	return borders
}

// setRegions sorts the serving regions and proves that they tile.
func (t *Table) setRegions(regions []Region) error {
	slices.SortFunc(regions, func(a, b Region) int { return bytes.Compare(a.Rows.Start, b.Rows.Start) })
	var next []byte
	for i, region := range regions {
		if !bytes.Equal(region.Rows.Start, next) || i > 0 && len(next) == 0 || region.Rows.Empty() {
			break
		}
		if next = region.Rows.Stop; i == len(regions)-1 && len(next) == 0 {
			t.Regions = regions
			return nil
		}
	}
	return fmt.Errorf("its regions have a hole or an overlap at row '%s'", cell.Escape(next))
}

func newRegion(name string, info *pb.RegionInfo) Region {
	return Region{Name: name, Rows: cell.Range{Start: info.StartKey, Stop: info.EndKey}, Stores: map[string][]StoreFile{}}
}

func encodedName(table schema.TableName, start []byte, id uint64) string {
	sum := md5.Sum(fmt.Appendf(nil, "%s,%s,%d", table, start, id))
	return hex.EncodeToString(sum[:])
}

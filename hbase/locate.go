package hbase

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/schema"
)

// location is what we believe about a region. All workers share it.
type location struct {
	Region
	table schema.TableName
}

func (l *location) specifier() *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: l.Name}
}

// regionCache holds each table's known regions, ascending and disjoint.
type regionCache struct {
	mu     sync.RWMutex
	tables map[schema.TableName][]*location
}

func (c *regionCache) find(table schema.TableName, row []byte) *location {
	c.mu.RLock()
	defer c.mu.RUnlock()
	known := c.tables[table]
	if i := firstStoppingAfter(known, row); i < len(known) && known[i].Rows.Contains(row) {
		return known[i]
	}
	return nil
}

// add stores a region in place of those that it overlaps.
func (c *regionCache) add(table schema.TableName, region Region) *location {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables == nil {
		c.tables = map[schema.TableName][]*location{}
	}
	known := c.tables[table]
	from := firstStoppingAfter(known, region.Rows.Start)
	to := from
	for to < len(known) && region.Rows.StopsAfter(known[to].Rows.Start) {
		to++
	}
	added := &location{Region: region, table: table}
	c.tables[table] = slices.Replace(known, from, to, added)
	return added
}

func (c *regionCache) remove(stale *location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.tables[stale.table]
	if i := firstStoppingAfter(known, stale.Rows.Start); i < len(known) && known[i] == stale {
		c.tables[stale.table] = slices.Delete(known, i, i+1)
	}
}

func firstStoppingAfter(known []*location, row []byte) int {
	return sort.Search(len(known), func(i int) bool { return known[i].Rows.StopsAfter(row) })
}

// locate makes one try at finding the region that holds row.
func (c *Client) locate(ctx context.Context, table schema.TableName, row []byte) (*location, error) {
	if table == metaTable() {
		return c.locateMeta(ctx)
	}
	if known := c.regions.find(table, row); known != nil {
		return known, nil
	}
	// Without this, a table that was disabled or dropped under us would look
	// like a slow move until the retries ran out.
	if err := c.checkEnabled(ctx, table); err != nil {
		return nil, err
	}
	scan := metaScan("info", "regioninfo", "server")
	scan.Reversed = new(true)
	cells, err := c.firstRow(ctx, metaTable(), scan, metaSearchKey(table, row))
	if err != nil {
		return nil, err
	}
	region, serving, err := parseRegion(table, cells)
	if err != nil {
		return nil, err
	}
	if !serving || !region.Rows.Contains(row) || region.Server == "" {
		return nil, errors.New("no server holds that row's region now")
	}
	return c.regions.add(table, region), nil
}

func (c *Client) locateMeta(ctx context.Context) (*location, error) {
	found, err := c.registry.current(ctx)
	if err != nil {
		return nil, err
	}
	if found.meta == "" {
		c.registry.forget()
		return nil, errors.New("no server holds hbase:meta now")
	}
	return &location{Name: []byte("hbase:meta,,1"), Server: found.meta, table: metaTable()}, nil
}

// metaSearchKey returns a key just after those of the regions that start at or
// before row. Cutting a long row changes nothing, since a region's own name has
// to fit with a longer suffix.
func metaSearchKey(table schema.TableName, row []byte) []byte {
	const suffix = ",99999999999999"
	prefix := table.String() + ","
	row = row[:min(len(row), cell.MaxRowLength-len(prefix)-len(suffix))]
	return bytes.Join([][]byte{[]byte(prefix), row, []byte(suffix)}, nil)
}

// noteFailure forgets a region's place unless the error shows that it is still there.
func (c *Client) noteFailure(region *location, failure error) {
	if remedy := rpc.Classify(failure); remedy != rpc.Relocate && remedy != rpc.Doubt {
		return
	}
	if region.table == metaTable() {
		c.registry.forget()
	} else {
		c.regions.remove(region)
	}
}

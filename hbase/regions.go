package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// ErrNoTable is wrapped by the errors for a table that does not exist.
var ErrNoTable = errors.New("does not exist")

// Region is a table's range of rows, and where it was when we asked.
type Region struct {
	Name   []byte
	Rows   cell.Range
	Server string // host:port, or empty if it has none yet
}

// Regions is a table's regions in key order. They tile the key space.
type Regions []Region

// Borders returns the rows at which one region ends and the next starts. It is
// never nil.
func (r Regions) Borders() [][]byte {
	borders := [][]byte{}
	for _, region := range r[1:] {
		borders = append(borders, region.Rows.Start)
	}
	return borders
}

// byServer returns the indexes of each server's regions.
func (r Regions) byServer() map[string][]int {
	servers := map[string][]int{}
	for i, region := range r {
		servers[region.Server] = append(servers[region.Server], i)
	}
	return servers
}

// Workers returns how many workers keep the regions' servers busy without
// crowding out their other clients, within what one process's memory allows.
func (r Regions) Workers() int {
	const perServer, most = 4, 32
	return min(perServer*len(r.byServer()), most)
}

func (r Regions) checkTiling() error {
	var next []byte
	for i, region := range r {
		if !bytes.Equal(region.Rows.Start, next) || i > 0 && len(next) == 0 {
			break
		}
		if next = region.Rows.Stop; i == len(r)-1 && len(next) == 0 {
			return nil
		}
	}
	return fmt.Errorf("hbase:meta has a hole or an overlap at row '%s'; if that lasts, the table needs HBCK2", cell.Escape(next))
}

func metaTable() schema.TableName { return schema.TableName{Namespace: "hbase", Qualifier: "meta"} }

func metaScan(family string, qualifiers ...string) *pb2.Scan {
	column := &pb.Column{Family: []byte(family)}
	for _, qualifier := range qualifiers {
		column.Qualifier = append(column.Qualifier, []byte(qualifier))
	}
	return &pb2.Scan{Columns: []*pb.Column{column}}
}

// Regions lists an enabled table's regions. A listing that a split or a merge
// has torn is taken again.
func (c *Client) Regions(ctx context.Context, table schema.TableName) (Regions, error) {
	var regions Regions
	err := c.retrying(ctx, func() (err error) {
		if table == metaTable() {
			meta, err := c.locateMeta(ctx)
			if err == nil {
				regions = Regions{meta.Region}
			}
			return err
		}
		if err := c.checkEnabled(ctx, table); err != nil {
			return err
		}
		if regions, err = c.listRegions(ctx, table); err != nil {
			return permanent{err} // the scan has had its own retries
		}
		if err := regions.checkTiling(); err != nil {
			return fmt.Errorf("table %s: %w", table, err)
		}
		for _, region := range regions {
			if region.Server != "" {
				c.regions.add(table, region)
			}
		}
		return nil
	})
	return regions, err
}

// regionScan chooses a table's rows of hbase:meta.
func regionScan(table schema.TableName) Scan {
	return Scan{
		Table: metaTable(), Versions: 1,
		// hbase:meta compares the table's name first, so a space after it ends the table.
		Rows:    cell.Range{Start: []byte(table.String() + ",,"), Stop: []byte(table.String() + " ,,")},
		Columns: []schema.Column{{Family: "info", Qualifier: []byte("regioninfo")}, {Family: "info", Qualifier: []byte("server")}},
	}
}

func (c *Client) listRegions(ctx context.Context, table schema.TableName) (Regions, error) {
	var regions Regions
	_, err := c.Scan(ctx, regionScan(table), func(batch cell.Batch) error {
		for row := range batch.Cells.Rows() {
			region, serving, err := parseRegion(table, row)
			if err != nil {
				return err
			}
			if serving {
				regions = append(regions, region)
			}
		}
		return nil
	})
	return regions, err
}

// parseRegion reads a row of hbase:meta. A region of another table, or one
// that has been split, is not serving.
func parseRegion(table schema.TableName, row cell.Block) (region Region, serving bool, err error) {
	for c := range row.Cells() {
		switch string(c.Qualifier()) {
		case "regioninfo":
			var info pb.RegionInfo
			if err := decodeMarked(c.Value(), &info); err != nil {
				return Region{}, false, permanent{fmt.Errorf("hbase:meta, row '%s': %w", cell.Escape(c.Row()), err)}
			}
			region.Name, region.Rows = bytes.Clone(c.Row()), cell.Range{Start: info.StartKey, Stop: info.EndKey}
			serving = descriptor.Name(info.TableName) == table && !info.GetSplit() && !info.GetOffline()
		case "server":
			region.Server = string(c.Value())
		}
	}
	return region, serving, nil
}

// tableState makes one try at reading a table's state. It is nil if there is no
// such table. The stamp differs whenever the state has been written again.
func (c *Client) tableState(ctx context.Context, table schema.TableName) (_ *pb2.TableState, stamp int64, _ error) {
	if c.hbase1 != "" {
		return c.hbase1State(ctx, table)
	}
	key := []byte(table.String())
	scan := metaScan("table", "state")
	scan.StopRow, scan.IncludeStopRow = key, new(true)
	row, err := c.firstRow(ctx, metaTable(), scan, key)
	if err != nil || len(row) == 0 {
		return nil, 0, err
	}
	var state pb2.TableState
	if err := proto.Unmarshal(row.First().Value(), &state); err != nil {
		return nil, 0, permanent{fmt.Errorf("read the state of table %s: %w", table, err)}
	}
	return &state, row.First().Timestamp(), nil
}

func (c *Client) checkEnabled(ctx context.Context, table schema.TableName) error {
	state, _, err := c.tableState(ctx, table)
	if err != nil {
		return err
	}
	if state == nil {
		return c.missing(table)
	}
	if state.GetState() == pb2.TableState_DISABLED || state.GetState() == pb2.TableState_DISABLING {
		return permanent{fmt.Errorf("table %s on %s is %s; enable it first", table, c, strings.ToLower(state.GetState().String()))}
	}
	return nil
}

func (c *Client) missing(table schema.TableName) error {
	return permanent{fmt.Errorf("table %s %w on %s; 'hbmr tables' lists those that do", table, ErrNoTable, c)}
}

// RegionSizes estimates each region's bytes on disk and in memory, in whole
// MiB. Sizes only guide planning, so a server that does not answer leaves 0.
func (c *Client) RegionSizes(ctx context.Context, table schema.TableName, regions Regions) []int64 {
	const timeout, serversAtOnce = 5 * time.Second, 32
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sizes := make([]int64, len(regions))
	if c.hbase1 != "" {
		if err := c.hbase1Sizes(ctx, regions, sizes); err != nil {
			c.log.Debug("the region sizes are unknown", "cause", err)
		}
		return sizes
	}
	var group errgroup.Group
	group.SetLimit(serversAtOnce)
	for server, indexes := range regions.byServer() {
		group.Go(func() error {
			var reply pb2.RegionLoadResponse
			call := rpc.Call{Address: server, Service: rpc.AdminService, Method: "GetRegionLoad"}
			if _, err := c.pool.Invoke(ctx, call, &pb2.TableRequest{Table: descriptor.NameProto(table)}, &reply); err != nil {
				return err
			}
			known := sizesByName(reply.Loads)
			for _, i := range indexes {
				sizes[i] = known[string(regions[i].Name)]
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		c.log.Debug("some region sizes are unknown", "cause", err)
	}
	return sizes
}

func sizesByName(loads []*pb.RegionLoad) map[string]int64 {
	sizes := map[string]int64{}
	for _, load := range loads {
		sizes[string(load.GetRegionSpecifier().GetValue())] = (int64(load.GetStorefileSize_MB()) + int64(load.GetMemstoreSize_MB())) << 20
	}
	return sizes
}

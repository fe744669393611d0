package hbase

import (
	"context"
	"errors"
	"fmt"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// adoptHBase1 is for a cluster whose hbase:meta lacks the tables' states.
func (c *Client) adoptHBase1(ctx context.Context) error {
	status, err := c.clusterStatus(ctx)
	if err != nil {
		return err
	}
	c.hbase1 = status.GetHbaseVersion().GetVersion()
	return checkHBase1(c.hbase1)
}

func (c *Client) clusterStatus(ctx context.Context) (*pb.ClusterStatus, error) {
	var reply pb.GetClusterStatusResponse
	err := c.callMaster(ctx, "GetClusterStatus", &pb.GetClusterStatusRequest{}, &reply)
	return reply.GetClusterStatus(), err
}

// hbase1Sizes fills in the regions' sizes from the master, since HBase 1's
// region servers cannot be asked.
func (c *Client) hbase1Sizes(ctx context.Context, regions Regions, sizes []int64) error {
	status, err := c.clusterStatus(ctx)
	var loads []*pb.RegionLoad
	for _, server := range status.GetLiveServers() {
		loads = append(loads, server.GetServerLoad().GetRegionLoads()...)
	}
	known := sizesByName(loads)
	for i, region := range regions {
		sizes[i] = known[string(region.Name)]
	}
	return err
}

// checkHBase1 refuses the servers that cannot start a scan behind a row, on
// which a reopened scan would repeat that row.
func checkHBase1(version string) error {
	var minor int
	if _, err := fmt.Sscanf(version, "1.%d", &minor); err != nil || minor < 4 {
		return rpc.Fatal{Err: fmt.Errorf("it is HBase %s, and hbmr needs 1.4 or later", version)}
	}
	return nil
}

// hbase1State makes one try at reading a table's state from ZooKeeper, where
// HBase 1 keeps it. The result is nil if there is no such table.
func (c *Client) hbase1State(ctx context.Context, table schema.TableName) (_ *pb2.TableState, stamp int64, _ error) {
	zooKeeper, found := c.registry.directory.(*zooKeeper)
	if !found {
		return nil, 0, permanent{errors.New("HBase 1 keeps the tables' states in ZooKeeper; use --zk")}
	}
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	var state pb2.TableState
	err := c.registry.askInTurn(ctx, func(server string) error {
		return zooKeeper.read(ctx, server, znode{"table/" + table.String(), &state, &stamp})
	})
	if err != nil || state.State == nil {
		return nil, 0, err
	}
	return &state, stamp, nil
}

// CheckBulkLoads returns an error if the cluster cannot take our bulk loads.
func (c *Client) CheckBulkLoads() error {
	if c.hbase1 != "" {
		return fmt.Errorf("%s runs HBase %s, and bulk loads need HBase 2; write without --bulkload, or load HFiles with that cluster's own tool", c, c.hbase1)
	}
	return nil
}

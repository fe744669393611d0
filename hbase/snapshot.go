package hbase

import (
	"context"
	"fmt"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// SchemaOf reads a table's descriptor, which files hold as servers send it.
func SchemaOf(message *pb.TableSchema) *schema.Table { return tableSchema(message) }

// TakeSnapshot flushes a table and returns once its snapshot is whole. The
// master deletes the snapshot after ttl; 0 leaves that to the cluster's default.
// After an error the master may still finish it.
func (c *Client) TakeSnapshot(ctx context.Context, name string, table schema.TableName, ttl time.Duration) error {
	info := &pb2.SnapshotInfo{Name: &name, Table: new(table.String()), TtlSeconds: new(int64(ttl.Seconds()))}
	// Without a nonce every master takes the snapshot in the same, older way.
	err := c.callMaster(ctx, "Snapshot", &pb2.SnapshotRequest{Snapshot: info}, &pb2.Empty{})
	if err == nil {
		err = c.AwaitSnapshot(ctx, name, table)
	}
	if err != nil {
		return fmt.Errorf("take a snapshot of %s: %w", table, err)
	}
	return nil
}

// AwaitSnapshot returns once the master has finished a snapshot.
func (c *Client) AwaitSnapshot(ctx context.Context, name string, table schema.TableName) error {
	request := &pb2.SnapshotRequest{Snapshot: &pb2.SnapshotInfo{Name: &name, Table: new(table.String())}}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		var state pb.IsSnapshotDoneResponse
		err := c.callMaster(ctx, "IsSnapshotDone", request, &state)
		return state.GetDone(), err
	})
}

// DeleteSnapshot removes a snapshot. A missing one is no error.
func (c *Client) DeleteSnapshot(ctx context.Context, name string) error {
	err := c.callMaster(ctx, "DeleteSnapshot", &pb2.SnapshotRequest{Snapshot: &pb2.SnapshotInfo{Name: &name}}, &pb2.Empty{})
	if err != nil && !rpc.Threw(err, "SnapshotDoesNotExistException") {
		return fmt.Errorf("delete the snapshot %s: %w", name, err)
	}
	return nil
}

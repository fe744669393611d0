package hbase

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/schema"
)

// TakeSnapshot flushes a table and returns once its snapshot is whole. The
// master deletes the snapshot after ttl. If ctx ends, it may still finish it.
func (c *Client) TakeSnapshot(ctx context.Context, name string, table schema.TableName, ttl time.Duration) (err error) {
	// A region that moves or splits meanwhile fails the snapshot.
	const attempts = 3
	request := &pb2.SnapshotRequest{Snapshot: &pb2.SnapshotInfo{Name: &name, Table: new(table.String()), TtlSeconds: new(int64(ttl.Seconds()))}}
	for attempt := 1; ; attempt++ {
		if err = c.startSnapshot(ctx, request); err != nil {
			break
		}
		err = poll(ctx, func(ctx context.Context) (bool, error) {
			var state pb.IsSnapshotDoneResponse
			err := c.callMaster(ctx, "IsSnapshotDone", request, &state)
			return state.GetDone(), err
		})
		if err == nil {
			return nil
		}
		if !rpc.Threw(err, "HBaseSnapshotException") || attempt == attempts || wait.Sleep(ctx, time.Second) != nil {
			break
		}
	}
	return fmt.Errorf("take a snapshot of %s: %w", table, err)
}

// startSnapshot waits its turn, since a table has one snapshot taken at a time.
// The request has no nonce, so that every master answers it in the same way.
func (c *Client) startSnapshot(ctx context.Context, request *pb2.SnapshotRequest) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		err := c.callMaster(ctx, "Snapshot", request, &pb2.Empty{})
		if rpc.Threw(err, "SnapshotCreationException") && strings.Contains(err.Error(), "Rejected taking") {
			return false, wait.Sleep(ctx, 100*time.Millisecond)
		}
		return err == nil, err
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

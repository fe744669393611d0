package hbase

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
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
func (c *Client) TakeSnapshot(ctx context.Context, name string, table schema.TableName, ttl time.Duration) error {
	described, err := c.Describe(ctx, table)
	if err != nil {
		return err
	}
	return c.takeSnapshot(ctx, name, described, ttl)
}

func (c *Client) takeSnapshot(ctx context.Context, name string, table *schema.Table, ttl time.Duration) error {
	// A region that moves or splits meanwhile, or a server that dies, can fail a snapshot.
	const attempts = 3
	// In the older way, two requests for one table at once can lock it for ten minutes.
	// But a procedure leaves out the MOB files that a cloned table links to.
	asProcedure := !slices.ContainsFunc(table.Families, schema.Family.HasMOB)
	info := &pb2.SnapshotInfo{Name: &name, Table: new(table.Name.String()), TtlSeconds: new(int64(ttl.Seconds()))}
	for attempt := 1; ; attempt++ {
		started, err := c.startSnapshot(ctx, info, asProcedure)
		if err == nil {
			if err = c.awaitSnapshot(ctx, info, started); err == nil {
				return nil
			}
		}
		if !disturbed(err) || attempt == attempts || wait.Sleep(ctx, time.Second) != nil {
			return fmt.Errorf("take a snapshot of %s: %w", table.Name, err)
		}
	}
}

func disturbed(err error) bool {
	return rpc.Threw(err, "HBaseSnapshotException") || rpc.Threw(err, "CorruptedSnapshotException") || rpc.Threw(err, "UnknownSnapshotException")
}

// startSnapshot asks for a snapshot. A nonce makes a master of 2.6 or later run it
// as a procedure. Otherwise the master makes us wait our turn.
func (c *Client) startSnapshot(ctx context.Context, info *pb2.SnapshotInfo, asProcedure bool) (*pb2.SnapshotStarted, error) {
	started := &pb2.SnapshotStarted{}
	return started, poll(ctx, func(ctx context.Context) (bool, error) {
		request := &pb2.SnapshotRequest{Snapshot: info}
		if asProcedure {
			request.NonceGroup, request.Nonce = new(rand.Uint64()), new(rand.Uint64())
		}
		err := c.callMaster(ctx, "Snapshot", request, started)
		if rpc.Threw(err, "SnapshotCreationException") && strings.Contains(err.Error(), "Rejected taking") {
			return false, wait.Sleep(ctx, 100*time.Millisecond)
		}
		return err == nil, err
	})
}

func (c *Client) awaitSnapshot(ctx context.Context, info *pb2.SnapshotInfo, started *pb2.SnapshotStarted) error {
	if started.ProcedureId != nil {
		return c.awaitProcedure(ctx, started.GetProcedureId())
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		var state pb.IsSnapshotDoneResponse
		err := c.callMaster(ctx, "IsSnapshotDone", &pb2.SnapshotRequest{Snapshot: info}, &state)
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

package hbase

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/schema"
)

// flushTimeout outlasts the minute after which a master gives a flush up by default.
const flushTimeout = 90 * time.Second

// Unlogged reports whether servers acknowledge a table's writes before they are in the WAL.
func (d Durability) Unlogged(table *schema.Table) bool {
	if d == 0 {
		d, _ = ParseDurability(table.Attributes.Get("DURABILITY", "")) // without one, they are logged
	}
	return d == SkipWAL || d == Durability(pb.MutationProto_ASYNC_WAL)
}

// UnloggedWrites guards writes that only their server's memory holds. No reply
// tells that such a write was lost, so it watches for the death of any server.
// It is safe for concurrent use.
type UnloggedWrites struct {
	client *Client
	table  schema.TableName
	before serverLives
	loss   atomic.Pointer[error]
}

// serverLives says of each start of a server whether it still runs.
type serverLives map[serverLife]bool

type serverLife struct {
	address string
	began   uint64
}

// WatchUnlogged must be called before the first write.
func (c *Client) WatchUnlogged(ctx context.Context, table schema.TableName) (*UnloggedWrites, error) {
	before, err := c.serverLives(ctx)
	return &UnloggedWrites{client: c, table: table, before: before}, err
}

func (c *Client) serverLives(ctx context.Context) (serverLives, error) {
	status, err := c.clusterStatus(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the servers: %w", err)
	}
	lives := serverLives{}
	for _, dead := range status.GetDeadServers() {
		lives[serverLife{address(dead), dead.GetStartCode()}] = false
	}
	for _, live := range status.GetLiveServers() {
		lives[serverLife{address(live.GetServer()), live.GetServer().GetStartCode()}] = true
	}
	return lives, nil
}

// changed returns a server that has stopped or started since before. A start may
// hide a death, since the master then forgets the server's earlier life.
func (now serverLives) changed(before serverLives) (server string, found bool) {
	for life, ran := range before {
		if ran && !now[life] {
			return life.address, true
		}
	}
	for life := range now {
		if _, known := before[life]; !known {
			return life.address, true
		}
	}
	return "", false
}

// Secure returns nil once all writes that were acknowledged before the call are in files.
func (u *UnloggedWrites) Secure(ctx context.Context) error {
	if err := u.checkServers(ctx); err != nil { // a flush would wait for a dead one
		return err
	}
	flushErr := u.flush(ctx)
	return cmp.Or(u.checkServers(ctx), flushErr)
}

// Lost returns the error of a Secure that has found that writes may be lost.
func (u *UnloggedWrites) Lost() error {
	if loss := u.loss.Load(); loss != nil {
		return *loss
	}
	return nil
}

func (u *UnloggedWrites) checkServers(ctx context.Context) error {
	now, err := u.client.serverLives(ctx)
	if server, found := now.changed(u.before); err == nil && found {
		u.loss.Store(new(fmt.Errorf("server %s has stopped or started during the job, so cells of %s that were not in the WAL may be lost; "+
			"run the job again, with --resume to write only those", server, u.table)))
	}
	return cmp.Or(u.Lost(), err)
}

// flush has the master flush the table, which it does within the call. Another
// flush that is under way may have begun too early to serve as ours.
func (u *UnloggedWrites) flush(ctx context.Context) error {
	request := &pb.ExecProcedureRequest{Procedure: &pb.ProcedureDescription{Signature: new("flush-table-proc"), Instance: new(u.table.String())}}
	err := u.client.retrying(ctx, func() error {
		return poll(ctx, func(ctx context.Context) (bool, error) {
			err := u.client.tryMaster(ctx, rpc.Call{Method: "ExecProcedure", Timeout: flushTimeout}, request, &pb2.Empty{})
			if rpc.Threw(err, "IOException") && strings.Contains(err.Error(), "Another flush procedure") {
				return false, nil
			}
			return true, err
		})
	})
	if err != nil {
		return fmt.Errorf("flush %s: %w", u.table, err)
	}
	return nil
}

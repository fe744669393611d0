package hbase_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// tappedConn lets a test act on each request before it is sent, or fail it.
type tappedConn struct {
	net.Conn
	tap func(request []byte) error
}

func (c tappedConn) Write(p []byte) (int, error) {
	if err := c.tap(p); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func tap(method string, act func() error) func(net.Conn) net.Conn {
	return func(socket net.Conn) net.Conn {
		return tappedConn{socket, func(request []byte) error {
			if bytes.Contains(request, []byte(method)) {
				return act()
			}
			return nil
		}}
	}
}

func TestAnInterruptStillLearnsTheStagingFolder(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table, client := name(t, c.NewTable(t, []string{"d"})), connect(t, c)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	client.WrapConnections(tap("PrepareBulkLoad", func() error { interrupt(); return nil }))
	load, err := client.PrepareBulkLoad(ctx, table)
	if err != nil || ctx.Err() == nil {
		t.Fatalf("got %v, and the interrupt is %v", err, ctx.Err())
	}
	if err := load.Cleanup(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestASlowServerMakesOneStagingFolder(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table, client := name(t, c.NewTable(t, []string{"d"})), connect(t, c, "hbase.rpc.timeout=1000")
	var calls atomic.Int64
	client.WrapConnections(tap("PrepareBulkLoad", func() error {
		if calls.Add(1) == 1 {
			time.Sleep(1100 * time.Millisecond)
		}
		return nil
	}))
	load, err := client.PrepareBulkLoad(t.Context(), table)
	if err != nil || calls.Load() != 1 {
		t.Fatalf("got %v after %d calls", err, calls.Load())
	}
	if err := load.Cleanup(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestASnapshotIsDeletedOnceTheMasterIsBack(t *testing.T) {
	t.Parallel()
	c := testcluster.Peer(t)
	table, client := name(t, c.NewTable(t, []string{"d"})), connect(t, c, "hbase.client.retries.number=0")
	var tries atomic.Int64
	client.WrapConnections(tap("DeleteSnapshot", func() error {
		if tries.Add(1) == 1 {
			return io.ErrClosedPipe
		}
		return nil
	}))
	var log strings.Builder
	snapshot, err := client.TakeTemporarySnapshot(t.Context(), table, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	if snapshot.Remove(); tries.Load() != 2 || strings.Contains(log.String(), "left behind") {
		t.Errorf("%d tries: %s", tries.Load(), &log)
	}
}

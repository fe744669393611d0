package storage

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/hbmr/hbmr/internal/wait"
)

const (
	dialTimeout = 5 * time.Second
	// contactTimeout is how long a store has to give its first answer.
	contactTimeout = 12 * time.Second
	// stallTimeout is how long a store that has answered may then fall silent.
	stallTimeout = time.Minute
	// outageTimeout is how long a store that has answered may refuse or cut
	// connections, as it does during a restart or a failover.
	outageTimeout = 30 * time.Second
	// cleanupGrace is how long cleaning up may go on after a cancellation.
	cleanupGrace = 3 * time.Second
)

func isNetworkError(err error) bool {
	_, found := errors.AsType[*net.OpError](err)
	return found
}

// networkError marks a failure that another attempt may not meet.
func networkError(operation string, err error) error {
	if isNetworkError(err) {
		return err
	}
	return &net.OpError{Op: operation, Err: err}
}

// outage is a run of network errors. Its zero value is none.
type outage struct {
	since time.Time
}

// outlast returns nil, after a pause, if what has failed should be tried again.
// The first network error always is, since it may be a stale connection's.
func (o *outage) outlast(ctx context.Context, failure error) error {
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	switch lasted := time.Since(o.since); {
	case !isNetworkError(failure):
		return failure
	case o.since.IsZero():
		o.since = time.Now()
		return context.Cause(ctx)
	case lasted > outageTimeout:
		return failure
	default:
		return wait.Sleep(ctx, min(max(lasted, shortest), longest))
	}
}

// watchedConn fails when no byte has moved for a while.
type watchedConn struct {
	net.Conn
	patience *atomic.Int64 // a time.Duration
}

func (c watchedConn) Read(b []byte) (int, error) {
	c.extend()
	return c.Conn.Read(b)
}

func (c watchedConn) Write(b []byte) (int, error) {
	c.extend()
	return c.Conn.Write(b)
}

// extend covers both directions, since a read waits through a whole upload.
func (c watchedConn) extend() {
	_ = c.SetDeadline(time.Now().Add(time.Duration(c.patience.Load()))) // only a closed connection refuses
}

// lingering returns a context that ends cleanupGrace after ctx. It serves the
// calls that clean up, and those whose answer tells what to clean up.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	return wait.Linger(ctx, cleanupGrace)
}

package hbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/wait"
)

const (
	// defaultRetries lasts about five minutes, which covers a dead server's
	// ZooKeeper session and the splitting of its log.
	defaultRetries = 26
	// Pauses double up to this multiple of the first, as Java's do, so that a
	// site's number of retries lasts about as long as its author meant.
	maxBackoff = 200
	// maxDoubts bounds the retries of exceptions that we do not know.
	maxDoubts = 8
	// maxOutage bounds a run of failures in time, since each may itself take
	// as long as the call timeout.
	maxOutage = 15 * time.Minute
	// maxSilence is the shorter bound that ends at a call with no reply. It
	// outlasts a frozen server's ZooKeeper session. If the call itself is what
	// hangs, each further try would tie up another of the server's handlers.
	maxSilence = 4 * time.Minute
)

// permanent marks an error of our own that no retry can mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// retry is the budget of one operation. Progress refills it.
type retry struct {
	client           *Client
	failures, doubts int
	since            time.Time
	last             error

	turnedAway      int
	turnedAwaySince time.Time
}

func (r *retry) reset() { *r = retry{client: r.client} }

// wait returns nil, after a pause, if the operation should be tried again.
func (r *retry) wait(ctx context.Context, failure error) error {
	pause, err := r.charge(ctx, failure)
	if err != nil {
		return err
	}
	if wait.Sleep(ctx, pause) != nil {
		return r.interrupted(ctx)
	}
	return nil
}

// charge counts a failure, and returns the pause before the next try or else
// the error that ends the operation.
func (r *retry) charge(ctx context.Context, failure error) (time.Duration, error) {
	remedy := rpc.Classify(failure)
	if _, isPermanent := errors.AsType[permanent](failure); isPermanent || remedy == rpc.GiveUp {
		return 0, failure
	}
	if ctx.Err() != nil {
		if r.last == nil {
			return 0, failure
		}
		return 0, r.interrupted(ctx)
	}
	if kind := rpc.PushbackOf(failure); kind != rpc.NoPushback {
		return r.chargePushback(kind, failure)
	}
	if r.failures++; r.failures == 1 {
		r.since = time.Now()
	}
	if remedy == rpc.Doubt {
		r.doubts++
	}
	outage := time.Since(r.since)
	silent := errors.Is(failure, os.ErrDeadlineExceeded) && outage > maxSilence
	if r.failures > r.client.retries || r.doubts > maxDoubts || outage > maxOutage || silent {
		// The cause is text, so that no caller takes it for a fault worth retrying.
		return 0, permanent{fmt.Errorf("gave up after %d tries in %s: %s", r.failures, outage.Round(time.Second), failure.Error())}
	}
	r.last = failure
	r.client.log.Debug("retrying", "failures", r.failures, "cause", failure)
	if r.failures == 1 && remedy != rpc.Wait {
		return 0, nil // a move or a stale connection needs no pause
	}
	pause := r.client.pause * min(1<<min(max(r.failures-2, 0), 16), time.Duration(maxBackoff))
	return pause - rand.N(pause/4+1), nil
}

func (r *retry) interrupted(ctx context.Context) error {
	return fmt.Errorf("%w (%s)", context.Cause(ctx), r.last.Error())
}

// retrying runs an operation until it succeeds or its budget ends.
func (c *Client) retrying(ctx context.Context, operation func() error) error {
	for budget := (retry{client: c}); ; {
		failure := operation()
		if failure == nil {
			return nil
		}
		if err := budget.wait(ctx, failure); err != nil {
			return err
		}
	}
}

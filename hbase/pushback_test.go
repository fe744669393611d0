package hbase

import (
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hbmr/hbmr/internal/rpc"
)

func impatientClient() *Client {
	return &Client{log: slog.New(slog.DiscardHandler), pause: time.Millisecond}
}

func callPatiently(t *testing.T, c *Client, server string, call func() error) error {
	return c.retrying(t.Context(), func() error { return c.throughGate(t.Context(), server, call) })
}

func TestAQuotaPausesEveryCallToThatServerAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := impatientClient(), time.Now()
		_ = c.throughGate(t.Context(), "a", func() error { return rpc.NewException("RpcThrottlingException", "limit exceeded - wait 3sec") })
		for _, next := range []struct {
			server string
			at     time.Duration
		}{{"b", 0}, {"a", 3 * time.Second}} {
			if err := callPatiently(t, c, next.server, func() error { return nil }); err != nil || time.Since(start) != next.at {
				t.Errorf("the call to %s ended after %s: %v", next.server, time.Since(start), err)
			}
		}
		if got, want := c.Pushback(), (Pushback{Quota: 1, Paused: 3 * time.Second}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestTheGateFindsWhatAServerCanTakeAndWidensAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, calls, service = 32, 50, 100 * time.Millisecond
		c := impatientClient()
		var running atomic.Int64
		work := func(room int64) time.Duration {
			start := time.Now()
			var group sync.WaitGroup
			for range workers {
				group.Go(func() {
					for range calls {
						if err := callPatiently(t, c, "a", func() error {
							defer running.Add(-1)
							if running.Add(1) > room {
								return rpc.NewException("CallQueueTooBigException", "")
							}
							time.Sleep(service)
							return nil
						}); err != nil {
							t.Error(err)
						}
					}
				})
			}
			group.Wait()
			return time.Since(start)
		}
		const serial = workers * calls * service
		if took, refused := work(3), c.Pushback().Overload; took > serial/2 || refused > workers*calls/20 {
			t.Errorf("with room for 3 calls, it took %s and %d were refused", took, refused)
		}
		refused := c.Pushback().Overload
		if took := work(rpc.CallsPerServer); took > serial/7 || c.Pushback().Overload != refused {
			t.Errorf("with room for all, it took %s", took)
		}
	})
}

func TestPushbackOnlyFailsWhenNothingCanPass(t *testing.T) {
	for class, patience := range map[string]time.Duration{"RpcThrottlingException": maxQuotaWait, "RegionTooBusyException": maxOverload} {
		synctest.Test(t, func(t *testing.T) {
			refuseFor := func(span time.Duration) error {
				start := time.Now()
				return callPatiently(t, impatientClient(), "a", func() error {
					if time.Since(start) < span {
						return rpc.NewException(class, "no")
					}
					return nil
				})
			}
			if err := refuseFor(patience - time.Minute); err != nil {
				t.Error(err)
			}
			if err := refuseFor(2 * patience); err == nil || !strings.Contains(err.Error(), "turned away for") || !strings.Contains(err.Error(), class) {
				t.Errorf("got %v", err)
			}
		})
	}
}

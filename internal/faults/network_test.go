//go:build faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/testproxy"
	"github.com/hbmr/hbmr/internal/wait"
)

// toxic draws one spell of trouble for replies, in toxiproxy's terms.
type toxic func(*rand.Rand) (kind, attributes string, lasts time.Duration)

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// The server has done what a dropped reply was to confirm. The connection closes when the spell ends.
func repliesDropped() fault {
	return onNetwork("Replies dropped", func(random *rand.Rand) (string, string, time.Duration) {
		return "timeout", `{"timeout": 0}`, between(random, 100*time.Millisecond, 600*time.Millisecond)
	})
}

func repliesCut() fault {
	return onNetwork("Replies cut short", func(random *rand.Rand) (string, string, time.Duration) {
		return "limit_data", fmt.Sprintf(`{"bytes": %d}`, 1+random.IntN(1<<random.IntN(17))), between(random, 100*time.Millisecond, 600*time.Millisecond)
	})
}

// Some delays outlast the timeout, so that a reply comes to a caller who has moved on.
func repliesDelayed() fault {
	return onNetwork("Replies delayed", func(random *rand.Rand) (string, string, time.Duration) {
		delay := between(random, 0, callTimeout*3/2)
		return "latency", fmt.Sprintf(`{"latency": %d}`, delay.Milliseconds()), delay
	})
}

// onNetwork troubles the replies of every server, in spells, until the jobs end.
// Only hbmr goes through the proxies: in its namespace, localhost is the detour.
func onNetwork(name string, draw toxic) fault {
	const longest = 25 * time.Second
	var detour *testproxy.Detour
	var spells errgroup.Group
	var end context.CancelFunc
	return fault{
		name: name, losesReplies: true,
		before: func(r *round) {
			var err error
			detour, err = testproxy.StartDetour(r.Cluster, r.folder)
			must(r.t, err)
			r.t.Cleanup(detour.Stop)
			for _, run := range r.runs {
				run.wrapper, run.flags = detour.Wrapper(), append(run.flags, testproxy.ByName)
			}
		},
		strike: func(r *round) {
			var ctx context.Context
			ctx, end = context.WithCancel(r.t.Context())
			for _, p := range slices.Concat(detour.Proxies, []testproxy.Proxy{r.s3Proxy}) {
				random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
				spells.Go(func() error { return trouble(ctx, p, random, draw) })
			}
		},
		heal: func(r *round) {
			r.lastFor(longest, anyJob)
			end()
			must(r.t, spells.Wait())
			r.awaitJobs(hangAfter)
			detour.Stop()
		},
	}
}

func trouble(ctx context.Context, p testproxy.Proxy, random *rand.Rand, draw toxic) error {
	for ctx.Err() == nil {
		kind, attributes, lasts := draw(random)
		spell, err := p.Trouble(kind, attributes)
		if err != nil {
			return err
		}
		_ = wait.Sleep(ctx, lasts) // the loop sees why it ended
		if err := p.Toxics.RemoveToxic(context.WithoutCancel(ctx), spell); err != nil {
			return err
		}
		_ = wait.Sleep(ctx, between(random, time.Second/2, 3*time.Second))
	}
	return nil
}

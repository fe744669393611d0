//go:build faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/internal/wait"
)

// detour is where proxies listen, each on the port of its server.
const detour = "127.0.0.2"

type proxy struct{ *toxiproxy.Proxy }

func startProxy(t *testing.T, listen, upstream string) proxy {
	p := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, listen, upstream)
	must(t, p.Start())
	t.Cleanup(p.Stop)
	return proxy{p}
}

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
	var proxies []proxy
	var spells errgroup.Group
	var end context.CancelFunc
	return fault{
		name: name, losesReplies: true,
		before: func(r *round) {
			proxies = nil
			for _, server := range slices.Concat(r.RegionServers, r.DataNodes, []string{r.Master, r.ZK, r.HDFS}) {
				port := server[strings.LastIndex(server, ":"):]
				proxies = append(proxies, startProxy(r.t, detour+port, "127.0.0.1"+port))
			}
			hosts := filepath.Join(r.folder, "hosts")
			must(r.t, os.WriteFile(hosts, []byte(detour+" localhost\n"), 0o644))
			for _, run := range r.runs {
				run.wrapper = []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts}
				run.flags = append(run.flags, "-Ddfs.client.use.datanode.hostname=true")
			}
		},
		strike: func(r *round) {
			var ctx context.Context
			ctx, end = context.WithCancel(r.t.Context())
			for _, p := range slices.Concat(proxies, []proxy{r.s3Proxy}) {
				random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
				spells.Go(func() error { return p.trouble(ctx, random, draw) })
			}
		},
		heal: func(r *round) {
			r.lastFor(longest, anyJob)
			end()
			must(r.t, spells.Wait())
			r.awaitJobs(hangAfter)
			for _, p := range proxies {
				p.Stop()
			}
		},
	}
}

func (p proxy) trouble(ctx context.Context, random *rand.Rand, draw toxic) error {
	for ctx.Err() == nil {
		kind, attributes, lasts := draw(random)
		spell, err := p.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "attributes": %s}`, kind, attributes)))
		if err != nil {
			return err
		}
		_ = wait.Sleep(ctx, lasts) // the loop sees why it ended
		if err := p.Toxics.RemoveToxic(context.WithoutCancel(ctx), spell.Name); err != nil {
			return err
		}
		_ = wait.Sleep(ctx, between(random, time.Second/2, 3*time.Second))
	}
	return nil
}

package hbase

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/wait"
)

const (
	// An overloaded server is left alone for a pause that doubles between these.
	firstOverloadPause, longestOverloadPause = 50 * time.Millisecond, 10 * time.Second
	// longestQuotaPause lets a job notice a quota that has been lifted, and is
	// within a scanner's lease, which a refused call renews.
	longestQuotaPause = 5 * time.Second
	// callsToWiden is how many calls must pass, per slot, to win one more slot back.
	callsToWiden = 16

	// A call that is turned away for this long will never pass. A quota's longest
	// period is a day.
	maxOverload, maxQuotaWait = time.Hour, 25 * time.Hour
	// pushbackNotice is how often the log names a server that keeps turning calls away.
	pushbackNotice = 5 * time.Minute
)

// Pushback says how much a cluster has asked a client to slow down.
type Pushback struct {
	// Quota counts the calls that a quota turned away, and Overload those that a
	// server had no room for.
	Quota, Overload int64
	// Paused is the longest time for which one server was left alone.
	Paused time.Duration
}

// Pushback returns the figures so far.
func (c *Client) Pushback() (total Pushback) {
	c.gates.Range(func(_, value any) bool {
		g := value.(*gate)
		g.mu.Lock()
		defer g.mu.Unlock()
		total.Quota, total.Overload = total.Quota+g.figures.Quota, total.Overload+g.figures.Overload
		total.Paused = max(total.Paused, g.figures.Paused-max(time.Until(g.closedUntil), 0))
		return true
	})
	return total
}

// gate stands before a server, for all workers. When the server turns a call
// away, the gate closes for a while and halves the calls that may run at once.
// Calls that pass widen it again.
type gate struct {
	// slots has an entry for each running call, and for each slot withheld.
	slots chan struct{}

	mu          sync.Mutex
	closedUntil time.Time
	pause       time.Duration // the last one, or 0 if a call has passed since
	width       int
	withheld    int
	passed      int
	noticed     time.Time
	figures     Pushback
}

// throughGate makes a call to a server once its gate lets it.
func (c *Client) throughGate(ctx context.Context, server string, call func() error) error {
	value, found := c.gates.Load(server)
	if !found {
		value, _ = c.gates.LoadOrStore(server, &gate{slots: make(chan struct{}, rpc.CallsPerServer), width: rpc.CallsPerServer})
	}
	g := value.(*gate)
	if err := g.enter(ctx); err != nil {
		return err
	}
	defer g.leave()
	start := time.Now()
	failure := call()
	if failure == nil {
		g.pass()
	} else if kind := rpc.PushbackOf(failure); kind != rpc.NoPushback && g.turnAway(kind, start, rpc.RequestedWait(failure)) {
		c.log.Info("slowing down for " + failure.Error())
	}
	return failure
}

func (g *gate) enter(ctx context.Context) error {
	for {
		select {
		case g.slots <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		// The slot is kept during a pause, so that calls keep their turn.
		pause, tooWide := g.state()
		for ; pause > 0; pause, tooWide = g.state() {
			if err := wait.Sleep(ctx, pause); err != nil {
				g.leave()
				return err
			}
		}
		if !tooWide {
			return nil
		}
		g.leave()
	}
}

func (g *gate) state() (pause time.Duration, tooWide bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.closedUntil), g.width+g.withheld < cap(g.slots)
}

// leave frees a call's slot, unless the gate has to narrow.
func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.width+g.withheld < cap(g.slots) {
		g.withheld++
	} else {
		<-g.slots
	}
}

func (g *gate) pass() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pause = 0
	if g.passed++; g.passed < callsToWiden*g.width || g.width == cap(g.slots) {
		return
	}
	g.width, g.passed = g.width+1, 0
	if g.width+g.withheld > cap(g.slots) {
		g.withheld--
		<-g.slots
	}
}

// turnAway notes the refusal of a call that began at start, and reports whether
// that is worth telling.
func (g *gate) turnAway(kind rpc.Pushback, start time.Time, requested time.Duration) (notable bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if kind == rpc.Quota {
		g.figures.Quota++
	} else {
		g.figures.Overload++
	}
	now := time.Now()
	if start.Before(g.closedUntil) {
		return false // it was under way when the gate closed, and says nothing new
	}
	g.width, g.passed = max(g.width/2, 1), 0
	pause := min(requested, longestQuotaPause)
	if pause == 0 {
		g.pause = min(max(2*g.pause, firstOverloadPause), longestOverloadPause)
		pause = g.pause - rand.N(g.pause/4)
	}
	g.closedUntil = now.Add(pause)
	g.figures.Paused += pause
	if notable = now.Sub(g.noticed) >= pushbackNotice; notable {
		g.noticed = now
	}
	return notable
}

// chargePushback is charge for a call that was turned away, which is no failure.
// The gate does the waiting, and the short pause here serves calls without one.
func (r *retry) chargePushback(kind rpc.Pushback, failure error) (time.Duration, error) {
	// The server answers, so whatever failed before is over.
	if r.failures, r.doubts, r.last = 0, 0, failure; r.turnedAway == 0 {
		r.turnedAwaySince = time.Now()
	}
	r.turnedAway++
	patience := maxOverload
	if kind == rpc.Quota {
		patience = maxQuotaWait
	}
	if waited := time.Since(r.turnedAwaySince); waited > patience {
		return 0, permanent{fmt.Errorf("gave up on a call that was turned away for %s: %s", waited.Round(time.Minute), failure.Error())}
	}
	r.client.log.Debug("waiting for a busy server", "cause", failure)
	return firstOverloadPause * time.Duration(min(r.turnedAway-1, 10)), nil
}

// shrink returns how many of count actions to send. Before HBase 2.6.1, a call
// that is larger than a quota never passes, so one that keeps failing is halved.
func (r *retry) shrink(count int) int {
	const triesAtFullSize = 3
	return max(count>>max(r.turnedAway+1-triesAtFullSize, 0), 1)
}

// pushbackInMulti returns the exception with which a MultiResponse turns a whole
// region's actions away, if it has one.
func pushbackInMulti(server string, response []byte) error {
	for regions := codec.FieldsOf(response); regions.Next(); {
		for result := codec.FieldsOf(regions.Bytes); regions.Number == 1 && result.Next(); {
			if result.Number != 2 {
				continue
			}
			if thrown := decodeException(result.Bytes); rpc.PushbackOf(thrown) != rpc.NoPushback {
				return fmt.Errorf("server %s: %w", server, thrown)
			}
		}
	}
	return nil
}

package mapreduce

import (
	"cmp"
	"context"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/hbmr/hbmr/internal/wait"
)

// Throttle holds concurrent workers to one rate. It starts without credit, so
// that the rate holds from the first moment, and makes up for at most a second
// that the workers lost. A nil Throttle never waits.
type Throttle struct {
	rate    Rate
	limiter *rate.Limiter
}

// NewThrottle returns a throttle that starts now, or nil for no bound.
func NewThrottle(perSecond Rate) *Throttle {
	if perSecond == (Rate{}) {
		return nil
	}
	t := &Throttle{rate: perSecond}
	amount := t.cost(perSecond.Rows, perSecond.Bytes)
	t.limiter = rate.NewLimiter(rate.Limit(amount), int(amount))
	t.limiter.ReserveN(time.Now(), int(amount))
	return t
}

func (t *Throttle) cost(rows, bytes int64) int64 {
	if t.rate.Rows > 0 {
		return rows
	}
	return bytes
}

// Wait returns once the rate allows so many rows, of so many bytes, to move.
func (t *Throttle) Wait(ctx context.Context, rows, bytes int64) error {
	if t == nil {
		return nil
	}
	for left := t.cost(rows, bytes); left > 0; {
		part := min(left, int64(t.limiter.Burst()))
		// WaitN would fail ahead of ctx's deadline, and without its cause.
		if err := wait.Sleep(ctx, t.limiter.ReserveN(time.Now(), int(part)).Delay()); err != nil {
			return err
		}
		left -= part
	}
	return nil
}

// Reader returns in, held to a rate in bytes.
func (t *Throttle) Reader(ctx context.Context, in io.Reader) io.Reader {
	if t == nil {
		return in
	}
	return throttledReader{ctx, t, in}
}

type throttledReader struct {
	ctx      context.Context
	throttle *Throttle
	in       io.Reader
}

func (r throttledReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	return n, cmp.Or(r.throttle.Wait(r.ctx, 0, int64(n)), err)
}

// Package wait ties pauses and grace periods to a context.
package wait

import (
	"context"
	"time"
)

// Sleep pauses, and returns ctx's cause if that ends first or, with no pause, has ended.
func Sleep(ctx context.Context, pause time.Duration) error {
	if pause <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Linger returns a context that ends a grace period after ctx, with its cause.
func Linger(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = Sleep(later, grace) // it only fails if later has ended already
		cancel(context.Cause(ctx))
	})
	return later, func() { stop(); cancel(nil) }
}

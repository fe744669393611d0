package sink

import (
	"context"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hbmr/hbmr/internal/wait"
)

func TestOnlyAnInterruptHurriesTheRemovalOfAStagingFolder(t *testing.T) {
	slow := func(ctx context.Context) error { return wait.Sleep(ctx, time.Minute) }
	denied := func(context.Context) error { return fs.ErrPermission }
	synctest.Test(t, func(t *testing.T) {
		if err := removeStaging(t.Context(), denied, slow); err != nil {
			t.Errorf("on a slow file system: %v", err)
		}
		if err := removeStaging(t.Context(), slow, denied); err != nil {
			t.Errorf("by a slow server: %v", err)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		interrupt()
		began := time.Now()
		if err := removeStaging(ctx, slow, slow); err == nil || time.Since(began) > 2*cleanupTimeout {
			t.Errorf("after an interrupt: %v in %s", err, time.Since(began))
		}
	})
}

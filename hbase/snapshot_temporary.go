package hbase

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/schema"
)

const (
	// temporaryTTL outlasts a job, and bounds how long a killed one pins files.
	temporaryTTL = 72 * time.Hour
	// interruptPatience is how long an interrupted run waits for a reply that it needs to clean up.
	interruptPatience = 4 * time.Second
	// deletePatience outlasts the ZooKeeper session of a master that has died.
	deletePatience = 3 * time.Minute
)

// TemporarySnapshot is a snapshot taken for one run. It ends with Remove.
type TemporarySnapshot struct {
	Name string

	// Remove deletes the snapshot, once its job can no longer be resumed.
	Remove func()
}

// snapshotHold is a job's record of its snapshot.
type snapshotHold struct {
	Name  string
	Taken bool
	// Stale are those of earlier runs, which are to be deleted.
	Stale []string
}

// SnapshotName returns a name that says which table a snapshot is of, and when.
func SnapshotName(table schema.TableName, now time.Time) string {
	return fmt.Sprintf("%.50s-%s", strings.Replace(table.String(), ":", "_", 1), now.UTC().Format("20060102T150405Z"))
}

// TakeTemporarySnapshot flushes a table and takes a snapshot that expires by itself.
// If the job in ctx has taken one before, it returns that.
func (c *Client) TakeTemporarySnapshot(ctx context.Context, table schema.TableName, log *slog.Logger) (*TemporarySnapshot, error) {
	described, err := c.Describe(ctx, table)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("a snapshot of %s on the cluster %s", table, c.ID())
	hold, holder, err := journal.Held[snapshotHold](ctx, what)
	if err != nil {
		return nil, err
	}
	t := &TemporarySnapshot{Remove: func() {
		journal.Finally(ctx, func() {
			// What stays on hold is for the next run of a failed job to delete.
			if c.deleteTemporary(ctx, append(hold.Stale, hold.Name), log) {
				journal.Release(ctx, what)
			}
		})
	}}
	if holder == journal.ThisJob && hold.Taken {
		t.Name = hold.Name
		return t, c.checkKept(ctx, t.Name)
	}
	// An earlier run's snapshot that may be under way still has to go with ours.
	if holder != journal.Nobody && (!hold.Taken || c.DeleteSnapshot(ctx, hold.Name) != nil) {
		hold.Stale = append(hold.Stale, hold.Name)
	}
	began := time.Now()
	t.Name = "hbmr-" + SnapshotName(table, began) + "-" + rand.Text()[:8]
	hold.Name, hold.Taken = t.Name, false
	if err := journal.Hold(ctx, what, hold); err != nil {
		return nil, err
	}
	// The master finishes a snapshot whether we wait or not, and only then can it be deleted.
	patient, cancel := wait.Linger(ctx, interruptPatience)
	defer cancel()
	err = c.takeSnapshot(patient, t.Name, described, temporaryTTL)
	if _, answered := errors.AsType[*rpc.Exception](err); err != nil && !answered {
		warnOfSnapshot(log, t.Name, err)
		return nil, err
	}
	if err == nil {
		log.Info(fmt.Sprintf("took the snapshot %s in %s", t.Name, time.Since(began).Round(time.Millisecond)))
		hold.Taken = true
		err = journal.Hold(ctx, what, hold)
	}
	if err != nil {
		t.Remove()
		return nil, err
	}
	return t, nil
}

// checkKept refuses a job whose snapshot is gone, since a new one would not fit
// the work that is done.
func (c *Client) checkKept(ctx context.Context, name string) error {
	request := &pb2.SnapshotRequest{Snapshot: &pb2.SnapshotInfo{Name: &name}}
	err := c.callMaster(ctx, "IsSnapshotDone", request, &pb.IsSnapshotDoneResponse{})
	if rpc.Threw(err, "UnknownSnapshotException") || time.Since(journal.Now(ctx)) > temporaryTTL {
		return fmt.Errorf("the job's snapshot %s has been deleted, or has expired after %.0f hours; %s", name, temporaryTTL.Hours(), journal.Afresh)
	}
	return err
}

// deleteTemporary reports whether the snapshots are gone. It waits for a master,
// however few retries the client has.
func (c *Client) deleteTemporary(ctx context.Context, names []string, log *slog.Logger) (gone bool) {
	ctx, cancel := wait.Linger(ctx, interruptPatience)
	defer cancel()
	ctx, stop := context.WithTimeoutCause(ctx, deletePatience, fmt.Errorf("no answer in %s", deletePatience))
	defer stop()
	gone = true
	for _, name := range names {
		err := c.DeleteSnapshot(ctx, name)
		for err != nil && rpc.Classify(err) != rpc.GiveUp && wait.Sleep(ctx, time.Second) == nil {
			err = c.DeleteSnapshot(ctx, name)
		}
		if err != nil {
			gone = false
			warnOfSnapshot(log, name, err)
		}
	}
	return gone
}

func warnOfSnapshot(log *slog.Logger, name string, cause error) {
	log.Warn(fmt.Sprintf("the snapshot %s may be left behind, and expires within %.0f hours: %s", name, temporaryTTL.Hours(), cause))
}

package hbase

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/schema"
)

const (
	// temporaryTTL outlasts a job, and bounds how long a killed one pins files.
	temporaryTTL = 72 * time.Hour
	// snapshotPatience is how long an interrupted run waits for the master, each time.
	snapshotPatience = 10 * time.Second
)

// TemporarySnapshot is a snapshot taken for one run. It ends with Remove.
type TemporarySnapshot struct {
	Name string

	client *Client
	log    *slog.Logger
	// finally runs a function once the job is over.
	finally func(func())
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
	if _, err := c.Describe(ctx, table); err != nil {
		return nil, err
	}
	what := fmt.Sprintf("a snapshot of %s on the cluster %s", table, c.ID())
	hold, holder, err := journal.Held[snapshotHold](ctx, what)
	if err != nil {
		return nil, err
	}
	t := &TemporarySnapshot{Name: hold.Name, client: c, log: log, finally: func(remove func()) {
		journal.Finally(ctx, func() { remove(); journal.Release(ctx, what) })
	}}
	if holder == journal.ThisJob && hold.Taken {
		return t, t.checkKept(ctx)
	}
	if holder != journal.Nobody {
		hold.Stale = append(hold.Stale, hold.Name)
	}
	began := time.Now()
	t.Name = "hbmr-" + SnapshotName(table, began) + "-" + rand.Text()[:8]
	if err := journal.Hold(ctx, what, snapshotHold{Name: t.Name, Stale: hold.Stale}); err != nil {
		return nil, err
	}
	// A killed run's snapshot may be under way still, and is whole once ours has had its turn.
	deleteStale := func() {
		for _, name := range hold.Stale {
			(&TemporarySnapshot{Name: name, client: c, log: log}).delete()
		}
	}

	// The master finishes a snapshot whether we wait or not, and only then can it be deleted.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(snapshotPatience, giveUp) })()
	if err := c.TakeSnapshot(patient, t.Name, table, temporaryTTL); err != nil {
		if patient.Err() != nil {
			t.leave(err)
		} else {
			deleteStale()
			t.Remove()
		}
		return nil, err
	}
	log.Info(fmt.Sprintf("took the snapshot %s in %s", t.Name, time.Since(began).Round(time.Millisecond)))
	deleteStale()
	if err := journal.Hold(ctx, what, snapshotHold{Name: t.Name, Taken: true}); err != nil {
		t.Remove()
		return nil, err
	}
	return t, nil
}

// checkKept refuses a job whose snapshot is gone, since a new one would not fit
// the work that is done.
func (t *TemporarySnapshot) checkKept(ctx context.Context) error {
	request := &pb2.SnapshotRequest{Snapshot: &pb2.SnapshotInfo{Name: &t.Name}}
	err := t.client.callMaster(ctx, "IsSnapshotDone", request, &pb.IsSnapshotDoneResponse{})
	if rpc.Threw(err, "UnknownSnapshotException") || time.Since(journal.Now(ctx)) > temporaryTTL {
		return fmt.Errorf("the job's snapshot %s has been deleted, or has expired after %.0f hours; %s", t.Name, temporaryTTL.Hours(), journal.Afresh)
	}
	return err
}

// Remove deletes the snapshot, once its job can no longer be resumed.
func (t *TemporarySnapshot) Remove() { t.finally(t.delete) }

// delete only warns of a failure, since the snapshot expires.
func (t *TemporarySnapshot) delete() {
	ctx, cancel := context.WithTimeout(context.Background(), snapshotPatience)
	defer cancel()
	if err := t.client.DeleteSnapshot(ctx, t.Name); err != nil {
		t.leave(err)
	}
}

func (t *TemporarySnapshot) leave(cause error) {
	t.log.Warn(fmt.Sprintf("the snapshot %s may be left behind, and expires within %.0f hours: %s", t.Name, temporaryTTL.Hours(), cause))
}

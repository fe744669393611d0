package hbase

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"time"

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
}

// SnapshotName returns a name that says which table a snapshot is of, and when.
func SnapshotName(table schema.TableName, now time.Time) string {
	return fmt.Sprintf("%.50s-%s", strings.Replace(table.String(), ":", "_", 1), now.UTC().Format("20060102T150405Z"))
}

// TakeTemporarySnapshot flushes a table and takes a snapshot that expires by itself.
func (c *Client) TakeTemporarySnapshot(ctx context.Context, table schema.TableName, log *slog.Logger) (*TemporarySnapshot, error) {
	if _, err := c.Describe(ctx, table); err != nil {
		return nil, err
	}
	began := time.Now()
	t := &TemporarySnapshot{Name: "hbmr-" + SnapshotName(table, began) + "-" + rand.Text()[:8], client: c, log: log}

	// The master finishes a snapshot whether we wait or not, and only then can it be deleted.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(snapshotPatience, giveUp) })()
	if err := c.TakeSnapshot(patient, t.Name, table, temporaryTTL); err != nil {
		if patient.Err() != nil {
			t.leave(err)
		} else {
			t.Remove()
		}
		return nil, err
	}
	log.Info(fmt.Sprintf("took the snapshot %s in %s", t.Name, time.Since(began).Round(time.Millisecond)))
	return t, nil
}

// Remove deletes the snapshot. A failure is only worth a warning, since it expires.
func (t *TemporarySnapshot) Remove() {
	ctx, cancel := context.WithTimeout(context.Background(), snapshotPatience)
	defer cancel()
	if err := t.client.DeleteSnapshot(ctx, t.Name); err != nil {
		t.leave(err)
	}
}

func (t *TemporarySnapshot) leave(cause error) {
	t.log.Warn(fmt.Sprintf("the snapshot %s may be left behind, and expires within %.0f hours: %s", t.Name, temporaryTTL.Hours(), cause))
}

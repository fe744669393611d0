package snapshot

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/schema"
)

const (
	// temporaryTTL outlasts a job, and bounds how long a killed one pins files.
	temporaryTTL = 72 * time.Hour
	// patience is how long an interrupted run waits for the master, each time.
	patience = 10 * time.Second
)

// Temporary is a snapshot taken for one run. It ends with Remove.
type Temporary struct {
	Name string

	client *hbase.Client
	log    *slog.Logger
}

// NameFor returns a name that says which table a snapshot is of, and when.
func NameFor(table schema.TableName, now time.Time) string {
	return fmt.Sprintf("%.50s-%s", strings.Replace(table.String(), ":", "_", 1), now.UTC().Format("20060102T150405Z"))
}

// Take flushes a table and takes a snapshot that expires by itself.
func Take(ctx context.Context, client *hbase.Client, table schema.TableName, log *slog.Logger) (*Temporary, error) {
	if _, err := client.Describe(ctx, table); err != nil {
		return nil, err
	}
	began := time.Now()
	t := &Temporary{Name: "hbmr-" + NameFor(table, began) + "-" + rand.Text()[:8], client: client, log: log}

	// The master finishes a snapshot whether we wait or not, and only then can it be deleted.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(patience, giveUp) })()
	if err := client.TakeSnapshot(patient, t.Name, table, temporaryTTL); err != nil {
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
func (t *Temporary) Remove() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := t.client.DeleteSnapshot(ctx, t.Name); err != nil {
		t.leave(err)
	}
}

func (t *Temporary) leave(cause error) {
	t.log.Warn(fmt.Sprintf("the snapshot %s may be left behind, and expires within %.0f hours: %s", t.Name, temporaryTTL.Hours(), cause))
}

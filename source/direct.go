package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/snapshot"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// OpenSnapshot returns the table of a snapshot under an HBase root directory,
// to be read from its files, in place.
func OpenSnapshot(ctx context.Context, root storage.Path, name string) (Table, error) {
	found, err := snapshot.Load(ctx, root, name)
	if err != nil {
		return Table{}, err
	}
	return Table{Name: found.Schema.Name, files: &found.Table}, found.CheckExpiry(time.Now())
}

// OpenStopped returns a table of a cluster that was stopped cleanly, to be read
// from its files. walRoot is its hbase.wal.dir, or the zero Path if it has none.
func OpenStopped(ctx context.Context, root, walRoot storage.Path, name schema.TableName) (Table, error) {
	files, err := snapshot.LoadStopped(ctx, root, walRoot, name)
	return Table{Name: name, files: files}, err
}

// OpenDirect flushes a table and returns it, to be read from the files of a
// temporary snapshot under the cluster's root directory. End it with Close.
func OpenDirect(ctx context.Context, client *hbase.Client, root storage.Path, name schema.TableName, log *slog.Logger) (Table, error) {
	temporary, err := client.TakeTemporarySnapshot(ctx, name, log)
	if err != nil {
		return Table{}, err
	}
	table, err := OpenSnapshot(ctx, root, temporary.Name)
	if err != nil {
		temporary.Remove()
		return Table{}, err
	}
	table.Client, table.Home, table.temporary = client, client, temporary
	return table, nil
}

// Close removes the snapshot that [OpenDirect] took. Other tables hold nothing.
func (t Table) Close() {
	if t.temporary != nil {
		t.temporary.Remove()
	}
}

// AsOf returns the time up to which a read that begins now sees every write.
// It is zero for a stopped cluster or an unflushed snapshot, whose files do not say.
func (t Table) AsOf() time.Time {
	if t.files != nil {
		return t.files.Taken
	}
	return time.Now()
}

// Live returns the table as its region servers have it now. It needs a Client.
func (t Table) Live() Table {
	t.files, t.temporary = nil, nil
	return t
}

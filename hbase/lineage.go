package hbase

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/journal"
	"github.com/hbmr/hbmr/schema"
)

// Lineage tells a table from what takes its name by a drop, a truncate or the
// restore of a snapshot. HBase gives tables no id, and regions' ids will not do:
// a split changes them, and a restore keeps them.
type Lineage struct {
	// Enabled changes with the table's state. Each way to replace a table disables it.
	Enabled int64
	// Opened is the newest timestamp in its regions' rows of hbase:meta. Each way
	// deletes those rows, while disabling alone leaves their older cells.
	Opened int64
}

// Lineage returns that of a table as it is now.
func (c *Client) Lineage(ctx context.Context, table schema.TableName) (l Lineage, err error) {
	if l.Enabled, err = c.stateStamp(ctx, table); err == nil {
		l.Opened, err = c.lastOpened(ctx, table, cell.TimeRange{})
	}
	return l, err
}

// Continues reports whether a table is still the one that had a lineage. It errs
// towards no for one that was disabled, and whose regions have all split, merged
// or moved more often than hbase:meta remembers.
func (c *Client) Continues(ctx context.Context, table schema.TableName, earlier Lineage) (bool, error) {
	if enabled, err := c.stateStamp(ctx, table); err != nil || enabled == earlier.Enabled {
		return err == nil, err
	}
	opened, err := c.lastOpened(ctx, table, cell.TimeRange{End: earlier.Opened + 1})
	return opened > 0, err
}

func (c *Client) stateStamp(ctx context.Context, table schema.TableName) (stamp int64, err error) {
	err = c.retrying(ctx, func() (err error) {
		_, stamp, err = c.tableState(ctx, table)
		return err
	})
	return stamp, err
}

// lastOpened returns the newest timestamp of a table's regions within a range, or 0.
func (c *Client) lastOpened(ctx context.Context, table schema.TableName, within cell.TimeRange) (newest int64, err error) {
	scan := regionScan(table)
	scan.Time, scan.Versions = within, 0
	_, err = c.Scan(ctx, scan, func(batch cell.Batch) error {
		for c := range batch.Cells.Cells() {
			newest = max(newest, c.Timestamp())
		}
		return nil
	})
	return newest, err
}

func (c *Client) lineageName(table schema.TableName) string {
	return fmt.Sprintf("lineage of %s on %s", table, c.ID())
}

// Watch ties the step in ctx to a table as its first process found it. It returns
// a check that refuses the table once it has been replaced.
func (c *Client) Watch(ctx context.Context, table schema.TableName) (check func(context.Context) error, err error) {
	if err := c.CheckWatched(ctx, table); err != nil {
		return nil, err
	}
	first, err := journal.Pin(ctx, c.lineageName(table), func() (Lineage, error) { return c.Lineage(ctx, table) })
	return func(ctx context.Context) error { return c.checkContinues(ctx, table, first) }, err
}

// CheckWatched refuses a table that has been replaced since an earlier process
// called [Client.Watch].
func (c *Client) CheckWatched(ctx context.Context, table schema.TableName) error {
	first, found, err := journal.Get[Lineage](ctx, c.lineageName(table))
	if !found {
		return err
	}
	return c.checkContinues(ctx, table, first)
}

func (c *Client) checkContinues(ctx context.Context, table schema.TableName, first Lineage) error {
	if same, err := c.Continues(ctx, table, first); same || err != nil {
		return err
	}
	return fmt.Errorf("table %s on %s has been truncated, dropped or restored since the job began; %s", table, c, journal.Afresh)
}

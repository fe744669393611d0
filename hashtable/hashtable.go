// Package hashtable hashes a table in batches of rows, into the folder that
// synctable and Java's SyncTable read.
package hashtable

import (
	"cmp"
	"context"
	"math"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/hashfolder"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/sink"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/storage"
)

// DefaultBatchSize is Java's.
const DefaultBatchSize = 8000

// Scan says which cells are hashed. It holds only what a manifest can.
type Scan = hashfolder.Scan

// Options says what to hash, and where to.
type Options struct {
	// Table's Selection is replaced by Scan.
	Table source.Table
	Scan  Scan
	To    storage.Path
	// BatchSize is the bytes after which a batch ends; 0 is DefaultBatchSize.
	BatchSize int64
	// Files is the number of hash files, at most one per region; 0 is one per 100 regions.
	Files int
	// ScanBatch is only recorded, for Java's SyncTable.
	ScanBatch        int
	IgnoreTimestamps bool
	Allow            loss.Allowed
	// Settings cut a region only if SplitSize is given. Each split starts a
	// batch, so the hashes then differ from Java's, and serve as well.
	Settings mapreduce.Settings
}

// Run writes the folder.
func Run(ctx context.Context, options Options) (mapreduce.Report, error) {
	options.Scan.Versions = max(options.Scan.Versions, 1)
	options.Table.Selection = Selection(options.Scan)
	if _, err := options.Table.CheckComplete(ctx, options.Allow, options.Settings.Logger()); err != nil {
		return mapreduce.Report{}, err
	}
	options.Settings.SplitSize = cmp.Or(options.Settings.SplitSize, math.MaxInt64)
	out := &output{
		folder: sink.Folder{Path: options.To},
		manifest: hashfolder.Manifest{
			Table: options.Table.Name, Scan: options.Scan, Files: options.Files,
			BatchSize: cmp.Or(options.BatchSize, DefaultBatchSize), ScanBatch: options.ScanBatch,
			Ours: &hashfolder.Additions{IgnoreTimestamps: options.IgnoreTimestamps},
		},
	}
	return mapreduce.Run(ctx, options.Table.Cells(), out, options.Settings)
}

// Selection chooses the cells that a scan hashes.
func Selection(scan Scan) source.Selection {
	return source.Selection{Ranges: []cell.Range{scan.Rows}, Columns: scan.Columns(), Time: scan.Time, Versions: scan.Versions, Raw: scan.Raw}
}

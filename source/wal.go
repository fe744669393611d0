package source

import (
	"context"
	"sync"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// WALOptions chooses write-ahead logs, and edits in them.
type WALOptions struct {
	// Paths name logs, patterns, and folders, which are read with all under them.
	Paths []storage.Path
	// IgnoreMissing makes a log or a path that is nowhere to be found a warning.
	IgnoreMissing bool
	// Root, if set, is HBase's root directory. The files of a recorded bulk load
	// are sought there, and in the root that holds the log.
	Root *storage.Path

	// Tables maps the tables to replay to their targets. Nil is every table but
	// HBase's own, each to itself.
	Tables map[schema.TableName]schema.TableName
	Window Window
	// Selection chooses rows and columns. The rest of it does not apply.
	Selection Selection
}

// Window is the write times from Start to End, both included. A Start of 0 and
// an End of [cell.Latest] are open.
type Window struct {
	Start, End int64
}

func (w Window) contains(writeTime int64) bool { return w.Start <= writeTime && writeTime <= w.End }

// WAL is a set of logs. It serves one call of Inspect or Sort, which reads each
// log once; Survey then says what they held.
type WAL struct {
	options WALOptions
	logs    []storage.Info

	mu       sync.Mutex
	survey   WALSurvey
	prefixes map[schema.TableName][]byte // by target
}

// OpenWAL lists the logs. All of them will be read: a name says when a log was
// begun, which does not bound the times of its edits.
func OpenWAL(ctx context.Context, options WALOptions, settings mapreduce.Settings) (*WAL, error) {
	logs, err := listLogs(ctx, options, settings.Logger())
	return &WAL{options: options, logs: logs, survey: newSurvey(options.Window), prefixes: map[schema.TableName][]byte{}}, err
}

// Survey returns what the logs that have been read hold.
func (w *WAL) Survey() *WALSurvey { return &w.survey }

// Inspect reads the logs and keeps nothing. If visit is not nil it gets the
// chosen edits, one log after another, each in the order of its writing.
func (w *WAL) Inspect(ctx context.Context, settings mapreduce.Settings, visit func(*wal.Entry) error) (mapreduce.Report, error) {
	settings.DryRun = false
	read := func(ctx context.Context, task *mapreduce.Task, _ cell.Emit) error {
		return w.readLog(ctx, task, settings, func(edit *wal.Entry, _ *WALTable) error {
			if visit == nil {
				return nil
			}
			return visit(edit)
		})
	}
	return mapreduce.Run(ctx, logSource{w.logs, read}, mapreduce.NoCells{Serial: visit != nil}, settings)
}

// logSource has a split for each log, since none can be entered in its middle.
type logSource struct {
	logs []storage.Info
	read func(context.Context, *mapreduce.Task, cell.Emit) error
}

func (s logSource) Plan(context.Context, mapreduce.Settings) (plan mapreduce.Plan, _ error) {
	for _, log := range s.logs {
		whole := mapreduce.FileRange{URL: log.Path.String(), End: log.Size, FileSize: log.Size}
		plan.Splits = append(plan.Splits, mapreduce.Split{Files: []mapreduce.FileRange{whole}, Size: log.Size})
	}
	return plan, nil
}

func (s logSource) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return s.read(ctx, task, emit)
}

package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/journal"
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
	// logs are those of the job's first listing, since logs come and go.
	logs   []mapreduce.FileRange
	survey WALSurvey
}

// OpenWAL lists the logs. All of them will be read: a name says when a log was
// begun, which does not bound the times of its edits.
func OpenWAL(ctx context.Context, options WALOptions, settings mapreduce.Settings) (*WAL, error) {
	logs, err := journal.Pin(journal.Step(ctx), "logs", func() (logs []mapreduce.FileRange, _ error) {
		found, err := listLogs(ctx, options, settings.Logger())
		for _, log := range found {
			logs = append(logs, mapreduce.FileRange{URL: log.Path.String(), End: log.Size, FileSize: log.Size})
		}
		return logs, err
	})
	return &WAL{options: options, logs: logs, survey: newSurvey(options.Window)}, err
}

// Survey returns what the logs hold, once they have been read.
func (w *WAL) Survey() *WALSurvey { return &w.survey }

// Inspect reads the logs and keeps nothing. If visit is not nil it gets the
// chosen edits, one log after another, each in the order of its writing.
func (w *WAL) Inspect(ctx context.Context, settings mapreduce.Settings, visit func(*wal.Entry) error) (mapreduce.Report, error) {
	settings.DryRun = false
	read := func(ctx context.Context, task *mapreduce.Task, _ cell.Emit) error {
		return w.surveyLog(ctx, task, settings, func(edit *wal.Entry, _ *WALTable) error {
			if visit == nil {
				return nil
			}
			return visit(edit)
		})
	}
	return mapreduce.Run(journal.Without(ctx), logSource{w, read}, mapreduce.NoCells{Serial: visit != nil}, settings)
}

// logSource has a split for each log, since none can be entered in its middle.
type logSource struct {
	*WAL
	read func(context.Context, *mapreduce.Task, cell.Emit) error
}

func (s logSource) Plan(context.Context, mapreduce.Settings) (mapreduce.Plan, error) {
	return mapreduce.Plan{Splits: s.splits(), Collect: s.collect}, nil
}

func (w *WAL) splits() (splits []mapreduce.Split) {
	for _, log := range w.logs {
		splits = append(splits, mapreduce.Split{Files: []mapreduce.FileRange{log}, Size: log.FileSize})
	}
	return splits
}

func (s logSource) Read(ctx context.Context, task *mapreduce.Task, emit cell.Emit) error {
	return s.read(ctx, task, emit)
}

// collect adds up the logs' surveys.
func (w *WAL) collect(_ context.Context, receipts []mapreduce.Receipt) error {
	parts, err := mapreduce.DecodeNotes[logFindings](receipts)
	for i := range parts {
		w.survey.merge(&parts[i])
	}
	return err
}

// locate returns a listed log's path, in the store of one of the job's paths.
func (o *WALOptions) locate(url string) (storage.Path, error) {
	for _, path := range o.Paths {
		for path != path.Dir() {
			path = path.Dir()
		}
		if name, found := strings.CutPrefix(url, path.String()); found {
			return path.Join(name), nil
		}
	}
	return storage.Path{}, fmt.Errorf("%s is in none of the input's stores; %s", url, journal.Afresh)
}

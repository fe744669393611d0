package source

import (
	"context"
	"path"

	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
)

// Edits is a set of logs, read as edits and not as cells. Unlike a [WAL], it
// judges each log by itself, so any process can read any split.
type Edits struct {
	Options  WALOptions
	Allow    loss.Allowed
	Settings mapreduce.Settings
}

// Plan gives each log a split. It refuses a window that starts before the
// oldest log does, going by their names.
func (e Edits) Plan(ctx context.Context) (mapreduce.Plan, error) {
	w, err := OpenWAL(ctx, e.Options, e.Settings)
	if err != nil {
		return mapreduce.Plan{}, err
	}
	survey := newSurvey(e.Options.Window)
	for _, log := range w.logs {
		survey.addLog(path.Base(log.URL), false, false)
	}
	if err := survey.Check(e.Allow, e.Settings.Logger()); err != nil {
		return mapreduce.Plan{}, err
	}
	return mapreduce.Plan{Splits: w.splits()}, nil
}

// Read lends the chosen edits of a task's log to visit, in the order of their writing.
func (e Edits) Read(ctx context.Context, task *mapreduce.Task, visit func(*wal.Entry) error) error {
	logs := &WAL{options: e.Options}
	found, err := logs.readLog(ctx, task, e.Settings, func(edit *wal.Entry, _ *WALTable) error { return visit(edit) })
	if err != nil {
		return err
	}
	// Plan has judged the window.
	return (&WALSurvey{LostFiles: found.LostFiles}).Check(e.Allow, e.Settings.Logger())
}

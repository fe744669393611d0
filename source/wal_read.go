package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/wal"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// editVisitor takes an edit that holds only chosen cells. Both are lent.
type editVisitor func(*wal.Entry, *WALTable) error

// logPass is one attempt at one log.
type logPass struct {
	*WALOptions
	path   storage.Path
	visit  editVisitor
	survey WALSurvey
	// chooser is nil if all rows and columns are wanted.
	chooser *selected
	kept    cell.Block
}

// surveyLog is readLog, with what the log holds as the task's note.
func (w *WAL) surveyLog(ctx context.Context, task *mapreduce.Task, settings mapreduce.Settings, visit editVisitor) error {
	found, err := w.readLog(ctx, task, settings, visit)
	if err == nil {
		task.Note, err = mapreduce.EncodeNote(found)
	}
	return err
}

// readLog visits the chosen edits of a task's log, and returns what it holds.
func (w *WAL) readLog(ctx context.Context, task *mapreduce.Task, settings mapreduce.Settings, visit editVisitor) (*logFindings, error) {
	path, err := w.options.locate(task.Split.Files[0].URL)
	if err != nil {
		return nil, err
	}
	p := w.newPass(path, visit)
	stream := &logStream{ctx: ctx, path: p.path}
	if err := stream.open(); errors.Is(err, fs.ErrNotExist) && p.IgnoreMissing {
		settings.Logger().Warn(err.Error())
		return &p.survey.logFindings, nil
	} else if err != nil {
		return nil, err
	}
	defer stream.close()

	recovered := p.path.Dir().Base() == "recovered.edits"
	reader := wal.NewReader(stream, recovered)
	var entries, reported int64
	for ; ; entries++ {
		entry, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", p.path, err)
		}
		if err := p.take(ctx, entry); err != nil {
			return nil, fmt.Errorf("%s, at byte %d: %w", p.path, reader.Offset(), err)
		}
		if reported != stream.offset {
			reported = stream.offset
			task.SetProgress(float64(reported) / float64(stream.file.Size()))
		}
	}
	if reader.Torn() > 0 {
		settings.Logger().Info(fmt.Sprintf("%s ends with %d bytes of an unfinished write", p.path, reader.Torn()))
	}
	p.survey.addLog(p.path.Base(), entries == 0, reader.Torn() > 0)
	return &p.survey.logFindings, nil
}

func (w *WAL) newPass(path storage.Path, visit editVisitor) *logPass {
	p := &logPass{WALOptions: &w.options, path: path, visit: visit, survey: newSurvey(w.options.Window)}
	if s := (&selected{Selection: p.Selection, ranges: p.Selection.rows()}); s.dropsCells() {
		p.chooser = s
	}
	return p
}

// take counts an entry, and passes on what is chosen of it.
func (p *logPass) take(ctx context.Context, entry *wal.Entry) error {
	table, err := p.table(entry.Table)
	if err != nil {
		return err
	}
	if table.Target != nil || !isSystem(table.Name) {
		p.survey.Covered.add(entry.WriteTime)
	}
	inWindow := p.Window.contains(entry.WriteTime)
	if inWindow && len(entry.Cells) > 0 {
		p.survey.Entries++
	}
	wanted := inWindow && table.Target != nil
	for len(entry.Cells) > 0 && wal.IsEvent(entry.Cells.First()) {
		if wanted {
			if err := p.takeEvent(ctx, entry, table); err != nil {
				return err
			}
		}
		_, entry.Cells = entry.Cells.Cut()
	}
	if len(entry.Cells) == 0 {
		return nil
	}
	if table.Held.add(entry.WriteTime); !wanted {
		return nil
	}
	chosen, err := p.passOn(entry, table)
	if chosen {
		table.Chosen.add(entry.WriteTime)
	}
	return err
}

func (p *logPass) table(name []byte) (*WALTable, error) {
	if table, found := p.survey.ByName[string(name)]; found {
		return table, nil
	}
	parsed, err := schema.ParseTableName(string(name))
	if err != nil {
		return nil, fmt.Errorf("the log is damaged: %w", err)
	}
	table := &WALTable{Name: parsed}
	if target, named := p.Tables[parsed]; named {
		table.Target = &target
	} else if p.Tables == nil && !isSystem(parsed) {
		table.Target = &parsed
	}
	p.survey.ByName[string(name)] = table
	return table, nil
}

// isSystem takes in the master's own store, whose logs share the archive.
func isSystem(name schema.TableName) bool {
	return name.System() || name == schema.TableName{Namespace: "master", Qualifier: "store"}
}

// passOn visits the chosen cells of an edit, if it has any.
func (p *logPass) passOn(edit *wal.Entry, table *WALTable) (chosen bool, _ error) {
	var last cell.Cell
	p.kept = p.kept[:0]
	for c := range edit.Cells.Cells() {
		p.survey.CellsRead++
		if p.chooser != nil {
			if !p.chooser.wantsRow(c.Row()) || !p.chooser.wantsColumn(c) {
				continue
			}
			p.kept = p.kept.AppendCell(c)
		}
		p.survey.CellsChosen++
		if last == nil || c.Type() != last.Type() || !bytes.Equal(c.Row(), last.Row()) {
			p.survey.addMutation(c.Type())
		}
		table.note(c)
		last = c
	}
	if last == nil {
		return false, nil
	}
	if p.chooser != nil {
		edit.Cells = p.kept
	}
	return true, p.visit(edit, table)
}

// note records what a target must be able to hold.
func (t *WALTable) note(c cell.Cell) {
	family := c.Family()
	if !slices.ContainsFunc(t.Families, func(known string) bool { return known == string(family) }) {
		t.Families = append(t.Families, string(family))
	}
	t.Markers = t.Markers || c.Type() != cell.Put
	for kind := range c.Tags().All() {
		t.Labels = t.Labels || kind == cell.TagVisibility
		t.ACLs = t.ACLs || kind == cell.TagACL
	}
}
